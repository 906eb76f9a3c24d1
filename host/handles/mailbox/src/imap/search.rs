//! Finding UIDs in the open folder.

use async_imap::imap_proto::{MailboxDatum, Response};
use haft_types::ToolError;
use jiff::Timestamp;

use super::{Command, Imap, TextKey, command::set, refusal};
use crate::reading::Keyword;

/// Message-IDs in one search. Servers limit how deeply OR nests.
const IDS_TOGETHER: usize = 10;

const DAY: i64 = 86_400;

/// What a server is asked to narrow a listing by. Its answer is only a list of candidates.
#[derive(Default, PartialEq)]
pub(crate) struct Criteria {
    pub words: Vec<String>,
    pub from: Option<String>,
    pub to: Option<String>,
    pub since: Option<i64>,
    pub until: Option<i64>,
    pub unread: Option<bool>,
    pub keyword: Option<Keyword>,
    pub without_keyword: Option<Keyword>,
}

fn day(second: i64) -> String {
    // The end of the year 9998.
    let second = Timestamp::from_second(second.clamp(0, 253_370_000_000)).unwrap_or_default();
    second.strftime("%d-%b-%Y").to_string()
}

impl Imap {
    /// Ascending.
    pub(super) async fn search(&mut self, keys: Command) -> Result<Vec<u64>, ToolError> {
        let mut uids = Vec::new();
        let mut note = |response: &Response<'_>| {
            if let Response::MailboxData(MailboxDatum::Search(found)) = response {
                uids.extend(found.iter().copied().map(u64::from));
            }
        };
        // Coremail needs the charset, and Exchange refuses it.
        let labelled = Command::new("UID SEARCH CHARSET UTF-8").followed_by(&keys);
        if keys.is_ascii() || self.attempt(labelled, &mut note).await?.is_err() {
            self.attempt(Command::new("UID SEARCH").followed_by(&keys), &mut note)
                .await?
                .map_err(refusal)?;
        }
        uids.sort_unstable();
        uids.dedup();
        Ok(uids)
    }

    /// What may match, from `low` up to but not including `high`, ascending.
    pub(crate) async fn matching(
        &mut self,
        criteria: &Criteria,
        low: u64,
        high: u64,
    ) -> Result<Vec<u64>, ToolError> {
        if low >= high || self.current()?.messages == 0 {
            return Ok(Vec::new());
        }
        let mut uids = self.search(self.keys(criteria, &criteria.words, low, high)).await?;
        if !criteria.words.is_empty() {
            // Servers don't look into attachments' names that are written as `filename*=…` (RFC 2231).
            uids.extend(self.search(self.keys(criteria, &["name*".into()], low, high)).await?);
            uids.sort_unstable();
            uids.dedup();
        }
        uids.retain(|uid| (low..high).contains(uid));
        if uids.is_empty() && *criteria == Criteria::default() {
            // A search that finds nothing mustn't pass for "no new mail".
            return self.present(low, high).await;
        }
        Ok(uids)
    }

    fn keys(&self, criteria: &Criteria, words: &[String], low: u64, high: u64) -> Command {
        let mut keys = Command::new(format!("UID {low}:{} UNDELETED", high - 1));
        let words = words.iter().map(|word| (TextKey::Anywhere, word));
        let from = criteria.from.iter().map(|text| (TextKey::From, text));
        let to = criteria.to.iter().map(|text| (TextKey::Recipient, text));
        for (key, text) in words.chain(from).chain(to) {
            keys = key.add_to(keys, text);
        }
        // These count days in the server's time zone. The caller cuts at the second.
        if let Some(since) = criteria.since {
            keys = keys.words(format!("SINCE {}", day(since.saturating_sub(DAY))));
        }
        if let Some(until) = criteria.until {
            keys = keys.words(format!("BEFORE {}", day(until.saturating_add(2 * DAY))));
        }
        if let Some(unread) = criteria.unread {
            keys = keys.words(if unread { "UNSEEN" } else { "SEEN" });
        }
        for (key, keyword) in
            [("KEYWORD", &criteria.keyword), ("UNKEYWORD", &criteria.without_keyword)]
        {
            // Exchange has no keywords, and refuses a search for one.
            if let Some(keyword) = keyword.as_ref().filter(|keyword| self.folder_has(keyword)) {
                keys = keys.words(key).words(keyword.as_str());
            }
        }
        keys
    }

    fn folder_has(&self, keyword: &Keyword) -> bool {
        let mut flags = self.selected.iter().flat_map(|open| &open.flags);
        flags.any(|flag| flag.eq_ignore_ascii_case(keyword.as_str()))
    }

    /// Messages that may have, or refer to, one of these Message-IDs.
    pub(crate) async fn linked_to(&mut self, ids: &[String]) -> Result<Vec<u64>, ToolError> {
        let mut uids = Vec::new();
        for batch in ids.chunks(IDS_TOGETHER) {
            let mut keys = Command::new(vec!["OR"; batch.len() * 3 - 1].join(" "));
            for id in batch {
                for field in ["Message-ID", "References", "In-Reply-To"] {
                    keys = keys.words("HEADER").words(field).string(id);
                }
            }
            uids.extend(self.search(keys).await?);
        }
        uids.sort_unstable();
        uids.dedup();
        Ok(uids)
    }

    /// Which of `uids`, which ascend, have `text` where `key` says. The server does the decoding.
    pub(crate) async fn containing(
        &mut self,
        uids: &[u64],
        key: TextKey,
        text: &str,
    ) -> Result<Vec<u64>, ToolError> {
        if uids.is_empty() {
            return Ok(Vec::new());
        }
        let mut found =
            self.search(key.add_to(Command::new(format!("UID {}", set(uids))), text)).await?;
        found.retain(|uid| uids.binary_search(uid).is_ok());
        Ok(found)
    }
}
