//! `query`

use haft_sdk::{
    Read, Result, context, fit,
    metrics::{Answer, Metrics, Row},
    tool,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{
    digest::Digest,
    given,
    quality::{Quality, where_the_data_is},
    sheet::{Compare, Question, json},
    words::{change, number, range, signed},
};

const MAX_ROWS: usize = 50;

impl Question {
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

#[derive(Deserialize, JsonSchema)]
pub struct Query {
    #[serde(flatten)]
    question: Question,
    /// From the previous page. Change nothing else.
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
    #[schemars(with = "Comparison")]
    compare: Option<Comparison>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Digest")]
    digest: Option<Digest>,
    quality: Quality,
    row_count: usize,
    rows: Vec<Map<String, Value>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "String")]
    cursor: Option<String>,
}

/// Get a metric's numbers: the `total`, a `digest` with extremes and change points, up to 50
/// `rows`, and their `quality`. Pass on any caveat in the summary. To learn why a number moved use
/// explain, for a yes or no use check, and for every row use export.
#[tool]
pub fn query(metrics: Metrics<Read>, args: Query) -> Result<Numbers> {
    let mut question = args.question;
    let mut skip = 0;
    if let Some(cursor) = given(args.cursor) {
        let parts = || {
            let mut parts = cursor.split('~');
            Some((parts.next()?.parse().ok()?, parts.next()?.into(), parts.next()?.into()))
        };
        (skip, question.from, question.to) = parts().ok_or_else(fit::bad_cursor)?;
    }
    let sheet = question.ask(&metrics)?;
    let answer = &sheet.answer;
    let digest = question.digest(&sheet.answer);
    // Row against row, the two ranges are nearly the same one.
    let compare =
        sheet.earlier.as_ref().filter(|_| question.compare != Some(Compare::Row)).map(|earlier| {
            Comparison {
                from: earlier.from.clone(),
                to: earlier.to.clone(),
                total: earlier.total.value,
                change: change(earlier.total.value, answer.total.value),
            }
        });

    let mut summary = format!(
        "{} ({}) {}: {}",
        answer.metric.name,
        answer.metric.aggregated,
        range(&answer.from, &answer.to),
        format!("{} {}", number(answer.total.value), answer.metric.unit).trim_end()
    );
    if let Some(earlier) = &compare {
        let total = number(earlier.total);
        let change = signed(earlier.change);
        summary += &format!(", against {total} {} ({change})", range(&earlier.from, &earlier.to));
    }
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
        where_the_data_is(answer, !question.filters.is_empty())
    } else {
        summary + &sheet.caveat()
    };

    if sheet.rows.len() < sheet.all_rows {
        summary += &format!(
            " `limit` keeps {} of {} rows, and the total is of all.",
            sheet.rows.len(),
            sheet.all_rows
        );
    }

    let mut rows: Vec<Map<_, _>> = sheet
        .rows
        .iter()
        .skip(skip)
        .take(if context::is_for_model() { MAX_ROWS } else { usize::MAX })
        .map(|row| sheet.columns.iter().cloned().zip(row.iter().cloned()).collect())
        .collect();
    rows.truncate(fit::items(&rows, context::rows_budget().saturating_sub(summary.len() + 1500)));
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
