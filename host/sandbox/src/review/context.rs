//! What led up to an approval, such as the conversation that a reply is part of.

use haft_types::json::Object;
use serde_json::Value;

use super::Field;

/// A list of earlier things, oldest first.
pub struct Context {
    pub title: &'static str,
    pub entries: Vec<ContextEntry>,
    /// Stands below the entries, unless the reader gave their text.
    pub note: &'static str,
    pub reader: Option<ContextReader>,
    /// Points out an excerpt that is none of the entries, as one is that came after the approval was asked for.
    pub mark_of_others: Option<&'static str>,
}

impl Context {
    /// Its entries, each with its text if that was read, and then whatever else was read.
    pub fn with<'a>(&self, excerpts: &'a [Excerpt]) -> Vec<(ContextEntry, Option<&'a Excerpt>)> {
        let mut others: Vec<_> = excerpts.iter().collect();
        let mut all = Vec::new();
        for entry in &self.entries {
            // What has been moved has a new id.
            let is_moved = |other: &&Excerpt| {
                other.entry.author == entry.author && other.entry.time == entry.time
            };
            let at = others.iter().position(|other| other.entry.id == entry.id);
            let at = at.or_else(|| others.iter().position(is_moved));
            all.push((entry.clone(), at.map(|at| others.remove(at))));
        }
        for other in others {
            let mark = other.entry.mark.or(self.mark_of_others);
            all.push((ContextEntry { mark, ..other.entry.clone() }, Some(other)));
        }
        all
    }
}

/// What the host itself knows of one earlier thing.
#[derive(Clone)]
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
#[derive(Clone)]
pub struct ContextReader {
    /// The plugin's own name for a tool that only reads. While its result has a `cursor`, it is called again with that.
    pub tool: &'static str,
    pub arguments: Object,
    /// Finds the excerpts in one result.
    pub parse: fn(&Value) -> Vec<Excerpt>,
    /// Reads the rest of an excerpt that is cut. It takes `id`, and `cursor` as the first tool does.
    pub whole_tool: &'static str,
    /// Finds the `text` and the `quoted` in one of its results.
    pub parse_whole: fn(&Value) -> [String; 2],
    /// Replaces the context's note, to say where the text came from.
    pub note: &'static str,
}

/// One earlier thing, as the plugin reads it.
pub struct Excerpt {
    pub entry: ContextEntry,
    /// More facts, such as who else got it.
    pub fields: Vec<Field>,
    pub text: String,
    /// What it repeats of other entries.
    pub quoted: String,
    /// Whether `text` and `quoted` lack a part.
    pub is_cut: bool,
    /// A sentence for each thing that the text doesn't show.
    pub notes: Vec<String>,
}
