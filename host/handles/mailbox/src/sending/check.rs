//! The last look before a draft goes: is the mailbox still as its author saw it?

use std::collections::HashSet;

use haft_types::{ToolError, id};

use super::{
    claim::Claim,
    frozen::{Filed, Frozen},
    instant,
    marks::{MAX_NEW, Marks},
    quoting::has_reply_prefix,
};
use crate::{folder::Role, grant::MailboxGrant, header::Header, imap::Imap, session::Session};

/// Enough to hold the headers and the text. A change further on shows in the size.
const COMPARED_BYTES: usize = 256 << 10;

pub(super) enum Verdict {
    /// With the marks as of now.
    Fresh(Marks),
    /// It can never be sent, for this reason.
    Stale(String),
}

/// `session` must be new. An error means that it couldn't be checked.
pub(super) async fn check(
    draft: &Frozen,
    grant: &MailboxGrant,
    session: &mut Session,
) -> Result<Verdict, ToolError> {
    let facts = &draft.facts;
    if draft.record.expires_at <= id::now_ms() {
        let what = if facts.claim.is_some() { "its claim" } else { "it" };
        return Ok(Verdict::Stale(format!(
            "{what} expired at {}",
            instant(draft.record.expires_at)
        )));
    }
    let now = Marks::take(session).await?;
    if let Some(claim) = &facts.claim
        && now
            .folders
            .get(&claim.parent.place.folder)
            .is_none_or(|mark| mark.validity != claim.parent.place.validity)
    {
        return Ok(Verdict::Stale("the thread's folder was removed or renumbered".into()));
    }
    let Some(mut arrivals) = facts.marks.arrivals(&now, session).await? else {
        return Ok(Verdict::Stale(format!(
            "more than {MAX_NEW} messages have come since, too many to check"
        )));
    };
    // Gmail shows each draft in All Mail too. If the copy in Drafts has gone, that shows below.
    let folders = session.folders();
    let is_own = |header: &Header| header.message_id.as_ref() == Some(&draft.record.message_id);
    let is_archived = |header: &Header| {
        folders
            .iter()
            .any(|each| each.name == header.place.folder && each.role == Some(Role::Archive))
    };
    arrivals.retain(|header| !(is_own(header) && is_archived(header)));
    if arrivals.iter().any(is_own) {
        return Ok(Verdict::Stale(
            "someone has sent or moved its copy from the Drafts folder".into(),
        ));
    }
    if let Some(new) = facts.claim.as_ref().and_then(|claim| new_in_thread(claim, &arrivals)) {
        let shown =
            folders.iter().any(|folder| folder.name == new.place.folder && grant.sees(folder));
        let who = if grant.account.is_own(new.sender()) {
            "someone has answered from this mailbox"
        } else {
            "there is new mail"
        };
        return Ok(Verdict::Stale(match shown {
            true => format!(
                "{who} in its thread ({}, from {} at {})",
                new.place.id(&grant.account.name),
                new.sender(),
                new.date()
            ),
            false => format!("{who} in its thread, in a folder that wasn't granted"),
        }));
    }
    match (session, &facts.filed) {
        (Session::Imap(imap), Some(filed)) => {
            Ok(copy_changed(imap, filed, &draft.record.message_id)
                .await?
                .map_or(Verdict::Fresh(now), |how| Verdict::Stale(how.into())))
        }
        (Session::Pop3(_), None) => Ok(Verdict::Fresh(now)),
        _ => Ok(Verdict::Stale("the mailbox has changed between IMAP and POP3".into())),
    }
}

/// A message that was only moved is not new.
fn new_in_thread<'a>(claim: &Claim, arrivals: &'a [Header]) -> Option<&'a Header> {
    let links = claim.links();
    let parent = &claim.parent;
    let known: HashSet<_> = claim.thread.iter().map(Header::fingerprint).collect();
    // Nothing can refer to a message that has no Message-ID, so here the people and the subject have to do.
    let follows = |header: &Header| {
        parent.message_id.is_none()
            && topic(&header.subject) == topic(&parent.subject)
            && header.participants().any(|address| address.eq_ignore_ascii_case(parent.sender()))
    };
    arrivals.iter().find(|header| {
        !known.contains(&header.fingerprint())
            && (header.links().any(|id| links.contains(id)) || follows(header))
    })
}

fn topic(mut subject: &str) -> &str {
    while has_reply_prefix(subject)
        && let Some((_, rest)) = subject.split_once([':', '：'])
    {
        subject = rest;
    }
    subject.trim()
}

/// IMAP has no editing. A mail program saves a new message, and should remove the old.
async fn copy_changed(
    imap: &mut Imap,
    filed: &Filed,
    message_id: &str,
) -> Result<Option<&'static str>, ToolError> {
    const REMOVED: Option<&str> = Some("its copy in the Drafts folder was edited or removed");
    let Some(folder) =
        imap.folders.iter().find(|folder| folder.name == filed.place.folder).cloned()
    else {
        return Ok(REMOVED);
    };
    Ok(match &imap.copies(&folder, filed.place.uid, message_id).await?[..] {
        [] => REMOVED,
        [copy] if copy.place == filed.place && digest_of(imap, copy).await? == filed.digest => None,
        _ => Some("its copy in the Drafts folder was edited"),
    })
}

pub(super) async fn digest_of(imap: &mut Imap, copy: &Header) -> Result<String, ToolError> {
    let start = imap.read(copy.place.uid, "", COMPARED_BYTES).await?.unwrap_or_default();
    Ok(id::digest([&copy.size.to_be_bytes()[..], &start]))
}
