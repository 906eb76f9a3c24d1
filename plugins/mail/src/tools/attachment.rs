//! `get_attachment_text` and `save_attachment`

use haft_sdk::{
    Dir, Error, Read, ReadWrite, Reply, Result, context, dir::Kind, fit, mailbox::Mailbox, tool,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{UNTRUSTED, given, is_false, room_beside};
use crate::{
    extract::{Budget, Container, File, extract},
    mime::Mail,
};

#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Choice {
    Name(String),
    Index(u32),
}

#[derive(Deserialize, JsonSchema)]
pub struct GetAttachment {
    /// From list_messages.
    id: String,
    /// Its name or index, as get_message lists it. For a file inside an attached mail or archive,
    /// join the two: "2/0".
    attachment: Choice,
    cursor: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct AttachmentText {
    summary: String,
    untrusted: &'static str,
    name: String,
    text: String,
    /// True when something on this page is left out or unreadable. The summary says what.
    #[serde(skip_serializing_if = "is_false")]
    incomplete: bool,
    /// How many pictures come with this page. What they show is not in `text`.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "usize")]
    pictures: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "String")]
    cursor: Option<String>,
}

/// Read an attachment that get_message lists: PDF, xlsx, xls, docx, pptx, RTF, CSV, HTML, text, an
/// invitation, a mail or a zip. Form values, comments and tracked changes are in square brackets.
/// Pictures and scans come as images, and aren't in `text`. What can't be read reliably is an
/// error.
#[tool(fuel = 100_000_000_000)]
pub fn get_attachment_text(
    mailbox: Mailbox<Read>,
    args: GetAttachment,
) -> Result<Reply<AttachmentText>> {
    let message = mailbox.summary(&args.id)?;
    let file = find(Mail::fetch(&mailbox, &message)?, &args.attachment)?;
    let name = fit::clip(&file.name, 200);
    let room_for_notes = (context::result_budget() / 10).clamp(150, 800);
    let room = room_beside(&(UNTRUSTED, &name)).saturating_sub(room_for_notes);
    let extract = extract(file, given(args.cursor).as_deref(), room, &Budget::default())?;

    let mut summary = format!("{}.", extract.kind);
    if !extract.notes.is_empty() {
        summary += &format!(" {}", fit::clip(&extract.notes.join(" "), room_for_notes));
    }
    if extract.cursor.is_some() {
        summary += " Pass `cursor` for the rest.";
    }
    Ok(Reply {
        result: AttachmentText {
            summary,
            untrusted: UNTRUSTED,
            name,
            text: extract.text,
            incomplete: !extract.notes.is_empty(),
            pictures: Some(extract.pictures.len()).filter(|count| *count > 0),
            cursor: extract.cursor,
        },
        content: extract.pictures,
    })
}

#[derive(Deserialize, JsonSchema)]
pub struct SaveAttachment {
    /// From list_messages.
    id: String,
    /// Its name or its index, as for get_attachment_text.
    attachment: Choice,
    /// The file to write, in a granted directory. Missing folders are made.
    path: String,
}

#[derive(Serialize, JsonSchema)]
pub struct SavedAttachment {
    summary: String,
    path: String,
    /// In bytes.
    size: usize,
}

/// Save an attachment as a file. It never replaces one. To read it use get_attachment_text.
#[tool]
pub fn save_attachment(
    mailbox: Mailbox<Read>,
    files: Dir<ReadWrite>,
    args: SaveAttachment,
) -> Result<SavedAttachment> {
    let SaveAttachment { id, attachment, path } = args;
    let message = mailbox.summary(&id)?;
    let bytes = find(Mail::fetch(&mailbox, &message)?, &attachment)?.bytes;
    let size = bytes.len();
    // A stranger chose the attachment's name, so it never becomes part of the path.
    let needs_a_name = || {
        Error::invalid_arguments(format!(
            "`{path}` is a folder. Add a name for the file to `path`."
        ))
    };
    if path.ends_with('/') {
        return Err(needs_a_name());
    }
    let summary = match files.stat(&path) {
        Err(error) if error.code == "not_found" => {
            files.write(&path, &bytes)?;
            format!("Saved {} as `{path}`.", fit::count(size, "byte", "bytes"))
        }
        Err(error) => return Err(error),
        Ok(found) if found.kind == Kind::Directory => return Err(needs_a_name()),
        Ok(found) if found.size == size as u64 && files.read(&path)? == bytes => {
            format!("`{path}` already holds this attachment.")
        }
        Ok(_) => {
            return Err(Error::conflict(format!(
                "`{path}` exists and holds something else. Choose another path."
            )));
        }
    };
    Ok(SavedAttachment { summary, path, size })
}

/// Fetches an attachment, following slashes into attached mail and archives.
pub fn find(mail: Mail<'_>, choice: &Choice) -> Result<File> {
    let budget = Budget::default();
    let mut container = Container::Mail(mail);
    let mut path = match choice {
        Choice::Name(name) => name.trim(),
        Choice::Index(_) => return container.member(choose(&container.names(), choice)?, &budget),
    };
    loop {
        let names = container.names();
        let error = match choose(&names, &Choice::Name(path.into())) {
            Ok(index) => return container.member(index, &budget),
            Err(error) => error,
        };
        // A name in an archive may have slashes of its own.
        let step = path.match_indices('/').find_map(|(at, _)| {
            Some((choose(&names, &Choice::Name(path[..at].into())).ok()?, &path[at + 1..]))
        });
        let Some((index, rest)) = step else { return Err(error) };
        let file = container.member(index, &budget)?;
        if !file.is_container() {
            return Err(error);
        }
        container = Container::open(file, &budget)?;
        path = rest;
    }
}

/// The place in `names` of the one that is meant.
pub fn choose(names: &[String], choice: &Choice) -> Result<usize> {
    let (name, index) = match choice {
        Choice::Name(name) => (Some(name.trim()), name.trim().parse().ok()),
        Choice::Index(index) => (None, Some(*index as usize)),
    };
    let having = |is_it: &dyn Fn(&str) -> bool| -> Vec<usize> {
        (0..names.len()).filter(|index| is_it(&names[*index])).collect()
    };
    let found = [
        having(&|known| Some(known) == name),
        having(&|known| name.is_some_and(|name| known.to_lowercase() == name.to_lowercase())),
        index.filter(|index| *index < names.len()).into_iter().collect(),
    ];
    let list = |indexes: &[usize]| {
        let each = indexes.iter().map(|index| format!("{index} ({})", names[*index]));
        fit::clip(&each.collect::<Vec<_>>().join(", "), 600)
    };
    match found.iter().find(|found| !found.is_empty()).map(Vec::as_slice) {
        Some(&[index]) => Ok(index),
        Some(several) => Err(Error::invalid_arguments(format!(
            "several attachments have that name. Give an index: {}.",
            list(several)
        ))),
        None if names.is_empty() => {
            Err(Error::not_found("this message has no attachments. Its text is in get_message."))
        }
        None => Err(Error::not_found(format!(
            "there is no such attachment. Use one of: {}.",
            list(&having(&|_| true))
        ))),
    }
}
