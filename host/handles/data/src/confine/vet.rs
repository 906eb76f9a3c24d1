//! A database's own views and functions read tables where no rewriting reaches.

use std::ops::ControlFlow;

use haft_types::ToolError;
use sqlparser::ast::{
    Expr, ObjectName, Query, Select, SelectItem, SetExpr, SetOperator, Statement, TableFactor,
    Visit, Visitor,
};

use super::Job;
use crate::{
    source::Schema,
    sql::{self, Dialect, as_column, column_names, last_name, plain_name},
};

/// How many views may stand on one another.
const MAX_DEPTH: usize = 16;

/// These describe the data, with samples of it.
const SYSTEM_SCHEMAS: [&str; 5] =
    ["pg_catalog", "information_schema", "mysql", "performance_schema", "sys"];
const SYSTEM_PREFIXES: [&str; 4] = ["pg_", "sqlite_", "pragma_", "dbstat"];

/// Built-in functions that start like this read tables or files by their names.
const READERS: [&str; 8] =
    ["pg_", "lo_", "dblink", "crosstab", "connectby", "ts_stat", "ts_rewrite", "load_"];

/// In SQLite, any other name with arguments in a FROM is a virtual table.
const SQLITE_SERIES: [&str; 3] = ["json_each", "json_tree", "generate_series"];

/// What stands anywhere in a statement.
#[derive(Default)]
struct Contents {
    functions: Vec<String>,
    /// Those of them that stand in a FROM.
    series: Vec<String>,
    named_queries: Vec<String>,
    queries: usize,
    has_window: bool,
    has_wildcard: bool,
}

impl Contents {
    fn of(node: &impl Visit) -> Self {
        let mut contents = Self::default();
        let _ = node.visit(&mut contents);
        contents
    }
}

impl Visitor for Contents {
    type Break = ();

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<()> {
        self.queries += 1;
        let named = query.with.iter().flat_map(|with| &with.cte_tables);
        self.named_queries.extend(named.map(|cte| cte.alias.name.value.to_lowercase()));
        ControlFlow::Continue(())
    }

    fn pre_visit_select(&mut self, select: &Select) -> ControlFlow<()> {
        self.has_wildcard |= select.projection.iter().any(|item| expression_of(item).is_none());
        ControlFlow::Continue(())
    }

    fn pre_visit_table_factor(&mut self, factor: &TableFactor) -> ControlFlow<()> {
        if let TableFactor::Table { name, args: Some(_), .. } | TableFactor::Function { name, .. } =
            factor
        {
            self.functions.push(last_name(name));
            self.series.push(last_name(name));
        }
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expression: &Expr) -> ControlFlow<()> {
        if let Expr::Function(function) = expression {
            self.functions.push(last_name(&function.name));
            self.has_window |= function.over.is_some();
        }
        ControlFlow::Continue(())
    }
}

fn expression_of(item: &SelectItem) -> Option<&Expr> {
    match item {
        SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, .. } => Some(expr),
        _ => None,
    }
}

/// The SELECTs of a UNION, or the only one. `None` for any other query.
fn branches(query: &mut Query) -> Option<Vec<&mut Select>> {
    let is_plain = query.with.is_none() && query.limit_clause.is_none() && query.fetch.is_none();
    let mut rest = vec![&mut *query.body];
    let mut selects = Vec::new();
    while let Some(body) = rest.pop() {
        match body {
            SetExpr::Select(select) => selects.push(&mut **select),
            SetExpr::SetOperation { left, op: SetOperator::Union, right, .. } => {
                rest.extend([&mut **left, right])
            }
            _ => return None,
        }
    }
    is_plain.then_some(selects)
}

/// A view in the database.
struct View<'a> {
    query: Query,
    /// It names its columns in a list of its own.
    renames: bool,
    schema: &'a Schema,
    /// The name of each table that it reads, with its columns' plain names.
    tables: Vec<(String, Vec<String>)>,
}

impl View<'_> {
    fn is_at(&self, place: usize, name: &str) -> bool {
        self.schema.columns.get(place).is_some_and(|(column, _)| plain_name(column) == name)
    }

    /// Whether it does no more with a column than show it under its own name.
    fn only_shows(&self, name: &str, dialect: Dialect) -> bool {
        let mut rest = self.query.clone();
        let mut selects = branches(&mut rest).unwrap_or_default();
        let keeps_names = selects.len() == 1 && !self.renames;
        for select in &mut selects {
            let has_wildcard = select.projection.iter().any(|item| expression_of(item).is_none());
            let mut places = 0..;
            select.projection.retain(|item| {
                let place = places.next().unwrap_or_default();
                match expression_of(item) {
                    None => !keeps_names,
                    Some(_) if has_wildcard => true,
                    Some(value) => {
                        !(as_column(value).is_some()
                            && column_names(value) == [name]
                            && self.is_at(place, name))
                    }
                }
            });
        }
        let text = rest.to_string();
        !Contents::of(&rest).has_wildcard
            && !text.contains(".*")
            && !text.contains("NATURAL ")
            && !dialect.words(&text).contains(&name.to_owned())
    }

    /// Whether narrowing its rows by a column is the same as narrowing its tables.
    fn can_be_narrowed(&self, name: &str) -> bool {
        let has_it = |table: &ObjectName| {
            let table = table.to_string();
            self.tables
                .iter()
                .any(|(known, columns)| *known == table && columns.iter().any(|each| each == name))
        };
        let place = (0..self.schema.columns.len()).find(|place| self.is_at(*place, name));
        let mut query = self.query.clone();
        branches(&mut query).zip(place).is_some_and(|(selects, place)| {
            selects.iter().all(|select| {
                let contents = Contents::of(&**select);
                let shows_it = match select.projection.get(place).and_then(expression_of) {
                    _ if contents.has_wildcard => !self.renames,
                    value => value
                        .is_some_and(|value| column_names(value).iter().any(|each| each == name)),
                };
                let count = sql::tables(&**select).iter().filter(|table| has_it(table)).count();
                count == 0
                    || (count == 1 && shows_it && contents.queries == 0 && !contents.has_window)
            })
        })
    }
}

impl Job<'_> {
    /// The columns that the database computes from masked ones, which are hidden whole.
    pub(super) fn copies<'s>(&self, schema: &'s Schema) -> Vec<&'s str> {
        let mut masked: Vec<_> = self.guard.masked_names().map(String::from).collect();
        let mut copies = Vec::new();
        while let Some((column, _)) = schema.generated.iter().find(|(column, inputs)| {
            !masked.contains(&plain_name(column)) && inputs.iter().any(|name| masked.contains(name))
        }) {
            masked.push(plain_name(column));
            copies.push(column.as_str());
        }
        copies
    }

    pub(super) async fn vet_functions(&self, node: &impl Visit) -> Result<(), ToolError> {
        let Contents { functions, series, .. } = Contents::of(node);
        let is_sqlite = self.database.dialect().await? == Dialect::Sqlite;
        let reads = |name: &&String| {
            READERS.iter().any(|start| name.starts_with(start))
                || name.contains("_to_xml")
                || (is_sqlite && series.contains(name) && !SQLITE_SERIES.contains(&name.as_str()))
        };
        let own = self.database.own_functions(&functions).await?;
        match functions.iter().find(reads).or(own.first()) {
            None => Ok(()),
            Some(name) => Err(self.denied(&format!(
                "calls `{name}`, which can read tables without your scope and masks. The operator \
                 must write its work in SQL or, if it reads none, declare it IMMUTABLE or NO SQL"
            ))),
        }
    }

    /// The columns of a table, or of a view that is as safe to read as one.
    pub(super) async fn vetted_schema(
        &self,
        name: &ObjectName,
        depth: usize,
    ) -> Result<Schema, ToolError> {
        let parts: Vec<_> = name.0.iter().filter_map(|part| part.as_ident()).collect();
        if SYSTEM_PREFIXES.iter().any(|start| last_name(name).starts_with(start))
            || (parts.len() > 1
                && SYSTEM_SCHEMAS.contains(&parts[parts.len() - 2].value.to_lowercase().as_str()))
        {
            return Err(self.denied(&format!(
                "reads `{name}`, the database's own account of all its data, to which no scope or \
                 mask applies. Use another"
            )));
        }
        let schema = self.database.schema(name).await?;
        let Some(definition) = &schema.definition else { return Ok(schema) };
        let unsafe_view = |why: String| {
            self.denied(&format!(
                "reads the database's own view `{name}`, {why}. The operator must put its SELECT in \
                 a [views.NAME] table, where your scope and masks reach its tables"
            ))
        };
        let dialect = self.database.dialect().await?;
        let (query, renames) = match dialect.statement(definition) {
            Ok(Statement::Query(query)) if depth < MAX_DEPTH => (*query, false),
            Ok(Statement::CreateView(view)) if depth < MAX_DEPTH => {
                (*view.query, !view.columns.is_empty())
            }
            _ => return Err(unsafe_view("whose definition Haft can't read".into())),
        };
        self.vet_functions(&query).await?;
        let contents = Contents::of(&query);
        let mut tables = Vec::new();
        for table in
            sql::tables(&query).iter().filter(|table| !contents.series.contains(&last_name(table)))
        {
            match Box::pin(self.vetted_schema(table, depth + 1)).await {
                Ok(under) => {
                    let text = query.to_string();
                    let takes_all = contents.has_wildcard || text.contains(".*");
                    let is_used =
                        |copy: &&str| takes_all || dialect.words(&text).contains(&plain_name(copy));
                    if let Some(copy) = self.copies(&under).into_iter().find(is_used) {
                        return Err(unsafe_view(format!(
                            "which uses `{copy}`, a column that is computed from a masked one"
                        )));
                    }
                    let columns = under.columns.iter().map(|(column, _)| plain_name(column));
                    tables.push((table.to_string(), columns.collect::<Vec<_>>()));
                }
                Err(error)
                    if error.code == haft_types::Code::Failed
                        && contents.named_queries.contains(&last_name(table)) => {}
                Err(error) => return Err(error),
            }
        }
        let view = View { query, renames, schema: &schema, tables };
        let under = || view.tables.iter().flat_map(|(_, columns)| columns);
        let is_named = |column: &&String| self.guard.masked_names().any(|masked| masked == *column);
        if let Some(column) =
            under().filter(is_named).find(|column| !view.only_shows(column, dialect))
        {
            return Err(unsafe_view(format!("which renames or uses the masked column `{column}`")));
        }
        for scoped in &self.scope {
            let own = as_column(&scoped.expression).map(|(_, column)| plain_name(&column.value));
            let is_scoped =
                |column: &&String| **column == scoped.name || Some(*column) == own.as_ref();
            if let Some(column) =
                under().filter(is_scoped).find(|column| !view.can_be_narrowed(column))
            {
                return Err(unsafe_view(format!("whose rows can't be narrowed by `{column}`")));
            }
        }
        Ok(schema)
    }
}
