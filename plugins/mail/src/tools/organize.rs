//! `apply_label`, `remove_label`, `move_message` and `mark_message`

use haft_sdk::{
    Result,
    mailbox::{Label, Mailbox, Organize},
    tool,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Deserialize, JsonSchema)]
pub struct WhichLabel {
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

#[derive(Serialize, JsonSchema)]
pub struct Done {
    summary: String,
}

/// Add a label to a message, such as "finance" or "done". Then list_messages can find it by `label`, or leave it out by `without_label`. It moves nothing, and adding a label twice is harmless.
///
/// Example: {"id": "support:INBOX:1735000000:42", "label": "done"}.
#[tool]
pub fn apply_label(mailbox: Mailbox<Label>, args: WhichLabel) -> Result<Labelled> {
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

/// Take a label off a message. Removing one that it doesn't have is harmless.
///
/// Example: {"id": "support:INBOX:1735000000:42", "label": "review"}.
#[tool]
pub fn remove_label(mailbox: Mailbox<Label>, args: WhichLabel) -> Result<Done> {
    let summary = match mailbox.unlabel(&args.id, &args.label)? {
        true => format!("Removed the label `{}`.", args.label),
        false => format!("It had no label `{}`.", args.label),
    };
    Ok(Done { summary })
}

#[derive(Deserialize, JsonSchema)]
pub struct MoveMessage {
    /// The message's id, from list_messages.
    id: String,
    /// A folder's name from list_folders, or the role inbox or archive.
    folder: String,
}

#[derive(Serialize, JsonSchema)]
pub struct Moved {
    summary: String,
    folder: String,
    /// Its new id.
    #[serde(skip_serializing_if = "Option::is_none")]
    id: Option<String>,
}

/// Move a message to another folder, such as to archive it. It gets a new `id`, and the old one stops working. Nothing can be moved to Trash or Junk, and no tool deletes mail.
///
/// Example: {"id": "support:INBOX:1735000000:42", "folder": "archive"}.
#[tool]
pub fn move_message(mailbox: Mailbox<Organize>, args: MoveMessage) -> Result<Moved> {
    let moved = mailbox.move_to(&args.id, &args.folder)?;
    let next = if moved.id.is_some() { "Use its new `id`" } else { "List it there for its id" };
    Ok(Moved {
        summary: format!("It is now in {}. {next}.", moved.folder),
        folder: moved.folder,
        id: moved.id,
    })
}

#[derive(Deserialize, JsonSchema)]
pub struct MarkMessage {
    /// The message's id, from list_messages.
    id: String,
    /// True for read, false for unread. Leave it out to keep it as it is.
    read: Option<bool>,
    /// True to flag or star it, false to take that off. Leave it out to keep it as it is.
    flagged: Option<bool>,
}

/// Mark a message as read or unread, and flag or unflag it, as people's mail programs show. For a mark of your own, use apply_label.
///
/// Example: {"id": "support:INBOX:1735000000:42", "read": true}.
#[tool]
pub fn mark_message(mailbox: Mailbox<Organize>, args: MarkMessage) -> Result<Done> {
    mailbox.mark(&args.id, args.read, args.flagged)?;
    let marks = [
        args.read.map(|read| if read { "read" } else { "unread" }),
        args.flagged.map(|flagged| if flagged { "flagged" } else { "not flagged" }),
    ];
    let marks: Vec<_> = marks.into_iter().flatten().collect();
    Ok(Done { summary: format!("Marked as {}.", marks.join(" and ")) })
}
