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
    /// From list_messages.
    id: String,
    /// Up to 64 characters. Case doesn't matter.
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

/// Add a label to a message, such as "done", for list_messages to filter by. It moves nothing, and
/// repeating it is harmless.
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

/// Take a label off a message, if it has it.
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
    /// From list_messages.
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
    #[schemars(with = "String")]
    id: Option<String>,
}

/// Move a message to another folder. It gets a new `id`, and the old one stops working. Nothing can
/// be moved to Trash or Junk, and no tool deletes mail.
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
    /// From list_messages.
    id: String,
    /// Default: unchanged.
    read: Option<bool>,
    /// Default: unchanged.
    flagged: Option<bool>,
}

/// Mark a message as read or flagged, or not, as people's mail programs show. For a mark of your
/// own use apply_label.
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
