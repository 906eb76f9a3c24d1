//! What a draft carries beside its text: files, other messages' attachments, and a forwarded message.

use base64::{Engine, prelude::BASE64_STANDARD_NO_PAD};
use haft_sdk::{
    Dir, Error, Read, Result,
    mailbox::{Attachment, Copied, DraftFromMail, Forward, Mailbox, Outgoing, Preview, Request},
};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    attachment::{Choice, choose, find},
    given,
};
use crate::{extract::media_type_of, mime::Mail};

const MAX_ATTACHED_BYTES: u64 = 25 << 20;

#[derive(Deserialize, JsonSchema)]
pub struct File {
    /// The name that the recipient sees. Default: the path's.
    filename: Option<String>,
    /// A file in a granted directory.
    path: Option<String>,
    /// The file's bytes in base64, in place of `path`.
    content: Option<String>,
    /// The file's text, in place of `path`.
    text: Option<String>,
}

impl File {
    fn load(self, files: Option<&Dir<Read>>, room: &mut u64) -> Result<Attachment> {
        let name = given(self.filename).or(given(self.path.clone()));
        let name = name.ok_or_else(|| {
            Error::invalid_arguments("an attachment that has no `path` needs a `filename`.")
        })?;
        let content = match (given(self.path), given(self.content), self.text) {
            (Some(path), None, None) => {
                let files = files.ok_or_else(|| {
                    Error::denied(
                        "attaching by `path` needs a directory, and none was granted. Give \
                         `content` or `text`, or ask the operator to grant `files`.",
                    )
                })?;
                let file = files.open(&path)?;
                *room = room.checked_sub(file.size()).ok_or_else(|| {
                    Error::invalid_arguments("attachments may have 25MiB in all. Attach less.")
                })?;
                file.read_at(0, file.size() as usize)?
            }
            (None, Some(content), None) => {
                let digits: String = content.split_whitespace().collect();
                BASE64_STANDARD_NO_PAD.decode(digits.trim_end_matches('=')).map_err(|_| {
                    Error::invalid_arguments(
                        "an attachment's `content` is not base64. For plain text, use `text`.",
                    )
                })?
            }
            (None, None, Some(text)) => text.into(),
            _ => {
                return Err(Error::invalid_arguments(
                    "an attachment has exactly one of `path`, `content` and `text`.",
                ));
            }
        };
        let media_type = media_type_of(&name);
        Ok(Attachment { name, media_type: media_type.into(), content })
    }
}

pub fn load(attachments: Vec<File>, files: Option<Dir<Read>>) -> Result<Vec<Attachment>> {
    let mut room = MAX_ATTACHED_BYTES;
    attachments.into_iter().map(|file| file.load(files.as_ref(), &mut room)).collect()
}

#[derive(Deserialize, JsonSchema)]
pub struct Enclosure {
    /// The name that the recipient sees. Default: the path's, or the attachment's.
    filename: Option<String>,
    /// A file in a granted directory.
    path: Option<String>,
    /// The file's bytes in base64, in place of `path`.
    content: Option<String>,
    /// The file's text, in place of `path`.
    text: Option<String>,
    /// The id of a message, in place of `path`. Without `attachment`, the whole message is attached.
    id: Option<String>,
    /// Which of that message's attachments to copy: its name or its index.
    attachment: Option<Choice>,
}

/// A draft, while its attachments are gathered.
pub struct Enclosed<'a> {
    outgoing: Outgoing,
    /// Those whose bytes the plugin hands over. The host copies the others from the server.
    attachments: Vec<Attachment>,
    room: u64,
    mailbox: &'a Mailbox<DraftFromMail>,
    files: Option<&'a Dir<Read>>,
}

impl<'a> Enclosed<'a> {
    pub fn new(
        request: Request,
        mailbox: &'a Mailbox<DraftFromMail>,
        files: Option<&'a Dir<Read>>,
    ) -> Self {
        let outgoing = request.into();
        Self { outgoing, attachments: Vec::new(), room: MAX_ATTACHED_BYTES, mailbox, files }
    }

    pub fn forward(&mut self, id: &str) -> Result<()> {
        let message = self.mailbox.summary(id)?;
        let mail = Mail::fetch(self.mailbox, &message)?;
        let body = mail.body()?;
        let parts = self.mailbox.parts(id)?;
        for attachment in &mail.attachments {
            match mail.section(attachment, &parts) {
                Some(section) => self.copy(id, section, attachment.name.clone()),
                None => self.hand_over(id, mail.file(attachment)?, None),
            }
        }
        // What the text lacks must reach the recipient too.
        if !body.notes().is_empty() {
            self.copy(id, String::new(), "original.eml".into());
        }
        self.outgoing.forward = Some(Forward { id: id.into(), text: body.text });
        Ok(())
    }

    pub fn attach(&mut self, enclosure: Enclosure) -> Result<()> {
        let Enclosure { filename, path, content, text, id, attachment } = enclosure;
        let is_file = [&path, &content, &text].into_iter().flatten().any(|given| !given.is_empty());
        match (given(id), attachment) {
            (None, None) => {
                let file = File { filename, path, content, text };
                self.attachments.push(file.load(self.files, &mut self.room)?);
            }
            (Some(id), None) if !is_file => {
                self.copy(&id, String::new(), given(filename).unwrap_or("message.eml".into()))
            }
            (Some(id), Some(choice)) if !is_file => {
                self.take_from(&id, &choice, given(filename))?
            }
            _ => {
                return Err(Error::invalid_arguments(
                    "an attachment from another message has `id` and `attachment`, and none of \
                     `path`, `content` and `text`.",
                ));
            }
        }
        Ok(())
    }

    pub fn draft(self) -> Result<Preview> {
        self.mailbox.compose(&self.outgoing, &self.attachments)
    }

    fn take_from(&mut self, id: &str, choice: &Choice, name: Option<String>) -> Result<()> {
        let message = self.mailbox.summary(id)?;
        let mail = Mail::fetch(self.mailbox, &message)?;
        let names: Vec<_> = mail.attachments.iter().map(|each| each.name.clone()).collect();
        if let Ok(index) = choose(&names, choice)
            && let Some(section) = mail.section(&mail.attachments[index], &self.mailbox.parts(id)?)
        {
            self.copy(id, section, name.unwrap_or_else(|| names[index].clone()));
        } else {
            self.hand_over(id, find(mail, choice)?, name);
        }
        Ok(())
    }

    fn copy(&mut self, id: &str, section: String, name: String) {
        self.outgoing.copies.push(Copied { id: id.into(), section, name });
    }

    /// For a file that the server can't give by itself: one inside another, or any over POP3.
    fn hand_over(&mut self, id: &str, file: crate::extract::File, name: Option<String>) {
        self.outgoing.sources.push(id.into());
        self.attachments.push(Attachment {
            name: name.unwrap_or(file.name),
            media_type: file.media_type,
            content: file.bytes,
        });
    }
}
