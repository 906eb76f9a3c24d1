//! Fitting results to the budget, so that the host never has to cut one.

pub use haft_sdk::fit::{bad_cursor, cost};
use haft_sdk::{Result, context, fit};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The size of a listing's or a search's first page. A caller who wants more asks for it.
const FIRST_PAGE: usize = 2000;

/// Room for a summary and counts.
const ENVELOPE: usize = 380;

/// The characters that a result's variable parts may take.
pub fn room() -> usize {
    context::result_budget().saturating_sub(ENVELOPE)
}

/// Passes on what a summary says is missing. A script reads no summary, so its caller wouldn't hear of it.
pub fn tell_script(missing: &str) {
    if context::is_for_script() {
        context::caveat(missing.trim());
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct Paging {
    #[schemars(range(min = 1))]
    pub limit: Option<usize>,
    /// From the previous page. Change nothing else.
    pub cursor: Option<String>,
}

impl Paging {
    pub fn cursor(&self) -> Option<&str> {
        self.cursor.as_deref().filter(|cursor| !cursor.is_empty())
    }

    /// For results whose cursor counts the items already shown.
    pub fn skip(&self) -> Result<usize> {
        fit::skip(self.cursor())
    }

    /// An empty page, with room left for `note` in the summary.
    pub fn page<T>(&self, note: &str) -> Page<T> {
        let wants_more =
            self.limit.is_some() || self.cursor().is_some() || context::is_for_script();
        let room = if wants_more { room() } else { room().min(FIRST_PAGE - 200) };
        let room = room.saturating_sub(cost(note));
        Page { items: Vec::new(), more: false, room, limit: self.limit.unwrap_or(usize::MAX) }
    }
}

pub struct Page<T> {
    pub items: Vec<T>,
    /// Whether an item was turned away.
    pub more: bool,
    room: usize,
    limit: usize,
}

impl<T: Serialize> Page<T> {
    /// Returns whether the item fitted. The first always does, so that paging always advances.
    pub fn push(&mut self, item: T) -> bool {
        if !self.more {
            let cost = serde_json::to_string(&item).map_or(0, |json| json.chars().count()) + 1;
            // The last item may also have to serve as the cursor.
            self.more = !self.items.is_empty()
                && (cost + cost.min(4200) > self.room || self.items.len() == self.limit);
            if !self.more {
                self.room = self.room.saturating_sub(cost);
                self.items.push(item);
            }
        }
        !self.more
    }

    pub fn fill(mut self, mut items: impl Iterator<Item = T>) -> Self {
        items.all(|item| self.push(item));
        self
    }

    /// The end of a summary.
    pub fn note(&self) -> String {
        if self.more {
            format!(" Showing {}; pass `cursor` for more.", self.items.len())
        } else {
            String::new()
        }
    }
}
