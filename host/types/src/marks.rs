//! What a caller has been given, as the flow guard notes it.

use std::{collections::BTreeSet, sync::Arc};

use serde::{Deserialize, Serialize};

use crate::text;

/// Past this many marks, a new one stands for the whole of its source.
const MAX_EXACT: usize = 128;
/// Past this many, a new one names no source either.
const MAX_NAMED: usize = 160;
/// How many sources of each kind a stored value remembers.
const MAX_BRIEF: usize = 4;
const MAX_NAME_CHARS: usize = 200;
const OTHERS: &str = "other sources";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum MarkKind {
    /// The operator's data.
    Private,
    /// Strangers' words.
    Untrusted,
}

impl MarkKind {
    pub const ALL: [Self; 2] = [Self::Private, Self::Untrusted];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Private => "private",
            Self::Untrusted => "untrusted",
        }
    }
}

/// Says that data of one kind came from one source. As JSON this is a stored format.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize)]
pub struct Mark {
    pub kind: MarkKind,
    /// For a person, such as "the mailbox support".
    pub source: Arc<str>,
    /// The part of the source that was read, such as one message. Empty means any of it.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub part: String,
}

impl Mark {
    /// Makes any text fit to be a mark's `source`.
    pub fn source_name(text: &str) -> Arc<str> {
        text::clip(&text::one_line(text), MAX_NAME_CHARS).into()
    }
}

/// A set of marks, whose size is bounded. When it is full it says less exactly where data came
/// from, but it never loses a kind, and never claims that less was read.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize)]
pub struct Marks(BTreeSet<Mark>);

impl Marks {
    /// The most that a set can hold.
    pub const MAX: usize = MAX_NAMED + MarkKind::ALL.len();

    /// Both kinds, for data whose origin wasn't noted.
    pub fn unknown(source: &str) -> Self {
        let source = Mark::source_name(source);
        let mark = |kind| Mark { kind, source: source.clone(), part: String::new() };
        Self(MarkKind::ALL.map(mark).into())
    }

    /// Reads what [`to_json`](Self::to_json) wrote. Data that was stored with none is [`unknown`](Self::unknown).
    pub fn stored(json: Option<&str>, source: &str) -> Self {
        let parsed = json.and_then(|json| serde_json::from_str(json).ok());
        parsed.unwrap_or_else(|| Self::unknown(source))
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("it has only strings")
    }

    pub fn add(&mut self, mut mark: Mark) {
        if self.0.contains(&mark) {
            return;
        }
        let is_odd = mark.part.len() > MAX_NAME_CHARS || mark.part.contains(char::is_control);
        if is_odd || mark.kind == MarkKind::Untrusted || self.0.len() >= MAX_EXACT {
            mark.part.clear();
        }
        if self.0.len() >= MAX_NAMED && !self.0.contains(&mark) {
            mark.source = OTHERS.into();
        }
        self.0.insert(mark);
    }

    pub fn add_all(&mut self, other: &Self) {
        for mark in &other.0 {
            self.add(mark.clone());
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = &Mark> {
        self.0.iter()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn has(&self, kind: MarkKind) -> bool {
        self.0.iter().any(|mark| mark.kind == kind)
    }

    pub fn kinds(&self) -> Vec<MarkKind> {
        MarkKind::ALL.into_iter().filter(|kind| self.has(*kind)).collect()
    }

    /// Each once, in order.
    pub fn sources(&self, kind: MarkKind) -> Vec<&str> {
        let mut sources: Vec<_> =
            self.0.iter().filter(|mark| mark.kind == kind).map(|mark| &*mark.source).collect();
        sources.dedup();
        sources
    }

    /// Whether it has private data other than these parts.
    pub fn is_private_beyond(&self, parts: &[String]) -> bool {
        self.0.iter().any(|mark| {
            mark.kind == MarkKind::Private && (mark.part.is_empty() || !parts.contains(&mark.part))
        })
    }

    /// The same kinds, with a few sources and no parts, to store beside something small.
    pub fn brief(&self) -> Self {
        let mut brief = Self::default();
        for kind in MarkKind::ALL {
            for (count, source) in self.sources(kind).into_iter().enumerate() {
                let source = if count < MAX_BRIEF { source } else { OTHERS };
                brief.add(Mark { kind, source: source.into(), part: String::new() });
            }
        }
        brief
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn random_marks_stay_bounded_and_never_claim_that_less_was_read() {
        let mut overflowed = 0;
        haft_random::cases(200, |random| {
            let mut marks = Marks::default();
            let mut added = Vec::new();
            for _ in 0..random.below(400) {
                let kind = if random.one_in(50) { MarkKind::Untrusted } else { MarkKind::Private };
                let source = format!("source {}", random.below(300)).into();
                let mark = Mark { kind, source, part: format!("part {}", random.below(300)) };
                marks.add(mark.clone());
                added.push(mark);
            }
            assert!(marks.iter().count() <= Marks::MAX);
            overflowed += usize::from(marks.iter().count() > MAX_NAMED);
            let Some(last) = added.last() else { return };
            let mut others: Vec<_> = added.iter().map(|mark| mark.part.clone()).collect();
            others.retain(|part| *part != last.part);
            for copy in [Marks::stored(Some(&marks.to_json()), ""), marks.brief()] {
                for kind in MarkKind::ALL {
                    assert_eq!(copy.has(kind), added.iter().any(|mark| mark.kind == kind));
                }
                assert!(last.kind != MarkKind::Private || copy.is_private_beyond(&others));
            }
        });
        assert!(overflowed > 10);
    }
}
