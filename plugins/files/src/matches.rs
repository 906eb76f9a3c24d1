//! A page of a search's results.

use haft_sdk::Result;
use schemars::JsonSchema;
use serde::Serialize;

use crate::page::{Paging, room, tell_script};

/// Paging searches again each time, so past this a narrower search is the better way.
const MAX_SHOWN: usize = 20_000;

/// The fewest characters that a match takes in a result.
const SHORTEST_MATCH: usize = 30;

#[derive(Serialize, JsonSchema)]
pub struct Matches<T> {
    pub summary: String,
    /// Counting those that aren't shown.
    pub total: usize,
    pub matches: Vec<T>,
    /// Present when there is more.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "String")]
    pub cursor: Option<String>,
}

impl<T: Serialize> Matches<T> {
    /// `ranked` holds the best of `total` matches: at least those up to the end of this page.
    pub fn page(
        found: String,
        total: usize,
        ranked: impl Iterator<Item = T>,
        paging: &Paging,
    ) -> Result<Self> {
        let skip = paging.skip()?;
        let mut page = paging.page(&found).fill(ranked.take(MAX_SHOWN).skip(skip));
        let next = skip + page.items.len();
        page.more = next < total.min(MAX_SHOWN);
        let capped = if !page.more && next < total {
            " No more can be shown: narrow the search."
        } else {
            ""
        };
        tell_script(capped);
        Ok(Self {
            summary: format!("{found}{}{capped}", page.note()),
            total,
            cursor: page.more.then(|| next.to_string()),
            matches: page.items,
        })
    }
}

/// How many matches to keep so that the page asked for can be filled.
pub fn worth_keeping(paging: &Paging) -> Result<usize> {
    Ok(paging.skip()?.saturating_add(room() / SHORTEST_MATCH + 1).min(MAX_SHOWN))
}
