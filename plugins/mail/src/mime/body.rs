//! A message's text, and an account of all that is missing from it.

use std::collections::HashSet;

use haft_sdk::{Result, fit};
use haft_text::clean;

use super::{Mail, Node};
use crate::{extract::calendar, html};

const MAX_TEXT_BYTES: u32 = 4 << 20;
const MAX_INVITATION_BYTES: u64 = 256 << 10;

/// Text, with what a reader must know about it.
#[derive(Clone, Default)]
pub struct Body {
    pub text: String,
    /// How many letters were left out because a person wouldn't see them.
    pub hidden: usize,
    /// How many pictures it shows that aren't among the attachments.
    pub pictures: usize,
    /// The Content-IDs of the pictures that it takes from the message's other parts.
    attached: Vec<String>,
    gaps: Vec<String>,
}

impl Body {
    pub fn plain(bytes: &[u8], charset: Option<&str>) -> Self {
        let mut body = Self::decoded(bytes, charset);
        body.text = clean(&body.text);
        body
    }

    pub fn html(bytes: &[u8], charset: Option<&str>) -> Self {
        let own = html::charset_in(bytes);
        let mut body = Self::decoded(bytes, charset.or(own.as_deref()));
        let rendered = html::render(&body.text);
        body.text = rendered.text;
        body.hidden = rendered.hidden;
        body.pictures = rendered.pictures;
        body.attached = rendered.attached;
        body
    }

    fn decoded(bytes: &[u8], charset: Option<&str>) -> Self {
        let mut body = Self { text: haft_text::decode(bytes, charset), ..Self::default() };
        if let Some(label) = charset.filter(|label| haft_text::is_unsupported(bytes, label)) {
            body.lacks(format!(
                "Its charset, {}, can't be read, so the text may be garbled.",
                fit::clip(label, 40)
            ));
        } else if body.text.contains('\u{fffd}') {
            body.lacks("Some characters can't be read, and show as \u{fffd}.");
        }
        body
    }

    /// Notes, in a sentence, something that the text lacks.
    pub fn lacks(&mut self, sentence: impl Into<String>) {
        let sentence = sentence.into();
        if !self.gaps.contains(&sentence) && self.gaps.len() < 10 {
            self.gaps.push(sentence);
        }
    }

    /// A sentence for each thing that was left out or can't be read.
    pub fn notes(&self) -> Vec<String> {
        let mut notes = Vec::new();
        if self.hidden > 0 {
            notes.push(format!("Hidden text ({} letters) was left out.", self.hidden));
        }
        if self.pictures > 0 {
            let pictures = fit::count(self.pictures, "picture or object", "pictures or objects");
            notes.push(format!("{pictures} in it can't be shown."));
        }
        notes.extend(self.gaps.iter().cloned());
        notes
    }

    /// Adds `other` as a new paragraph.
    pub(super) fn add(&mut self, other: Self) {
        let text = other.text.trim_start_matches('\n').trim_end();
        if !text.is_empty() && !self.text.is_empty() {
            self.text += "\n\n";
        }
        self.text += text;
        self.hidden += other.hidden;
        self.pictures += other.pictures;
        self.attached.extend(other.attached);
        for gap in other.gaps {
            self.lacks(gap);
        }
    }
}

impl Mail<'_> {
    pub fn body(&self) -> Result<Body> {
        let mut body = self.text_under(&self.nodes)?;
        let ids = self.nodes.iter().filter_map(|node| node.fields.text("content-id"));
        let ids: HashSet<_> = ids.map(|id| id.trim_matches(['<', '>']).to_owned()).collect();
        body.pictures += body.attached.iter().filter(|id| !ids.contains(*id)).count();
        // winmail.dat usually repeats the text, with its formatting.
        let mut packed = self.packed.clone();
        if !packed.text.is_empty() && words(&packed.text).is_subset(&words(&body.text)) {
            packed.text.clear();
        }
        body.add(packed);
        if self.nodes.iter().any(Node::is_encrypted) {
            body.lacks("It is encrypted or sealed, so its text can't be read.");
        }
        Ok(body)
    }

    /// The invitation that a mail program would show above the text, if there is one.
    pub fn invitation(&self) -> Result<Option<String>> {
        let is_shown = |node: &&Node| {
            node.media_type == "text/calendar"
                && !node.is_disposed("attachment")
                && node.encoded_size <= MAX_INVITATION_BYTES
        };
        let Some(node) = self.nodes.iter().find(is_shown) else { return Ok(None) };
        let source =
            Body::plain(&self.read(node, MAX_TEXT_BYTES)?, node.fields.charset().as_deref());
        Ok(calendar::describe(&source.text))
    }

    /// `tree` is a node and all that is under it.
    fn text_under(&self, tree: &[Node]) -> Result<Body> {
        let mut body = Body::default();
        let Some((node, below)) = tree.split_first() else { return Ok(body) };
        body.add(Body::plain(&node.loose_text, node.fields.charset().as_deref()));
        if node.is_text {
            body.add(self.text_of(node)?);
        }
        let children = below.chunk_by(|_, next| next.depth > node.depth + 1);
        if node.media_type == "multipart/alternative" {
            body.add(self.best_version(children.collect())?);
        } else {
            for child in children {
                body.add(self.text_under(child)?);
            }
        }
        Ok(body)
    }

    /// People read the HTML. The plain part may be a stub, or say something else altogether.
    fn best_version(&self, mut versions: Vec<&[Node]>) -> Result<Body> {
        versions.sort_by_key(|version| !version.iter().any(|node| node.media_type == "text/html"));
        let mut best = Body::default();
        for version in versions {
            let body = self.text_under(version)?;
            if best.text.is_empty() {
                best.add(body);
                continue;
            }
            let other = words(&body.text);
            let missing = other.difference(&words(&best.text)).count();
            if missing >= 3 && missing * 10 > other.len() {
                best.lacks(
                    "Its plain-text version, which mail programs don't show, has other words and \
                     was left out.",
                );
            }
        }
        Ok(best)
    }

    fn text_of(&self, node: &Node) -> Result<Body> {
        let bytes = self.read(node, MAX_TEXT_BYTES)?;
        let charset = node.fields.charset();
        let says =
            |name, word| node.parameter(name).is_some_and(|value| value.eq_ignore_ascii_case(word));
        let mut body = match &*node.media_type {
            "text/html" => Body::html(&bytes, charset.as_deref()),
            _ => Body::plain(&bytes, charset.as_deref()),
        };
        if node.media_type == "text/plain" && says("format", "flowed") {
            body.text = unflow(&body.text, says("delsp", "yes"));
        }
        if node.encoded_size > MAX_TEXT_BYTES.into() {
            body.lacks("Only the first 4MiB of its text were read.");
        }
        if node.fields.token("content-transfer-encoding").is_some_and(|name| name.contains("uu")) {
            body.lacks("Its text is uuencoded, and can't be read.");
        }
        Ok(body)
    }
}

impl Node {
    fn is_encrypted(&self) -> bool {
        self.media_type == "multipart/encrypted" || self.media_type.ends_with("pkcs7-mime")
    }
}

/// The words of a text, in lower case, without links and addresses. Each Chinese character is one.
fn words(text: &str) -> HashSet<String> {
    let is_link = |piece: &&str| piece.contains('@') || piece.contains("://");
    let mut words = HashSet::new();
    for piece in text.split_whitespace().filter(|piece| !is_link(piece)) {
        let is_wide = |c: char| c >= '\u{2e80}' && c.is_alphanumeric();
        words.extend(piece.matches(is_wide).map(String::from));
        let narrow = piece.split(|c: char| is_wide(c) || !c.is_alphanumeric());
        words.extend(narrow.filter(|word| !word.is_empty()).map(str::to_lowercase));
    }
    words
}

/// Joins the lines that the sender's program wrapped (RFC 3676).
fn unflow(text: &str, drop_space: bool) -> String {
    let mut joined = String::new();
    let mut open = None;
    for line in text.lines() {
        let rest = line.trim_start_matches('>');
        let depth = line.len() - rest.len();
        let rest = rest.strip_prefix(' ').unwrap_or(rest);
        if open != Some(depth) || rest == "-- " {
            joined.push('\n');
            joined += &"> ".repeat(depth);
        }
        open = (rest.ends_with(' ') && rest != "-- ").then_some(depth);
        joined += if drop_space && open.is_some() { &rest[..rest.len() - 1] } else { rest };
    }
    joined
}
