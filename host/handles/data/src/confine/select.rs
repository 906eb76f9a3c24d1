//! One SELECT: its clauses in turn, and its results.

use std::mem::take;

use haft_types::Mask;
use sqlparser::ast::{
    Distinct, Expr, GroupByExpr, Ident, Select, SelectItem, SelectItemQualifiedWildcardKind,
};

use super::{
    Item, Unmasked, Walker,
    joins::{Joins, Optional},
    query::{Ending, Use},
    shape::{Column, Frame, Shape, same},
};
use crate::{
    mask::HIDDEN,
    sql::{
        as_column, each_expression, first_argument, last_name, plain_name, tables, unwrapped,
        verbatim,
    },
};

/// The `id` of `max(id)`, which is one of its values.
fn picked(expression: &Expr) -> &Expr {
    first_argument(expression, &["min", "max"]).unwrap_or(expression)
}

impl Walker<'_> {
    pub(super) fn select(
        &mut self,
        select: &mut Select,
        ending: Ending<'_>,
        used_as: Use,
    ) -> Shape {
        let id = self.next_id();
        let mut joins = Joins::default();
        if select.into.is_some() {
            self.refuse_unknown("an INTO");
        }
        let mut from = take(&mut select.from);
        let mut selection = select.selection.take();
        let mut projection = take(&mut select.projection);
        let no_groups = GroupByExpr::Expressions(Vec::new(), Vec::new());
        let mut group_by = std::mem::replace(&mut select.group_by, no_groups.clone());

        self.frames.push(Frame::default());
        for tables in &mut from {
            self.from(tables, &mut joins);
        }
        let mut shape = Shape::default();
        self.results(&mut projection, &mut shape, (id, &joins), used_as);
        self.frame().results.clone_from(&shape.columns);
        if let Some(condition) = &mut selection {
            self.condition(condition, &mut joins, &Optional::default());
        }
        self.frame().aggregates |= group_by != no_groups || select.having.is_some();
        let keys = self.group(&mut group_by, used_as);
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
        let mut left = Vec::new();
        for dimension in 0..self.job.scope.len() {
            left.extend(self.narrow(dimension, id, &mut selection, &mut joins, &mut shape));
        }
        if self.frame().aggregates {
            self.frame().partitions.push(keys);
            // A total has a row even where nothing matches.
            shape.narrows.clear();
        }
        if let Some(Distinct::On(keys)) = &select.distinct {
            self.frame().partitions.push(keys.clone());
        }
        for (column, written) in shape.columns.iter_mut().zip(take(&mut self.frame().written)) {
            column.ties = self.ties(&written, &left, &joins);
        }
        if !self.frame().partitions.is_empty() || select.distinct == Some(Distinct::Distinct) {
            self.mix_rows(&shape);
        }
        self.frames.pop();
        select.from = from;
        select.selection = selection;
        select.projection = projection;
        select.group_by = group_by;
        shape
    }

    fn results(
        &mut self,
        items: &mut Vec<SelectItem>,
        shape: &mut Shape,
        (id, joins): (usize, &Joins),
        used_as: Use,
    ) {
        for mut item in take(items) {
            let table = match &mut item {
                SelectItem::UnnamedExpr(_) | SelectItem::ExprWithAlias { .. } => {
                    let role = self.job.items.get(items.len()).filter(|_| used_as == Use::Answer);
                    self.result(&mut item, shape, id, (used_as, role.copied()));
                    items.push(item);
                    continue;
                }
                SelectItem::Wildcard(_) => None,
                SelectItem::QualifiedWildcard(
                    SelectItemQualifiedWildcardKind::ObjectName(name),
                    _,
                ) => {
                    name.0.drain(..name.0.len().saturating_sub(1));
                    Some(last_name(name))
                }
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
            let mut has_implicit = false;
            for relation in relations {
                for column in &relation.shape.columns {
                    has_implicit |= column.is_implicit;
                    if column.is_implicit {
                        continue;
                    }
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
            self.frame().has_wildcard = true;
            let exposes = used_as != Use::Rows && each.iter().any(|(column, _)| column.is_exposed);
            if !exposes && !has_implicit {
                for (column, written) in each {
                    shape.columns.push(column);
                    self.frame().written.push(written);
                }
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
    }

    /// One result that is an expression.
    fn result(
        &mut self,
        item: &mut SelectItem,
        shape: &mut Shape,
        id: usize,
        (used_as, role): (Use, Option<Item>),
    ) {
        let (expression, alias) = match item {
            SelectItem::ExprWithAlias { expr, alias } => (expr, Some(alias.clone())),
            SelectItem::UnnamedExpr(expr) => {
                let own = as_column(expr).map(|(_, name)| name.clone());
                (expr, own)
            }
            _ => return,
        };
        let name = alias.as_ref().map(|alias| alias.value.clone()).unwrap_or_default();
        self.frame().written.push(expression.clone());
        let mut column = Column::default();
        let mut mixes_rows = false;
        if role == Some(Item::Counted) && tables(expression).is_empty() {
            self.count(expression);
        } else if let (_, Some(own)) = self.resolve(expression) {
            column = Column { is_implicit: false, ..own.clone() };
        } else {
            column.is_key = self.key(picked(expression)).is_some();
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
        let is_traced = self.is_survey && !mixes_rows;
        column.origins = if is_traced { self.origins(expression, id) } else { Vec::new() };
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
        let is_named = self.job.guard.masked_names().any(|masked| masked == plain_name(&name));
        if is_named && !column.cover.includes(&own) {
            covers.extend(take(&mut column.is_exposed).then(|| column.cover.clone()));
            covers.push(own.clone());
            column.cover = own;
            column.is_bare = false;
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
}
