//! A metric over a range: its total, its series, and its rows.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use haft_types::{ToolError, id};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{access::Access, quality::Quality};
use crate::{
    calendar::{Calendar, Grain},
    define::{Formula, Measure},
    tally::{Aggregate, Ask, Cells, Keys, Tally},
};

const MAX_LAST: u32 = 2000;

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Shift {
    Previous,
    Year,
}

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
    shift: Option<Shift>,
    last: Option<u32>,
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
    total: Figure,
    series: Vec<Option<Figure>>,
    rows: Vec<Row>,
    quality: Quality,
}

/// One part of a metric, at each level of the answer.
pub(super) struct Levels {
    rows: HashMap<(usize, Keys), Tally>,
    pub series: HashMap<usize, Tally>,
    pub total: Tally,
    pub cells: Arc<Cells>,
}

impl Request {
    fn edges(&self, calendar: &Calendar, now: i64) -> Result<Vec<i64>, ToolError> {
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
        let (from, to) = match self.shift {
            None => (from, to),
            Some(Shift::Previous) => (calendar.before(from, to), from),
            Some(Shift::Year) => {
                let start = calendar.year_before(from, self.grain);
                // 29 February has no day a year before, and takes the 28th.
                let end = calendar.year_before(to, self.grain);
                (start, if end > start { end } else { start + (to - from) })
            }
        };
        let Some(last) = self.last else {
            return calendar.edges(from, to.max(from + 1), self.grain);
        };
        if !(1..=MAX_LAST).contains(&last) {
            return Err(ToolError::invalid(format!(
                "that looks back over more than {MAX_LAST} periods. Use fewer, or a coarser \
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
            [to].into_iter().chain(ranges.take(last as usize).map(|(start, _)| start)).collect();
        edges.reverse();
        Ok(edges)
    }
}

impl Access<'_> {
    pub(super) async fn query(&self, request: &Request) -> Result<Answer, ToolError> {
        // Rounded up, so that a range up to now has the row that was just written.
        let (now, calendar) = (id::now_ms() / 1000 + 1, self.metric.calendar());
        let ask = self.ask(request.edges(calendar, now)?, &request.group_by, &request.filters)?;
        let parts = futures::future::try_join_all(
            self.metric.parts().iter().map(|part| self.levels(part, &ask)),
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

        let ((from, to), starts) = (ask.range(), &ask.edges[..ask.edges.len() - 1]);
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
        Ok(Answer {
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
            quality: self
                .quality(&ask, request.grain.filter(|_| request.last.is_none()), &parts, now)
                .await?,
            rows,
        })
    }

    async fn levels(&self, part: &Arc<Measure>, ask: &Ask) -> Result<Levels, ToolError> {
        let (cells, aggregate) = (self.catalog.fetch(part, ask).await?, part.aggregate);
        let (covers, mut rows): (Vec<_>, _) = (
            ask.group_by.iter().map(|name| self.cover(name)).collect(),
            HashMap::<_, Tally>::new(),
        );
        for ((period, keys), tally) in &cells.by_place {
            let masked = keys.iter().zip(&covers).map(|(key, cover)| {
                key.as_ref().map(|key| cover.apply(key).unwrap_or_else(|| key.clone()))
            });
            rows.entry((*period, masked.collect())).or_default().merge(tally, aggregate);
        }
        // Distinct counts don't add up, so each level is counted for itself.
        let (mut by_period, mut whole) = (cells.clone(), cells.clone());
        if aggregate == Aggregate::CountDistinct {
            if rows.len() < cells.by_place.len() {
                return Err(ToolError::denied(
                    "a distinct count can't be grouped by masked values. Leave that dimension out.",
                ));
            }
            let (ungrouped, (from, to)) =
                (Ask { group_by: Vec::new(), ..ask.clone() }, ask.range());
            if !ask.group_by.is_empty() {
                by_period = self.catalog.fetch(part, &ungrouped).await?;
            }
            whole = if ask.edges.len() == 2 {
                by_period.clone()
            } else {
                self.catalog.fetch(part, &Ask { edges: vec![from, to], ..ungrouped }).await?
            };
        }
        let mut series = HashMap::<usize, Tally>::new();
        by_period.by_place.iter().for_each(|((period, _), tally)| {
            series.entry(*period).or_default().merge(tally, aggregate)
        });
        Ok(Levels { rows, series, total: whole.total(aggregate), cells })
    }

    /// A ratio is of its parts' totals. A sum over no rows is nothing, but as a numerator it is 0.
    fn figure(&self, tallies: &[Tally]) -> Figure {
        let rows = tallies.iter().map(|tally| tally.rows).max().unwrap_or(0);
        let (numerator, denominator) = match &self.metric.formula {
            Formula::Plain(measure) if measure.aggregate == Aggregate::Avg => {
                (tallies[0].part(Aggregate::Avg), Some(tallies[0].counted as f64))
            }
            Formula::Plain(measure) => {
                return Figure {
                    value: tallies[0].value(measure.aggregate),
                    numerator: None,
                    denominator: None,
                    rows,
                };
            }
            Formula::Ratio(parts) => [0, 1]
                .map(|index| {
                    tallies[index]
                        .value(parts[index].aggregate)
                        .or((parts[index].aggregate == Aggregate::Sum).then_some(0.0))
                })
                .into(),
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
