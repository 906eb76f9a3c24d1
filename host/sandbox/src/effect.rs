//! What one operation is about to do, as the host works it out for an approver.

use haft_types::{id, redact, text};
use serde::{Deserialize, Serialize};

/// The most of one effect's text that is kept.
const MAX_TEXT_CHARS: usize = 1 << 20;

/// More than the longest URL that can be requested.
const MAX_TITLE_CHARS: usize = 20_000;

/// One thing that a call will do. As JSON this is a stored format.
#[derive(Clone, Debug, Deserialize, Serialize)]
pub struct Effect {
    /// One line, such as "Push main to https://git.example/app".
    pub title: String,
    /// The details, such as a diff.
    pub text: String,
    /// Whether `text` leaves some of it out, such as a binary file or the end of a long diff.
    #[serde(default)]
    pub is_partial: bool,
    /// Of what the tool asked for.
    pub(crate) asked: String,
    /// Of what that comes to as things stand, such as a branch's commits.
    pub(crate) found: Option<String>,
    pub(crate) kind: EffectKind,
    /// Those that it sends to, and that no grant names.
    #[serde(skip)]
    pub destinations: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum EffectKind {
    Write,
    /// A request, a command or a statement that changes nothing.
    Read,
    /// A write through this slot that the host can't work out beforehand.
    Loose(String),
}

/// What the host found when it looked at what an operation would change.
#[derive(Default)]
pub struct Findings {
    /// Shown in place of the effect's own text.
    pub text: String,
    /// Whatever else the outcome depends on, such as a commit's id. It isn't shown.
    pub state: String,
    /// Whether `text` leaves some of it out.
    pub is_partial: bool,
}

impl Effect {
    /// A write. An approval of it holds for exactly this title and this text.
    pub fn new(title: &str, text: &str) -> Self {
        let length = title.len().to_be_bytes();
        let effect = Self {
            title: text::clip(&text::one_line(&redact::text(title)), MAX_TITLE_CHARS).into(),
            text: String::new(),
            is_partial: false,
            asked: id::digest([&length[..], title.as_bytes(), text.as_bytes()]),
            found: None,
            kind: EffectKind::Write,
            destinations: Vec::new(),
        };
        effect.showing(text)
    }

    /// Makes an approval hold for exactly these bytes too, which the text may not show.
    pub fn bound_to(self, bytes: &[u8]) -> Self {
        Self { asked: id::digest([self.asked.as_bytes(), bytes]), ..self }
    }

    /// Shows this text, which an approval isn't bound to. It must follow from what the approval is bound to.
    pub fn showing(mut self, text: &str) -> Self {
        self.text = redact::text(text).into();
        self.is_partial = false;
        self.shorten(MAX_TEXT_CHARS);
        self
    }

    /// Says whether it changes anything.
    pub fn writing(self, writes: bool) -> Self {
        Self { kind: if writes { EffectKind::Write } else { EffectKind::Read }, ..self }
    }

    pub fn is_read(&self) -> bool {
        self.kind == EffectKind::Read
    }

    /// Whether an approval of it lets the tool write anything through its slot.
    pub fn is_loose(&self) -> bool {
        matches!(self.kind, EffectKind::Loose(_))
    }

    /// It differs whenever the effect does.
    pub fn digest(&self) -> String {
        match &self.kind {
            EffectKind::Loose(slot) => slot.clone(),
            _ => format!("{} {}", self.asked, self.found.as_deref().unwrap_or_default()),
        }
    }

    pub(crate) fn with(self, Findings { text, state, is_partial }: Findings) -> Self {
        let found = id::digest([id::digest([text.as_bytes()]).as_bytes(), state.as_bytes()]);
        let shown = self.showing(&text);
        Self { found: Some(found), is_partial: is_partial || shown.is_partial, ..shown }
    }

    /// Says so where it cuts, since what is approved is the whole.
    pub(crate) fn shorten(&mut self, chars: usize) {
        let shown = text::prefix(&self.text, chars).len();
        let rest = self.text.len() - shown;
        if rest > 0 {
            self.text.truncate(shown);
            self.text += &format!("\n[{rest} more bytes are not shown.]");
            self.is_partial = true;
        }
    }
}
