//! Reasons to doubt an answer.

use haft_types::ToolError;
use serde::Serialize;

use super::{access::Access, levels::Levels};
use crate::{
    calendar::Grain,
    define::{Engine, Formula},
    definitions::DefinitionStore,
    filter::Filter,
    tally::{ALL_TIME, Aggregate, Ask},
};

/// In seconds. For this long a changed definition is pointed out for any range.
const RECENT: i64 = 30 * 86_400;

#[derive(Serialize)]
pub(super) struct Span {
    first: String,
    last: String,
    #[serde(skip)]
    starts: i64,
    #[serde(skip)]
    ends: i64,
}

#[derive(Serialize)]
pub(super) struct Quality {
    missing_periods: Vec<usize>,
    partial_periods: Vec<usize>,
    nulls: u64,
    undated: u64,
    skipped: u64,
    pub caveats: Vec<String>,
    unfinished: bool,
    stale: bool,
    starts_late: bool,
    /// Looked up only when the range's data is missing, starts late or ends early.
    span: Option<Span>,
    definition_changed: Option<String>,
    as_of: Option<String>,
    rollup: bool,
}

impl Access<'_> {
    /// The time in which all the metric's parts have data, within the caller's scope.
    pub(super) async fn span(
        &self,
        filters: &[(String, Filter)],
    ) -> Result<Option<Span>, ToolError> {
        let ask = self.ask(ALL_TIME.into(), &[], filters)?;
        let mut span = ALL_TIME;
        for part in &self.metric.parts {
            let total = self.catalog.fetch(part, &ask).await?.total(part.aggregate);
            // A numerator with no rows at all is simply 0.
            if total.rows > 0 {
                span = [span[0].max(total.first), span[1].min(total.last)];
            }
        }
        let show = |time| self.metric.calendar().show(time, true);
        Ok((span != ALL_TIME).then(|| Span {
            first: show(span[0].min(span[1])),
            last: show(span[1]),
            starts: span[0],
            ends: span[1],
        }))
    }

    pub(super) async fn quality(
        &self,
        ask: &Ask,
        grain: Option<Grain>,
        parts: &[Levels],
        now: i64,
    ) -> Result<Quality, ToolError> {
        let calendar = self.metric.calendar();
        let measures = &self.metric.parts;
        let (from, to) = ask.range();
        let begun = ask.edges[..ask.edges.len() - 1].partition_point(|start| *start < now);
        let is_cut = |time: i64| grain.is_some_and(|grain| calendar.floor(time, grain) != time);
        let mut partial_periods: Vec<_> = [(0, from), (ask.edges.len() - 2, to)]
            .into_iter()
            .filter(|(_, time)| is_cut(*time))
            .map(|(period, _)| period)
            .collect();
        partial_periods.dedup();

        let last_period = if grain.is_some() { to - ask.edges[ask.edges.len() - 2] } else { 0 };
        let gap = measures.iter().map(|part| part.stale_after).max().unwrap_or(0).max(last_period);
        let is_late = |last: i64| to.min(now).saturating_sub(last) > gap;
        // With a grain, the missing periods say so.
        let starts_late =
            |first: i64| grain.is_none() && first < to && first.saturating_sub(from) > gap;
        let span =
            if parts.iter().any(|part| is_late(part.total.last) || starts_late(part.total.first)) {
                // Without its filters, a question to Prometheus can take far longer.
                let is_prometheus = measures
                    .iter()
                    .any(|part| matches!(part.database.engine, Engine::Prometheus(_)));
                self.span(if is_prometheus { &ask.filters } else { &[] }).await?
            } else {
                None
            };

        let mut changed = None;
        if let Some(store) = &self.catalog.setup.store {
            let mut digest: String = measures.iter().map(|part| &*part.digest).collect();
            if let Formula::Computed(term, _) = &self.metric.formula {
                digest += &haft_types::id::digest([format!("{term:?}").as_bytes()]);
            }
            changed = store
                .note_definition(&self.catalog.setup.config, &self.metric.name, &digest)
                .await?
                .map(|at| at / 1000);
        }
        let nulls = parts
            .iter()
            .zip(measures)
            .filter(|(_, measure)| measure.aggregate != Aggregate::Count)
            .map(|(part, _)| part.total.rows - part.total.counted);
        let mut skipped = 0;
        // A file's totals are of every row, so how many there are is not for a caller with a scope.
        for measure in measures.iter().filter(|_| self.guard.scope.is_empty()) {
            skipped = measure.skipped().await?.max(skipped);
        }
        let mut caveats: Vec<_> =
            parts.iter().flat_map(|part| part.cells.warnings.clone()).collect();
        caveats.dedup();
        if let Some(gaps) = parts.iter().map(|part| part.gaps).max().filter(|gaps| *gaps > 0) {
            caveats.push(format!(
                "in {gaps} cases a group has no row in a period, and its earlier value isn't carried into it"
            ));
        }
        // A ratio's numerator with no rows is 0.
        let is_ratio = matches!(self.metric.formula, Formula::Ratio);
        let needed = &parts[usize::from(is_ratio)..];
        if !is_ratio && parts.iter().any(|part| part.total.rows > 0) {
            let empty = parts.iter().zip(measures).filter(|(part, _)| part.total.rows == 0);
            caveats.extend(
                empty.map(|(_, measure)| format!("`{}` has no rows in the range", measure.name)),
            );
        }
        Ok(Quality {
            skipped,
            caveats,
            missing_periods: (0..begun)
                .filter(|period| needed.iter().any(|part| !part.series.contains_key(period)))
                .collect(),
            partial_periods,
            nulls: nulls.max().unwrap_or(0),
            undated: parts.iter().map(|part| part.cells.undated).max().unwrap_or(0),
            unfinished: from < now && grain.map_or(to, |grain| calendar.next(to - 1, grain)) > now,
            stale: span.as_ref().is_some_and(|span| is_late(span.ends)),
            starts_late: span.as_ref().is_some_and(|span| starts_late(span.starts)),
            span,
            definition_changed: changed
                .filter(|at| *at > from || now - at < RECENT)
                .map(|at| calendar.show(at, false)),
            as_of: parts
                .iter()
                .filter_map(|part| part.cells.as_of)
                .min()
                .map(|at| calendar.show(at, false)),
            rollup: parts.iter().any(|part| part.cells.from_rollup),
        })
    }
}
