//! A message's text, and an account of all that is missing from it.

use std::collections::HashSet;

use haft_sdk::{Result, fit};
use haft_text::{clean, transfer};

use super::{Mail, Node, loose};
use crate::{extract::calendar, html};

const MAX_TEXT_BYTES: u32 = 4 << 20;
const MAX_INVITATION_BYTES: u64 = 256 << 10;

pub const DOUBTFUL_NAMES: &str =
    "The charset of a name or a subject had to be guessed, so its letters may be wrong.";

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
        } else if haft_text::is_doubtful(bytes, charset) {
            body.lacks("Its charset had to be guessed, so letters outside ASCII may be wrong.");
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
        if self.nodes.iter().any(Node::has_doubtful_names) {
            body.lacks(DOUBTFUL_NAMES);
        }
        Ok(body)
    }

    /// The invitation that a mail program would show above the text, if there is one.
    pub fn invitation(&self) -> Result<Option<Body>> {
        let is_shown = |node: &&Node| {
            node.media_type == "text/calendar"
                && !node.is_disposed("attachment")
                && node.encoded_size <= MAX_INVITATION_BYTES
        };
        let Some(node) = self.nodes.iter().find(is_shown) else { return Ok(None) };
        let mut body =
            Body::plain(&self.read(node, MAX_TEXT_BYTES)?, node.fields.charset().as_deref());
        Ok(calendar::rewrite(&mut body).then_some(body))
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
            if says_more(&body.text, &best) {
                best.lacks(
                    "Its plain-text version, which mail programs don't show, has other words and \
                     was left out.",
                );
            }
        }
        Ok(best)
    }

    fn text_of(&self, node: &Node) -> Result<Body> {
        let encoded = self.read_encoded(node, MAX_TEXT_BYTES)?;
        let (encoded, footer) = match node.fields.token("content-transfer-encoding").as_deref() {
            Some("base64") => encoded.split_at(loose::end_of_base64(&encoded)),
            _ => (&encoded[..], &[][..]),
        };
        let bytes = transfer::decode(&node.fields, encoded);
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
        body.add(Body::plain(footer, charset.as_deref()));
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

    fn has_doubtful_names(&self) -> bool {
        let charset = self.fields.charset();
        let shown = ["subject", "from", "content-disposition", "content-type"];
        let mut values = shown.iter().filter_map(|name| self.fields.get(name));
        values.any(|value| haft_text::is_doubtful(value, charset.as_deref()))
    }
}

/// Whether the plain version of a message has a word that `html` lacks. One word, such as "not", can matter.
fn says_more(plain: &str, html: &Body) -> bool {
    let mut shown = words(&html.text);
    shown.extend(words(&html.text.replace(['^', '~', '='], "")));
    // Mail programs write a picture's name in square brackets, and make list markers of single letters.
    let has_pictures = html.pictures > 0 || !html.attached.is_empty();
    let pieces = plain.split('[').enumerate().map(|(index, piece)| match piece.split_once(']') {
        Some((_, after)) if has_pictures && index > 0 => after,
        _ => piece,
    });
    let is_marker = |word: &str| word.len() == 1 && !word.starts_with(|c: char| c.is_ascii_digit());
    pieces.flat_map(words).any(|word| !is_marker(&word) && !shown.contains(&word))
}

/// The words of a text, in lower case, without links and addresses. Each Chinese character is one.
fn words(text: &str) -> HashSet<String> {
    let is_link =
        |piece: &&str| piece.contains('@') || piece.contains("://") || piece.starts_with("tel:");
    let mut words = HashSet::new();
    // Outlook writes a link's address right after its last word, and Chinese has no spaces.
    let ends_piece = |c: char| c.is_whitespace() || "<>，。：；".contains(c);
    for piece in text.split(ends_piece).filter(|piece| !is_link(piece)) {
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
