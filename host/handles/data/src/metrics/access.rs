//! One metric, as one caller may see it. Every question to a source is built here.

use std::{collections::BTreeMap, sync::Arc};

use haft_types::{
    ToolError,
    text::{clip, suggest},
};
use serde_json::{Value, json};

use super::grant::MetricsGrant;
use crate::{
    Catalog,
    define::{Formula, Measure, Metric, Origin},
    guard::Guard,
    mask::Cover,
    sql::{names, plain_name},
    tally::{Aggregate, Ask, Keys},
};

const MAX_FILTER_VALUES: usize = 1000;

pub(super) struct Access<'a> {
    pub catalog: &'a Catalog,
    pub metric: &'a Metric,
    guard: Guard,
}

impl<'a> Access<'a> {
    pub(super) fn new(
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
        let mut guard = guard.clone();
        for part in metric.parts() {
            let Origin::Table(rows) = &part.origin else { continue };
            if let Some(masked) = rows.views.iter().find_map(|view| guard.follow(view).nameless) {
                return Err(ToolError::denied(format!(
                    "a view under `{name}` computes with `{masked}`, which is masked for you, and \
                     doesn't name the result with AS. Use another metric, or ask the operator."
                )));
            }
            let shows_values =
                !matches!(part.aggregate, Aggregate::Count | Aggregate::CountDistinct);
            if let Some(masked) = rows
                .value
                .iter()
                .filter(|_| shows_values)
                .chain([&rows.time])
                .flat_map(|text| names(text))
                .find(|column| guard.masks_column(column))
            {
                return Err(ToolError::denied(format!(
                    "`{name}` is computed from `{masked}`, which is masked for you. Use another \
                     metric."
                )));
            }
        }
        Ok(Self { catalog: &grant.catalog, metric, guard })
    }

    pub(super) fn outline(&self) -> Value {
        let (metric, dimensions) = (self.metric, self.metric.dimensions());
        let adds_up =
            |part: &Arc<Measure>| matches!(part.aggregate, Aggregate::Sum | Aggregate::Count);
        let (kind, additive) = match &metric.formula {
            Formula::Plain(measure) => {
                (json!(measure.aggregate), adds_up(measure) || measure.aggregate == Aggregate::Avg)
            }
            Formula::Ratio(parts) => ("ratio".into(), parts.iter().all(adds_up)),
        };
        let masked: Vec<_> = dimensions.iter().filter(|name| self.cover(name).named).collect();
        json!({
            "name": metric.name, "description": metric.description, "unit": metric.unit, "kind": kind, "additive": additive,
            "timezone": metric.calendar().zone_name(), "dimensions": dimensions, "masked": masked,
        })
    }

    pub(super) fn cover(&self, dimension: &str) -> Cover {
        let expressions = self.metric.parts().iter().filter_map(|part| part.expression(dimension));
        self.guard.cover(&expressions.chain([dimension]).flat_map(names).collect::<Vec<_>>())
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

    /// The caller's scope is always among its filters.
    pub(super) fn ask(
        &self,
        edges: Vec<i64>,
        group_by: &[String],
        filters: &BTreeMap<String, Keys>,
    ) -> Result<Ask, ToolError> {
        let max_cells =
            self.metric.parts().iter().map(|part| part.database.max_rows).min().unwrap_or(1);
        let mut ask = Ask { edges, max_cells, ..Ask::default() };
        for name in group_by {
            let name = self.dimension(name)?;
            if ask.group_by.contains(&name) {
                return Err(ToolError::invalid(format!(
                    "`group_by` has `{name}` twice. Name it once."
                )));
            }
            ask.group_by.push(name);
        }
        for (name, values) in filters {
            let name = self.dimension(name)?;
            if values.is_empty()
                || values.len() > MAX_FILTER_VALUES
                || values.iter().flatten().any(|value| value.contains('\0'))
            {
                return Err(ToolError::invalid(format!(
                    "the filter on `{name}` needs from 1 to {MAX_FILTER_VALUES} values, with no \
                     NUL. To allow every value, leave it out."
                )));
            }
            let cover = self.cover(&name);
            if cover.named || values.iter().flatten().any(|value| cover.apply(value).is_some()) {
                return Err(ToolError::denied(format!(
                    "`{name}` is masked for you, and a filter on it would reveal its values. \
                     Leave that filter out."
                )));
            }
            values
                .iter()
                .try_for_each(|value| self.guard.require_in_scope(&name, value.as_deref()))?;
            ask.filters
                .entry(name)
                .and_modify(|both| both.retain(|value| values.contains(value)))
                .or_insert_with(|| values.clone());
        }
        for name in self.metric.dimensions() {
            if let Some(allowed) = self.guard.scope.get(&plain_name(name)) {
                ask.filters
                    .entry(name.into())
                    .or_insert_with(|| allowed.iter().cloned().map(Some).collect());
                ask.scoped.push(name.into());
            }
        }
        Ok(ask)
    }
}
