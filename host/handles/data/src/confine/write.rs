//! INSERT, UPDATE and DELETE. They change only rows in the caller's scope, and leave them in it.

use std::mem::take;

use sqlparser::ast::{
    Assignment, AssignmentTarget, Delete, Expr, FromTable, Ident, Insert, OnConflict,
    OnConflictAction, OnInsert, OrderByExpr, Select, SelectItem, SetExpr, SqliteOnConflict,
    Statement, TableObject, TableWithJoins, Update, UpdateTableFromKind,
};

use super::{
    Walker,
    narrow::and,
    query::{Ending, Use},
    shape::{Reach, Shape, same},
};
use crate::sql::{
    as_column, as_parameter, change_expressions, column_names, last_name, plain_name,
};

/// The table that is written.
pub(super) struct Target {
    pub alias: Ident,
    /// Each scoped dimension that it has, in its own columns.
    pub narrowed_by: Vec<(usize, Expr)>,
}

/// The parts of a write that read rows, which are those of a SELECT under other names.
struct Parts<'a> {
    /// The target comes first.
    tables: Vec<&'a mut TableWithJoins>,
    selection: &'a mut Option<Expr>,
    assignments: &'a mut [Assignment],
    order: &'a mut Vec<OrderByExpr>,
    returning: &'a mut Option<Vec<SelectItem>>,
}

impl Walker<'_> {
    pub(super) fn statement(&mut self, statement: &mut Statement) -> Shape {
        match statement {
            Statement::Query(query) => self.query(query, Use::Answer),
            Statement::Insert(insert) => self.insert(insert),
            Statement::Update(Update {
                table,
                assignments,
                from,
                selection,
                returning,
                order_by,
                or,
                ..
            }) if table.joins.is_empty() && *or != Some(SqliteOnConflict::Replace) => {
                let others = from.iter_mut().flat_map(|from| match from {
                    UpdateTableFromKind::BeforeSet(tables)
                    | UpdateTableFromKind::AfterSet(tables) => tables,
                });
                let tables = [table].into_iter().chain(others).collect();
                self.change(Parts { tables, selection, assignments, order: order_by, returning })
            }
            Statement::Delete(Delete {
                tables,
                from: FromTable::WithFromKeyword(from),
                using,
                selection,
                returning,
                order_by,
                ..
            }) if tables.is_empty() && matches!(&from[..], [only] if only.joins.is_empty()) => {
                let tables = from.iter_mut().chain(using.iter_mut().flatten()).collect();
                self.change(Parts {
                    tables,
                    selection,
                    assignments: &mut [],
                    order: order_by,
                    returning,
                })
            }
            _ => {
                self.refuse_unknown("a MERGE, a REPLACE, or a write to several tables");
                Shape::open()
            }
        }
    }

    /// `SELECT 1`, or the same from `table`.
    fn blank_select(&self, table: Option<String>) -> Option<Select> {
        let text = table.map_or("SELECT 1".into(), |table| format!("SELECT 1 FROM {table}"));
        let Statement::Query(query) = self.bound.dialect.statement(&text).ok()? else {
            return None;
        };
        let SetExpr::Select(select) = *query.body else { return None };
        Some(*select)
    }

    fn change(&mut self, mut parts: Parts<'_>) -> Shape {
        let mut select = self.blank_select(None).expect("it is valid in each dialect");
        select.from = parts.tables.iter().map(|table| (*table).clone()).collect();
        select.selection = parts.selection.take();
        select.projection = parts.returning.clone().unwrap_or_default();
        select.sort_by = take(parts.order);
        select.cluster_by = parts.assignments.iter().map(|each| each.value.clone()).collect();
        self.expects_target = true;
        let shape = self.select(&mut select, Ending::NONE, Use::Answer);

        for (table, walked) in parts.tables.iter_mut().zip(select.from) {
            **table = walked;
        }
        for (assignment, walked) in parts.assignments.iter_mut().zip(select.cluster_by) {
            assignment.value = walked;
        }
        *parts.selection = select.selection;
        *parts.order = select.sort_by;
        *parts.returning = parts.returning.is_some().then_some(select.projection);

        let Some(Target { alias, narrowed_by }) = &self.target else { return shape };
        let alias = alias.clone();
        let narrowed_by = narrowed_by.clone();
        for (dimension, mut rule) in narrowed_by {
            for assignment in parts.assignments.iter() {
                let columns = match &assignment.target {
                    AssignmentTarget::ColumnName(name) => std::slice::from_ref(name),
                    AssignmentTarget::Tuple(names) => names,
                };
                let sets = |name| column_names(&rule).contains(&plain_name(&last_name(name)));
                let is_inserted = as_column(&assignment.value).zip(as_column(&rule)).is_some_and(
                    |((table, name), (_, own))| {
                        table.is_some_and(|table| same(&table.value, "excluded"))
                            && same(&name.value, &own.value)
                    },
                );
                if columns.iter().any(sets) && !is_inserted {
                    self.require_in_scope(dimension, &rule, Some(&assignment.value));
                }
            }
            change_expressions(&mut rule, |part| {
                if let Expr::Identifier(name) = part {
                    *part = Expr::CompoundIdentifier(vec![alias.clone(), name.clone()]);
                }
            });
            let allowed = &self.job.scope[dimension].allowed;
            and(parts.selection, self.bound.one_of(&format!("({rule})"), allowed));
        }
        shape
    }

    /// For a value that is stored in the column that `rule` reads.
    fn require_in_scope(&mut self, dimension: usize, rule: &Expr, value: Option<&Expr>) {
        let scoped = &self.job.scope[dimension];
        let given = value.and_then(as_parameter);
        if as_column(rule).is_none() || given.is_none() || given != scoped.parameter.as_deref() {
            self.refuse(format!(
                "could put a row outside your scope. The operator must fill the column from a \
                 required parameter named `{}`",
                scoped.name
            ));
        }
    }

    fn insert(&mut self, insert: &mut Insert) -> Shape {
        let alias = insert
            .table_alias
            .as_ref()
            .map(|alias| format!(" AS {}", alias.alias))
            .unwrap_or_default();
        let (TableObject::TableName(name), Some(source)) = (&insert.table, &mut insert.source)
        else {
            self.refuse_unknown("an INSERT without VALUES or a SELECT");
            return Shape::open();
        };
        let replaces = insert.replace_into
            || insert.or == Some(SqliteOnConflict::Replace)
            || matches!(insert.on, Some(OnInsert::DuplicateKeyUpdate(_)));
        if replaces && !self.job.scope.is_empty() {
            self.refuse(
                "could replace a row outside your scope. The operator must write it with ON CONFLICT \
                 DO UPDATE, or as an INSERT and an UPDATE",
            );
        }
        let rows = self.query(source, Use::Value);
        self.require_narrowed(&rows);
        self.match_all(&rows, "stores");

        let mut tables = self
            .blank_select(Some(format!("{name}{alias}")))
            .map(|select| select.from)
            .unwrap_or_default();
        let mut no_selection = None;
        let (assignments, selection): (&mut [Assignment], _) = match &mut insert.on {
            Some(OnInsert::OnConflict(OnConflict {
                action: OnConflictAction::DoUpdate(update),
                ..
            })) => (&mut update.assignments, &mut update.selection),
            Some(OnInsert::DuplicateKeyUpdate(assignments)) => (assignments, &mut no_selection),
            _ => (&mut [], &mut no_selection),
        };
        let updates = !assignments.is_empty();
        let tables = tables.iter_mut().collect();
        let returning = &mut insert.returning;
        let mut shape = self.change(Parts {
            tables,
            selection,
            assignments,
            order: &mut Vec::new(),
            returning,
        });
        if !updates {
            // It has only the rows that it has just made.
            shape.reach.clear();
        }

        let all =
            self.schemas.get(&name.to_string()).into_iter().flat_map(|schema| &schema.columns);
        let columns: Vec<_> = match insert.columns.is_empty() {
            true => all.map(|(name, _)| name.clone()).collect(),
            false => insert.columns.iter().map(last_name).collect(),
        };
        for (dimension, rule) in
            self.target.take().into_iter().flat_map(|target| target.narrowed_by)
        {
            let own = as_column(&rule).map(|(_, name)| name.value.as_str()).unwrap_or_default();
            let place = columns.iter().position(|column| same(column, own));
            let is_copied = place.and_then(|place| rows.columns.get(place)).is_some_and(|column| {
                column.is_bare
                    && !rows.is_open
                    && column.sources.iter().all(|(_, name)| same(name, own))
            });
            if is_copied && rows.reach(dimension) == Reach::Narrowed {
                continue;
            }
            for value in values_at(&source.body, place) {
                self.require_in_scope(dimension, &rule, value);
            }
        }
        shape
    }
}

/// What each row has in one place. `None` where that can't be told.
fn values_at(body: &SetExpr, place: Option<usize>) -> Vec<Option<&Expr>> {
    match body {
        SetExpr::Values(values) => values.rows.iter().map(|row| row.content.get(place?)).collect(),
        SetExpr::Select(select) => {
            let each = select.projection.iter().map(|item| match item {
                SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, .. } => {
                    Some(expr)
                }
                _ => None,
            });
            vec![each.collect::<Option<Vec<_>>>().and_then(|all| all.get(place?).copied())]
        }
        _ => vec![None],
    }
}
