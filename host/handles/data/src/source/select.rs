//! The parts of a metric's SELECT that SQLite and PostgreSQL share.

use haft_types::ToolError;

use super::{Bound, as_text};
use crate::{
    define::{Measure, Rows},
    sql,
    tally::Ask,
};

pub(super) struct Select {
    pub time: String,
    pub value: String,
    /// As text, in the order of `group_by`.
    pub dimensions: Vec<String>,
    /// The metric's own condition, the filters and the scope.
    pub condition: String,
    pub bound: Bound,
}

impl Rows {
    /// `SELECT what FROM` its table, after the views that it needs.
    pub(super) fn select(&self, what: &str) -> String {
        let with = if self.views.is_empty() {
            String::new()
        } else {
            format!("WITH {} ", self.views.join(", "))
        };
        let is_view = self.views.iter().any(|view| view.starts_with(&sql::quote(&self.from)));
        let table = if !is_view && self.from.contains(['.', '"']) {
            self.from.clone()
        } else {
            sql::quote(&self.from)
        };
        format!("{with}SELECT {what} FROM {table}")
    }
}

impl Select {
    /// `columns` are those of the metric's table.
    pub(super) fn new(
        measure: &Measure,
        rows: &Rows,
        ask: &Ask,
        columns: &[String],
    ) -> Result<Self, ToolError> {
        let resolve = |text: &str| {
            sql::expression(text, columns, &rows.from).map_err(|why| {
                ToolError::failed(format!(
                    "the metric `{}` is defined wrongly: {why} The operator must correct it.",
                    measure.name
                ))
            })
        };
        let dimension = |name: &String| resolve(measure.expression(name).unwrap_or_default());
        let (database, mut bound) = (&measure.database, Bound::default());
        let mut conditions = vec![format!("({})", rows.condition.as_deref().unwrap_or("1 = 1"))];
        for (name, values) in &ask.filters {
            conditions.push(bound.one_of(database, &dimension(name)?, values));
        }
        Ok(Self {
            time: resolve(&rows.time)?,
            value: resolve(rows.value.as_deref().unwrap_or("1"))?,
            dimensions: ask
                .group_by
                .iter()
                .map(|name| Ok(as_text(database, &dimension(name)?)))
                .collect::<Result<_, ToolError>>()?,
            condition: conditions.join(" AND "),
            bound,
        })
    }
}
