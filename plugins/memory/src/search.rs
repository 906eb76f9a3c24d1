//! Which notes match a query, and how well.
//!
//! A recall reads every note, which can be 16 MiB of text. So each note is gone through once, however
//! many terms the query has, and nothing is allocated for a word.

use unicode_normalization::UnicodeNormalization;

use crate::notes::Note;

/// Whether its script is written without spaces.
fn is_unspaced(c: char) -> bool {
    matches!(c, '\u{e00}'..='\u{eff}' | '\u{3040}'..='\u{9fff}')
}

fn is_han(c: char) -> bool {
    matches!(c, '\u{4e00}'..='\u{9fff}')
}

/// Whether it can be folded without Unicode's tables, which are slow. Most English and Chinese can.
fn is_simple(c: char) -> bool {
    c.is_ascii() || is_han(c) || matches!(c, '、' | '。' | '！' | '，' | '：' | '；' | '？')
}

/// Replaces `folded` with `text` in lower case, and with no accents on Latin letters.
fn fold(text: &str, folded: &mut String) {
    folded.clear();
    let mut rest = text;
    while let Some(at) = rest.find(|c| !is_simple(c)) {
        // An accent may belong to the character before it.
        let start = rest.floor_char_boundary(at.saturating_sub(1));
        let end = rest[at..].find(is_simple).map_or(rest.len(), |length| at + length);
        folded.push_str(&rest[..start]);
        let lower = rest[start..end].to_lowercase();
        folded.extend(lower.nfd().filter(|c| !matches!(c, '\u{300}'..='\u{36f}')).nfc());
        rest = &rest[end..];
    }
    folded.push_str(rest);
    folded.make_ascii_lowercase();
}

/// A word without its usual English ending: what stays of it, and what takes the ending's place.
fn stem(word: &str) -> (&str, &str) {
    let endings: &[(&str, &str)] = match word.as_bytes().last() {
        Some(b's') => &[("ies", "y"), ("es", ""), ("s", "")],
        Some(b'd') => &[("ied", "y"), ("ed", "")],
        Some(b'g') => &[("ing", "")],
        Some(b'e') => &[("e", "")],
        _ => &[],
    };
    let mut stems =
        endings.iter().filter_map(|(ending, put)| Some((word.strip_suffix(ending)?, *put)));
    stems.find(|(kept, put)| kept.len() + put.len() > 2).unwrap_or((word, ""))
}

#[derive(Clone, Copy, PartialEq)]
enum Script {
    Spaced,
    Unspaced,
}

/// Calls `visit` with each word, and each run of characters in a script that has no spaces.
fn for_each_run(text: &str, mut visit: impl FnMut(&str, Script)) {
    let mut start = 0;
    let mut current = None;
    for (at, c) in text.char_indices() {
        let is_letter = is_han(c) || c.is_alphanumeric();
        let script =
            is_letter.then(|| if is_unspaced(c) { Script::Unspaced } else { Script::Spaced });
        if script != current {
            if let Some(ended) = current {
                visit(&text[start..at], ended);
            }
            start = at;
            current = script;
        }
    }
    if let Some(ended) = current {
        visit(&text[start..], ended);
    }
}

/// A query's terms: its words' stems, and each pair of characters where there are no words.
///
/// They are kept as a trie of bytes, so that one walk finds all that a word starts with.
struct Terms {
    nodes: Vec<Node>,
    count: usize,
}

struct Node {
    /// The node after each byte, or 0 if no term goes on with it.
    next: [u32; 256],
    /// The number of the term that ends here.
    term: Option<usize>,
}

impl Node {
    const EMPTY: Self = Self { next: [0; 256], term: None };
}

impl Terms {
    fn of(query: &str) -> Self {
        let mut terms = Self { nodes: vec![Node::EMPTY], count: 0 };
        let mut folded = String::new();
        fold(query, &mut folded);
        for_each_run(&folded, |run, script| {
            let letters: Vec<_> = run.chars().collect();
            if script == Script::Unspaced && letters.len() > 2 {
                for pair in letters.windows(2) {
                    terms.add(&String::from_iter(pair));
                }
            } else {
                let (kept, put) = stem(run);
                terms.add(&[kept, put].concat());
            }
        });
        terms
    }

    fn add(&mut self, term: &str) {
        let mut node = 0;
        for byte in term.bytes().map(usize::from) {
            if self.nodes[node].next[byte] == 0 {
                self.nodes[node].next[byte] = self.nodes.len() as u32;
                self.nodes.push(Node::EMPTY);
            }
            node = self.nodes[node].next[byte] as usize;
        }
        if self.nodes[node].term.is_none() {
            self.nodes[node].term = Some(self.count);
            self.count += 1;
        }
    }

    /// Calls `found` with the number and the length of each term that `bytes` start with.
    fn at_start(&self, bytes: impl Iterator<Item = u8>, mut found: impl FnMut(usize, usize)) {
        let mut node = &self.nodes[0];
        for (before, byte) in bytes.enumerate() {
            match node.next[usize::from(byte)] {
                0 => return,
                next => node = &self.nodes[next as usize],
            }
            if let Some(term) = node.term {
                found(term, before + 1);
            }
        }
    }

    /// Calls `found` with the number of each term in a folded text, as often as it is there.
    ///
    /// A stem must start with the term, and a short one must be it, so that `in` doesn't find `invoice`.
    fn find_in(&self, folded: &str, mut found: impl FnMut(usize)) {
        for_each_run(folded, |run, script| match script {
            Script::Unspaced => {
                for (at, _) in run.char_indices() {
                    self.at_start(run.as_bytes()[at..].iter().copied(), |term, _| found(term));
                }
            }
            Script::Spaced => {
                let (kept, put) = stem(run);
                self.at_start(kept.bytes().chain(put.bytes()), |term, length| {
                    if length > 3 || length == kept.len() + put.len() {
                        found(term);
                    }
                });
            }
        });
    }
}

/// Each note's score for the query. Rare terms count for more.
fn scores(notes: &[Note], query: &str) -> Vec<f64> {
    let terms = Terms::of(query);
    let mut notes_with = vec![Vec::new(); terms.count];
    let mut folded = String::new();
    for (number, note) in notes.iter().enumerate() {
        for text in [&note.text].into_iter().chain(&note.tags) {
            fold(text, &mut folded);
            terms.find_in(&folded, |term| {
                if notes_with[term].last() != Some(&number) {
                    notes_with[term].push(number);
                }
            });
        }
    }
    let mut scores = vec![0.0; notes.len()];
    for having in notes_with {
        let weight = (1.0 + notes.len() as f64 / having.len() as f64).ln();
        for number in having {
            scores[number] += weight;
        }
    }
    scores
}

/// The notes that match, best first. Among equals, the most used comes first, and then the latest.
pub fn rank(notes: Vec<Note>, query: Option<&str>) -> Vec<Note> {
    let scores = query.map_or_else(|| vec![0.0; notes.len()], |query| scores(&notes, query));
    let mut scored: Vec<(f64, _)> = scores
        .into_iter()
        .zip(notes)
        .filter(|(score, _)| query.is_none() || *score > 0.0)
        .collect();
    scored.sort_by(|(one, a), (other, b)| {
        other.total_cmp(one).then((b.uses, b.last_used).cmp(&(a.uses, a.last_used)))
    });
    scored.into_iter().map(|(_, note)| note).collect()
}
