//! Finding UIDs in the open folder.

use async_imap::imap_proto::{MailboxDatum, Response};
use haft_types::ToolError;
use jiff::Timestamp;

use super::{Command, Imap, command::set, refusal};
use crate::reading::Criteria;

/// Message-IDs in one search. Servers limit how deeply OR nests.
const IDS_TOGETHER: usize = 10;

impl Imap {
    /// Ascending.
    async fn search(&mut self, keys: Command) -> Result<Vec<u64>, ToolError> {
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
        let mut keys = Command::new(format!("UID {low}:{} UNDELETED", high - 1));
        keys = criteria.words.iter().fold(keys, |keys, word| keys.words("TEXT").string(word));
        if let Some(from) = &criteria.from {
            keys = keys.words("FROM").string(from);
        }
        if let Some(since) = criteria.since {
            // SINCE counts days in the server's time zone. The caller cuts at the second.
            let day = Timestamp::from_second(since.max(86_400) - 86_400).unwrap_or_default();
            keys = keys.words(format!("SINCE {}", day.strftime("%d-%b-%Y")));
        }
        if let Some(unread) = criteria.unread {
            keys = keys.words(if unread { "UNSEEN" } else { "SEEN" });
        }
        for (key, keyword) in
            [("KEYWORD", &criteria.keyword), ("UNKEYWORD", &criteria.without_keyword)]
        {
            if let Some(keyword) = keyword {
                keys = keys.words(key).words(keyword.as_str());
            }
        }
        let mut uids = self.search(keys).await?;
        uids.retain(|uid| (low..high).contains(uid));
        Ok(uids)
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

    /// Which of `uids` have `text` in their body. The server does the decoding.
    pub(crate) async fn containing(
        &mut self,
        uids: &[u64],
        text: &str,
    ) -> Result<Vec<u64>, ToolError> {
        self.search(Command::new(format!("UID {} BODY", set(uids))).string(text)).await
    }
}
