//! One node of a message's MIME tree.

use haft_sdk::mailbox::Part;
use haft_text::header::{Fields, parameter};
use mail_parser::MessageParser;

use super::loose;

const MAX_DEPTH: u32 = 100;

/// A part of this size has only line ends.
const BLANK_BYTES: u64 = 4;

pub(super) enum Location {
    Range(usize, usize),
    Section(String),
}

pub(super) struct Node {
    pub depth: u32,
    pub media_type: String,
    pub fields: Fields,
    /// The lines of its header that are really text.
    pub loose_text: Vec<u8>,
    /// In its transfer encoding.
    pub encoded_size: u64,
    pub location: Location,
    pub header_size: usize,
    /// Whether it is part of the message's text. [`find_text`] sets it.
    pub is_text: bool,
}

impl Node {
    pub(super) fn on_server(part: Part) -> Self {
        Self {
            media_type: part.media_type,
            encoded_size: part.size,
            ..Self::new(&part.header, part.depth, Location::Section(part.section))
        }
    }

    fn new(header: &[u8], depth: u32, location: Location) -> Self {
        let fields = Fields::parse(header);
        let media_type = fields.token("content-type").filter(|name| name.contains('/'));
        Self {
            depth,
            media_type: media_type.unwrap_or("text/plain".into()),
            fields,
            loose_text: loose::text_in(header),
            encoded_size: match location {
                Location::Range(start, end) => (end - start) as u64,
                Location::Section(_) => 0,
            },
            location,
            header_size: header.len(),
            is_text: false,
        }
    }

    pub(super) fn is_container(&self) -> bool {
        self.media_type.starts_with("multipart/")
    }

    /// A parameter of its Content-Type.
    pub(super) fn parameter(&self, name: &str) -> Option<String> {
        parameter(self.fields.get("content-type")?, name, self.fields.charset().as_deref())
    }

    fn given_name(&self) -> Option<String> {
        let charset = self.fields.charset();
        let disposition = self.fields.get("content-disposition");
        disposition
            .and_then(|value| parameter(value, "filename", charset.as_deref()))
            .or_else(|| self.parameter("name"))
            .filter(|name| !name.is_empty())
    }

    pub(super) fn name(&self) -> String {
        self.given_name().unwrap_or_else(|| match self.media_type.split_once('/') {
            Some(("message", "rfc822")) => "message.eml".into(),
            Some(("text", "plain")) => "text.txt".into(),
            Some(("text", "calendar")) => "invite.ics".into(),
            Some((kind, subtype)) => format!("{kind}.{subtype}"),
            None => "attachment".into(),
        })
    }

    pub(super) fn is_disposed(&self, how: &str) -> bool {
        self.fields.token("content-disposition").is_some_and(|word| word == how)
    }

    pub(super) fn is_inline_picture(&self) -> bool {
        let disposition = self.fields.token("content-disposition");
        self.media_type.starts_with("image/")
            && disposition.map_or(self.fields.get("content-id").is_some(), |word| word == "inline")
    }

    /// Roughly, when it is in base64.
    pub(super) fn size(&self) -> u64 {
        match self.fields.token("content-transfer-encoding").as_deref() {
            Some("base64") => (self.encoded_size - self.encoded_size / 39) * 3 / 4,
            _ => self.encoded_size,
        }
    }

    fn may_be_text(&self) -> bool {
        matches!(&*self.media_type, "text/plain" | "text/html") && !self.is_disposed("attachment")
    }
}

/// The nodes of a whole message, parents first, and whether some were too deep to follow.
pub(super) fn parse(raw: &[u8]) -> (Vec<Node>, bool) {
    let parts = MessageParser::new().parse(raw).map(|message| message.parts).unwrap_or_default();
    if parts.is_empty() {
        return (vec![Node::new(b"", 0, Location::Range(0, raw.len()))], false);
    }
    let mut nodes = Vec::new();
    let mut pending = vec![(0, 0)];
    let mut is_too_deep = false;
    let mut read_to = 0;
    while let Some((index, depth)) = pending.pop() {
        is_too_deep |= depth > MAX_DEPTH;
        let Some(part) = parts.get(index as usize).filter(|_| depth <= MAX_DEPTH) else { continue };
        let [header, start, end] = [part.offset_header, part.offset_body, part.offset_end]
            .map(|at| raw.len().min(at as usize));
        let header = raw.get(header..start).unwrap_or_default();
        let mut node = Node::new(header, depth, Location::Range(start, end.max(start)));
        let children = part.sub_parts().unwrap_or_default();
        if children.is_empty() {
            read_to = read_to.max(end);
            if node.is_container() {
                // Its boundary never came, so what it holds is all there is to read.
                node.media_type = "text/plain".into();
            } else if part.is_message() && node.fields.get("content-type").is_none() {
                node.media_type = "message/rfc822".into();
            }
        }
        pending.extend(children.iter().rev().map(|child| (*child, depth + 1)));
        nodes.push(node);
    }
    // The parser drops a last part that has no empty line after its header.
    if let Some(header) = loose::last_part(&raw[read_to..]).filter(|_| !is_too_deep) {
        nodes.push(Node::new(header, 1, Location::Range(0, 0)));
    }
    (nodes, is_too_deep)
}

/// Marks the parts that make up the text. One with a file's name is an attachment, unless its
/// sender asked for it to be shown and the message has no other text.
pub(super) fn find_text(nodes: &mut [Node]) {
    let mut has_words = false;
    for node in nodes.iter_mut() {
        node.is_text = node.may_be_text() && (node.depth == 0 || node.given_name().is_none());
        has_words |= node.is_text && node.encoded_size > BLANK_BYTES;
    }
    let mut parents = Vec::new();
    for node in nodes.iter_mut().filter(|_| !has_words) {
        parents.truncate(node.depth as usize);
        let is_version = parents.last() == Some(&true);
        node.is_text |= node.may_be_text() && (is_version || node.is_disposed("inline"));
        parents.push(node.media_type == "multipart/alternative");
    }
}
