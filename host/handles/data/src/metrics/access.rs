//! One metric, as one caller may see it. Every question to a source is built here.

use std::collections::BTreeMap;

use haft_types::{
    ToolError,
    text::{clip, suggest},
};
use serde_json::{Value, json};

use super::grant::MetricsGrant;
use crate::{
    Catalog,
    define::{Formula, Metric},
    filter::{Filter, Limit},
    guard::Guard,
    sql::plain_name,
    tally::{Aggregate, Ask, Keys},
};

const MAX_FILTER_VALUES: usize = 1000;

pub(super) struct Access<'a> {
    pub catalog: &'a Catalog,
    pub metric: &'a Metric,
    pub guard: Guard,
    /// The dimensions that a mask names, or that come from a column that one does.
    pub masked: Vec<String>,
    /// `None` if no rollup can answer this caller.
    not_from_rollup: Option<Vec<String>>,
}

impl<'a> Access<'a> {
    /// Going by the names alone. [`Self::new`] also looks at the tables.
    pub(super) fn by_name(
        grant: &'a MetricsGrant,
        guard: &Guard,
        name: &str,
    ) -> Result<Self, ToolError> {
        let Some(metric) = grant.metrics.get(name) else {
            // The same whether or not it exists.
            return Err(ToolError::denied(format!(
                "you have no metric `{}`. {}",
                clip(name, 80),
                suggest(name, grant.metrics.keys().map(String::as_str))
            )));
        };
        guard.require_bound(name, &metric.dimensions())?;
        let guard = guard.for_metric(&metric.dimensions());
        Ok(Self {
            catalog: &grant.catalog,
            metric,
            guard,
            masked: Vec::new(),
            not_from_rollup: None,
        })
    }

    pub(super) async fn new(
        grant: &'a MetricsGrant,
        guard: &Guard,
        name: &str,
    ) -> Result<Self, ToolError> {
        let mut access =
            Self { not_from_rollup: Some(Vec::new()), ..Self::by_name(grant, guard, name)? };
        grant.catalog.require_sound_masks(guard).await?;
        for part in &access.metric.parts {
            let masking = part.masking(&access.guard).await?;
            access.masked.extend(masking.masked);
            access.not_from_rollup = access
                .not_from_rollup
                .zip(masking.not_from_rollup)
                .map(|both| [both.0, both.1].concat());
        }
        Ok(access)
    }

    pub(super) fn is_masked(&self, dimension: &str) -> bool {
        self.masked.iter().any(|masked| masked == dimension)
    }

    pub(super) fn outline(&self) -> Value {
        let metric = self.metric;
        let dimensions = self.metric.dimensions();
        let first = &metric.parts[0];
        let parts_add_up = metric.parts.iter().all(|part| part.adds_up());
        let ((kind, aggregated), additive) = match &metric.formula {
            Formula::Plain => (first.kind(), parts_add_up || first.aggregate == Aggregate::Avg),
            Formula::Ratio => {
                (("ratio", format!("{} / {}", first.name, metric.parts[1].name)), parts_add_up)
            }
            Formula::Computed(term, text) => {
                (("formula", text.clone()), parts_add_up && term.adds_up())
            }
        };
        let masked: Vec<_> = dimensions.iter().filter(|name| self.is_masked(name)).collect();
        json!({
            "name": metric.name, "description": metric.description, "unit": metric.unit,
            "kind": kind, "aggregated": aggregated, "additive": additive,
            "timezone": metric.calendar().zone_name(), "dimensions": dimensions, "masked": masked,
        })
    }

    fn dimension(&self, name: &str) -> Result<String, ToolError> {
        let all = self.metric.dimensions();
        let found = all
            .iter()
            .find(|known| **known == name)
            .or_else(|| all.iter().find(|known| plain_name(known) == plain_name(name)));
        found.map(|known| known.to_string()).ok_or_else(|| {
            ToolError::invalid(format!(
                "`{}` has no dimension `{}`. {}",
                self.metric.name,
                clip(name, 80),
                suggest(name, all.clone())
            ))
        })
    }

    /// Each of a request's `filters` and `conditions`, under its dimension's own name.
    pub(super) fn filters(
        &self,
        listed: &BTreeMap<String, Keys>,
        conditions: &BTreeMap<String, Filter>,
    ) -> Result<Vec<(String, Filter)>, ToolError> {
        let listed = listed.iter().map(|(name, values)| {
            (name, Filter { one_of: Some(values.clone()), ..Filter::default() })
        });
        let all = listed.chain(conditions.iter().map(|(name, filter)| (name, filter.clone())));
        all.map(|(name, filter)| {
            let name = self.dimension(name)?;
            self.check_filter(&name, &filter).map(|()| (name, filter))
        })
        .collect()
    }

    fn check_filter(&self, name: &str, filter: &Filter) -> Result<(), ToolError> {
        let limits = [&filter.min, &filter.max].into_iter().filter_map(|limit| match limit {
            Some(Limit::Text(text)) => Some(text),
            _ => None,
        });
        let texts: Vec<_> = filter.values().flatten().chain(&filter.prefix).chain(limits).collect();
        if (filter.values().next().is_none() && !filter.is_partial())
            || filter.values().count() + filter.prefix.len() > MAX_FILTER_VALUES
            || texts.iter().any(|text| text.contains('\0'))
        {
            return Err(ToolError::invalid(format!(
                "the filter on `{name}` needs from 1 to {MAX_FILTER_VALUES} values, with no NUL. To \
                 allow every value, leave it out."
            )));
        }
        let everywhere = self.guard.cover(&[]);
        if self.is_masked(name)
            || filter.values().flatten().any(|value| everywhere.apply(value).is_some())
        {
            return Err(ToolError::denied(format!(
                "`{name}` is masked for you, and a filter on it would reveal its values. Leave that \
                 filter out."
            )));
        }
        filter
            .one_of
            .iter()
            .flatten()
            .try_for_each(|value| self.guard.require_in_scope(name, value.as_deref()))
    }

    /// It always has the caller's scope and masks. `filters` are from [`Self::filters`].
    pub(super) fn ask(
        &self,
        edges: Vec<i64>,
        group_by: &[String],
        filters: &[(String, Filter)],
    ) -> Result<Ask, ToolError> {
        let mut ask = Ask {
            edges,
            filters: filters
                .iter()
                .map(|(name, filter)| (name.clone(), filter.with_spellings()))
                .collect(),
            guard: self.guard.clone(),
            shuns_rollup: self.not_from_rollup.is_none(),
            not_from_rollup: self.not_from_rollup.clone().unwrap_or_default(),
            max_cells: self
                .metric
                .parts
                .iter()
                .map(|part| part.database.max_rows)
                .min()
                .unwrap_or(1),
            ..Ask::default()
        };
        for name in group_by {
            let name = self.dimension(name)?;
            if ask.group_by.contains(&name) {
                return Err(ToolError::invalid(format!(
                    "`group_by` has `{name}` twice. Name it once."
                )));
            }
            ask.group_by.push(name);
        }
        Ok(ask)
    }
}
