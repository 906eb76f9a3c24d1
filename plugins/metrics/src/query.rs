//! `query`

use std::collections::HashMap;

use haft_sdk::{
    Read, Result, context, fit,
    metrics::{Answer, Grain, Metrics, Request, Row, Shift},
    tool,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{
    Filters,
    digest::Digest,
    given,
    quality::{Quality, caveat, where_the_data_is},
    words::{change, number, range, rounded, signed},
};

const MAX_ROWS: usize = 50;

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum Compare {
    PreviousPeriod,
    PreviousYear,
}

/// What `query` and `export` share.
#[derive(Deserialize, JsonSchema)]
pub struct Question {
    /// A name from list.
    metric: String,
    /// The start, which is included: "2026-01-01", "2026-01-01T09:00:00Z", "2026-Q1", "now-7d", or "now-1M/M" for the start of last month. Dates are in the metric's time zone.
    from: String,
    /// The end, which is not included, in the same forms. For all of January, give "2026-02-01".
    to: String,
    /// One row for each such period. Default: the whole range as one.
    grain: Option<Grain>,
    /// Dimensions to split by.
    #[serde(default)]
    group_by: Vec<String>,
    /// Each dimension to the values to keep, such as {"region": ["north", "south"]}. null stands for no value.
    #[serde(default)]
    filters: Filters,
    /// Adds each row's `previous` value and its `change` in percent.
    compare: Option<Compare>,
}

/// A question's whole result.
pub struct Sheet {
    pub answer: Answer,
    earlier: Option<Answer>,
    pub columns: Vec<String>,
    pub rows: Vec<Vec<Value>>,
}

/// A whole number shows as one.
fn json(number: Option<f64>) -> Value {
    number.map_or(Value::Null, |number| {
        if number.fract() == 0.0 && number.abs() < 9e15 {
            (number as i64).into()
        } else {
            number.into()
        }
    })
}

impl Question {
    pub fn ask(&self, metrics: &Metrics<Read>) -> Result<Sheet> {
        let mut request = Request {
            grain: self.grain,
            group_by: self.group_by.clone(),
            filters: self.filters.as_text(),
            ..Request::new(&self.metric, &self.from, &self.to)
        };
        let answer = metrics.query(&request)?;
        // `now` must be the same moment in both.
        (request.from, request.to) = (Some(answer.from.clone()), answer.to.clone());
        request.shift = self.compare.map(|compare| {
            if matches!(compare, Compare::PreviousYear) { Shift::Year } else { Shift::Previous }
        });
        let earlier = request.shift.map(|_| metrics.query(&request)).transpose()?;

        let is_ratio = answer.metric.kind == "ratio";
        let wanted = [("period", self.grain.is_some())]
            .into_iter()
            .chain(self.group_by.iter().map(|name| (name.as_str(), true)));
        let wanted = wanted.chain([
            ("value", true),
            ("numerator", is_ratio),
            ("denominator", is_ratio),
            ("previous", earlier.is_some()),
            ("change", earlier.is_some()),
        ]);
        let (columns, shown): (Vec<_>, Vec<_>) =
            wanted.map(|(name, shown)| (shown.then(|| name.to_owned()), shown)).unzip();

        let mut before: HashMap<_, _> = earlier
            .iter()
            .flat_map(|earlier| &earlier.rows)
            .map(|row| ((row.period, &row.keys), row.figure.value))
            .collect();
        let cells = |row: &Row, present: bool, previous: Option<f64>| -> Vec<Value> {
            // A whole period says nothing against a part of one.
            let is_cut = |answer: &Answer| answer.quality.partial_periods.contains(&row.period);
            let previous = previous.filter(|_| {
                earlier.as_ref().is_some_and(|earlier| is_cut(earlier) == is_cut(&answer))
            });
            let numbers = [row.figure.value, row.figure.numerator, row.figure.denominator]
                .map(|number| number.filter(|_| present));
            let all = [answer.periods[row.period].clone().into()]
                .into_iter()
                .chain(row.keys.iter().map(|key| key.clone().into()));
            let all = all.chain(
                numbers
                    .into_iter()
                    .chain([
                        previous,
                        change(previous, numbers[0]).map(|percent| rounded(percent, 4)),
                    ])
                    .map(json),
            );
            all.zip(&shown).filter(|(_, shown)| **shown).map(|(value, _)| value).collect()
        };
        let mut rows: Vec<_> = answer
            .rows
            .iter()
            .map(|row| {
                (row.period, cells(row, true, before.remove(&(row.period, &row.keys)).flatten()))
            })
            .collect();
        // A group that has vanished is often the story.
        let vanished = earlier.iter().flat_map(|earlier| &earlier.rows).filter(|row| {
            row.period < answer.periods.len() && before.contains_key(&(row.period, &row.keys))
        });
        rows.extend(vanished.map(|row| (row.period, cells(row, false, row.figure.value))));
        rows.sort_by_key(|(period, _)| *period);
        let rows = rows.into_iter().map(|(_, cells)| cells).collect();
        Ok(Sheet { answer, earlier, columns: columns.into_iter().flatten().collect(), rows })
    }

    /// Of the series if there is one, and otherwise of the groups.
    fn digest(&self, answer: &Answer) -> Option<Digest> {
        if self.grain.is_none() {
            let name = |row: &Row| {
                if row.keys.is_empty() {
                    answer.from.clone()
                } else {
                    row.keys
                        .iter()
                        .map(|key| key.as_deref().unwrap_or("null"))
                        .collect::<Vec<_>>()
                        .join(", ")
                }
            };
            return Digest::of(
                &answer
                    .rows
                    .iter()
                    .filter_map(|row| Some((name(row), row.figure.value?)))
                    .collect::<Vec<_>>(),
                &[],
            );
        }
        let last = answer.series.iter().rposition(Option::is_some);
        let points = |only_whole: bool| -> Vec<_> {
            let is_whole = |period| {
                !(answer.quality.partial_periods.contains(&period)
                    || (answer.quality.unfinished && Some(period) == last))
            };
            let periods =
                (0..answer.periods.len()).filter(|period| !only_whole || is_whole(*period));
            periods
                .filter_map(|period| {
                    Some((answer.periods[period].clone(), answer.series[period].as_ref()?.value?))
                })
                .collect()
        };
        Digest::of(&points(false), &points(true))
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

#[derive(Deserialize, JsonSchema)]
pub struct Query {
    #[serde(flatten)]
    question: Question,
    /// From the previous page. Keep the other arguments the same.
    cursor: Option<String>,
}

#[derive(Serialize, JsonSchema)]
struct Comparison {
    from: String,
    to: String,
    total: Option<f64>,
    /// In percent.
    change: Option<f64>,
}

#[derive(Serialize, JsonSchema)]
pub struct Numbers {
    summary: String,
    /// Over the whole range and all groups. For a ratio, it is the ratio of the totals.
    total: Value,
    #[serde(skip_serializing_if = "String::is_empty")]
    unit: String,
    from: String,
    to: String,
    timezone: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    compare: Option<Comparison>,
    #[serde(skip_serializing_if = "Option::is_none")]
    digest: Option<Digest>,
    quality: Quality,
    row_count: usize,
    rows: Vec<Map<String, Value>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cursor: Option<String>,
}

/// Get a metric's numbers: the `total`, a `digest` with extremes and change points, up to 50 `rows`, and their `quality`. Pass on any caveat in the summary. To learn why a number moved use explain, for a yes or no use check, and for every row use export.
///
/// Example: {"metric": "revenue", "from": "2026-01-01", "to": "2026-04-01", "grain": "week", "group_by": ["region"]}. With no rows, the summary says where the data is.
#[tool]
pub fn query(metrics: Metrics<Read>, args: Query) -> Result<Numbers> {
    let (mut question, mut skip) = (args.question, 0);
    if let Some(cursor) = given(args.cursor) {
        let parts = || {
            let mut parts = cursor.split('~');
            Some((parts.next()?.parse().ok()?, parts.next()?.into(), parts.next()?.into()))
        };
        (skip, question.from, question.to) = parts().ok_or_else(fit::bad_cursor)?;
    }
    let sheet = question.ask(&metrics)?;
    let (answer, digest) = (&sheet.answer, question.digest(&sheet.answer));
    let compare = sheet.earlier.as_ref().map(|earlier| Comparison {
        from: earlier.from.clone(),
        to: earlier.to.clone(),
        total: earlier.total.value,
        change: change(earlier.total.value, answer.total.value),
    });

    let mut summary = format!(
        "{} {}: {}",
        answer.metric.name,
        range(&answer.from, &answer.to),
        format!("{} {}", number(answer.total.value), answer.metric.unit).trim_end()
    );
    compare.iter().for_each(|earlier| {
        summary +=
            &format!(", against {} before ({})", number(earlier.total), signed(earlier.change))
    });
    summary += ".";
    if let Some(shift) = digest
        .iter()
        .flat_map(|digest| &digest.change_points)
        .max_by(|a, b| (a.after - a.before).abs().total_cmp(&(b.after - b.before).abs()))
    {
        summary +=
            &format!(" Its level went from {} to {} at {}.", shift.before, shift.after, shift.at);
    }
    summary = if answer.total.rows == 0 {
        where_the_data_is(answer, !question.filters.0.is_empty())
    } else {
        summary + &sheet.caveat()
    };

    let mut rows: Vec<Map<_, _>> = sheet
        .rows
        .iter()
        .skip(skip)
        .take(MAX_ROWS)
        .map(|row| sheet.columns.iter().cloned().zip(row.iter().cloned()).collect())
        .collect();
    rows.truncate(fit::items(&rows, context::result_budget().saturating_sub(summary.len() + 1500)));
    let next = skip.saturating_add(rows.len());
    if next < sheet.rows.len() {
        summary += &format!(
            " These are rows {} to {next} of {}: pass `cursor` for more.",
            skip + 1,
            sheet.rows.len()
        );
    }
    Ok(Numbers {
        summary,
        total: json(answer.total.value),
        unit: answer.metric.unit.clone(),
        from: answer.from.clone(),
        to: answer.to.clone(),
        timezone: answer.metric.timezone.clone(),
        compare,
        digest,
        quality: answer.into(),
        row_count: sheet.rows.len(),
        rows,
        cursor: (next < sheet.rows.len()).then(|| format!("{next}~{}~{}", answer.from, answer.to)),
    })
}
