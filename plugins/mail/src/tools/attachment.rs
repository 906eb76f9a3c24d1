//! `get_attachment_text`

use haft_sdk::{Error, Read, Reply, Result, fit, mailbox::Mailbox, tool};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{UNTRUSTED, given, room_beside};
use crate::{
    extract::{File, extract},
    mime::Mail,
};

#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
enum Choice {
    Name(String),
    Index(u32),
}

#[derive(Deserialize, JsonSchema)]
pub struct GetAttachment {
    /// The message's id, from list_messages.
    id: String,
    /// Its name, or its index from 0, as get_message lists it. For one inside an attached mail, join the two with a slash: "2/0".
    attachment: Choice,
    /// From the previous page, to get the rest.
    cursor: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct AttachmentText {
    summary: String,
    untrusted: &'static str,
    name: String,
    text: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    cursor: Option<String>,
}

/// Read an attachment: PDF, xlsx, xls, docx, CSV, HTML, text or an attached mail. Tables come as tab-separated rows. Pictures and scanned pages come back as images. What can't be read reliably is an error, never a guess. Use get_message first, to see what is attached.
///
/// Example: {"id": "support:INBOX:1735000000:42", "attachment": "invoice.pdf"}. Empty `text` with no image means that the file is empty.
#[tool(fuel = 100_000_000_000)]
pub fn get_attachment_text(
    mailbox: Mailbox<Read>,
    args: GetAttachment,
) -> Result<Reply<AttachmentText>> {
    let message = mailbox.summary(&args.id)?;
    let file = match &args.attachment {
        Choice::Index(index) => pick(&Mail::fetch(&mailbox, &message)?, "", Some(*index as usize))?,
        Choice::Name(name) => find(&Mail::fetch(&mailbox, &message)?, name.trim())?,
    };
    let name = fit::clip(&file.name, 200);
    let extract = extract(
        file,
        given(args.cursor).as_deref(),
        room_beside(&(UNTRUSTED, &name)).saturating_sub(150),
    )?;
    let more = extract.cursor.as_ref().map(|_| "Pass `cursor` for the rest.".into());
    let summary = [format!("{}.", extract.kind)]
        .into_iter()
        .chain(extract.notes)
        .chain(more)
        .collect::<Vec<_>>()
        .join(" ");
    Ok(Reply {
        result: AttachmentText {
            summary,
            untrusted: UNTRUSTED,
            name,
            text: extract.text,
            cursor: extract.cursor,
        },
        content: extract.pictures,
    })
}

/// Follows slashes into attached mail.
fn find(mail: &Mail<'_>, path: &str) -> Result<File> {
    match (pick(mail, path, path.parse().ok()), path.split_once('/')) {
        (Err(error), Some((outer, inner))) if error.code == "not_found" => {
            match pick(mail, outer, outer.parse().ok())? {
                file if file.is_mail() => find(&Mail::parse(file.bytes), inner),
                _ => Err(error),
            }
        }
        (picked, _) => picked,
    }
}

fn pick(mail: &Mail<'_>, name: &str, index: Option<usize>) -> Result<File> {
    let nodes = mail.attachments();
    let names: Vec<_> = nodes.iter().map(|node| node.name()).collect();
    let having = |same: &dyn Fn(&str) -> bool| {
        (0..names.len()).filter(|index| same(&names[*index])).collect::<Vec<_>>()
    };
    let found = [
        having(&|known| known == name),
        having(&|known| known.to_lowercase() == name.to_lowercase()),
        index.filter(|index| *index < nodes.len()).into_iter().collect(),
    ];
    let list = |indexes: &[usize]| {
        fit::clip(
            &indexes
                .iter()
                .map(|index| format!("{index} ({})", names[*index]))
                .collect::<Vec<_>>()
                .join(", "),
            600,
        )
    };
    match found.iter().find(|found| !found.is_empty()).map(Vec::as_slice) {
        Some(&[index]) => {
            let node = nodes[index];
            Ok(File {
                name: names[index].clone(),
                media_type: node.media_type.clone(),
                charset: node.charset(),
                bytes: mail.content(node)?,
            })
        }
        Some(several) => Err(Error::invalid_arguments(format!(
            "several attachments have that name. Give an index: {}.",
            list(several)
        ))),
        None if nodes.is_empty() => {
            Err(Error::not_found("this message has no attachments. Its text is in get_message."))
        }
        None => Err(Error::not_found(format!(
            "there is no such attachment. Use one of: {}.",
            list(&having(&|_| true))
        ))),
    }
}
