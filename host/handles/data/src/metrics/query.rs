//! A metric over a range: its total, its series, and its rows.

use std::collections::{BTreeMap, BTreeSet};

use haft_types::{ToolError, id};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{access::Access, levels::Levels, quality::Quality};
use crate::{
    calendar::{Calendar, Grain, MAX_PERIODS},
    compare::{Shift, Step},
    define::Formula,
    filter::Filter,
    tally::{Aggregate, Keys, Tally},
};

/// As `wit/metrics.wit` describes it.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Request {
    pub metric: String,
    from: Option<String>,
    to: String,
    pub grain: Option<Grain>,
    #[serde(default)]
    group_by: Vec<String>,
    #[serde(default)]
    filters: BTreeMap<String, Keys>,
    #[serde(default)]
    conditions: BTreeMap<String, Filter>,
    shift: Option<Shift>,
    last: Option<usize>,
}

#[derive(Serialize)]
struct Figure {
    value: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    numerator: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    denominator: Option<f64>,
    rows: u64,
}

#[derive(Serialize)]
struct Row {
    period: usize,
    keys: Keys,
    #[serde(flatten)]
    figure: Figure,
}

#[derive(Serialize)]
pub(super) struct Answer {
    metric: Value,
    from: String,
    to: String,
    seconds: i64,
    periods: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    counterparts: Vec<Option<usize>>,
    total: Figure,
    series: Vec<Option<Figure>>,
    rows: Vec<Row>,
    quality: Quality,
}

impl Request {
    fn range(&self, calendar: &Calendar, now: i64) -> Result<(i64, i64), ToolError> {
        let to = calendar.parse(&self.to, now)?;
        let (from, to) = match (&self.from, self.grain.filter(|_| self.last.is_some())) {
            (Some(from), _) => (calendar.parse(from, now)?, to),
            (None, Some(grain)) => {
                let end = calendar.floor(to.min(now), grain);
                (calendar.floor(end - 1, grain), end)
            }
            (None, None) => return Err(ToolError::invalid("give `from`.")),
        };
        if from >= to {
            return Err(ToolError::invalid(format!(
                "the range from {} to {} is empty. `to` is not included, so for one day give the \
                 next day as `to`. Only the years 1900 to 2199 can be asked for.",
                calendar.show(from, true),
                calendar.show(to, true)
            )));
        }
        Ok((from, to))
    }

    fn edges(&self, calendar: &Calendar, (from, to): (i64, i64)) -> Result<Vec<i64>, ToolError> {
        let Some(last) = self.last else {
            return calendar.edges(from, to.max(from + 1), self.grain);
        };
        if !(1..=MAX_PERIODS).contains(&last) {
            return Err(ToolError::invalid(format!(
                "that looks back over more than {MAX_PERIODS} periods. Use fewer, or a coarser \
                 `grain`."
            )));
        }
        let ranges = std::iter::successors(Some((from, to)), |&(from, to)| {
            let start = self
                .grain
                .filter(|_| self.from.is_none())
                .map_or_else(|| calendar.before(from, to), |grain| calendar.floor(from - 1, grain));
            (start < from && start > crate::tally::ALL_TIME[0]).then_some((start, from))
        });
        let mut edges: Vec<_> =
            [to].into_iter().chain(ranges.take(last).map(|(start, _)| start)).collect();
        edges.reverse();
        Ok(edges)
    }
}

impl Access<'_> {
    pub(super) async fn query(&self, request: &Request) -> Result<Answer, ToolError> {
        // Rounded up, so that a range up to now has the row that was just written.
        let now = id::now_ms() / 1000 + 1;
        let calendar = self.metric.calendar();
        let range = request.range(calendar, now)?;
        let mut edges = request.edges(calendar, range)?;
        let mut counterparts = Vec::new();
        if let Some(shift) = request.shift {
            let step = Step::new(calendar, shift, range, request.grain)?;
            let earlier = request.edges(calendar, step.range(range))?;
            // With `last` and a `from`, the periods are ranges, and go by their places.
            counterparts = match request.last.and(request.from.as_ref()) {
                Some(_) => (1..edges.len())
                    .map(|place| (place + earlier.len()).checked_sub(edges.len() + 1))
                    .collect(),
                None => step.counterparts(&edges, &earlier, request.grain),
            };
            edges = earlier;
        }
        let filters = self.filters(&request.filters, &request.conditions)?;
        let ask = self.ask(edges, &request.group_by, &filters)?;
        let parts = futures::future::try_join_all(
            self.metric.parts.iter().map(|part| self.levels(part, &ask)),
        )
        .await?;
        let figure = |pick: &dyn Fn(&Levels) -> Option<Tally>| {
            self.figure(&parts.iter().map(pick).map(Option::unwrap_or_default).collect::<Vec<_>>())
        };

        let places: BTreeSet<_> = parts.iter().flat_map(|part| part.rows.keys()).collect();
        if places.len() > ask.max_cells {
            return Err(ask.too_many());
        }
        let row = |place: &(usize, Keys)| Row {
            period: place.0,
            keys: place.1.clone(),
            figure: figure(&|part| part.rows.get(place).copied()),
        };
        let mut rows: Vec<_> = places.into_iter().map(row).collect();
        let size = |row: &Row| row.figure.value.unwrap_or(f64::NEG_INFINITY);
        rows.sort_by(|a, b| a.period.cmp(&b.period).then(size(b).total_cmp(&size(a))));

        let (from, to) = ask.range();
        let starts = &ask.edges[..ask.edges.len() - 1];
        let as_dates = request.grain.is_none_or(|grain| grain >= Grain::Day);
        let label = |start: &i64| {
            calendar.show(
                request
                    .grain
                    .filter(|_| request.last.is_none())
                    .map_or(*start, |grain| calendar.floor(*start, grain)),
                as_dates,
            )
        };
        let mut quality = self
            .quality(&ask, request.grain.filter(|_| request.last.is_none()), &parts, now)
            .await?;
        if request.shift.is_none() {
            quality.caveats.splice(..0, self.unmatched(&ask, &filters, !rows.is_empty()).await?);
        }
        Ok(Answer {
            counterparts,
            metric: self.outline(),
            from: calendar.show(from, true),
            to: calendar.show(to, true),
            seconds: (to.min(now) - from).max(0),
            periods: starts.iter().map(label).collect(),
            total: figure(&|part| Some(part.total)),
            series: (0..starts.len())
                .map(|period| {
                    Some(figure(&|part| part.series.get(&period).copied()))
                        .filter(|figure| figure.rows > 0)
                })
                .collect(),
            quality,
            rows,
        })
    }

    /// A ratio is of its parts' totals. A sum over no rows is nothing, but as a part it is 0.
    fn figure(&self, tallies: &[Tally]) -> Figure {
        let rows = tallies.iter().map(|tally| tally.rows).max().unwrap_or(0);
        let parts = &self.metric.parts;
        let values = tallies.iter().zip(parts).map(|(tally, part)| {
            tally.value(part.aggregate).or((part.aggregate == Aggregate::Sum).then_some(0.0))
        });
        let values: Vec<_> = values.collect();
        let plain = |value| Figure { value, numerator: None, denominator: None, rows };
        let (numerator, denominator) = match &self.metric.formula {
            Formula::Plain if parts[0].aggregate == Aggregate::Avg => {
                (tallies[0].part(Aggregate::Avg), Some(tallies[0].counted as f64))
            }
            Formula::Plain => return plain(tallies[0].value(parts[0].aggregate)),
            Formula::Computed(term, _) => return plain(term.value(&values).filter(|_| rows > 0)),
            Formula::Ratio => (values[0], values[1]),
        };
        Figure {
            value: numerator
                .zip(denominator)
                .map(|(above, below)| above / below)
                .filter(|value| value.is_finite()),
            numerator,
            denominator,
            rows,
        }
    }
}
