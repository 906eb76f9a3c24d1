//! A metric's rows as one caller may see them, which is the same in every database.

use haft_types::ToolError;

use super::{Bound, Mode};
use crate::{
    confine::{Confined, Item, Job, Scoped},
    define::{Measure, Origin, Rows},
    guard::Guard,
    sql::{self, Dialect, plain_name},
    tally::{Aggregate, Ask},
};

/// The columns that come before the dimensions.
pub(super) const TIME: &str = "haft_time";
pub(super) const VALUE: &str = "haft_value";
pub(super) const SEQUENCE: &str = "haft_sequence";

pub(super) struct Select {
    /// `FROM … WHERE …`, with the filters. More conditions can follow, each after an AND.
    pub rows: String,
    /// As text, in the order of `group_by`.
    pub dimensions: Vec<String>,
    pub bound: Bound,
}

/// What a caller's scope and masks make of a metric's dimensions.
#[derive(Default)]
pub(crate) struct Masking {
    /// A mask names them, or what they come from.
    pub masked: Vec<String>,
    /// A rollup has other values for them than the caller would see. `None` if it has other rows.
    pub not_from_rollup: Option<Vec<String>>,
}

impl Rows {
    /// `SELECT what FROM` its table, after the views that it needs.
    fn select(&self, dialect: Dialect, what: &str) -> String {
        let is_view =
            self.views.iter().any(|view| view.starts_with(&Dialect::Sqlite.quote(&self.from)));
        let is_written_out = !is_view && self.from.contains(['.', '"', '`']);
        let table = if is_written_out { self.from.clone() } else { dialect.quote(&self.from) };
        dialect.with_views(&self.views, &format!("SELECT {what} FROM {table}"))
    }
}

impl Measure {
    /// Its time, its value and these dimensions, in the rows that it counts and `guard` allows.
    async fn compile(
        &self,
        rows: &Rows,
        dimensions: &[&str],
        guard: &Guard,
    ) -> Result<(String, Bound, Option<(Job<'_>, Confined)>), ToolError> {
        let database = &self.database;
        let dialect = self.database.dialect().await?;
        let wrong = |why: String| {
            ToolError::failed(format!(
                "the metric `{}` is defined wrongly: {} The operator must correct it.",
                self.name,
                if why.ends_with(['.', '?']) { why } else { why + "." }
            ))
        };
        let columns = database.run(rows.select(dialect, "*").into(), Mode::Check, 0).await?.columns;
        let resolve =
            |text: &str| sql::expression(dialect, text, &columns, &rows.from).map_err(wrong);
        let counts = matches!(self.aggregate, Aggregate::Count | Aggregate::CountDistinct);
        let split = if self.aggregate == Aggregate::Last { Item::Series } else { Item::Dimension };
        let mut results = vec![
            (TIME, rows.time.as_str(), Item::Number),
            (
                VALUE,
                rows.value.as_deref().unwrap_or("1"),
                if counts { Item::Counted } else { Item::Number },
            ),
            (SEQUENCE, self.sequence.as_deref().unwrap_or("0"), Item::Number),
        ];
        results.extend(
            dimensions.iter().map(|name| (*name, self.expression(name).unwrap_or_default(), split)),
        );
        let named = results
            .iter()
            .map(|(name, text, _)| Ok(format!("{} AS {}", resolve(text)?, dialect.quote(name))));
        let what = named.collect::<Result<Vec<_>, ToolError>>()?.join(", ");
        let text = format!(
            "{} WHERE ({}) AND :scope",
            rows.select(dialect, &what),
            rows.condition.as_deref().unwrap_or("1 = 1")
        );
        let mut statement = dialect.statement(&text).map_err(wrong)?;
        let mut arithmetic = database.arithmetic(&statement, &[]).await?;
        arithmetic.apply(&mut statement);
        Bound::mark_parameters(&mut statement);

        let items = results.iter().map(|(.., item)| *item).collect();
        let mut job =
            Job { name: &self.name, database, guard: guard.clone(), scope: Vec::new(), items };
        for (name, text) in &self.dimensions {
            if let Some(allowed) = guard.scope.get(&plain_name(name)) {
                let mut expression = dialect.expression(&resolve(text)?).map_err(wrong)?;
                arithmetic.apply(&mut expression);
                job.scope.push(Scoped::new(name, expression, allowed));
            }
        }
        let mut bound = Bound::new(dialect);
        let confined = job.confine(&mut statement, &mut bound).await?;
        Ok((statement.to_string(), bound, confined.map(|confined| (job, confined))))
    }

    pub(super) async fn select(&self, rows: &Rows, ask: &Ask) -> Result<Select, ToolError> {
        let is_asked = |name: &&str| {
            ask.group_by
                .iter()
                .chain(ask.filters.iter().map(|(name, _)| name))
                .any(|asked| asked == name)
        };
        let dimensions: Vec<_> =
            self.dimensions.iter().map(|(name, _)| name.as_str()).filter(is_asked).collect();
        let (inner, mut bound, confined) = self.compile(rows, &dimensions, &ask.guard).await?;
        if let Some((job, confined)) = confined {
            confined.probe(&job, &bound).await?;
        }
        let dialect = bound.dialect;
        let everywhere = ask.guard.cover(&[]);
        let mut rows = format!("FROM ({inner}) AS haft_rows WHERE 1 = 1");
        for (name, filter) in &ask.filters {
            let mut value = dialect.quote(name);
            // `"*"` masks a number only once it is shown, and a range could find it before that.
            if filter.is_partial() && !everywhere.is_empty() {
                value = everywhere.sql(&dialect.cast_to_text(&value), &mut bound);
            }
            rows += &format!(" AND {}", filter.sql(&value, &mut bound));
        }
        let dimensions =
            ask.group_by.iter().map(|name| dialect.exact_text(&dialect.quote(name))).collect();
        Ok(Select { rows, dimensions, bound })
    }

    /// It is denied if the caller may not use the metric at all.
    pub(crate) async fn masking(&self, guard: &Guard) -> Result<Masking, ToolError> {
        let names: Vec<_> = self.dimensions.iter().map(|(name, _)| name.as_str()).collect();
        let rows = match &self.origin {
            Origin::Table(rows) if !guard.is_empty() => rows,
            _ => {
                let masked = names.iter().filter(|name| self.label_cover(name, guard).named);
                let masked = masked.map(|name| (*name).into()).collect();
                return Ok(Masking { masked, not_from_rollup: Some(Vec::new()) });
            }
        };
        self.require_clear(rows, &Ask::default()).await?;
        let (.., Some((_, confined))) = self.compile(rows, &names, guard).await? else {
            return Ok(Masking::default());
        };
        let those = |test: &dyn Fn(usize) -> bool| {
            let places = names.iter().zip(confined.is_masked.len() - names.len()..);
            places.filter(|(_, place)| test(*place)).map(|(name, _)| (*name).to_owned()).collect()
        };
        let masks_text = !guard.cover(&[]).is_empty();
        let differs =
            |place: usize| confined.is_masked[place] || (masks_text && !confined.is_bare[place]);
        Ok(Masking {
            masked: those(&|place| confined.is_masked[place]),
            not_from_rollup: confined.is_row_wise.then(|| those(&differs)),
        })
    }
}
