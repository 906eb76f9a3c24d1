//! Putting the mailbox in order after a send, as a mail program would.

use std::time::Duration;

use haft_types::{Code, ToolError};

use super::{frozen::Frozen, marks::Marks};
use crate::{
    account::Account,
    folder::Role,
    location::MessageLocation,
    session::{Lease, Session},
};

/// For a server to file its own copy in Sent.
const FILING_GRACE: Duration = Duration::from_millis(500);

/// Leaves one copy in Sent, and none in Drafts, and marks what it answers. The error says what is amiss.
pub(super) async fn file(
    account: &Account,
    draft: &Frozen,
    marks: &Marks,
    lease: &mut Lease,
) -> Result<(), String> {
    if account.is_pop3() {
        return Err("POP3 can't keep a copy of it".into());
    }
    let removed = remove_draft(draft, lease).await;
    let marked = mark_answered(draft, marks, lease).await;
    if account.file_sent {
        let unfiled = |error: ToolError| {
            format!(
                "no copy could be put in Sent ({})",
                error.message.split(". ").next().unwrap_or_default()
            )
        };
        put_in_sent(account, draft, marks, lease).await.map_err(unfiled)?;
    }
    removed
        .map_err(|_| "its copy is still in Drafts, where nobody should send it again".to_owned())?;
    marked.map_err(|_| "the message that it answers couldn't be marked as answered".into())
}

/// Sets the mark that mail programs show on a message that has a reply, wherever it has been moved to.
async fn mark_answered(draft: &Frozen, marks: &Marks, lease: &mut Lease) -> Result<(), ToolError> {
    let Some(claim) = &draft.facts.claim else { return Ok(()) };
    let parent = &claim.parent;
    let mut askers = parent.from.iter().chain(&parent.reply_to);
    let recipients = draft.facts.envelope.recipients();
    if !askers.any(|person| recipients.iter().any(|address| address.is(&person.address))) {
        return Ok(());
    }
    let session = lease.session().await?;
    if mark_at(&parent.place, session).await? {
        return Ok(());
    }
    for arrival in claim.marks.arrivals(marks, session).await?.unwrap_or_default() {
        if arrival.fingerprint() == parent.fingerprint() {
            mark_at(&arrival.place, session).await?;
        }
    }
    Ok(())
}

/// Returns whether the message is still there.
async fn mark_at(place: &MessageLocation, session: &mut Session) -> Result<bool, ToolError> {
    let folder = session.folders().into_iter().find(|folder| folder.name == place.folder);
    let (Session::Imap(imap), Some(folder)) = (session, folder) else { return Ok(false) };
    match imap.set_flag(&folder, place, "\\Answered", true).await {
        Err(error) if error.code == Code::NotFound => Ok(false),
        marked => marked.map(|_| true),
    }
}

async fn remove_draft(draft: &Frozen, lease: &mut Lease) -> Result<(), ToolError> {
    let (Session::Imap(imap), Some(filed)) = (lease.session().await?, &draft.facts.filed) else {
        return Ok(());
    };
    match imap.folders.iter().find(|folder| folder.name == filed.place.folder).cloned() {
        Some(folder) => imap.remove(&folder, &filed.place).await,
        None => Ok(()),
    }
}

async fn put_in_sent(
    account: &Account,
    draft: &Frozen,
    marks: &Marks,
    lease: &mut Lease,
) -> Result<(), ToolError> {
    let Session::Imap(imap) = lease.session().await? else { return Ok(()) };
    let sent = imap.ensure_folder(Role::Sent, account).await?;
    let low = marks.folders.get(&sent.name).map_or(1, |mark| mark.next);
    for wait in [Duration::ZERO, FILING_GRACE] {
        tokio::time::sleep(wait).await;
        if !imap.copies(&sent, low, &draft.record.message_id).await?.is_empty() {
            return Ok(());
        }
    }
    imap.append(&sent, "\\Seen", &draft.message).await
}
