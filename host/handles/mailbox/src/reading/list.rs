//! Listing a folder, newest first.

use std::time::Instant;

use haft_types::ToolError;
use serde::{Deserialize, Serialize};

use super::{Keyword, Reader, SEARCH_TIME, Summary, label};
use crate::{header::Header, place::Place};

const MAX_LIMIT: usize = 200;
const MAX_WORDS: usize = 16;
const MAX_TEXT_BYTES: usize = 1000;

/// As `wit/mailbox.wit` describes it.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Filter {
    pub account: Option<String>,
    pub folder: Option<String>,
    words: Vec<String>,
    from: Option<String>,
    since: Option<i64>,
    unread: Option<bool>,
    label: Option<String>,
    without_label: Option<String>,
    limit: Option<usize>,
    pub before: Option<String>,
}

/// The part of a filter that a server can apply.
#[derive(Default)]
pub(crate) struct Criteria {
    pub words: Vec<String>,
    pub from: Option<String>,
    pub since: Option<i64>,
    pub unread: Option<bool>,
    pub keyword: Option<Keyword>,
    pub without_keyword: Option<Keyword>,
}

#[derive(Serialize)]
pub(crate) struct Page {
    folder: String,
    messages: Vec<Summary>,
    cursor: Option<String>,
    /// Whether `words` were looked for in bodies too.
    searched_bodies: bool,
}

impl Filter {
    /// The rest of the filter. With POP3 that is all of it.
    fn admits(&self, header: &Header, pop3: bool) -> bool {
        let has = |text: String, word: &String| text.to_lowercase().contains(&word.to_lowercase());
        let by_text = || {
            let everyone = || {
                format!(
                    "{} {:?}",
                    header.subject,
                    header
                        .from
                        .iter()
                        .chain(&header.to)
                        .chain(&header.cc)
                        .map(|person| [&person.name, &person.address])
                        .collect::<Vec<_>>()
                )
            };
            let sender = || {
                header
                    .from
                    .as_ref()
                    .map(|from| format!("{} <{}>", from.name, from.address))
                    .unwrap_or_default()
            };
            self.from.iter().all(|from| has(sender(), from))
                && self.words.iter().all(|word| has(everyone(), word))
        };
        self.since.is_none_or(|since| header.arrived >= since)
            && self.label.iter().all(|wanted| label::has(header, wanted.trim()))
            && !self.without_label.iter().any(|unwanted| label::has(header, unwanted.trim()))
            && (!pop3 || by_text())
    }
}

impl Reader<'_> {
    pub(crate) async fn list(&mut self, filter: &Filter) -> Result<Page, ToolError> {
        let (account, limit) =
            (&self.grant.account, filter.limit.unwrap_or(20).clamp(1, MAX_LIMIT));
        let criteria = self.criteria(filter).await?;
        let cursor =
            filter.before.as_deref().map(Place::parse).transpose()?.map(|(_, place)| place);
        let name = filter.folder.as_ref().or(cursor.as_ref().map(|place| &place.folder));
        let folder =
            self.grant.folder(self.session.folders(), name.map_or("INBOX", String::as_str))?;
        if let Some(cursor) = &cursor
            && self.enter(cursor).await?.name != folder.name
        {
            return Err(ToolError::invalid("this cursor is from another folder. Leave it out."));
        }
        let validity = self.session.open(&folder).await?;

        let (mut found, mut before) = (Vec::<Header>::new(), cursor.map(|place| place.uid));
        let (started, mut count) = (Instant::now(), limit);
        loop {
            let (mut uids, rest) = self.session.newest(&folder, &criteria, before, count).await?;
            uids.reverse();
            let mut headers = self.session.headers(&uids).await?;
            label::add_kept(account, &mut headers).await?;
            // POP3 has no search to end at a date, but its messages are in order of arrival.
            let too_old =
                |since| account.is_pop3() && headers.iter().all(|header| header.arrived < since);
            before = rest.filter(|_| !filter.since.is_some_and(too_old));
            found.extend(
                headers.into_iter().rev().filter(|header| filter.admits(header, account.is_pop3())),
            );
            if found.len() >= limit || before.is_none() || started.elapsed() > SEARCH_TIME {
                break;
            }
            count = (count * 4).min(MAX_LIMIT);
        }
        if found.len() > limit {
            found.truncate(limit);
            before = found.last().map(|header| header.place.uid);
        }
        Ok(Page {
            messages: found.into_iter().map(|header| Summary::new(header, self.grant)).collect(),
            cursor: before
                .map(|uid| Place { folder: folder.name.clone(), validity, uid }.id(&account.name)),
            searched_bodies: !account.is_pop3(),
            folder: folder.name,
        })
    }

    async fn criteria(&self, filter: &Filter) -> Result<Criteria, ToolError> {
        let account = &self.grant.account;
        if filter.words.len() > MAX_WORDS
            || filter.words.iter().chain(&filter.from).any(|text| text.len() > MAX_TEXT_BYTES)
        {
            return Err(ToolError::invalid(format!(
                "a search has at most {MAX_WORDS} words, of {MAX_TEXT_BYTES} bytes each. Use \
                 fewer."
            )));
        }
        if account.is_pop3() && filter.unread.is_some() {
            return Err(ToolError::invalid(
                "this mailbox is read over POP3, which doesn't say what is unread. Leave `unread` \
                 out, and mark what is done with a label.",
            ));
        }
        let keyword = self.keyword(filter.label.as_deref()).await?;
        let without_keyword = self.keyword(filter.without_label.as_deref()).await?;
        Ok(Criteria {
            words: filter.words.clone(),
            from: filter.from.clone(),
            since: filter.since,
            unread: filter.unread,
            keyword,
            without_keyword,
        })
    }

    /// The server can filter by a label only if Haft has never had to keep it.
    async fn keyword(&self, label: Option<&str>) -> Result<Option<Keyword>, ToolError> {
        let (Some(label), account) = (label.map(label::check).transpose()?, &self.grant.account)
        else {
            return Ok(None);
        };
        let kept = account.store()?.keeps_label(&account.key(), label).await?;
        Ok(Keyword::new(label).filter(|_| !kept))
    }
}
