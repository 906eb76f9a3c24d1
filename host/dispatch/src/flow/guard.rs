//! Answers the gate, for one call.

use std::sync::{Arc, Mutex};

use haft_sandbox::{Destination, Effect, FlowGuard, FlowQuestion, Passage, Ruling, Trail};
use haft_store::{AuditLog, Holder, bounded};
use haft_types::{Caller, Code, MarkKind, Marks, Span, ToolError, lock};
use serde_json::json;

use super::Flow;
use crate::{
    Dispatcher, MarksOf, Registry, Request, Tool,
    stages::{audit::CallRecord, fingerprint},
};

pub(crate) struct Guard {
    pub(super) flow: Arc<Flow>,
    pub(super) log: AuditLog,
    pub(super) caller: Arc<Caller>,
    pub(super) run: Option<String>,
    pub(super) holder: Holder,
    pub(super) trail: Trail,
    pub(super) expires: Span,
    pub(super) marks_matter: bool,
    tool: String,
    /// The call's id.
    trace: String,
    wants_links: bool,
    asked: Mutex<Asked>,
}

#[derive(Default)]
struct Asked {
    /// The first question, which ends the call.
    held: Option<Held>,
    /// The approvals that it has used for requests that only read, each with its item.
    used_for_reads: Vec<[String; 2]>,
}

/// Something that the call wasn't let to send.
pub(crate) struct Held {
    /// What its approval is stored under.
    pub item: String,
    pub question: FlowQuestion,
    pub effect: Effect,
}

impl Guard {
    pub(crate) fn new(
        host: &Dispatcher,
        registry: &Registry,
        tool: &Tool,
        request: &Request<'_>,
        record: &CallRecord,
    ) -> Self {
        let realm = &host.flow.realm;
        let (run, holder) = match request.marks_of {
            MarksOf::Run(run) => (Some(run.into()), Holder::run(realm, run)),
            _ => (None, Holder::caller(realm, request.caller)),
        };
        Self {
            flow: host.flow.clone(),
            log: host.audit.clone(),
            caller: request.caller.clone(),
            run,
            holder,
            trail: record.trail.clone(),
            expires: registry.flow.expires,
            marks_matter: registry.marks_matter,
            tool: tool.id.clone(),
            trace: record.trace.clone(),
            wants_links: registry.follows_links,
            asked: Mutex::default(),
        }
    }

    /// The caller itself, also where the call is a step of its run.
    pub(super) fn caller_holder(&self) -> Holder {
        Holder::caller(&self.flow.realm, &self.caller)
    }

    /// A run may also follow its starter's links, and send where its starter may.
    fn holders(&self) -> impl Iterator<Item = Holder> {
        let starter = self.run.as_ref().map(|_| self.caller_holder());
        [self.holder.clone()].into_iter().chain(starter)
    }

    /// Those of the destinations that no person has allowed.
    pub(crate) async fn not_allowed(&self, all: &[String]) -> Result<Vec<String>, ToolError> {
        let mut rest = Vec::new();
        'each: for destination in all {
            for holder in self.holders() {
                if bounded(self.flow.store.is_allowed(&holder, destination)).await? {
                    continue 'each;
                }
            }
            rest.push(destination.clone());
        }
        Ok(rest)
    }

    pub(crate) fn take_held(&self) -> Option<Held> {
        lock(&self.asked).held.take()
    }

    /// For a call that must be repeated, and will then make the same requests again.
    pub(crate) fn approvals_used_for_reads(&self) -> Vec<String> {
        lock(&self.asked).used_for_reads.iter().map(|[id, _]| id.clone()).collect()
    }
}

#[async_trait::async_trait]
impl FlowGuard for Guard {
    async fn marks(&self) -> Result<Marks, ToolError> {
        let mut marks = bounded(self.flow.store.marks(&self.holder)).await?;
        marks.add_all(&self.trail.marks());
        Ok(marks)
    }

    async fn rule(&self, destination: &Destination) -> Result<Ruling, ToolError> {
        let marks = self.marks().await?;
        if !marks.has(MarkKind::Private) {
            return Ok(Ruling::Pass(Passage::Clean));
        }
        if let Some(link) = &destination.link {
            for holder in self.holders() {
                if bounded(self.flow.store.knows_link(&holder, link)).await? {
                    return Ok(Ruling::Pass(Passage::Clean));
                }
            }
        }
        if !marks.is_private_beyond(&destination.has_seen) {
            return Ok(Ruling::Pass(Passage::Allowed));
        }
        Ok(match self.not_allowed(&destination.unnamed).await? {
            rest if rest.is_empty() => Ruling::Pass(Passage::Allowed),
            rest => Ruling::Ask(self.question(&marks, rest).await?),
        })
    }

    async fn ask(&self, question: FlowQuestion, effect: Effect) -> Result<(), ToolError> {
        let store = &self.flow.store;
        let owner = self.caller.owner();
        let item = fingerprint(json!([self.holder, owner, self.tool, effect.digest()]));
        // A read may be tried again when its server fails.
        if lock(&self.asked).used_for_reads.iter().any(|[_, used]| *used == item) {
            return Ok(());
        }
        if let Some(approval) = bounded(store.standing_approval(&item)).await?
            && bounded(store.use_approval(&approval.id, &self.trace)).await?
        {
            if effect.is_read() {
                lock(&self.asked).used_for_reads.push([approval.id, item]);
            }
            return Ok(());
        }
        let message = format!("nothing was sent: {}.", question.reason("the caller has"));
        lock(&self.asked).held.get_or_insert(Held { item, question, effect });
        Err(ToolError::new(Code::ApprovalRequired, message))
    }

    async fn note_mentions(&self, servers: Vec<String>) -> Result<(), ToolError> {
        if self.marks().await?.has(MarkKind::Private) {
            super::links::note_mentions(self, servers).await?;
        }
        Ok(())
    }

    fn wants_links(&self) -> bool {
        self.wants_links
    }
}
