//! The host's facts about an answer, as fields and as caveats.

use haft_sdk::{fit, metrics::Answer};
use schemars::JsonSchema;
use serde::Serialize;

const LISTED: usize = 10;

#[derive(Serialize, JsonSchema)]
pub struct Quality {
    /// False if the summary has a caveat.
    ok: bool,
    /// How many periods have no rows, and the first of them.
    missing_count: usize,
    missing_periods: Vec<String>,
    /// Periods that the range cuts short.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    partial_periods: Vec<String>,
    /// Rows with no value, or with NaN. They are left out.
    nulls: u64,
    /// Rows with no time that can be read. They are in no range.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "u64")]
    undated: Option<u64>,
    /// Totals, notes and repeated headers in the files, which are left out.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "u64")]
    skipped_rows: Option<u64>,
    /// The data ends well before the range does.
    stale: bool,
    /// The last period isn't over.
    unfinished: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "String")]
    definition_changed: Option<String>,
    /// It comes from a cache or a rollup of this time, and the source has changed since.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "String")]
    as_of: Option<String>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    rollup: bool,
}

impl From<&Answer> for Quality {
    fn from(answer: &Answer) -> Self {
        let facts = &answer.quality;
        let labels = |periods: &[usize]| {
            periods.iter().take(LISTED).map(|period| answer.periods[*period].clone()).collect()
        };
        Self {
            ok: caveats(answer).is_empty(),
            missing_count: facts.missing_periods.len(),
            missing_periods: labels(&facts.missing_periods),
            partial_periods: labels(&facts.partial_periods),
            nulls: facts.nulls,
            undated: Some(facts.undated).filter(|count| *count > 0),
            skipped_rows: Some(facts.skipped).filter(|count| *count > 0),
            stale: facts.stale,
            unfinished: facts.unfinished,
            definition_changed: facts.definition_changed.clone(),
            as_of: facts.as_of.clone(),
            rollup: facts.rollup,
        }
    }
}

fn caveats(answer: &Answer) -> Vec<String> {
    let facts = &answer.quality;
    let rows = answer.total.rows;
    let each = [
        (rows == 0).then(|| "there is no data in the range".into()),
        facts
            .span
            .as_ref()
            .filter(|_| facts.stale)
            .map(|span| format!("the data is stale, and ends at {}", span.last)),
        facts
            .span
            .as_ref()
            .filter(|_| facts.starts_late)
            .map(|span| format!("the data starts only at {}", span.first)),
        (rows > 0 && !facts.missing_periods.is_empty()).then(|| {
            format!(
                "{} of {} periods are missing",
                facts.missing_periods.len(),
                answer.periods.len()
            )
        }),
        facts.unfinished.then(|| "the last period is unfinished".into()),
        (!facts.partial_periods.is_empty() && !facts.unfinished)
            .then(|| "the range cuts a period short".into()),
        (facts.nulls * 20 > rows).then(|| format!("{} of {rows} rows have no value", facts.nulls)),
        (facts.undated > 0).then(|| {
            format!(
                "{} left out for lack of a time",
                fit::count(facts.undated, "row is", "rows are")
            )
        }),
        facts.definition_changed.as_ref().map(|at| {
            format!("the definition changed at {at}, so figures from before then may differ")
        }),
    ];
    facts.caveats.iter().cloned().chain(each.into_iter().flatten()).collect()
}

/// A sentence to end a summary with, or nothing. The host is told of it too. Each answer comes with what to call it.
pub fn caveat<'a>(answers: impl IntoIterator<Item = (&'a str, &'a Answer)>) -> String {
    let mut all: Vec<String> = Vec::new();
    for (name, answer) in answers {
        let new: Vec<_> = caveats(answer)
            .into_iter()
            .filter(|caveat| !all.iter().any(|known| known.ends_with(caveat)))
            .collect();
        all.extend(
            new.into_iter().map(|caveat| {
                if name.is_empty() { caveat } else { format!("in {name}, {caveat}") }
            }),
        );
    }
    if all.is_empty() {
        String::new()
    } else {
        let caveat = format!("{}.", fit::clip(&all.join("; "), 500));
        haft_sdk::context::caveat(&caveat);
        format!(" Caveat: {caveat}")
    }
}

/// For an answer with no rows.
pub fn where_the_data_is(answer: &Answer, filtered: bool) -> String {
    let start = format!(
        "{} has no data {}{}.",
        answer.metric.name,
        crate::words::range(&answer.from, &answer.to),
        answer.quality.caveats.iter().map(|caveat| format!("; {caveat}")).collect::<String>()
    );
    match &answer.quality.span {
        None => format!("{start} It has none at any time."),
        Some(span) => format!(
            "{start} Its data runs from {} to {}.{}",
            span.first,
            span.last,
            if filtered {
                " If that covers the range, check `filters` against describe."
            } else {
                ""
            }
        ),
    }
}
