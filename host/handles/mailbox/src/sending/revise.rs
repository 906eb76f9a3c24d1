//! What a reviewer can do with a queued draft, short of deciding: look whether it is stale, and edit it.

use std::sync::Arc;

use haft_sandbox::Origin;
use haft_store::Approval;
use haft_types::{ToolError, text::prefix};
use serde_json::Value;

use super::{
    Author, Request,
    commit::{fresh, queued},
    draft::Basis,
    frozen::Frozen,
    request::MAX_EVIDENCE_CHARS,
    review::Contents,
    warnings::Warning,
};
use crate::{
    grant::MailboxGrant,
    session::Lease,
    store::{DraftRecord, DraftState, DraftStore},
};

const HTML_DROPPED: &str = "html_dropped";

/// A stale draft is closed, and its approval is void, with the reason.
pub(crate) async fn recheck(grant: &MailboxGrant, approval: &str) -> Result<(), ToolError> {
    let (_, draft) = queued(grant, approval).await?;
    if draft.record.state == DraftState::Open {
        fresh(grant, &draft, &mut Lease::new(grant.account.clone())).await?;
    }
    Ok(())
}

/// Makes a new draft in the author's name, on the same claim, and queues it. Returns its approval's id.
pub(crate) async fn revise(
    grant: Arc<MailboxGrant>,
    approval: &str,
    person: &str,
    mut edit: Value,
) -> Result<String, ToolError> {
    let account = &grant.account;
    let store = grant.account.store()?;
    let (Approval { binding, .. }, Frozen { record, facts, message, .. }) =
        queued(&grant, approval).await?;
    let decided =
        || ToolError::conflict("the draft was decided in the meantime, or has gone stale.");
    if record.state != DraftState::Open {
        return Err(decided());
    }
    let note = format!("{person} edited the agent's draft.\n{}", facts.evidence);
    edit["evidence"] = prefix(&note, MAX_EVIDENCE_CHARS).into();
    // A reply with no `to` would go to the sender, whom the person has just taken off.
    if edit["to"][0].is_null() {
        return Err(ToolError::invalid("nobody is in To. Give an address there."));
    }
    let mut request: Request =
        serde_json::from_value(edit).map_err(|error| ToolError::invalid(format!("{error}.")))?;
    request.is_edit = true;
    let (plugin, tool) = binding.tool.split_once('.').unwrap_or_default();
    let origin = Origin { plugin: plugin.into(), tool: tool.into(), digest: binding.plugin_digest };
    let author = Author {
        caller: binding.caller.into(),
        origin: origin.into(),
        grant: grant.clone(),
        permit: None,
    };

    // HTML that still had the old words would be what most recipients saw.
    let old = Contents::of(&message);
    let mut warnings = facts.warnings;
    warnings.retain(|warning| warning.code == HTML_DROPPED);
    if request.text.split_whitespace().eq(old.text.split_whitespace()) {
        request.html = old.html;
    } else if old.html.is_some() {
        let why = "The text was edited, so the HTML version was dropped. It goes as plain text.";
        warnings.push(Warning::new(HTML_DROPPED, why));
    }
    request.check(&old.attachments)?;
    let basis = Basis {
        claim: facts.claim,
        sources: facts.sources,
        expires_at: record.expires_at,
        warnings,
        read: facts.read,
    };
    let mut lease = Lease::new(account.clone());
    let made = author.draft_on(&mut lease, &request, &old.attachments, basis).await?;
    drop(lease);
    let new = made["draft"].as_str().unwrap_or_default();
    if !store.close_draft(&record.id, &format!("{person}{}{new}", DraftRecord::REPLACED)).await? {
        store.close_draft(new, "the draft that it was an edit of had been decided").await?;
        return Err(decided());
    }
    // The old one is gone, so the new one is queued even if the mailbox can't be checked now.
    let draft = author.load(new).await?;
    let queued = store.queue_draft(author.approval(&draft, None)).await?;
    queued.map(|approval| approval.id).ok_or_else(decided)
}
