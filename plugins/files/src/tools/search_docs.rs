//! `search_docs`: paragraphs ranked by BM25, with their headings counted in.

use haft_sdk::{Dir, Error, Read, Result, tool};
use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    matches::Matches,
    page::Paging,
    paths::{Shown, clip, count},
    text::lines::regex,
    walk::{Found, text_files},
};

const EXTENSIONS: &[&str] = &["md", "mdx", "markdown", "rst", "txt", "adoc", "asciidoc", "org"];
const NAMES: &[&str] = &["readme", "changelog", "contributing", "install", "notes", "faq"];
const STOP_WORDS: &[&str] = &[
    "a", "an", "and", "are", "do", "does", "for", "how", "i", "in", "is", "it", "of", "on", "or",
    "the", "to", "what",
];

const MAX_TERMS: usize = 32;
const PARAGRAPH_LINES: usize = 12;
const EXCERPT_CHARS: usize = 320;

/// Past this many, the weaker half is dropped, so that memory is bounded.
const MAX_CANDIDATES: usize = 40_000;

#[derive(Deserialize, JsonSchema)]
pub struct SearchDocs {
    #[schemars(length(min = 1, max = 1000))]
    query: String,
    /// Default: everywhere.
    path: Option<String>,
    #[serde(flatten)]
    paging: Paging,
}

#[derive(Serialize, JsonSchema)]
pub struct Paragraph {
    path: String,
    line: u64,
    #[serde(skip_serializing_if = "String::is_empty")]
    heading: String,
    text: String,
}

/// Search documentation files by keywords, and get the best paragraphs first. For exact text use
/// search_code.
#[tool(timeout = "20s", fuel = 150_000_000_000)]
pub fn search_docs(workspace: Dir<Read>, args: SearchDocs) -> Result<Matches<Paragraph>> {
    let mut index = Index::new(&args.query)?;
    let shown = Shown::new(&workspace);
    let mut documents = 0;
    let left_out =
        text_files(&workspace, args.path.as_deref(), is_document, |path, mut file, has_time| {
            let mut heading = String::new();
            documents += 1;
            file.for_each_block(|block, first| {
                index.add_block(shown.path(path), &mut heading, block, first);
                has_time()
            })
        })?;
    let total = index.matching;
    let documents = count(documents, "document", "documents");
    let found = format!(
        "{} in {documents} searched.{left_out}",
        count(total, "matching paragraph", "matching paragraphs")
    );
    index.rank();
    Matches::page(
        found,
        total,
        index.candidates.into_iter().map(|candidate| candidate.paragraph),
        &args.paging,
    )
}

fn is_document(found: &Found<'_>) -> bool {
    let name = found.relative.rsplit('/').next().unwrap_or_default().to_ascii_lowercase();
    name.rsplit_once('.').map_or_else(
        || NAMES.contains(&name.as_str()),
        |(_, extension)| EXTENSIONS.contains(&extension),
    )
}

/// Chinese and Japanese have no spaces, so their terms are overlapping pairs of characters.
fn terms(query: &str) -> Vec<String> {
    let unspaced = |c: &char| matches!(c, '\u{3040}'..='\u{30ff}' | '\u{3400}'..='\u{9fff}');
    let characters: Vec<char> = query.to_lowercase().chars().collect();
    let mut terms: Vec<String> = Vec::new();
    for run in characters
        .split(|c| !c.is_alphanumeric())
        .flat_map(|word| word.chunk_by(|a, b| unspaced(a) == unspaced(b)))
    {
        terms.extend(
            run.windows(if unspaced(&run[0]) { run.len().min(2) } else { run.len() })
                .map(String::from_iter),
        );
    }
    if !terms.iter().all(|term| STOP_WORDS.contains(&term.as_str())) {
        terms.retain(|term| !STOP_WORDS.contains(&term.as_str()));
    }
    let mut seen = std::collections::HashSet::new();
    terms.into_iter().filter(|term| seen.insert(term.clone())).take(MAX_TERMS).collect()
}

struct Candidate {
    paragraph: Paragraph,
    /// For each term.
    counts: Vec<u8>,
    bytes: usize,
}

struct Index {
    terms: Vec<Regex>,
    any_term: Regex,
    /// How many paragraphs have each term.
    having: Vec<usize>,
    paragraphs: usize,
    matching: usize,
    candidates: Vec<Candidate>,
}

impl Index {
    fn new(query: &str) -> Result<Self> {
        let at_word_start = |term: &String| {
            format!(
                "(?i:{}{})",
                if term.as_bytes()[0].is_ascii() { r"(?:(?-u:\b)|_)" } else { "" },
                regex::escape(term)
            )
        };
        let patterns: Vec<_> = terms(query).iter().map(at_word_start).collect();
        if patterns.is_empty() {
            return Err(Error::invalid_arguments(
                "`query` has no words. To search for punctuation, use search_code.",
            ));
        }
        let terms = patterns.iter().map(|pattern| regex(pattern)).collect::<Result<_>>()?;
        Ok(Self {
            terms,
            any_term: regex(&patterns.join("|"))?,
            having: vec![0; patterns.len()],
            paragraphs: 0,
            matching: 0,
            candidates: Vec::new(),
        })
    }

    fn add_block(&mut self, path: &str, heading: &mut String, block: &str, first: u64) {
        let lines: Vec<&str> = block.lines().collect();
        let mut at = 0;
        let mut fenced = false;
        let mut under_heading = false;
        while at < lines.len() {
            let line = lines[at].trim();
            let underlined = lines
                .get(at + 1)
                .map(|next| next.trim_end())
                .is_some_and(|next| next.len() > 2 && next.bytes().all(|c| b"=-~^".contains(&c)));
            let marked = line.starts_with(['#', '='])
                && line.trim_start_matches(['#', '=']).starts_with(' ');
            if line.is_empty() {
                at += 1;
            } else if !fenced && !line.starts_with("```") && (marked || underlined) {
                if under_heading {
                    self.add(path, heading, "", first + at as u64 - 1, true);
                }
                *heading = clip(line.trim_start_matches(['#', '=', ' ']), 100);
                under_heading = true;
                at += if marked { 1 } else { 2 };
            } else {
                let continues = |line: &&&str| !line.trim().is_empty() && !line.starts_with('#');
                let length = 1 + lines[at + 1..]
                    .iter()
                    .take(PARAGRAPH_LINES - 1)
                    .take_while(continues)
                    .count();
                let paragraph = &lines[at..at + length];
                fenced ^=
                    paragraph.iter().filter(|line| line.trim_start().starts_with("```")).count()
                        % 2
                        == 1;
                self.add(
                    path,
                    heading,
                    &paragraph.join("\n"),
                    first + at as u64,
                    std::mem::take(&mut under_heading),
                );
                at += length;
            }
        }
        if under_heading {
            self.add(path, heading, "", first + at as u64 - 1, true);
        }
    }

    /// A heading's words make the first paragraph under it a match, and strengthen the others.
    fn add(&mut self, path: &str, heading: &str, text: &str, line: u64, is_first: bool) {
        self.paragraphs += 1;
        let found = self.any_term.find(text);
        if found.is_none() && !(is_first && self.any_term.is_match(heading)) {
            return;
        }
        let count = |term: &Regex| {
            (term.find_iter(text).take(20).count() + 2 * usize::from(term.is_match(heading))) as u8
        };
        let counts: Vec<u8> = self.terms.iter().map(count).collect();
        self.having
            .iter_mut()
            .zip(&counts)
            .for_each(|(having, count)| *having += usize::from(*count > 0));
        self.matching += 1;

        let start = found
            .and_then(|found| text[..found.start()].char_indices().nth_back(EXCERPT_CHARS / 2))
            .map_or(0, |(start, _)| start);
        let excerpt =
            format!("{}{}", if start > 0 { "…" } else { "" }, clip(&text[start..], EXCERPT_CHARS));
        let line = line + text[..start].matches('\n').count() as u64;
        self.candidates.push(Candidate {
            paragraph: Paragraph {
                path: path.into(),
                line,
                heading: heading.into(),
                text: excerpt,
            },
            counts,
            bytes: text.len(),
        });
        if self.candidates.len() == MAX_CANDIDATES {
            self.rank();
            self.candidates.truncate(MAX_CANDIDATES / 2);
        }
    }

    /// Those with the most of the terms first, then by score.
    fn rank(&mut self) {
        const SATURATION: f64 = 1.2;
        const USUAL_BYTES: f64 = 300.0;
        let rarity: Vec<f64> = self
            .having
            .iter()
            .map(|having| (1.0 + self.paragraphs as f64 / (*having as f64 + 0.5)).ln())
            .collect();
        self.candidates.sort_by_cached_key(|candidate| {
            let damping = SATURATION * (0.5 + 0.5 * candidate.bytes as f64 / USUAL_BYTES);
            let score: f64 = candidate
                .counts
                .iter()
                .zip(&rarity)
                .map(|(count, rarity)| rarity * f64::from(*count) / (f64::from(*count) + damping))
                .sum();
            std::cmp::Reverse((
                candidate.counts.iter().filter(|count| **count > 0).count(),
                (score * 1e6) as u64,
            ))
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_query_becomes_words_and_pairs_of_han_characters() {
        assert_eq!(
            terms("How do I rotate the API密钥管理?"),
            ["rotate", "api", "密钥", "钥管", "管理"]
        );
    }
}
