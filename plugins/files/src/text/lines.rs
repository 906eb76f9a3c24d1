//! Finding the lines that match a pattern.

use haft_sdk::{Error, Result};
use regex::{Regex, RegexBuilder};

use super::clues::Clues;

/// How much of a long line is shown.
const EXCERPT_CHARS: usize = 200;

pub struct MatchingLine<'a> {
    pub number: u64,
    /// Without its line break.
    pub text: &'a str,
    /// Where the match starts in `text`.
    pub at: usize,
}

pub struct Pattern {
    pub regex: Regex,
    clues: Option<Clues>,
}

impl Pattern {
    pub fn new(pattern: &str) -> Result<Self> {
        Ok(Self { regex: regex(pattern)?, clues: Clues::of(pattern) })
    }

    /// `block` is whole lines, the first of which is number `first`.
    pub fn each_match(&self, block: &str, first: u64, mut visit: impl FnMut(MatchingLine<'_>)) {
        let Some(clues) = &self.clues else { return search(&self.regex, block, first, visit) };
        let mut counted = 0;
        let mut number = first;
        for start in clues.lines_in(block) {
            number += memchr::memchr_iter(b'\n', &block.as_bytes()[counted..start]).count() as u64;
            counted = start;
            let text = block[start..].lines().next().unwrap_or_default();
            if let Some(found) = self.regex.find(text) {
                visit(MatchingLine { number, text, at: found.start() });
            }
        }
    }
}

pub fn regex(pattern: &str) -> Result<Regex> {
    RegexBuilder::new(pattern).multi_line(true).crlf(true).build().map_err(|error| {
        let error = error.to_string();
        let why = error
            .lines()
            .last()
            .unwrap_or_default()
            .trim_start_matches("error: ")
            .trim_end_matches('.');
        Error::invalid_arguments(format!(
            "the pattern is not a valid regex: {why}. To match ( [ {{ . * + ? or | as text, put \
             \\ before it."
        ))
    })
}

/// Searching the block at once is far quicker than trying each line, so only the lines that a match
/// touches are tried.
fn search(regex: &Regex, block: &str, first: u64, mut visit: impl FnMut(MatchingLine<'_>)) {
    let mut from = 0;
    let mut number = first;
    while from < block.len()
        && let Some(found) = regex.find_at(block, from)
    {
        let start = memchr::memrchr(b'\n', &block.as_bytes()[from..found.start()])
            .map_or(from, |at| from + at + 1);
        let end = memchr::memchr(b'\n', &block.as_bytes()[found.end()..])
            .map_or(block.len(), |at| found.end() + at + 1);
        number += memchr::memchr_iter(b'\n', &block.as_bytes()[from..start]).count() as u64;
        for (index, text) in block[start..end].lines().enumerate() {
            let at = if index == 0 && found.end() <= start + text.len() {
                Some(found.start() - start)
            } else {
                regex.find(text).map(|found| found.start())
            };
            at.into_iter().for_each(|at| visit(MatchingLine { number, text, at }));
            number += 1;
        }
        from = end;
    }
}

/// The part of a line around the byte at `at`.
pub fn excerpt(line: &str, at: usize) -> String {
    if line.len() <= EXCERPT_CHARS {
        return line.into();
    }
    let start = line[..at].char_indices().nth_back(EXCERPT_CHARS / 3).map_or(0, |(start, _)| start);
    format!(
        "{}{}",
        if start > 0 { "…" } else { "" },
        crate::paths::clip(&line[start..], EXCERPT_CHARS)
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    fn numbers(pattern: &str, text: &str) -> Vec<u64> {
        let mut numbers = Vec::new();
        Pattern::new(pattern).unwrap().each_match(text, 1, |line| numbers.push(line.number));
        numbers
    }

    #[test]
    fn the_result_is_that_of_trying_each_line() {
        let text = "one two\r\n\nthree  \ntwo two\r\n  é\nlast";
        for pattern in ["two", "two$", "^$", r"\s+", r"e\s+t", "[^x]*", "", "^l", "t$", r"o\s", "é"]
        {
            let each = regex(pattern).unwrap();
            let expected: Vec<u64> = (1..)
                .zip(text.lines())
                .filter(|(_, line)| each.is_match(line))
                .map(|(number, _)| number)
                .collect();
            assert_eq!(numbers(pattern, text), expected, "{pattern}");
        }
    }

    #[test]
    fn random_patterns_find_the_same_lines_with_their_clues_as_without() {
        let words =
            ["kelvin", "KELVIN", "\u{212a}elvin", "ſtop", "Stop", "éclair", "ÉCLAIR", "ab", "x"];
        let glue = ["", "|", "|", " ", r"\s*", r"\w+", "?", r"\b", r"\n", "$", "^", "(?i)"];
        let with_clues = std::cell::Cell::new(0);
        haft_random::cases(300, |random| {
            let mut join = |most, between: &[&str]| {
                let parts = random.some(most, |it| [it.pick(&words), it.pick(between)].concat());
                parts.concat()
            };
            let pattern = format!("(?i:{})|{}stop", join(3, &glue), join(2, &glue));
            let text = join(60, &["", " ", "\n", "\r\n", "\n\n"]);
            let Ok(each) = regex(&pattern) else { return };
            with_clues.set(with_clues.get() + usize::from(Clues::of(&pattern).is_some()));
            let lines = (1..).zip(text.lines()).filter(|(_, line)| each.is_match(line));
            let expected: Vec<u64> = lines.map(|(number, _)| number).collect();
            assert_eq!(numbers(&pattern, &text), expected, "{pattern} in {text:?}");
        });
        assert!(with_clues.get() > 0);
    }
}
