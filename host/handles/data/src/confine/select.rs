//! One SELECT: its results, its groups, and which rows it can have.

use std::mem::take;

use haft_types::Mask;
use sqlparser::ast::{
    BinaryOperator, Distinct, Expr, GroupByExpr, Ident, Select, SelectItem,
    SelectItemQualifiedWildcardKind, Value,
};

use super::{
    Item, Unmasked, Walker,
    from::Joins,
    query::{Ending, Use},
    shape::{Column, Frame, Reach, Shape, same},
};
use crate::{
    mask::HIDDEN,
    sql::{Dialect, as_column, each_expression, last_name, tables, unwrapped, verbatim},
};

/// Adds a condition to a WHERE.
pub(super) fn and(selection: &mut Option<Expr>, condition: String) {
    let right = verbatim(condition);
    *selection = Some(match selection.take() {
        Some(own) => {
            let left = Expr::Nested(own.into()).into();
            Expr::BinaryOp { left, op: BinaryOperator::And, right: right.into() }
        }
        None => right,
    });
}

impl Walker<'_> {
    pub(super) fn select(
        &mut self,
        select: &mut Select,
        ending: Ending<'_>,
        used_as: Use,
    ) -> Shape {
        let (id, mut joins) = (self.next_id(), Joins::default());
        if select.into.is_some() {
            self.refuse_unknown("an INTO");
        }
        let (mut from, mut selection) = (take(&mut select.from), select.selection.take());
        let mut projection = take(&mut select.projection);
        let no_groups = GroupByExpr::Expressions(Vec::new(), Vec::new());
        let mut group_by = std::mem::replace(&mut select.group_by, no_groups.clone());

        self.frames.push(Frame::default());
        for tables in &mut from {
            self.from(tables, &mut joins);
        }
        let mut shape = Shape::default();
        let mut mixes_rows = self.results(&mut projection, &mut shape, (id, &joins), used_as);
        self.frame().results.clone_from(&shape.columns);
        if let Some(condition) = &mut selection {
            self.where_clause(condition, &mut joins);
        }
        mixes_rows |= group_by != no_groups || select.having.is_some();
        self.group(&mut group_by, &projection, used_as);
        // All its other clauses.
        self.test(select);
        self.order(ending, used_as);
        if select.distinct == Some(Distinct::Distinct) && used_as != Use::Answer {
            self.match_all(&shape, "compares rows by");
        }

        let is_stated = self.frame().has_scope;
        if self.is_survey && (is_stated || used_as == Use::Answer) {
            self.trace_scope(id, is_stated);
        }
        for dimension in 0..self.job.scope.len() {
            self.narrow(dimension, id, &mut selection, &mut joins, &mut shape);
        }
        if mixes_rows || select.distinct.as_ref().is_some_and(|each| *each != Distinct::All) {
            self.mix_rows(&shape);
        }
        self.frames.pop();
        (select.from, select.selection) = (from, selection);
        (select.projection, select.group_by) = (projection, group_by);
        shape
    }

    /// Works out the SELECT's reach by one dimension, and gives it the WHERE that the plan has.
    fn narrow(
        &mut self,
        dimension: usize,
        id: usize,
        selection: &mut Option<Expr>,
        joins: &mut Joins,
        shape: &mut Shape,
    ) {
        let scoped = &self.job.scope[dimension];
        let planned = self.plan.by_select.get(&(dimension, id)).cloned();
        let stated = self.frame().has_scope.then(|| scoped.expression.clone());
        for expression in planned.iter().chain(&stated) {
            if let Some(masked) = self.used(expression).masked {
                self.refuse_masked("is narrowed to your scope by", &masked);
            }
        }
        let own: Vec<_> = (self.frame().relations.iter())
            .map(|relation| (relation.id, relation.shape.reach(dimension)))
            .collect();
        let having = |test: fn(&Reach) -> bool| -> Vec<_> {
            own.iter().filter(|(_, reach)| test(reach)).map(|(id, _)| *id).collect()
        };
        let mut start = having(|reach| *reach == Reach::Narrowed);
        let whole = having(|reach| matches!(reach, Reach::Whole(_)));
        let by_subquery =
            joins.narrowed.iter().filter(|(of, id)| *of == dimension && !whole.contains(id));
        start.extend(by_subquery.map(|(_, id)| *id));
        if let Some(expression) = &planned {
            let mut filtered = self.used(expression).relations;
            if filtered.is_empty() || !tables(expression).is_empty() {
                filtered = having(|_| true);
            }
            joins.required.extend(&filtered);
            start.extend(filtered);
            if !self.is_survey {
                and(selection, self.bound.one_of(&format!("({expression})"), &scoped.allowed));
            }
        }
        let mut reached = joins.reached(start, &whole);
        let outer: Vec<_> = (self.relations().skip(own.len()))
            .filter(|relation| relation.shape.reach(dimension) != Reach::Free)
            .map(|relation| relation.id)
            .collect();
        shape
            .narrows
            .extend(outer.iter().filter(|id| reached.contains(id)).map(|id| (dimension, *id)));
        // An outer row is narrowed in the end, or else the statement is refused.
        reached = joins.reached([reached, outer].concat(), &whole);
        let each = own.iter().map(|(id, reach)| match reach {
            Reach::Loose(_) | Reach::Whole(_) if reached.contains(id) => Reach::Narrowed,
            other => other.clone(),
        });
        shape.reach.push(each.chain(planned.map(|_| Reach::Narrowed)).max().unwrap_or_default());
    }

    /// Returns whether one of them aggregates rows or has a window.
    fn results(
        &mut self,
        items: &mut Vec<SelectItem>,
        shape: &mut Shape,
        (id, joins): (usize, &Joins),
        used_as: Use,
    ) -> bool {
        let mut mixes_rows = false;
        for mut item in take(items) {
            let table = match &mut item {
                SelectItem::UnnamedExpr(_) | SelectItem::ExprWithAlias { .. } => {
                    let role = self.job.items.get(items.len()).filter(|_| used_as == Use::Answer);
                    mixes_rows |= self.result(&mut item, shape, id, (used_as, role.copied()));
                    items.push(item);
                    continue;
                }
                SelectItem::Wildcard(_) => None,
                SelectItem::QualifiedWildcard(
                    SelectItemQualifiedWildcardKind::ObjectName(name),
                    _,
                ) => Some(last_name(name)),
                _ => {
                    self.refuse_unknown("an unusual kind of result");
                    continue;
                }
            };
            let is_alone = self.frames.last().is_some_and(|frame| frame.relations.len() == 1);
            let relations: Vec<_> = match &table {
                Some(table) => self
                    .relations()
                    .find(|each| same(&each.name.value, table))
                    .into_iter()
                    .collect(),
                None => self.frames.last().into_iter().flat_map(|frame| &frame.relations).collect(),
            };
            let is_open = relations.is_empty()
                || relations.iter().any(|relation| relation.shape.is_open)
                || (joins.merges && table.is_none());
            let mut each = Vec::new();
            for relation in relations {
                for column in &relation.shape.columns {
                    let name = self.identifier(&column.name);
                    let written =
                        match relation.name.value.is_empty() || (is_alone && table.is_none()) {
                            true => Expr::Identifier(name),
                            false => Expr::CompoundIdentifier(vec![relation.name.clone(), name]),
                        };
                    each.push((
                        Column { origins: self.origins(&written, id), ..column.clone() },
                        written,
                    ));
                }
            }
            shape.is_open |= is_open;
            if used_as == Use::Rows || each.iter().all(|(column, _)| !column.is_exposed) {
                shape.columns.extend(each.into_iter().map(|(column, _)| column));
                items.push(item);
                continue;
            }
            if is_open {
                self.refuse_unknown("a `*` over a USING");
            }
            for (_, written) in each {
                let mut item = SelectItem::UnnamedExpr(written);
                self.result(&mut item, shape, id, (used_as, None));
                items.push(item);
            }
        }
        mixes_rows
    }

    /// One result that is an expression. Returns whether it aggregates rows or has a window.
    fn result(
        &mut self,
        item: &mut SelectItem,
        shape: &mut Shape,
        id: usize,
        (used_as, role): (Use, Option<Item>),
    ) -> bool {
        let (expression, alias) = match item {
            SelectItem::ExprWithAlias { expr, alias } => (expr, Some(alias.clone())),
            SelectItem::UnnamedExpr(expr) => {
                let own = as_column(expr).map(|(_, name)| name.clone());
                (expr, own)
            }
            _ => return false,
        };
        let name = alias.as_ref().map(|alias| alias.value.clone()).unwrap_or_default();
        let (mut column, mut mixes_rows) = (Column::default(), false);
        if role == Some(Item::Counted) && tables(expression).is_empty() {
            self.count(expression);
        } else if let (_, Some(own)) = self.resolve(expression) {
            column = own.clone();
        } else {
            let seen = self.scan(expression);
            mixes_rows = seen.aggregates || seen.has_window;
            column.sources = seen.used.sources;
            column.masked = seen.used.masked;
            // A subquery that only picks a masked value computes nothing from it.
            let computed = column
                .masked
                .clone()
                .filter(|_| !matches!(unwrapped(expression), Expr::Subquery(_)));
            match computed {
                Some(masked) if used_as == Use::Answer && role.is_none() => {
                    self.refuse_masked("computes with", &masked);
                }
                Some(_) if !self.is_survey => {
                    let hidden = self.bound.dialect.cast_to_text(&format!("'{HIDDEN}'"));
                    *expression =
                        verbatim(if seen.aggregates { format!("min({hidden})") } else { hidden });
                    column.cover.add(&Mask::All, true);
                }
                _ => {}
            }
        }
        column.origins = if self.is_survey { self.origins(expression, id) } else { Vec::new() };
        match role {
            Some(Item::Number) if column.is_bare => self.unmask(&column.sources, Unmasked::Number),
            Some(Item::Series) => self.unmask(&column.sources, Unmasked::Key),
            _ => {}
        }

        let mut covers = Vec::new();
        if column.is_exposed && used_as != Use::Rows {
            column.is_exposed = false;
            covers.push(column.cover.clone());
        }
        // A mask may be for a result's name, or a dimension's.
        let own = self.job.guard.cover(&[&name]);
        let is_named =
            self.job.guard.masked_names().any(|masked| masked == crate::sql::plain_name(&name));
        if is_named && !column.cover.includes(&own) {
            covers.extend(take(&mut column.is_exposed).then(|| column.cover.clone()));
            covers.push(own.clone());
            (column.cover, column.is_bare) = (own, false);
            column.masked.get_or_insert(name.clone());
        }
        if let (Some(masked), Some(Item::Number | Item::Counted | Item::Series)) =
            (&column.masked, role)
        {
            self.refuse_masked("is computed from", &masked.clone());
        }
        if !covers.is_empty() && !self.is_survey {
            let masked = covers
                .iter()
                .fold(format!("({expression})"), |value, cover| cover.sql(&value, self.bound));
            *item = SelectItem::ExprWithAlias {
                expr: verbatim(masked),
                alias: alias.unwrap_or(Ident::new("masked")),
            };
        }
        shape.columns.push(Column { name, ..column });
        mixes_rows
    }

    /// What a metric only counts is read as it is stored, so that the count is right.
    fn count(&mut self, expression: &Expr) {
        let mut columns = Vec::new();
        each_expression(expression, |part| columns.extend(self.resolve(part).1.cloned()));
        for column in columns {
            self.unmask(
                &column.sources,
                if column.is_bare { Unmasked::Counted } else { Unmasked::Key },
            );
            if let Some(masked) = column.masked.filter(|_| !column.is_exposed) {
                self.refuse_masked("is computed from", &masked);
            }
        }
    }

    /// The result that an ORDER BY or a GROUP BY names, or gives the number of.
    pub(super) fn result_named(&self, key: &Expr) -> Option<Column> {
        let results = &self.frames.last()?.results;
        let found = match key {
            Expr::Value(value) => match &value.value {
                Value::Number(place, _) => {
                    results.get(place.parse::<usize>().ok()?.checked_sub(1)?)
                }
                _ => None,
            },
            Expr::Identifier(name) => results.iter().find(|result| same(&result.name, &name.value)),
            _ => None,
        };
        found.cloned()
    }

    /// In the caller's answer, groups that look the same once masked are merged. Anywhere else that
    /// would go unseen, and change other numbers.
    fn group(&mut self, group_by: &mut GroupByExpr, items: &[SelectItem], used_as: Use) {
        let GroupByExpr::Expressions(keys, _) = group_by else {
            return self.refuse_unknown("GROUP BY ALL");
        };
        for key in keys.iter_mut() {
            let column = self.resolve(key).1.cloned().or_else(|| self.result_named(key));
            let is_shown = |column: &Column| {
                (self.frames.last().into_iter().flat_map(|frame| &frame.results))
                    .any(|result| result.sources == column.sources)
            };
            match column {
                Some(column)
                    if used_as == Use::Answer && is_shown(&column) && !column.is_exposed => {}
                Some(column) => self.match_by(&column, "groups by"),
                None => {
                    let sources = self.used(key).sources;
                    self.unmask(&sources, Unmasked::Key);
                    self.test(key);
                }
            }
        }
        // PostgreSQL lets a table's key stand for its other columns, and a query has no key.
        let is_plain =
            |key: &Expr| !matches!(key, Expr::Rollup(_) | Expr::Cube(_) | Expr::GroupingSets(_));
        if self.bound.dialect == Dialect::Postgres && !keys.is_empty() && keys.iter().all(is_plain)
        {
            for item in items {
                if let SelectItem::UnnamedExpr(expr) | SelectItem::ExprWithAlias { expr, .. } = item
                    && self.resolve(expr).1.is_some()
                    && !keys.contains(expr)
                {
                    keys.push(expr.clone());
                }
            }
        }
    }
}
