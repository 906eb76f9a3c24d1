//! A message's parts: which make up its text, and which are attachments.

use haft_sdk::{
    Error, Read, Result,
    mailbox::{Mailbox, Summary},
};
pub use haft_text::clean;
use haft_text::{
    header::{Fields, parameter},
    transfer,
};
use mail_parser::MessageParser;

use crate::html;

/// Up to this size, one fetch of the whole message is quicker than asking for its parts.
const SMALL_BYTES: u64 = 256 << 10;

const MAX_TEXT_BYTES: u32 = 4 << 20;
const MAX_BYTES: u32 = 64 << 20;
const MAX_DEPTH: u32 = 100;

enum Source<'a> {
    Whole(Vec<u8>),
    Server { mailbox: &'a Mailbox<Read>, id: &'a str },
}

enum Location {
    Range(usize, usize),
    Section(String),
}

pub struct Node {
    depth: u32,
    pub media_type: String,
    fields: Fields,
    /// In its transfer encoding.
    encoded_size: u64,
    location: Location,
}

pub struct Mail<'a> {
    /// Parents come before their children.
    nodes: Vec<Node>,
    source: Source<'a>,
}

#[derive(Default)]
pub struct Body {
    pub text: String,
    /// How many characters of HTML were left out because a person wouldn't see them.
    pub hidden: usize,
    /// Whether some part was too long to read to its end.
    pub cut: bool,
}

impl Node {
    fn is_container(&self) -> bool {
        self.media_type.starts_with("multipart/")
    }

    fn given_name(&self) -> Option<String> {
        let named =
            |field, name| parameter(self.fields.get(field)?, name, self.charset().as_deref());
        named("content-disposition", "filename")
            .or_else(|| named("content-type", "name"))
            .filter(|name| !name.is_empty())
    }

    pub fn name(&self) -> String {
        self.given_name().unwrap_or_else(|| match self.media_type.split_once('/') {
            Some(("message", "rfc822")) => "message.eml".into(),
            Some(("text", "plain")) => "text.txt".into(),
            Some((kind, subtype)) => format!("{kind}.{subtype}"),
            None => "attachment".into(),
        })
    }

    pub fn charset(&self) -> Option<String> {
        self.fields.charset()
    }

    /// Whether it is shown within the text, as a logo or a pasted screenshot is.
    pub fn is_inline(&self) -> bool {
        self.media_type.starts_with("image/")
            && self
                .fields
                .token("content-disposition")
                .map_or(self.fields.get("content-id").is_some(), |word| word == "inline")
    }

    /// Roughly, when it is in base64.
    pub fn size(&self) -> u64 {
        match self.fields.token("content-transfer-encoding").as_deref() {
            Some("base64") => (self.encoded_size - self.encoded_size / 39) * 3 / 4,
            _ => self.encoded_size,
        }
    }

    fn is_text(&self) -> bool {
        let attached =
            self.fields.token("content-disposition").is_some_and(|word| word == "attachment")
                || (self.depth > 0 && self.given_name().is_some());
        matches!(&*self.media_type, "text/plain" | "text/html") && !attached
    }
}

impl<'a> Mail<'a> {
    /// A large message's parts stay on the server until they are read.
    pub fn fetch(mailbox: &'a Mailbox<Read>, message: &'a Summary) -> Result<Self> {
        let parts =
            if message.size > SMALL_BYTES { mailbox.parts(&message.id)? } else { Vec::new() };
        // A server that can't take a multipart apart gives it one empty child.
        if parts.is_empty() || (parts.len() > 1 && parts.iter().all(|part| part.size == 0)) {
            return Ok(Self::parse(mailbox.read(&message.id, "", MAX_BYTES)?));
        }
        let nodes = parts.into_iter().map(|part| Node {
            depth: part.depth,
            media_type: part.media_type,
            fields: Fields::parse(&part.header),
            encoded_size: part.size,
            location: Location::Section(part.section),
        });
        Ok(Self { nodes: nodes.collect(), source: Source::Server { mailbox, id: &message.id } })
    }

    pub fn parse(raw: Vec<u8>) -> Self {
        let parts =
            MessageParser::new().parse(&raw).map(|message| message.parts).unwrap_or_default();
        let (mut nodes, mut pending) = (Vec::new(), vec![(0, 0)]);
        while let Some((index, depth)) = pending.pop() {
            let Some(part) = parts.get(index as usize).filter(|_| depth <= MAX_DEPTH) else {
                continue;
            };
            let [header, start, end] = [part.offset_header, part.offset_body, part.offset_end]
                .map(|at| raw.len().min(at as usize));
            let fields = Fields::parse(raw.get(header..start).unwrap_or_default());
            let children = part.sub_parts().unwrap_or_default();
            let media_type = match fields.token("content-type").filter(|name| name.contains('/')) {
                // Its boundary never came, so what it holds is all there is to read.
                Some(name) if name.starts_with("multipart/") && children.is_empty() => {
                    "text/plain".into()
                }
                Some(name) => name,
                None if part.is_message() => "message/rfc822".into(),
                None => "text/plain".into(),
            };
            pending.extend(children.iter().rev().map(|child| (*child, depth + 1)));
            nodes.push(Node {
                depth,
                media_type,
                fields,
                encoded_size: end.saturating_sub(start) as u64,
                location: Location::Range(start, end.max(start)),
            });
        }
        drop(parts);
        Self { nodes, source: Source::Whole(raw) }
    }

    /// One of the message's own header fields.
    pub fn field(&self, name: &str) -> Option<String> {
        self.nodes.first()?.fields.text(name)
    }

    pub fn attachments(&self) -> Vec<&Node> {
        self.nodes.iter().filter(|node| !node.is_container() && !node.is_text()).collect()
    }

    pub fn content(&self, node: &Node) -> Result<Vec<u8>> {
        if node.encoded_size > MAX_BYTES.into() {
            return Err(Error::failed(format!(
                "`{}` is larger than 46MiB, which is the most that can be read. A person must \
                 open it.",
                node.name()
            )));
        }
        self.read(node, MAX_BYTES)
    }

    fn read(&self, node: &Node, limit: u32) -> Result<Vec<u8>> {
        Ok(match (&self.source, &node.location) {
            (Source::Whole(raw), Location::Range(start, end)) => {
                transfer::decode(&node.fields, &raw[*start..(*end).min(start + limit as usize)])
            }
            (Source::Server { mailbox, id }, Location::Section(section)) => {
                transfer::decode(&node.fields, &mailbox.read(id, section, limit)?)
            }
            _ => Vec::new(),
        })
    }

    pub fn body(&self) -> Result<Body> {
        let mut body = Body::default();
        self.add_text(&self.nodes, &mut body)?;
        body.text.truncate(body.text.trim_end().len());
        Ok(body)
    }

    /// `tree` is a node and all that is under it.
    fn add_text(&self, tree: &[Node], body: &mut Body) -> Result<()> {
        let Some((node, below)) = tree.split_first() else { return Ok(()) };
        if node.is_text() {
            let text = self.text_of(node, body)?;
            if !text.trim().is_empty() {
                body.text += text.trim_start_matches('\n').trim_end();
                body.text += "\n\n";
            }
        }
        let mut children: Vec<_> = below.chunk_by(|_, next| next.depth > node.depth + 1).collect();
        let alternatives = node.media_type == "multipart/alternative";
        if alternatives {
            // People read the HTML. The plain part may be a stub, or say something else altogether.
            children.sort_by_key(|child| !child.iter().any(|node| node.media_type == "text/html"));
        }
        for child in children {
            let before = body.text.len();
            self.add_text(child, body)?;
            if alternatives && body.text.len() > before {
                break;
            }
        }
        Ok(())
    }

    fn text_of(&self, node: &Node, body: &mut Body) -> Result<String> {
        let (bytes, charset) = (self.read(node, MAX_TEXT_BYTES)?, node.charset());
        body.cut |= node.encoded_size > MAX_TEXT_BYTES.into();
        if node.media_type == "text/html" {
            let rendered = html::render(&bytes, charset.as_deref());
            body.hidden += rendered.hidden;
            return Ok(rendered.text);
        }
        let text = clean(&haft_text::decode(&bytes, charset.as_deref()));
        let says = |name, word: &str| {
            node.fields
                .get("content-type")
                .and_then(|value| parameter(value, name, None))
                .is_some_and(|value| value.eq_ignore_ascii_case(word))
        };
        Ok(if says("format", "flowed") { unflow(&text, says("delsp", "yes")) } else { text })
    }
}

/// Joins the lines that the sender's program wrapped (RFC 3676).
fn unflow(text: &str, drop_space: bool) -> String {
    let (mut joined, mut open) = (String::new(), None);
    for line in text.lines() {
        let rest = line.trim_start_matches('>');
        let (depth, rest) = (line.len() - rest.len(), rest.strip_prefix(' ').unwrap_or(rest));
        if open != Some(depth) || rest == "-- " {
            joined.push('\n');
            joined += &"> ".repeat(depth);
        }
        open = (rest.ends_with(' ') && rest != "-- ").then_some(depth);
        joined += if drop_space && open.is_some() { &rest[..rest.len() - 1] } else { rest };
    }
    joined
}
