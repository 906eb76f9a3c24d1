//! Ranks tools for a query, by the words of their names and descriptions.
//!
//! Each word or phrase of the query scores once for a tool: as itself, or as a word of the same
//! meaning in the glossary, whichever gives more. A rare word counts for more than a common one,
//! and a word in the name for more than one late in the description.

mod glossary;
mod words;

use std::collections::{BTreeMap, HashMap};

use serde::Deserialize;

use self::words::{Feature, Reader, Term};

/// How much of a description is read. The rest is examples and details.
const DESCRIPTION_CHARS: usize = 1500;

/// What a term is worth in each part of a tool.
const IN_NAME: f32 = 0.85;
const IN_FIRST_SENTENCE: f32 = 0.7;
const IN_THE_REST: f32 = 0.45;

/// The most that a tool gains if the query covers all of its name.
const WHOLE_NAME: f32 = 0.35;

/// One of the caller's tools, as the host describes it.
#[derive(Deserialize)]
pub struct Entry {
    pub name: String,
    pub title: Option<String>,
    pub description: String,
    pub callable: bool,
}

/// A tool's text as terms.
struct Document {
    /// Each term's worth, from 0 to 1.
    terms: HashMap<Term, f32>,
    name: Vec<Feature>,
}

impl Document {
    fn new(entry: &Entry, reader: &mut Reader) -> Self {
        let end = entry.description.char_indices().nth(DESCRIPTION_CHARS).map(|(at, _)| at);
        let description = &entry.description[..end.unwrap_or(entry.description.len())];
        let stops = [". ", "。", "\n"].into_iter().filter_map(|stop| description.find(stop));
        let (first, rest) = description.split_at(stops.min().unwrap_or(description.len()));
        let name = reader.features(&entry.name);
        // Each word of a long text says less about it.
        let thinned =
            |worth: f32, text: &str| worth / (text.len() as f32 / 160.0).max(1.0).powf(0.25);
        let parts = [
            (IN_NAME, name.clone()),
            (IN_FIRST_SENTENCE, reader.features(entry.title.as_deref().unwrap_or_default())),
            (thinned(IN_FIRST_SENTENCE, first), reader.features(first)),
            (thinned(IN_THE_REST, rest), reader.features(rest)),
        ];
        let mut terms = HashMap::new();
        for (worth, features) in parts {
            let mut once: Vec<_> = features.iter().map(|feature| feature.term).collect();
            once.sort_unstable();
            once.dedup();
            for term in once {
                let so_far: &mut f32 = terms.entry(term).or_default();
                *so_far += (1.0 - *so_far) * worth;
            }
        }
        Self { terms, name }
    }

    /// The best sum over features of the query that don't overlap. `query` is sorted by their ends.
    fn score(&self, query: &[Feature]) -> f32 {
        let length = query.last().map_or(0, |feature| feature.end);
        let mut best = vec![0.0_f32; length + 1];
        let mut features = query.iter().peekable();
        for end in 1..=length {
            best[end] = best[end - 1];
            while let Some(feature) = features.next_if(|feature| feature.end == end) {
                let gain =
                    self.terms.get(&feature.term).map_or(0.0, |worth| worth * feature.weight);
                best[end] = best[end].max(best[feature.start] + gain);
            }
        }
        best[length] * (1.0 + WHOLE_NAME * self.share_of_name(query))
    }

    /// How much of its name the query has, from 0 to 1.
    fn share_of_name(&self, query: &[Feature]) -> f32 {
        let mut words = BTreeMap::new();
        for own in &self.name {
            let is_asked = own.is_close() && query.iter().any(|asked| asked.term == own.term);
            for word in own.start..own.end {
                *words.entry(word).or_insert(false) |= is_asked;
            }
        }
        words.values().filter(|is_asked| **is_asked).count() as f32 / words.len().max(1) as f32
    }
}

/// The tools that have anything to do with `query`, best first.
pub fn rank<'a>(tools: &'a [Entry], query: &str) -> Vec<&'a Entry> {
    let mut reader = Reader::new();
    let documents: Vec<_> = tools.iter().map(|tool| Document::new(tool, &mut reader)).collect();
    let mut features = reader.features(query);
    features.sort_by_key(|feature| feature.end);
    for feature in &mut features {
        let having = documents.iter().filter(|it| it.terms.contains_key(&feature.term)).count();
        feature.weight *= (1.0 + (tools.len() as f32 + 1.0) / (having as f32 + 1.0)).ln();
    }
    let named = query.trim().trim_start_matches("tools.").replace('.', "_");
    let mut scored: Vec<_> = tools
        .iter()
        .zip(&documents)
        .map(|(tool, document)| match tool.name.eq_ignore_ascii_case(&named) {
            true => (f32::INFINITY, tool),
            false => (document.score(&features), tool),
        })
        .filter(|(score, _)| *score > 0.0)
        .collect();
    scored.sort_by(|(one, _), (other, _)| other.total_cmp(one));
    scored.into_iter().map(|(_, tool)| tool).collect()
}

/// A sentence on what tools there are, by the first word of their names.
pub fn overview(tools: &[Entry]) -> String {
    const MOST: usize = 60;
    let mut counts = BTreeMap::new();
    for tool in tools {
        *counts.entry(tool.name.split('_').next().unwrap_or_default()).or_insert(0) += 1;
    }
    let each = counts.iter().take(MOST).map(|(word, count)| format!("{word} ({count})"));
    let more = if counts.len() > MOST { " and more" } else { "" };
    format!("Your tools' names begin with: {}{more}.", each.collect::<Vec<_>>().join(", "))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn best(query: &str) -> Option<String> {
        let tools = [
            ("files_read_text_file", "Read a text file."),
            ("files_move_file", "Move or rename a file."),
            ("host_listPullRequests", "List the pull requests of a repository."),
            ("mail_send", "Send an email to its recipients."),
            ("shop_refund", "为买家的订单办理退款。"),
        ];
        let tools = tools.map(|(name, description)| Entry {
            name: name.into(),
            title: None,
            description: description.into(),
            callable: true,
        });
        rank(&tools, query).first().map(|tool| tool.name.clone())
    }

    #[test]
    fn a_tool_is_found_by_other_forms_words_and_languages() {
        for (query, wanted) in [
            ("renaming files", "files_move_file"),
            ("open PRs", "host_listPullRequests"),
            ("发邮件", "mail_send"),
            ("读取文件", "files_read_text_file"),
            ("退款", "shop_refund"),
            ("give a buyer their money back", "shop_refund"),
            ("ＳＥＮＤ", "mail_send"),
            ("files.move_file", "files_move_file"),
        ] {
            assert_eq!(best(query).as_deref(), Some(wanted), "{query}");
        }
    }

    #[test]
    fn nothing_is_found_by_words_that_say_nothing() {
        for query in ["the of a", "zebra", "的", "?!", ""] {
            assert_eq!(best(query), None, "{query}");
        }
    }
}
