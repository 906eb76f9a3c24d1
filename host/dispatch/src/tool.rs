//! A tool, ready to be listed and called.

use std::sync::Arc;

use haft_commands::Command;
use haft_sandbox::{Access, Effects, Exposure, Grant, OtherTools, Reach, SlotAccess, Subject};
use haft_types::{Limits, Span, json};

use crate::{
    Mounts, TurnTaking, Uri,
    code::Code,
    flow::sensitive::Sensitivity,
    schema::Schema,
    settings::LiveSettings,
    stages::{self, breaker::Breaker, once, queue::Queue},
    tasks::TaskUse,
};

pub struct Tool {
    /// What clients call it, such as `files_read_text_file`.
    pub name: String,
    /// What roles and the audit log call it, such as `files.read_text_file`.
    pub id: String,
    pub kind: Kind,
    pub title: Option<String>,
    pub description: String,
    /// Whether every result reaches a client as `structuredContent`: it has an output schema, and
    /// doesn't say that it returns media.
    pub always_structured: bool,
    pub effects: Effects,
    pub limits: Limits,
    /// Why it isn't offered, if it isn't.
    pub withheld: Option<Withheld>,
    /// Whether it is hidden, and nothing else keeps it from being offered.
    pub unlockable: bool,
    pub task: TaskUse,
    /// The most that it can do with its caller's other tools.
    pub other_tools: OtherTools,
    pub(crate) approval: Option<Span>,
    /// Whether a call that needs an approval is rehearsed, to show what it will do.
    pub(crate) is_rehearsed: bool,
    pub(crate) sensitivity: Sensitivity,
    pub(crate) cache: Option<Span>,
    pub(crate) serialize: TurnTaking,
    /// What its grants name, and those of them that it can write to while some cached tool reads them.
    pub(crate) uses: Vec<Subject>,
    pub(crate) clears: Vec<Subject>,
    pub(crate) queue: Arc<Queue>,
    pub(crate) breaker: Breaker,
    pub(crate) input: Arc<Schema>,
    pub(crate) output: Option<Arc<Schema>>,
    pub(crate) body: Body,
}

pub enum Kind {
    Tool,
    Resource { uri: Uri, mime_type: Option<String> },
    Prompt,
}

pub(crate) enum Body {
    Plugin(Box<PluginCall>),
    ReadResult,
}

pub(crate) struct PluginCall {
    pub code: Arc<Code>,
    /// What the plugin calls it.
    pub name: String,
    pub digest: Arc<str>,
    pub definition: Arc<str>,
    pub settings: Arc<LiveSettings>,
    pub access: Arc<Access>,
    /// Whether its plugin offers completion.
    pub completes: bool,
    /// Whether it may ask the client.
    pub asks: bool,
    /// For a WASI command.
    pub command: Option<(Arc<Command>, Mounts)>,
}

pub enum Withheld {
    Hidden,
    /// An alias, and the plugin doesn't have `compat = true`.
    Compat,
    /// What it needs and wasn't granted, such as "`write` on `workspace`".
    Ungranted(String),
}

impl Tool {
    /// Its plugin's name in the config.
    pub fn plugin(&self) -> &str {
        self.id.split('.').next().unwrap_or_default()
    }

    /// The input schema in a form that every client takes.
    pub fn input_schema(&self) -> json::Object {
        let mut schema = self.input.advertise_as_input();
        if self.effects.writes && !self.input.has_property(once::ARGUMENT) {
            schema["properties"][once::ARGUMENT] = once::schema();
        }
        schema
    }

    /// Whether its schema names its arguments, and this isn't among them.
    pub fn lacks_argument(&self, name: &str) -> bool {
        let schema = self.input.advertise_as_input();
        schema["properties"]
            .as_object()
            .is_some_and(|all| !all.is_empty() && !all.contains_key(name))
    }

    /// Whether it calls its caller's other tools, as a script does.
    pub fn calls_tools(&self) -> bool {
        self.other_tools == OtherTools::Calls
    }

    /// Whether one of its grants names `other`, which must also be a tool that another may call.
    pub fn may_call(&self, other: &Tool) -> bool {
        let is_named = self.grants().any(|grant| grant.lets_call(&other.id));
        self.calls_tools() && other.may_be_inner() && is_named
    }

    /// Whether another tool may call it. Calls would nest without bound if it could make more.
    pub(crate) fn may_be_inner(&self) -> bool {
        matches!(self.kind, Kind::Tool)
            && matches!(self.other_tools, OtherTools::Nothing | OtherTools::Finds)
    }

    /// How long its grants may make it wait, which is a part of its timeout.
    pub(crate) fn waiting_time(&self) -> std::time::Duration {
        self.plugin_call().map(|call| call.access.waiting_time()).unwrap_or_default()
    }

    pub fn repeats_arguments_in_headers(&self) -> bool {
        self.input.names_headers
    }

    fn plugin_call(&self) -> Option<&PluginCall> {
        if let Body::Plugin(call) = &self.body { Some(call) } else { None }
    }

    /// Whether its calls have this right on a grant of this kind.
    pub fn holds(&self, kind: &str, right: &str) -> bool {
        self.slots()
            .any(|slot| slot.has(right) && slot.grants.iter().any(|grant| grant.kind() == kind))
    }

    /// Whether a grant [withholds](Grant::withholds) a part that it needs.
    pub(crate) fn lacks_item(&self) -> bool {
        self.slots().any(|slot| {
            slot.items.iter().any(|item| slot.grants.iter().any(|grant| grant.withholds(item)))
        })
    }

    /// Whether its breaker is open in this process.
    pub fn is_paused(&self) -> bool {
        !self.breaker.wait().is_zero()
    }

    /// The grants that its calls hold.
    pub fn grants(&self) -> impl Iterator<Item = &Arc<dyn Grant>> {
        self.slots().flat_map(|slot| &slot.grants)
    }

    pub(crate) fn slots(&self) -> impl Iterator<Item = &Arc<SlotAccess>> {
        self.plugin_call().into_iter().flat_map(|call| &call.access.slots)
    }

    /// Whether a call of it can give its caller a mark, or be held by one.
    pub(crate) fn concerns_flow(&self) -> bool {
        self.slots().next().is_some() || self.plugin_call().is_none() || self.sensitivity.is_set()
    }

    /// What each of its grants lets it do.
    pub(crate) fn reaches(&self) -> impl Iterator<Item = Reach> {
        self.plugin_call().into_iter().flat_map(|call| call.access.reaches())
    }

    pub fn exposure(&self) -> Exposure {
        self.plugin_call().map(|call| call.access.exposure()).unwrap_or_default()
    }

    /// Of its plugin's bytes.
    pub(crate) fn digest(&self) -> Option<&str> {
        self.plugin_call().map(|call| &*call.digest)
    }

    /// It changes whenever its plugin's table does, or what its grants allow.
    pub(crate) fn grant_digest(&self) -> String {
        let parts = self.plugin_call().map(|call| {
            let grants = self.grants().map(|grant| {
                let digest = grant.clone().approvals().map(|part| part.digest().to_owned());
                (grant.summary(), grant.describe(), digest)
            });
            (&call.definition, grants.collect::<Vec<_>>())
        });
        stages::fingerprint(serde_json::json!(parts))
    }

    /// The output schema, loose enough that a cut result satisfies it too.
    pub fn output_schema(&self) -> Option<json::Object> {
        self.output.as_deref().map(Schema::advertise_as_output)
    }
}
