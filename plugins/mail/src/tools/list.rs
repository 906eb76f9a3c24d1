//! `list_folders`, `list_messages` and `apply_label`

use haft_sdk::{
    Error, Read, Result, fit,
    mailbox::{Filter, Folder, Label, Mailbox, Summary},
    tool,
};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{UNTRUSTED, addresses, given, room_beside};

#[derive(Deserialize, JsonSchema)]
pub struct ListFolders {
    /// The mailbox's name or address, when there are several. Default: the first.
    account: Option<String>,
    /// From the previous page.
    cursor: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Folders {
    summary: String,
    folders: Vec<Folder>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cursor: Option<String>,
}

/// List a mailbox's folders, with each one's role and counts. The summary also names the mailboxes that you have. To see mail, use list_messages.
///
/// Example: {}. No folders means that none of the granted ones exists.
#[tool]
pub fn list_folders(mailbox: Mailbox<Read>, args: ListFolders) -> Result<Folders> {
    let (all, skip) = (
        mailbox.folders(given(args.account).as_deref())?,
        haft_sdk::fit::skip(args.cursor.as_deref())?,
    );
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
    /// A folder's name, or a role: inbox, sent, drafts, archive, junk or trash. Default: inbox.
    folder: Option<String>,
    /// Words that must all occur in the headers or the text. Put a phrase in double quotes. There are no operators.
    query: Option<String>,
    /// Part of the sender's address or name.
    from: Option<String>,
    /// Only mail that arrived from then on: "2026-01-15", "2026-01-15T14:30:00+08:00", "yesterday" or "3 days ago". Without an offset it is UTC.
    since: Option<String>,
    /// True for only unread mail, false for only read mail.
    unread: Option<bool>,
    /// Only mail with this label.
    label: Option<String>,
    /// Only mail without this label, such as the one that you give to what is done.
    without_label: Option<String>,
    /// How many, from 1 to 200. Default 20.
    #[schemars(range(min = 1, max = 200))]
    limit: Option<u32>,
    /// From the previous page, to get older mail. Keep the other arguments the same.
    cursor: Option<String>,
    /// The mailbox's name or address, when there are several. Default: the first.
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
    unread: Option<bool>,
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
            labels: message.labels,
        }
    }
}

#[derive(Serialize, JsonSchema)]
pub struct Messages<T> {
    summary: String,
    untrusted: &'static str,
    messages: Vec<T>,
    /// Present when there may be older matches.
    #[serde(skip_serializing_if = "Option::is_none")]
    cursor: Option<String>,
}

/// List or search a folder's mail, the latest arrival first. It gives headers only: read a message with get_message, or its whole conversation with get_thread. Nothing is marked as read.
///
/// Example: {"query": "invoice", "since": "3 days ago", "without_label": "done"}. No messages and no `cursor` means that nothing in that folder matches.
#[tool]
pub fn list_messages(mailbox: Mailbox<Read>, args: ListMessages) -> Result<Messages<Entry>> {
    let since =
        given(args.since).map(|text| haft_text::time::parse(&text, Timestamp::now().as_second()));
    let filter = Filter {
        account: given(args.account),
        folder: given(args.folder),
        words: words(&args.query.unwrap_or_default()),
        from: given(args.from),
        since: since.transpose().map_err(Error::invalid_arguments)?.map(|span| *span.start()),
        unread: args.unread,
        label: given(args.label),
        without_label: given(args.without_label),
        limit: args.limit,
        before: given(args.cursor),
    };
    search(&mailbox, &filter, Entry::from)
}

pub fn search<T: Serialize>(
    mailbox: &Mailbox<Read>,
    filter: &Filter,
    entry: fn(Summary) -> T,
) -> Result<Messages<T>> {
    let page = mailbox.search(filter)?;
    let ids: Vec<_> = page.messages.iter().map(|message| message.id.clone()).collect();
    let mut messages: Vec<T> = page.messages.into_iter().map(entry).collect();
    messages.truncate(fit::items(&messages, room_beside(&(UNTRUSTED, &page.folder, ids.first()))));
    let cursor = if messages.len() < ids.len() {
        Some(ids[messages.len() - 1].clone())
    } else {
        page.cursor
    };

    let mut summary =
        format!("{} in {}.", fit::count(messages.len(), "message", "messages"), page.folder);
    if !page.searched_bodies && !filter.words.is_empty() {
        summary += " POP3 can search only subjects and addresses.";
    }
    if cursor.is_some() {
        summary += " There may be older ones: pass `cursor`.";
    }
    Ok(Messages { summary, untrusted: UNTRUSTED, messages, cursor })
}

fn words(query: &str) -> Vec<String> {
    let pieces = query.split(['"', '“', '”']).enumerate();
    let words = pieces.flat_map(|(index, piece)| {
        if index % 2 == 1 { vec![piece.trim()] } else { piece.split_whitespace().collect() }
    });
    words.filter(|word| !word.is_empty()).map(String::from).collect()
}

#[derive(Deserialize, JsonSchema)]
pub struct ApplyLabel {
    /// The message's id, from list_messages.
    id: String,
    /// Up to 64 characters, in any language. Case doesn't matter.
    label: String,
}

#[derive(Serialize, JsonSchema)]
pub struct Labelled {
    summary: String,
    /// `server` or `haft`.
    kept_by: &'static str,
}

/// Add a label to a message, such as "finance" or "done". Then list_messages can find it by `label`, or leave it out by `without_label`. It moves nothing, and adding a label twice is harmless.
///
/// Example: {"id": "support:INBOX:1735000000:42", "label": "done"}.
#[tool]
pub fn apply_label(mailbox: Mailbox<Label>, args: ApplyLabel) -> Result<Labelled> {
    Ok(match mailbox.label(&args.id, &args.label)? {
        true => Labelled { summary: format!("Labelled `{}`.", args.label), kept_by: "server" },
        false => Labelled {
            summary: format!(
                "Labelled `{}`. The server can't keep that label, so Haft does, and mail programs \
                 won't show it.",
                args.label
            ),
            kept_by: "haft",
        },
    })
}
