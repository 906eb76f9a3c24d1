//! A filter's values that match nothing, which are often slips.

use std::collections::HashSet;

use haft_types::{
    ToolError,
    text::{clip, nearest},
};

use super::access::Access;
use crate::{
    define::Engine,
    filter::{Filter, spellings},
    tally::Ask,
};

/// For each filter.
const NAMED: usize = 5;

impl Access<'_> {
    /// The values that a dimension has in the range, among those that `filter` keeps.
    async fn values_in(
        &self,
        ask: &Ask,
        dimension: &str,
        filter: Option<Filter>,
    ) -> Result<HashSet<Option<String>>, ToolError> {
        let (from, to) = ask.range();
        let mut values = HashSet::new();
        let filters: Vec<_> =
            filter.map(|filter| (dimension.to_owned(), filter)).into_iter().collect();
        let ask = self.ask(vec![from, to], &[dimension.into()], &filters)?;
        for part in &self.metric.parts {
            let cells = self.catalog.fetch(part, &ask).await?;
            values.extend(
                cells.by_place.keys().map(|(_, keys)| self.guard.cover(&[]).show(&keys[0])),
            );
        }
        Ok(values)
    }

    /// A caveat for each filter that has such values. `has_rows` is whether the answer has any.
    pub(super) async fn unmatched(
        &self,
        ask: &Ask,
        filters: &[(String, Filter)],
        has_rows: bool,
    ) -> Result<Vec<String>, ToolError> {
        let mut caveats = Vec::new();
        for (dimension, filter) in filters {
            let named: Vec<_> = filter.values().filter(|value| value.is_some()).cloned().collect();
            let is_only_value = filter.values().count() == 1 && filter.not.is_empty();
            if named.is_empty() || (is_only_value && has_rows) {
                continue;
            }
            let only_named = Filter { one_of: Some(named.clone()), ..Filter::default() };
            let found = self.values_in(ask, dimension, Some(only_named)).await?;
            let is_missing =
                |value: &&Option<String>| spellings(value).iter().all(|each| !found.contains(each));
            let missing: Vec<_> = named.iter().filter(is_missing).flatten().collect();
            // Prometheus may have far too many series to list.
            let can_list = self
                .metric
                .parts
                .iter()
                .all(|part| !matches!(part.database.engine, Engine::Prometheus(_)));
            let others = match can_list && !missing.is_empty() {
                true => self.values_in(ask, dimension, None).await.unwrap_or_default(),
                false => HashSet::new(),
            };
            let mut others: Vec<_> = others.iter().flatten().map(String::as_str).collect();
            others.sort_unstable();
            for value in missing.iter().take(NAMED) {
                let alike = others
                    .iter()
                    .copied()
                    .find(|other| other.trim().to_lowercase() == value.trim().to_lowercase());
                let near = alike.or_else(|| nearest(value, others.iter().copied()));
                let advice = near
                    .map(|near| format!(" (there is `{}`)", clip(near, 40)))
                    .unwrap_or_default();
                caveats.push(format!(
                    "`{}` matches nothing in `{dimension}` in this range{advice}",
                    clip(value, 40)
                ));
            }
            if missing.len() > NAMED {
                caveats
                    .push(format!("nor do {} more values of that filter", missing.len() - NAMED));
            }
        }
        Ok(caveats)
    }
}
