//! A message's parts: which make up its text, and which are attachments.

mod between;
mod body;
mod loose;
mod node;
mod tnef;

use std::borrow::Cow;

pub use body::{Body, DOUBTFUL_NAMES};
use haft_sdk::{
    Error, Result,
    mailbox::{CanRead, Mailbox, Part, Summary},
};
use haft_text::transfer;
use node::{Location, Node};
pub use tnef::is_tnef;

use crate::extract::File;

/// Up to this size, one fetch of the whole message is quicker than asking for its parts.
const SMALL_BYTES: u64 = 256 << 10;

const MAX_BYTES: u32 = 64 << 20;

enum Source<'a> {
    Whole(Vec<u8>),
    Server(Box<FetchSection<'a>>),
}

/// Fetches at most so many bytes of a section.
type FetchSection<'a> = dyn Fn(&str, u32) -> Result<Vec<u8>> + 'a;

enum Content {
    /// With its place in `nodes`.
    Part(usize),
    /// It came out of winmail.dat.
    Unpacked(Vec<u8>),
}

pub struct Attachment {
    pub name: String,
    pub media_type: String,
    /// In bytes, roughly.
    pub size: u64,
    /// Whether it is shown within the text, as a logo or a pasted screenshot is.
    pub is_inline: bool,
    content: Content,
}

pub struct Mail<'a> {
    pub attachments: Vec<Attachment>,
    /// Parents come before their children.
    nodes: Vec<Node>,
    source: Source<'a>,
    /// The text that winmail.dat holds, and what was found to be missing while the parts were listed.
    packed: Body,
}

impl<'a> Mail<'a> {
    /// A large message's parts stay on the server until they are read.
    pub fn fetch(mailbox: &'a Mailbox<impl CanRead>, message: &'a Summary) -> Result<Self> {
        let parts =
            if message.size > SMALL_BYTES { mailbox.parts(&message.id)? } else { Vec::new() };
        // A server that can't take a multipart apart gives it one empty child.
        let is_taken_apart = parts.len() == 1 || parts.iter().any(|part| part.size > 0);
        let nodes: Vec<_> = parts.into_iter().map(Node::on_server).collect();
        let fetch = |section: &str, limit| mailbox.read(&message.id, section, limit);
        let may_have_stray_text =
            is_taken_apart && between::may_have_text(message.size, &nodes, &fetch)?;
        let is_too_large = message.size > MAX_BYTES.into();
        if is_taken_apart && (!may_have_stray_text || is_too_large) {
            let mut mail = Self::new(nodes, Source::Server(Box::new(fetch)))?;
            if may_have_stray_text {
                mail.packed.lacks("It may have text outside its parts, which was left out.");
            }
            return Ok(mail);
        }
        let mut mail = Self::parse(fetch("", MAX_BYTES)?)?;
        if is_too_large {
            mail.packed.lacks("Only the first 64MiB of the message were read.");
        }
        Ok(mail)
    }

    pub fn parse(raw: Vec<u8>) -> Result<Self> {
        let (nodes, is_too_deep) = node::parse(&raw);
        let has_stray_text = between::has_text(&raw, &nodes);
        let mut mail = Self::new(nodes, Source::Whole(raw))?;
        if is_too_deep {
            mail.packed.lacks("Parts that are nested more than 100 deep were left out.");
        } else if has_stray_text {
            mail.packed
                .lacks("Text outside its parts, which mail programs don't show, was left out.");
        }
        Ok(mail)
    }

    /// Reads Outlook's own format for a message, which has no header fields.
    pub fn from_tnef(bytes: &[u8]) -> Result<Self> {
        let mut mail = Self::new(Vec::new(), Source::Whole(Vec::new()))?;
        mail.unpack(bytes);
        Ok(mail)
    }

    fn new(mut nodes: Vec<Node>, source: Source<'a>) -> Result<Self> {
        node::find_text(&mut nodes);
        let mut mail = Self { attachments: Vec::new(), nodes, source, packed: Body::default() };
        for index in 0..mail.nodes.len() {
            let node = &mail.nodes[index];
            if node.is_container() || node.is_text {
                continue;
            }
            let attachment = Attachment {
                name: node.name(),
                media_type: node.media_type.clone(),
                size: node.size(),
                is_inline: node.is_inline_picture(),
                content: Content::Part(index),
            };
            let may_be_tnef = node.media_type.ends_with("ms-tnef")
                || attachment.name.eq_ignore_ascii_case("winmail.dat");
            let is_unpacked = may_be_tnef && {
                let bytes = mail.read(node, MAX_BYTES)?;
                is_tnef(&bytes) && mail.unpack(&bytes)
            };
            if !is_unpacked {
                mail.attachments.push(attachment);
            }
        }
        Ok(mail)
    }

    /// Takes over the files and the text of a winmail.dat. Returns whether all of it could be read.
    fn unpack(&mut self, bytes: &[u8]) -> bool {
        let packed = tnef::read(bytes);
        self.attachments.extend(packed.files.into_iter().map(|(name, bytes)| Attachment {
            media_type: crate::extract::media_type_of(&name).into(),
            name,
            size: bytes.len() as u64,
            is_inline: false,
            content: Content::Unpacked(bytes),
        }));
        self.packed.add(packed.body);
        if packed.is_damaged {
            self.packed.lacks("Part of winmail.dat is damaged, so text or files may be missing.");
        }
        !packed.is_damaged
    }

    /// One of the message's own header fields.
    pub fn field(&self, name: &str) -> Option<String> {
        self.nodes.first()?.fields.text(name)
    }

    pub fn file(&self, attachment: &Attachment) -> Result<File> {
        let name = attachment.name.clone();
        let media_type = attachment.media_type.clone();
        let node = match &attachment.content {
            Content::Part(index) => &self.nodes[*index],
            Content::Unpacked(bytes) => {
                return Ok(File { name, media_type, charset: None, bytes: bytes.clone() });
            }
        };
        if node.encoded_size > MAX_BYTES.into() {
            return Err(Error::failed(format!(
                "`{name}` is larger than 46MiB, which is the most that can be read. A person must \
                 open it."
            )));
        }
        let bytes = self.read(node, MAX_BYTES)?;
        Ok(File { name, media_type, charset: node.fields.charset(), bytes })
    }

    /// Where the server has an attachment, if `parts`, its own list, agrees with what was read here.
    pub fn section(&self, attachment: &Attachment, parts: &[Part]) -> Option<String> {
        let Content::Part(index) = attachment.content else { return None };
        let node = &self.nodes[index];
        let part = parts.get(index).filter(|_| parts.len() == self.nodes.len())?;
        let is_same = part.depth == node.depth
            && part.media_type == node.media_type
            && part.size == node.encoded_size;
        is_same.then(|| part.section.clone())
    }

    /// The first `limit` bytes of a part, without their transfer encoding.
    fn read(&self, node: &Node, limit: u32) -> Result<Vec<u8>> {
        Ok(transfer::decode(&node.fields, &self.read_encoded(node, limit)?))
    }

    fn read_encoded(&self, node: &Node, limit: u32) -> Result<Cow<'_, [u8]>> {
        Ok(match (&self.source, &node.location) {
            (Source::Whole(raw), Location::Range(start, end)) => {
                raw[*start..(*end).min(start + limit as usize)].into()
            }
            (Source::Server(fetch), Location::Section(section)) => fetch(section, limit)?.into(),
            _ => Cow::default(),
        })
    }
}
