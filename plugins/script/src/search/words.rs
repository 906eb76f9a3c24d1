//! Turns text into the terms that a query and a tool may share.
//!
//! An English word is cut to its stem. Chinese has no spaces, so each character is a token, and
//! each pair of neighbours is a term too. Any run of tokens may also be a phrase in the glossary.

use std::collections::HashMap;

use rust_stemmers::{Algorithm, Stemmer};
use unicode_normalization::UnicodeNormalization;

use super::glossary::{self, Glossary};

/// What a term counts for, beside a whole word.
const ONE_CHARACTER: f32 = 0.25;
const TWO_CHARACTERS: f32 = 0.8;
const SAME_MEANING: f32 = 0.9;
const SAME_TOPIC: f32 = 0.5;

/// A stem or a Chinese character, by its number.
pub(super) type Token = u32;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Term {
    Word(Token),
    Pair(Token, Token),
    /// A line of the glossary whose words mean the same.
    Meaning(u32),
    /// A line of the glossary whose words only belong together.
    Topic(u32),
}

/// A term, and the tokens of the text that gave it.
#[derive(Clone)]
pub(super) struct Feature {
    pub term: Term,
    pub start: usize,
    pub end: usize,
    pub weight: f32,
}

impl Feature {
    pub(super) fn is_close(&self) -> bool {
        !matches!(self.term, Term::Topic(_))
    }
}

#[derive(Clone, Copy)]
pub(super) struct Word {
    pub token: Token,
    is_chinese: bool,
    is_filler: bool,
}

fn is_chinese(c: char) -> bool {
    matches!(c, '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}' | '\u{f900}'..='\u{faff}')
}

/// Splits at all but letters and digits, inside `camelCase` and `HTTPServer`, and round each Chinese character.
fn split(text: &str) -> Vec<String> {
    let letters: Vec<char> =
        if text.is_ascii() { text.chars().collect() } else { text.nfkc().collect() };
    let mut words = vec![String::new()];
    for (at, &letter) in letters.iter().enumerate() {
        let before = letters[..at].last().copied().unwrap_or(' ');
        // The `s` of `PRs` begins no word.
        let begins_word =
            letters.get(at + 1..at + 3).is_some_and(|two| two.iter().all(|c| c.is_lowercase()));
        let is_hump = letter.is_uppercase() && (before.is_lowercase() || begins_word);
        if is_hump || !before.is_alphanumeric() || is_chinese(before) || is_chinese(letter) {
            words.push(String::new());
        }
        if let Some(word) = words.last_mut().filter(|_| letter.is_alphanumeric()) {
            word.extend(letter.to_lowercase());
        }
    }
    words.retain(|word| !word.is_empty());
    words
}

/// Gives each stem a number.
pub(super) struct Vocabulary {
    stemmer: Stemmer,
    by_spelling: HashMap<String, Word>,
    by_stem: HashMap<String, Token>,
}

impl Vocabulary {
    pub(super) fn words(&mut self, text: &str) -> Vec<Word> {
        split(text).into_iter().map(|spelling| self.word(spelling)).collect()
    }

    fn word(&mut self, spelling: String) -> Word {
        if let Some(word) = self.by_spelling.get(&spelling) {
            return *word;
        }
        let is_chinese = spelling.starts_with(is_chinese);
        let stem = if is_chinese { spelling.clone() } else { self.stemmer.stem(&spelling).into() };
        let next = self.by_stem.len() as Token;
        let token = *self.by_stem.entry(stem).or_insert(next);
        let word = Word { token, is_chinese, is_filler: glossary::is_filler(&spelling) };
        self.by_spelling.insert(spelling, word);
        word
    }
}

pub(super) struct Reader {
    vocabulary: Vocabulary,
    glossary: Glossary,
}

impl Reader {
    pub(super) fn new() -> Self {
        let mut vocabulary = Vocabulary {
            stemmer: Stemmer::create(Algorithm::English),
            by_spelling: HashMap::new(),
            by_stem: HashMap::new(),
        };
        Self { glossary: Glossary::read(&mut vocabulary), vocabulary }
    }

    pub(super) fn features(&mut self, text: &str) -> Vec<Feature> {
        let words = self.vocabulary.words(text);
        let tokens: Vec<_> = words.iter().map(|word| word.token).collect();
        let mut features = Vec::new();
        // Where the longest Chinese phrase so far ends. What lies inside one is no word of its own.
        let mut covered = 0;
        for (start, word) in words.iter().enumerate() {
            let mut add = |term, length, weight| {
                features.push(Feature { term, start, end: start + length, weight });
            };
            if !word.is_filler {
                add(Term::Word(word.token), 1, if word.is_chinese { ONE_CHARACTER } else { 1.0 });
            }
            if let Some(next) =
                words.get(start + 1).filter(|next| word.is_chinese && next.is_chinese)
                && !(word.is_filler && next.is_filler)
            {
                add(Term::Pair(word.token, next.token), 2, TWO_CHARACTERS);
            }
            for (length, terms) in self.glossary.phrases(&tokens[start..]) {
                if word.is_chinese && length == 1 && start < covered {
                    continue;
                }
                covered = covered.max(start + length);
                // A phrase stands for several words, of which Chinese has about two characters each.
                let count = if word.is_chinese { length as f32 / 2.0 } else { length as f32 };
                let size = count.max(0.7).powf(0.5);
                for term in terms {
                    let weight =
                        if matches!(term, Term::Topic(_)) { SAME_TOPIC } else { SAME_MEANING };
                    add(*term, length, weight * size);
                }
            }
        }
        features
    }
}
