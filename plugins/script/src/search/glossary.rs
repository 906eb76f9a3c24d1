//! Which English and Chinese words mean the same. `glossary.txt` has them, and says how it is written.

use std::collections::HashMap;

use super::words::{Term, Token, Vocabulary};

const TEXT: &str = include_str!("glossary.txt");

/// The most tokens in a phrase.
const LONGEST: usize = 6;

/// Words that say nothing about a tool.
const FILLERS: &str = "a about am an and any are as at be been by can could did do does for from \
    had has have he her his i if in into is it its just let me my need of on one or our please s \
    she should so some such t than that the their them then there these they this those to us was \
    we were what which will with would want you your \
    的 了 吗 呢 吧 啊 把 被 给 我 你 他 她 它 们 这 那 个 些 一 下 是 在 和 与 或 及 请 帮 要 想 某 该 有 等 并 为 对 中 里";

pub(super) fn is_filler(word: &str) -> bool {
    FILLERS.split(' ').any(|filler| filler == word)
}

pub(super) struct Glossary(HashMap<Vec<Token>, Vec<Term>>);

impl Glossary {
    pub(super) fn read(vocabulary: &mut Vocabulary) -> Self {
        let mut phrases: HashMap<_, Vec<_>> = HashMap::new();
        for (line, number) in TEXT.lines().zip(0..).filter(|(line, _)| !line.starts_with('#')) {
            let term =
                if line.starts_with('~') { Term::Topic(number) } else { Term::Meaning(number) };
            for phrase in line.split(',') {
                let tokens = vocabulary.words(phrase).iter().map(|word| word.token).collect();
                let terms: &mut Vec<_> = phrases.entry(tokens).or_default();
                if !terms.contains(&term) {
                    terms.push(term);
                }
            }
        }
        Self(phrases)
    }

    /// The phrases that `tokens` begins with, longest first, each with its length and its lines.
    pub(super) fn phrases(&self, tokens: &[Token]) -> impl Iterator<Item = (usize, &[Term])> {
        let lengths = (1..=LONGEST.min(tokens.len())).rev();
        lengths.filter_map(|length| Some((length, &self.0.get(&tokens[..length])?[..])))
    }
}
