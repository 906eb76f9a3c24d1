//! A person's decisions, and their records in the audit log.

use std::sync::Arc;

use haft_sandbox::{
    Approvals, FlowQuestion, Usage,
    review::{ApprovalKind, Edit},
};
use haft_store::{Approval, AuditLog, AuditPolicy, Store, StoreError};
use haft_types::{Caller, ToolError};
use serde_json::{Value, json};

use crate::{Output, Registry, Tool, reviews::flow_question_in, stages::audit::CallRecord};

/// Lets one person approve, edit, reject and settle. It is for the command line and the console, and no tool can reach it.
pub struct Decisions {
    store: Store,
    audit: AuditLog,
    person: Arc<Caller>,
}

impl Decisions {
    pub fn new(store: Store, policy: AuditPolicy, person: Caller) -> Self {
        Self { audit: AuditLog::start(store.clone(), policy), store, person: person.into() }
    }

    pub(crate) fn within(store: Store, audit: AuditLog, person: Arc<Caller>) -> Self {
        Self { store, audit, person }
    }

    pub fn person(&self) -> &str {
        &self.person.subject
    }

    /// A subject is taken to be this person if it is their login name, or an address with that name.
    pub fn refuse_own(&self, caller: &Caller) -> Result<(), ToolError> {
        let name = |subject: &str| subject.split('@').next().unwrap_or_default().to_lowercase();
        if !caller.is_local() && name(&caller.subject) == name(&self.person.subject) {
            return Err(ToolError::denied(format!(
                "you are `{}`, and nobody decides on their own calls. Ask another person.",
                self.person.subject
            )));
        }
        Ok(())
    }

    /// Lets its caller make the call, once.
    async fn approve_call(
        &self,
        registry: &Registry,
        approval: &Approval,
    ) -> Result<String, ToolError> {
        let binding = &approval.binding;
        let is_same = |tool: &Tool| {
            tool.digest() == Some(&binding.plugin_digest)
                && tool.grant_digest() == binding.grant_digest
        };
        if !registry.get(&binding.tool).is_some_and(is_same) {
            return Err(ToolError::conflict(
                "its plugin or a grant has changed since it asked, or doesn't load here. \
                     Check that this is the config that the agent used. If it is, have the agent \
                     ask again.",
            ));
        }
        match self.store.approve_call(&approval.id, &self.person.subject).await? {
            true => Ok(format!(
                "Approved. It runs once, when its caller repeats it: {}",
                approval.summary
            )),
            false => Err(ToolError::conflict("it is already decided. See `haft approvals ID`.")),
        }
    }

    /// Carries out what was approved, if all that it was bound to still holds. Returns what happened.
    ///
    /// A call isn't run here, but when its caller repeats it. With `remember`, the destinations that the
    /// flow guard asked about are allowed for as long as the caller's marks last.
    pub async fn approve(
        &self,
        registry: &Registry,
        approval: &Approval,
        remember: bool,
    ) -> Result<String, ToolError> {
        let question =
            flow_question_in(approval).filter(|it| remember && !it.destinations.is_empty());
        let mut arguments = describe(approval);
        if let Some(question) = &question {
            arguments["remember"] = question.destinations.clone().into();
        }
        self.recorded("haft.approve", arguments, async {
            self.refuse_own(&approval.binding.caller)?;
            if remember && question.is_none() {
                return Err(ToolError::invalid(
                    "it has no destination to remember, so it can be approved only once.",
                ));
            }
            let mut summary = if approval.kind == Approval::CALL {
                self.approve_call(registry, approval).await?
            } else {
                grant_of(registry, approval)?.carry_out(&approval.id, &self.person.subject).await?
            };
            if let Some(FlowQuestion { holder, destinations, .. }) = &question {
                // What was approved has happened, so a failure here mustn't say otherwise.
                summary += &match self.store.allow_destinations(holder, destinations).await {
                    Ok(()) => format!("\nAllowed until the marks end: {}", destinations.join(", ")),
                    Err(error) => format!("\nIts destinations couldn't be remembered: {error}"),
                };
            }
            Ok(summary)
        })
        .await
    }

    /// Replaces what waits with a person's edit of it, which then waits too. Returns the new approval's id.
    pub async fn revise(
        &self,
        registry: &Registry,
        approval: &Approval,
        edit: Edit,
    ) -> Result<String, ToolError> {
        self.recorded("haft.edit", describe(approval), async {
            self.refuse_own(&approval.binding.caller)?;
            grant_of(registry, approval)?.revise(&approval.id, &self.person.subject, edit).await
        })
        .await
    }

    pub async fn reject(&self, approval: &Approval, reason: &str) -> Result<String, ToolError> {
        let mut arguments = describe(approval);
        arguments["reason"] = reason.into();
        self.recorded("haft.reject", arguments, async {
            match self.store.reject(approval, &self.person.subject, reason).await? {
                true => Ok(format!("Rejected: {}", approval.summary)),
                false => Err(ToolError::conflict(
                    "it was decided in the meantime. See `haft approvals ID`.",
                )),
            }
        })
        .await
    }

    /// Records whether an action whose outcome was unknown has happened.
    pub async fn settle(
        &self,
        kind: &dyn ApprovalKind,
        id: &str,
        happened: bool,
    ) -> Result<String, ToolError> {
        let Some(settling) = kind.settling() else {
            return Err(ToolError::not_found("nothing of that kind has an unknown outcome."));
        };
        let arguments = json!({ settling.id_key: id, settling.happened.value: happened });
        let work = kind.settle(&self.store, id, happened, &self.person.subject);
        self.recorded("haft.settle", arguments, work).await
    }

    /// Does `work` once its intent is in the audit log. What it returns is recorded only as a hash.
    pub async fn recorded(
        &self,
        name: &str,
        arguments: Value,
        work: impl Future<Output = Result<String, ToolError>>,
    ) -> Result<String, ToolError> {
        let mut record =
            CallRecord::begin(&self.audit, &self.person, name, None, &arguments.into());
        record.declare_intent().await?;
        let result = work.await;
        record.end(&result.clone().map(Output::plain), &Usage::default()).await;
        result
    }

    pub async fn finish(self) -> Result<(), StoreError> {
        self.audit.flush().await?;
        self.store.close().await;
        Ok(())
    }
}

/// Voids the approval if what it covers has gone stale. A call's is checked when the call is repeated.
pub async fn recheck(registry: &Registry, approval: &Approval) -> Result<(), ToolError> {
    if approval.kind == Approval::CALL {
        return Ok(());
    }
    grant_of(registry, approval)?.recheck(&approval.id).await
}

/// The grant that asked for an approval, if all that it was bound to still holds.
fn grant_of(registry: &Registry, approval: &Approval) -> Result<Arc<dyn Approvals>, ToolError> {
    let binding = &approval.binding;
    let name = binding.tool.split('.').next().unwrap_or_default();
    if let Some(broken) = registry.broken.iter().find(|broken| broken.name == name) {
        return Err(ToolError::unavailable(format!(
            "the plugin `{name}` did not load: {}.",
            broken.reason
        )));
    }
    // It stays queued, as this may only be the wrong config.
    let changed = |what: String| {
        ToolError::conflict(format!(
            "{what}, so this can't be approved. Check that this is the config that the agent \
             used. If it is, have the agent ask again, or reject this."
        ))
    };
    let plugin = registry.plugins.iter().find(|plugin| plugin.name == name);
    let plugin = plugin.ok_or_else(|| changed(format!("the config has no plugin `{name}`")))?;
    if *plugin.digest != binding.plugin_digest {
        return Err(changed(format!("the plugin `{name}` has changed since it asked")));
    }
    let is_offered = |tool: &&Tool| tool.withheld.is_none() || tool.unlockable;
    if !registry
        .get(&binding.tool)
        .filter(is_offered)
        .is_some_and(|tool| registry.role_allows(&binding.caller, tool))
    {
        return Err(changed(format!("its caller no longer has the tool `{}`", binding.tool)));
    }
    let grant = plugin
        .grants
        .values()
        .flatten()
        .filter_map(|grant| grant.clone().approvals())
        .find(|grant| grant.digest() == binding.grant_digest);
    grant.ok_or_else(|| changed(format!("the grant of `{name}` has changed since it asked")))
}

fn describe(approval: &Approval) -> Value {
    json!({ "id": approval.id, "summary": approval.summary, "payload": approval.binding.payload_digest })
}
