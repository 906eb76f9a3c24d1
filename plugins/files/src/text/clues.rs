//! A quick way to the lines that could match a pattern such as `(?i)todo` or `open|close`.
//!
//! On a processor, the regex crate looks for several words at once with vector instructions. In
//! WebAssembly it does that only for one word, and otherwise takes a step for each byte.

use memchr::memmem::Finder;
use regex_syntax::hir::literal::{ExtractKind, Extractor};

/// Each takes a pass over the text. With more, the regex is quicker by itself.
const MAX_WORDS: usize = 12;

/// A shorter word is in too many lines.
const SHORTEST: usize = 3;

/// Words in lower case, of which every match has one.
pub struct Clues(Vec<Finder<'static>>);

impl Clues {
    /// `None` if the pattern has no such words, or the regex finds its own just as quickly.
    pub fn of(pattern: &str) -> Option<Self> {
        let parsed = regex_syntax::parse(pattern).ok()?;
        for end in [ExtractKind::Prefix, ExtractKind::Suffix] {
            let found = Extractor::new().kind(end).extract(&parsed);
            let Some(spellings) = found.literals() else { continue };
            if spellings.len() == 1 && spellings[0].len() >= SHORTEST {
                return None;
            }
            let mut words: Vec<_> =
                spellings.iter().map(|word| word.as_bytes().to_ascii_lowercase()).collect();
            words.sort();
            words.dedup();
            if words.len() <= MAX_WORDS && words.iter().all(|word| word.len() >= SHORTEST) {
                return Some(Self(
                    words.iter().map(|word| Finder::new(word).into_owned()).collect(),
                ));
            }
        }
        None
    }

    /// Where each line of `block` starts that has a word, in order.
    pub fn lines_in(&self, block: &str) -> Vec<usize> {
        let text = lower_case(block.as_bytes());
        let mut starts = Vec::new();
        for word in &self.0 {
            let mut from = 0;
            while let Some(found) = word.find(&text[from..]) {
                let (before, rest) = text[from..].split_at(found);
                starts.push(from + memchr::memrchr(b'\n', before).map_or(0, |at| at + 1));
                from += found + memchr::memchr(b'\n', rest).map_or(rest.len(), |at| at + 1);
            }
        }
        starts.sort_unstable();
        starts.dedup();
        starts
    }
}

/// It takes many bytes in each turn, since each turn of a loop checks the fuel.
fn lower_case(bytes: &[u8]) -> Vec<u8> {
    let mut lower = bytes.to_vec();
    let (chunks, rest) = lower.as_chunks_mut::<64>();
    chunks.iter_mut().for_each(|chunk| chunk.make_ascii_lowercase());
    rest.make_ascii_lowercase();
    lower
}
