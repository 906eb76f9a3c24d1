//! A question's whole result, which `query` pages and `export` writes.

use std::collections::HashMap;

use haft_sdk::{
    Error, Read, Result,
    metrics::{Answer, Figure, Grain, Metrics, Request, Shift},
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::{
    filters::{Filtered, Filters},
    quality::caveat,
    words::{change, rounded},
};

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
pub enum Compare {
    #[serde(rename = "previous_period")]
    Range,
    #[serde(rename = "previous_year")]
    Year,
    #[serde(rename = "previous_month")]
    Month,
    #[serde(rename = "previous_week")]
    Week,
    #[serde(rename = "previous_row")]
    Row,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
enum Order {
    #[serde(rename = "value")]
    Largest,
    #[serde(rename = "-value")]
    Smallest,
    #[serde(rename = "change")]
    Rise,
    #[serde(rename = "-change")]
    Fall,
}

#[derive(Deserialize, JsonSchema)]
pub struct Question {
    /// A name from list.
    metric: String,
    /// The start, which is included: "2026-01-01", "2026-01-01T09:00:00Z", "2026-Q1", "now-7d", or "now-1M/M" for the start of last month. Dates are in the metric's time zone.
    pub from: String,
    /// The end, which is not included, in the same forms. For all of January, give "2026-02-01".
    pub to: String,
    /// One row for each such period. Default: the whole range as one.
    pub grain: Option<Grain>,
    /// Dimensions.
    #[serde(default)]
    group_by: Vec<String>,
    /// Each dimension to the values to keep, or to a condition: {"region": ["north", null], "sku": {"prefix": "A", "not": ["A0"]}, "size": {"min": 10, "max": 20}}. null stands for no value. min and max are included.
    #[serde(default)]
    pub filters: Filters,
    /// Adds each row's `previous` and `change` in percent. previous_period is the range just
    /// before. Year, month and week are the same dates that much earlier. previous_row is the
    /// period before each row's.
    pub compare: Option<Compare>,
    /// value puts the largest first, change the greatest rise, and -value and -change the opposite. Default: by period, then by value.
    order_by: Option<Order>,
    #[schemars(range(min = 1))]
    limit: Option<u32>,
    /// It needs a `grain`.
    #[serde(default)]
    running_total: bool,
}

pub struct Sheet {
    pub answer: Answer,
    pub earlier: Option<Answer>,
    pub columns: Vec<String>,
    pub rows: Vec<Vec<Value>>,
    /// How many rows there were before `limit`.
    pub all_rows: usize,
}

struct Line<'a> {
    period: usize,
    keys: &'a [Option<String>],
    /// `None` for a group that only the earlier range has.
    figure: Option<&'a Figure>,
    previous: Option<f64>,
    running_total: Option<f64>,
}

impl Line<'_> {
    fn value(&self) -> Option<f64> {
        self.figure?.value
    }
}

/// A whole number shows as one.
pub fn json(number: Option<f64>) -> Value {
    match number {
        Some(whole) if whole.fract() == 0.0 && whole.abs() < 9e15 => (whole as i64).into(),
        other => other.into(),
    }
}

/// Each row with its counterpart's value. A group that has vanished is often the story, so it has a row too.
fn lines<'a>(answer: &'a Answer, earlier: Option<&'a Answer>) -> Vec<Line<'a>> {
    let counterparts = earlier.iter().flat_map(|earlier| earlier.counterparts.iter().enumerate());
    let periods: HashMap<_, _> =
        counterparts.filter_map(|(own, other)| Some(((*other)?, own))).collect();
    let before = || {
        let rows = earlier.into_iter().flat_map(|earlier| &earlier.rows);
        rows.filter_map(|row| Some(((*periods.get(&row.period)?, &row.keys[..]), row.figure.value)))
    };
    let mut unpaired: HashMap<_, _> = before().collect();
    let mut lines = Vec::new();
    for row in &answer.rows {
        let previous = unpaired.remove(&(row.period, &row.keys[..])).flatten();
        lines.push(Line {
            period: row.period,
            keys: &row.keys,
            figure: Some(&row.figure),
            previous,
            running_total: None,
        });
    }
    let vanished = before().filter(|(place, _)| unpaired.contains_key(place));
    lines.extend(vanished.map(|((period, keys), previous)| Line {
        period,
        keys,
        figure: None,
        previous,
        running_total: None,
    }));
    lines.sort_by_key(|line| line.period);
    lines
}

/// For a ratio or an average, it is the figure over all the periods so far.
fn add_running_totals(lines: &mut [Line<'_>]) {
    let mut sums = HashMap::<_, (Option<f64>, Option<f64>)>::new();
    let add = |sum: &mut Option<f64>, more: Option<f64>| {
        *sum = more.map(|more| rounded(sum.unwrap_or(0.0) + more, 15)).or(*sum);
    };
    for line in lines {
        let (above, below) = sums.entry(line.keys).or_default();
        if let Some(figure) = line.figure {
            add(above, if figure.denominator.is_some() { figure.numerator } else { figure.value });
            add(below, figure.denominator);
        }
        line.running_total =
            above.map(|above| above / below.unwrap_or(1.0)).filter(|total| total.is_finite());
    }
}

impl Question {
    fn check(&self) -> Result<()> {
        let wrong =
            if matches!(self.order_by, Some(Order::Rise | Order::Fall)) && self.compare.is_none() {
                "ordering by change needs `compare`, such as \"previous_period\"."
            } else if self.running_total && self.grain.is_none() {
                "a running total needs a `grain`."
            } else {
                return Ok(());
            };
        Err(Error::invalid_arguments(wrong))
    }

    pub fn ask(&self, metrics: &Metrics<Read>) -> Result<Sheet> {
        self.check()?;
        let request = Request {
            grain: self.grain,
            group_by: self.group_by.clone(),
            ..Request::new(&self.metric, &self.from, &self.to)
        };
        let metrics = Filtered::new(metrics, &[&self.filters])?;
        let answer = metrics.query(&request)?;
        let shift = self.compare.map(|compare| match compare {
            Compare::Range => Shift::Previous,
            Compare::Year => Shift::Year,
            Compare::Month => Shift::Month,
            Compare::Week => Shift::Week,
            Compare::Row => Shift::Period,
        });
        let earlier = shift.map(|shift| metrics.earlier(&request, &answer, shift)).transpose()?;

        let mut lines = lines(&answer, earlier.as_ref());
        if self.running_total {
            if !answer.metric.additive {
                return Err(Error::invalid_arguments(format!(
                    "`{}` doesn't add up over time, so it has no running total. Ask for each range from its start.",
                    self.metric
                )));
            }
            add_running_totals(&mut lines);
        }
        self.sort(&mut lines, answer.metric.additive && answer.total.denominator.is_none());
        let all_rows = lines.len();
        lines.truncate(self.limit.map_or(usize::MAX, |limit| limit as usize));
        let (columns, rows) = self.cells(&lines, &answer, earlier.as_ref())?;
        Ok(Sheet { answer, earlier, columns, rows, all_rows })
    }

    /// A row that lacks the figure comes last. Of an amount, a group that has vanished fell by all of it.
    fn sort(&self, lines: &mut [Line<'_>], is_amount: bool) {
        let Some(order) = self.order_by else { return };
        let rank = |line: &Line<'_>| {
            let change = || change(line.previous, line.value().or(is_amount.then_some(0.0)));
            let rank = match order {
                Order::Largest => line.value().map(|value| -value),
                Order::Smallest => line.value(),
                Order::Rise => change().map(|change| -change),
                Order::Fall => change(),
            };
            rank.unwrap_or(f64::INFINITY)
        };
        lines.sort_by(|a, b| rank(a).total_cmp(&rank(b)));
    }

    fn cells(
        &self,
        lines: &[Line<'_>],
        answer: &Answer,
        earlier: Option<&Answer>,
    ) -> Result<(Vec<String>, Vec<Vec<Value>>)> {
        let mut columns = Vec::<String>::new();
        let mut rows = vec![Vec::new(); lines.len()];
        let mut add = |name: &str, cell: &dyn Fn(&Line<'_>) -> Value| {
            columns.push(name.into());
            for (row, line) in rows.iter_mut().zip(lines) {
                row.push(cell(line));
            }
        };
        if self.grain.is_some() {
            add("period", &|line| answer.periods[line.period].clone().into());
        }
        for (index, name) in self.group_by.iter().enumerate() {
            add(name, &|line| line.keys[index].clone().into());
        }
        add("value", &|line| json(line.value()));
        if answer.metric.kind == "ratio" {
            add("numerator", &|line| json(line.figure.and_then(|figure| figure.numerator)));
            add("denominator", &|line| json(line.figure.and_then(|figure| figure.denominator)));
        }
        if earlier.is_some() {
            add("previous", &|line| json(line.previous));
            add("change", &|line| {
                json(change(line.previous, line.value()).map(|percent| rounded(percent, 4)))
            });
        }
        if let Some(earlier) = earlier.filter(|_| self.grain.is_some()) {
            add("previous_period", &|line| {
                earlier.counterparts[line.period].map(|other| earlier.periods[other].clone()).into()
            });
        }
        if self.running_total {
            add("running_total", &|line| json(line.running_total));
        }
        match columns.iter().enumerate().find(|(index, name)| columns[..*index].contains(name)) {
            Some((_, name)) => Err(Error::invalid_arguments(format!(
                "`{name}` would be both a dimension and a figure. Leave one out."
            ))),
            None => Ok((columns, rows)),
        }
    }
}

impl Sheet {
    pub fn caveat(&self) -> String {
        caveat(
            [("", &self.answer)]
                .into_iter()
                .chain(self.earlier.as_ref().map(|earlier| ("the earlier range", earlier))),
        )
    }
}
