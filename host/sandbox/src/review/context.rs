//! What led up to an approval, such as the conversation that a reply is part of.

use haft_types::json::Object;
use serde_json::Value;

/// A list of earlier things, oldest first.
pub struct Context {
    pub title: &'static str,
    pub entries: Vec<ContextEntry>,
    /// Stands below the entries, unless the reader gave their text.
    pub note: &'static str,
    pub reader: Option<ContextReader>,
}

/// What the host itself knows of one earlier thing.
pub struct ContextEntry {
    pub id: String,
    pub author: String,
    pub title: String,
    /// In RFC 3339.
    pub time: String,
    /// Points out the entry that the approval is about.
    pub mark: Option<&'static str>,
}

/// A call that fetches the entries' text. The host doesn't parse what strangers wrote, so it asks
/// the plugin that queued the approval.
pub struct ContextReader {
    /// The plugin's own name for a tool that only reads. While its result has a `cursor`, it is called again with that.
    pub tool: &'static str,
    pub arguments: Object,
    /// Finds the excerpts in one result.
    pub parse: fn(&Value) -> Vec<Excerpt>,
    /// Replaces the context's note, to say where the text came from.
    pub note: &'static str,
}

/// The text of the entry with this id.
pub struct Excerpt {
    pub id: String,
    pub text: String,
    /// A sentence for each thing that the text doesn't show.
    pub notes: Vec<String>,
}
