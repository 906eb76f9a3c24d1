//! One part of a metric at each level of an answer: its rows, its series and its total.

use std::{collections::HashMap, sync::Arc};

use haft_types::ToolError;

use super::access::Access;
use crate::{
    define::Measure,
    tally::{Aggregate, Ask, Cells, Keys, Tally},
};

type ByPlace = HashMap<(usize, Keys), Tally>;

pub(super) struct Levels {
    pub rows: ByPlace,
    pub series: HashMap<usize, Tally>,
    pub total: Tally,
    pub cells: Arc<Cells>,
    /// Of a balance: how often one of its combinations has no value in a period, though it had before.
    pub gaps: usize,
}

fn merged<K: Eq + std::hash::Hash>(
    tallies: impl Iterator<Item = (K, Tally)>,
    aggregate: Aggregate,
) -> HashMap<K, Tally> {
    let mut merged = HashMap::<K, Tally>::new();
    for (key, tally) in tallies {
        merged.entry(key).or_default().merge(&tally, aggregate);
    }
    merged
}

impl Access<'_> {
    /// `"*"` masks a number only here, as it stays a number in the database.
    fn shown(&self, tallies: &ByPlace, dimensions: usize, aggregate: Aggregate) -> ByPlace {
        let cover = self.guard.cover(&[]);
        let show = |keys: &Keys| keys[..dimensions].iter().map(|key| cover.show(key)).collect();
        merged(
            tallies.iter().map(|((period, keys), tally)| ((*period, show(keys)), *tally)),
            aggregate,
        )
    }

    pub(super) async fn levels(&self, part: &Arc<Measure>, ask: &Ask) -> Result<Levels, ToolError> {
        let aggregate = part.aggregate;
        if aggregate == Aggregate::Last {
            return self.balances(part, ask).await;
        }
        let cells = self.catalog.fetch(part, ask).await?;
        let rows = self.shown(&cells.by_place, ask.group_by.len(), aggregate);
        let mut by_period = cells.clone();
        let mut whole = cells.clone();
        // Distinct counts and percentiles don't add up, so each level is worked out for itself.
        if !aggregate.merges() {
            if rows.len() < cells.by_place.len() {
                return Err(ToolError::denied(
                    "this metric can't be grouped by masked values. Leave that dimension out.",
                ));
            }
            let ungrouped = Ask { group_by: Vec::new(), ..ask.clone() };
            let (from, to) = ask.range();
            if !ask.group_by.is_empty() {
                by_period = self.catalog.fetch(part, &ungrouped).await?;
            }
            whole = match ask.edges.len() {
                2 => by_period.clone(),
                _ => self.catalog.fetch(part, &Ask { edges: vec![from, to], ..ungrouped }).await?,
            };
        }
        let series = merged(
            by_period.by_place.iter().map(|((period, _), tally)| (*period, *tally)),
            aggregate,
        );
        Ok(Levels { rows, series, total: whole.total(aggregate), cells, gaps: 0 })
    }

    /// A balance adds up over accounts and not over time. Each combination of the metric's
    /// dimensions is an account.
    async fn balances(&self, part: &Arc<Measure>, ask: &Ask) -> Result<Levels, ToolError> {
        let others = part
            .dimensions
            .iter()
            .map(|(name, _)| name)
            .filter(|name| !ask.group_by.contains(name));
        let group_by = ask.group_by.iter().chain(others).cloned().collect();
        let cells = self.catalog.fetch(part, &Ask { group_by, ..ask.clone() }).await?;
        let settle = |tally: &Tally| match tally.latest {
            Some(latest) if latest.is_tied => Err(ToolError::failed(format!(
                "`{}` is the last value for each combination of its dimensions, and at {} one has \
                 several rows. The operator must add the column that tells them apart to \
                 `dimensions`, or give it a `sequence` that orders them.",
                part.name,
                part.calendar.show(latest.order.0, true)
            ))),
            latest => Ok(Tally::new(
                latest.map(|latest| latest.value),
                tally.counted,
                tally.rows,
                tally.first,
                tally.last,
            )),
        };
        let each = cells.by_place.iter().map(|(place, tally)| Ok((place.clone(), settle(tally)?)));
        let settled = each.collect::<Result<ByPlace, ToolError>>()?;
        let series =
            merged(settled.iter().map(|((period, _), tally)| (*period, *tally)), Aggregate::Last);

        let accounts =
            merged(cells.by_place.iter().map(|((_, keys), tally)| (keys, *tally)), Aggregate::Last);
        let mut periods: Vec<_> = series.keys().copied().collect();
        periods.sort_unstable();
        let mut total = Tally::default();
        let mut expected = 0;
        for account in accounts.values() {
            total.merge(&settle(account)?, Aggregate::Last);
            let first = ask.period(account.first).unwrap_or(0);
            expected += periods.len() - periods.partition_point(|period| *period < first);
        }
        let rows = self.shown(&settled, ask.group_by.len(), Aggregate::Last);
        Ok(Levels { rows, series, total, gaps: expected - settled.len(), cells })
    }
}
