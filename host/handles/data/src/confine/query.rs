//! A query: its WITH, and the SELECTs that it combines.

use sqlparser::ast::{Ident, OrderBy, OrderByKind, Query, SetExpr, SetOperator, SetQuantifier};

use super::{
    Walker,
    shape::{Frame, Shape},
};

/// What becomes of a query's result.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Use {
    /// The caller sees it.
    Answer,
    /// It stands in a FROM.
    Rows,
    /// It stands in an expression, or is written to a table.
    Value,
}

/// One query of a WITH.
pub(super) struct Named {
    pub name: String,
    /// It is renamed to this, so that the database can't take for a table what was taken for it.
    pub unique: String,
    pub shape: Shape,
    pub is_used: bool,
}

/// What a query has after its SELECT.
pub(super) struct Ending<'a> {
    pub order: Option<&'a mut OrderBy>,
    pub is_limited: bool,
}

impl Ending<'_> {
    pub(super) const NONE: Ending<'static> = Ending { order: None, is_limited: false };
}

impl Walker<'_> {
    pub(super) fn query(&mut self, query: &mut Query, used_as: Use) -> Shape {
        let outer = self.named.len();
        if let Some(with) = &mut query.with {
            let sees_itself = with.recursive || self.bound.dialect == crate::sql::Dialect::Sqlite;
            for cte in &mut with.cte_tables {
                let unique = format!("haft_{}", self.next_id());
                let name = std::mem::replace(&mut cte.alias.name, Ident::new(&unique)).value;
                let columns = || cte.alias.columns.iter().map(|column| &column.name);
                let mut named = Named { name, unique, shape: Shape::open(), is_used: false };
                self.rename(&mut named.shape, columns());
                let mut shape = if sees_itself {
                    self.named.push(named);
                    let shape = self.query(&mut cte.query, Use::Rows);
                    named = self.named.pop().expect("it was just pushed");
                    shape
                } else {
                    self.query(&mut cte.query, Use::Rows)
                };
                // What it does with its own columns was walked before they were known.
                if named.is_used {
                    self.mix_rows(&shape);
                    self.match_all(&shape, "makes a recursive query of");
                }
                self.rename(&mut shape, columns());
                self.named.push(Named { shape, ..named });
            }
        }
        let is_limited = query.limit_clause.is_some() || query.fetch.is_some();
        let ending = Ending { order: query.order_by.as_mut(), is_limited };
        let mut shape = self.body(&mut query.body, ending, used_as);
        self.frames.push(Frame::default());
        self.test(&mut query.limit_clause);
        self.test(&mut query.fetch);
        self.frames.pop();
        if is_limited {
            self.mix_rows(&shape);
            // Which rows are kept depends on all of them.
            for column in &mut shape.columns {
                column.ties = None;
            }
        }
        if !query.pipe_operators.is_empty() {
            self.refuse_unknown("a pipe operator");
        }
        self.named.truncate(outer);
        shape
    }

    fn body(&mut self, body: &mut SetExpr, ending: Ending<'_>, used_as: Use) -> Shape {
        let shape = match body {
            SetExpr::Select(select) => return self.select(select, ending, used_as),
            SetExpr::Query(query) => self.query(query, used_as),
            SetExpr::SetOperation { left, op, set_quantifier, right } => {
                let mut first = self.body(left, Ending::NONE, used_as);
                let mut second = self.body(right, Ending::NONE, used_as);
                if first.is_open || second.is_open {
                    self.forget_columns(&mut first);
                    self.forget_columns(&mut second);
                }
                let both = first.with(second);
                let is_union = *op == SetOperator::Union;
                if !is_union || *set_quantifier != SetQuantifier::All {
                    self.mix_rows(&both);
                    if !is_union || used_as != Use::Answer {
                        self.match_all(&both, "compares rows by");
                    }
                }
                both
            }
            SetExpr::Values(values) => {
                self.frames.push(Frame::default());
                let subqueries = self.test(values);
                self.frames.pop();
                let mut shape = Shape::default();
                shape.columns.resize_with(
                    values.rows.first().map_or(0, |row| row.content.len()),
                    Default::default,
                );
                for (column, place) in shape.columns.iter_mut().zip(1..) {
                    column.name = format!("column{place}");
                }
                subqueries.iter().for_each(|subquery| self.require_narrowed(subquery));
                shape
            }
            SetExpr::Insert(write) | SetExpr::Update(write) | SetExpr::Delete(write)
                if used_as == Use::Answer =>
            {
                self.statement(write)
            }
            _ => {
                self.refuse_unknown("a TABLE, a MERGE, or a write inside a query");
                Shape::open()
            }
        };
        self.frames.push(Frame { results: shape.columns.clone(), ..Frame::default() });
        self.order(ending, used_as);
        self.frames.pop();
        shape
    }

    /// A caller can see that its whole answer is sorted by masked values. Anywhere else, that would
    /// pick the wrong rows.
    pub(super) fn order(&mut self, ending: Ending<'_>, used_as: Use) {
        let Some(OrderBy { kind: OrderByKind::Expressions(keys), .. }) = ending.order else {
            return;
        };
        for key in keys {
            match self.result_named(&key.expr) {
                Some(_) if used_as == Use::Answer && !ending.is_limited => {}
                Some(column) => {
                    if let Some(masked) = column.masked {
                        self.refuse_masked("sorts by", &masked);
                    }
                }
                None => drop(self.test(&mut key.expr)),
            }
        }
    }

    /// For a query in which one row's result depends on other rows.
    pub(super) fn mix_rows(&mut self, shape: &Shape) {
        self.found.mixes_rows = true;
        if let Some(column) = shape.columns.iter().find(|column| column.is_exposed) {
            self.refuse_masked("groups, ranks or limits rows that have", &column.name);
        }
        let whole = shape.reach.iter().map(|reach| match reach {
            super::shape::Reach::Whole(_) => reach.clone(),
            _ => Default::default(),
        });
        self.require_narrowed(&Shape { reach: whole.collect(), ..Shape::default() });
    }

    pub(super) fn match_all(&mut self, shape: &Shape, verb: &str) {
        for column in &shape.columns {
            self.match_by(column, verb);
        }
    }
}

impl Shape {
    /// The two branches of a UNION as one.
    fn with(mut self, other: Self) -> Self {
        let dimensions = 0..self.reach.len().max(other.reach.len());
        self.reach = dimensions.map(|each| self.reach(each).max(other.reach(each))).collect();
        self.narrows.retain(|each| other.narrows.contains(each));
        for (column, other) in self.columns.iter_mut().zip(other.columns) {
            column.origins.extend(other.origins);
            column.sources.extend(other.sources);
            column.is_bare &= other.is_bare;
            column.is_key &= other.is_key;
            column.ties = column.ties.take().zip(other.ties).map(|(a, b)| [a, b].concat());
            column.masked = column.masked.take().or(other.masked);
            // Only a mask that is still to be applied, or that both have, says anything of the whole.
            match (column.is_exposed, other.is_exposed) {
                (false, false) if other.cover.includes(&column.cover) => {}
                (false, false) => column.cover = Default::default(),
                (false, true) => {
                    column.cover = other.cover;
                    column.is_exposed = true;
                }
                (true, _) if !other.is_exposed || column.cover.includes(&other.cover) => {}
                (true, _) => column.cover.add(&haft_types::Mask::All, true),
            }
        }
        self
    }
}
