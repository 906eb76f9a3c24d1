//! A tool, ready to be listed and called.

use std::sync::Arc;

use haft_commands::Command;
use haft_sandbox::{Access, Effects, Program};
use haft_types::{Limits, json};

use crate::{Mounts, Uri, schema::Schema};

pub struct Tool {
    /// What clients call it, such as `files_read_text_file`.
    pub name: String,
    /// What roles and the audit log call it, such as `files.read_text_file`.
    pub id: String,
    pub kind: Kind,
    pub title: Option<String>,
    pub description: String,
    pub effects: Effects,
    pub limits: Limits,
    /// Why it isn't offered, if it isn't.
    pub withheld: Option<Withheld>,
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
    pub program: Program,
    /// What the plugin calls it.
    pub name: String,
    pub digest: Arc<str>,
    pub settings: Arc<str>,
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
        self.input.advertise_as_input()
    }

    /// The output schema, loose enough that a cut result satisfies it too.
    pub fn output_schema(&self) -> Option<json::Object> {
        self.output.as_deref().map(Schema::advertise_as_output)
    }
}
