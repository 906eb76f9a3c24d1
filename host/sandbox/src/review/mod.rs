//! What a person is shown of an approval, as data that names no capability.
//!
//! A capability that queues things for approval has an [`ApprovalKind`], which turns each stored
//! approval into a [`Review`]. The console and the command line render that, each in its own way.
//! An action that may or may not have happened is [`Unsettled`] until a person says which.
//!
//! An agent or a stranger may have written any `String` here, so renderers escape them all. Each
//! `&'static str` is Haft's own text.

mod context;
mod kind;
mod unsettled;

use std::collections::BTreeMap;

pub use context::{Context, ContextEntry, ContextReader, Excerpt};
pub use kind::{ApprovalKind, Outcome, OutcomeState};
pub use unsettled::{SettleChoice, Settling, Unsettled};

/// One approval, as a person sees it.
pub struct Review {
    pub wording: &'static Wording,
    pub title: String,
    /// Short words that mark it in a list, such as `external`.
    pub tags: Vec<&'static str>,
    pub warnings: Vec<Warning>,
    /// Who it is from, and who gets it. A terminal shows these last, next to its question.
    pub parties: Vec<Field>,
    pub fields: Vec<Field>,
    /// Exactly what would be sent or done.
    pub body: Vec<Block>,
    /// The agent's reasons. They may quote data, so they are closed to a person with a narrower scope.
    pub evidence: Option<Block>,
    pub context: Option<Context>,
    /// Set if [`ApprovalKind::download`] has its bytes.
    pub download: Option<Download>,
    /// Set if a person may change it.
    pub editor: Option<Editor>,
    /// The destinations that a person may also allow for as long as the caller's marks last.
    pub to_remember: Vec<String>,
}

impl Review {
    /// A review that has only a title so far.
    pub fn new(wording: &'static Wording, title: String) -> Self {
        Self {
            wording,
            title,
            tags: Vec::new(),
            warnings: Vec::new(),
            parties: Vec::new(),
            fields: Vec::new(),
            body: Vec::new(),
            evidence: None,
            context: None,
            download: None,
            editor: None,
            to_remember: Vec::new(),
        }
    }
}

/// The words for one kind of approval. The examples are for payments.
pub struct Wording {
    /// Marks it in a list, and counts it: "payment".
    pub label: &'static str,
    /// What waits: "order".
    pub noun: &'static str,
    /// For the text of an empty queue: "orders to pay".
    pub plural: &'static str,
    /// Stands above its fields and body: "The exact order".
    pub heading: &'static str,
    /// The console's button: "Approve and pay".
    pub button: &'static str,
    /// The terminal's question: "Pay it?".
    pub question: &'static str,
    /// Completes "nothing was": "paid".
    pub done: &'static str,
}

/// A reason to look closely.
pub struct Warning {
    /// A name in snake case, which lists show.
    pub code: String,
    pub message: String,
}

/// A value that fits on one line, with its name.
pub struct Field {
    pub name: &'static str,
    pub value: String,
    /// A word of caution beside the value.
    pub tag: Option<&'static str>,
}

impl Field {
    pub fn new(name: &'static str, value: impl Into<String>) -> Self {
        Self { name, value: value.into(), tag: None }
    }
}

/// Text of several lines.
pub struct Block {
    pub title: String,
    pub format: Format,
    pub text: String,
}

pub enum Format {
    Prose,
    /// Shown in a fixed width, and never cut.
    Code,
    /// The console shows it in a frame with no script and no network, below this note. A review has at most one.
    Html {
        note: &'static str,
    },
}

/// A link to the exact bytes that would be sent.
pub struct Download {
    /// A file name with an extension.
    pub name: &'static str,
    pub label: &'static str,
}

/// A form whose values go to [`Approvals::revise`](crate::Approvals::revise), as an [`Edit`].
pub struct Editor {
    pub inputs: Vec<Input>,
    /// Says what saving does.
    pub note: String,
    pub button: &'static str,
}

pub struct Input {
    pub key: &'static str,
    pub label: &'static str,
    pub value: String,
    pub is_required: bool,
    pub is_multiline: bool,
}

/// What a person typed into each [`Input`], by its key.
pub type Edit = BTreeMap<&'static str, String>;
