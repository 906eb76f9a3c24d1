//! `list_folders` and `list_messages`

use std::cmp::Reverse;

use haft_sdk::{
    Error, Read, Result, context, fit,
    mailbox::{Filter, Folder, Mailbox, Search, Summary},
    tool,
};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{UNTRUSTED, addresses, given, is_false, room_beside};

/// On one page.
const MAX_MESSAGES: u32 = 200;

#[derive(Deserialize, JsonSchema)]
pub struct ListFolders {
    /// Which mailbox. Default: the first.
    account: Option<String>,
    cursor: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Folders {
    summary: String,
    folders: Vec<Folder>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "String")]
    cursor: Option<String>,
}

/// List a mailbox's folders, with their roles and counts. The summary names all your mailboxes. To
/// see mail use list_messages.
#[tool]
pub fn list_folders(mailbox: Mailbox<Read>, args: ListFolders) -> Result<Folders> {
    let all = mailbox.folders(given(args.account).as_deref())?;
    let skip = haft_sdk::fit::skip(args.cursor.as_deref())?;
    let accounts: Vec<_> = mailbox
        .accounts()?
        .iter()
        .map(|account| format!("{} ({})", account.account, account.address))
        .collect();
    let summary = format!(
        "{}. Your mailboxes: {}.",
        fit::count(all.len(), "folder", "folders"),
        accounts.join(", ")
    );
    let count = fit::items(all.iter().skip(skip), room_beside(&summary));
    let cursor = (skip + count < all.len()).then(|| (skip + count).to_string());
    Ok(Folders { summary, folders: all.into_iter().skip(skip).take(count).collect(), cursor })
}

#[derive(Deserialize, JsonSchema)]
pub struct ListMessages {
    /// A name, "*" for all, or inbox (the default), sent, drafts, archive, junk or trash.
    folder: Option<String>,
    /// Words that must all be in the headers, text or attachments' names. Put a phrase in double
    /// quotes. There are no operators.
    query: Option<String>,
    /// Part of an address or name.
    from: Option<String>,
    /// Part of an address or name in To or Cc.
    to: Option<String>,
    /// Such as "2026-01-15", "2026-01-15T14:30:00+08:00" or "3 days ago". Default zone: UTC.
    since: Option<String>,
    /// A date leaves out that day.
    before: Option<String>,
    /// Logos within the text don't count.
    has_attachment: Option<bool>,
    /// Part of its name, such as ".pdf".
    attachment: Option<String>,
    /// False for only read mail.
    unread: Option<bool>,
    label: Option<String>,
    without_label: Option<String>,
    /// Default 20.
    #[schemars(range(min = 1, max = MAX_MESSAGES))]
    limit: Option<u32>,
    /// From the previous page. Change nothing else.
    cursor: Option<String>,
    /// Which mailbox. Default: the first.
    account: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Entry {
    pub id: String,
    date: String,
    from: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    from_name: String,
    /// Left out for the inbox.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    to: Vec<String>,
    subject: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "bool")]
    unread: Option<bool>,
    #[serde(skip_serializing_if = "is_false")]
    answered: bool,
    #[serde(skip_serializing_if = "is_false")]
    flagged: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    labels: Vec<String>,
}

impl From<Summary> for Entry {
    fn from(message: Summary) -> Self {
        let (from, from_name) =
            message.from.map(|from| (from.address, from.name)).unwrap_or_default();
        let to = if message.folder == "INBOX" { Vec::new() } else { addresses(&message.to) };
        Self {
            id: message.id,
            date: message.date,
            from,
            from_name,
            to,
            subject: fit::clip(&message.subject, 200),
            unread: message.unread,
            answered: message.answered,
            flagged: message.flagged,
            labels: message.labels,
        }
    }
}

#[derive(Serialize, JsonSchema)]
pub struct Messages<T> {
    summary: String,
    untrusted: &'static str,
    messages: Vec<T>,
    /// True when matches may have been missed. The summary says why.
    #[serde(skip_serializing_if = "is_false")]
    partial: bool,
    /// Present when there may be older matches.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "String")]
    cursor: Option<String>,
}

/// List or search mail, latest arrival first. It gives headers only: read with get_message or
/// get_thread. With a `cursor` or `partial` in the result, there may be more matches.
#[tool]
pub fn list_messages(mailbox: Mailbox<Read>, args: ListMessages) -> Result<Messages<Entry>> {
    let mut wanted = Search::from(Filter {
        account: given(args.account),
        folder: given(args.folder),
        words: words(&args.query.unwrap_or_default()),
        from: given(args.from),
        since: start_of(args.since)?,
        unread: args.unread,
        label: given(args.label),
        without_label: given(args.without_label),
        limit: args.limit.or(context::is_for_script().then_some(MAX_MESSAGES)),
        before: given(args.cursor),
    });
    wanted.to = given(args.to);
    wanted.until = start_of(args.before)?;
    wanted.has_attachment = args.has_attachment;
    wanted.attachment = given(args.attachment);
    search(&mailbox, &wanted, Entry::from)
}

/// The first second of a day or a time that the caller wrote.
fn start_of(time: Option<String>) -> Result<Option<i64>> {
    let Some(text) = given(time) else { return Ok(None) };
    let span = haft_text::time::parse(&text, Timestamp::now().as_second());
    Ok(Some(*span.map_err(Error::invalid_arguments)?.start()))
}

pub fn search<T: Serialize>(
    mailbox: &Mailbox<Read>,
    wanted: &Search,
    entry: fn(Summary) -> T,
) -> Result<Messages<T>> {
    let mut page = mailbox.find(wanted)?;
    let mut found = page.messages;
    let entries: Vec<T> = found.iter().cloned().map(entry).collect();
    let first = found.first().map(|message| &message.id);
    let fitting =
        fit::items(&entries, room_beside(&(UNTRUSTED, &page.folder, &page.partial, first)));
    if fitting < found.len() {
        found.truncate(fitting);
        page.cursor = found.last().map(|message| message.id.clone());
    }

    let count = fit::count(found.len(), "message", "messages");
    let is_everywhere = page.folder == "*";
    let mut summary = match is_everywhere {
        true => format!("{count}, from all granted folders. Each id names its folder."),
        false => format!("{count} in {}.", page.folder),
    };
    if is_everywhere {
        found.sort_by_cached_key(|message| Reverse(message.date.parse::<Timestamp>().ok()));
    }
    for reason in &page.partial {
        summary += &format!(" The search was partial: {reason}.");
        if context::is_for_script() {
            context::caveat(&format!("The search was partial: {reason}."));
        }
    }
    match (&page.cursor, is_everywhere) {
        (Some(_), true) => summary += " Not every folder has been searched yet: pass `cursor`.",
        (Some(_), false) => summary += " There may be older ones: pass `cursor`.",
        (None, false) if found.is_empty() && !wanted.filter.words.is_empty() => {
            summary += " To search the other folders too, pass \"*\" as `folder`."
        }
        (None, _) => {}
    }
    Ok(Messages {
        summary,
        untrusted: UNTRUSTED,
        messages: found.into_iter().map(entry).collect(),
        partial: !page.partial.is_empty(),
        cursor: page.cursor,
    })
}

fn words(query: &str) -> Vec<String> {
    let pieces = query.split(['"', '“', '”']).enumerate();
    let words = pieces.flat_map(|(index, piece)| {
        if index % 2 == 1 { vec![piece.trim()] } else { piece.split_whitespace().collect() }
    });
    words.filter(|word| !word.is_empty()).map(String::from).collect()
}
