//! How a table that lacks a scoped dimension is narrowed by being joined to one that has it: the
//! orders of the caller's customers are the caller's.
//!
//! Only an equality of two columns ties one table to another, and every read of a table must be tied
//! by the same columns. Otherwise `JOIN orders other ON other.day = own.day` would show them all.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use sqlparser::ast::{BinaryOperator, Expr, InTarget};

use super::{
    Walker,
    origin::tidied,
    shape::{Column, Reach, Shape, Source},
};
use crate::sql::{as_column, as_parameter, unwrapped};

/// What the conditions of one SELECT say about its relations, by their ids.
#[derive(Default)]
pub(super) struct Joins {
    links: Vec<Link>,
    /// Optional relations without which no row passes the WHERE.
    pub required: Vec<usize>,
    /// Each dimension, with a relation that a subquery narrows by it.
    pub narrowed: Vec<(usize, Tied)>,
    /// A USING or a NATURAL has merged columns.
    pub merges: bool,
}

/// A relation, and the columns of its tables by which its rows are picked.
#[derive(Clone, PartialEq)]
pub(super) struct Tied {
    pub relation: usize,
    pub by: Vec<Source>,
}

/// One side of an equality that can tie two relations.
#[derive(Clone)]
pub(super) struct Key {
    pub relation: usize,
    pub ties: Option<Vec<Source>>,
}

/// Only those rows of `to` are kept that match one of `from`.
struct Link {
    from: usize,
    to: Tied,
    /// It holds only if `from` is required.
    is_outer: bool,
}

/// The relations that an outer join may leave out, and whether it may leave out either side.
#[derive(Default)]
pub(super) struct Optional(pub Vec<usize>, pub bool);

impl Key {
    pub(super) fn of(relation: usize, column: &Column) -> Option<Self> {
        column.is_key.then(|| Self { relation, ties: column.ties.clone() })
    }

    pub(super) fn tied(&self) -> Option<Tied> {
        Some(Tied { relation: self.relation, by: self.ties.clone()? })
    }
}

impl Tied {
    /// For a relation that needs no tie.
    pub(super) fn already(relation: usize) -> Self {
        Self { relation, by: Vec::new() }
    }

    pub(super) fn find(all: &[Self], relation: usize) -> Option<&Self> {
        all.iter().find(|tied| tied.relation == relation)
    }
}

impl Joins {
    pub(super) fn link(&mut self, [one, other]: [Key; 2], Optional(optional, is_full): &Optional) {
        for (from, to) in [(one.relation, other.tied()), (other.relation, one.tied())] {
            let Some(to) = to else { continue };
            if optional.is_empty() || (optional.contains(&to.relation) && !is_full) {
                self.links.push(Link { from, to, is_outer: false });
            } else if optional.contains(&from) {
                self.links.push(Link { from, to, is_outer: true });
            }
        }
    }

    /// `start`, and all that is joined to them, but not through `closed`.
    pub(super) fn reached(&self, mut start: Vec<Tied>, closed: &[usize]) -> Vec<Tied> {
        loop {
            let has = |relation| Tied::find(&start, relation).is_some();
            let mut open = self.links.iter().filter(|link| {
                has(link.from)
                    && !has(link.to.relation)
                    && !closed.contains(&link.to.relation)
                    && (!link.is_outer || self.required.contains(&link.from))
            });
            let Some(mut next) = open.next().map(|link| link.to.clone()) else { return start };
            for link in open.filter(|link| link.to.relation == next.relation) {
                next.by.extend_from_slice(&link.to.by);
            }
            start.push(next);
        }
    }
}

/// The parts of `a AND b AND c`.
fn conjuncts(condition: &mut Expr) -> Vec<&mut Expr> {
    let mut rest = vec![condition];
    let mut parts = Vec::new();
    while let Some(part) = rest.pop() {
        match part {
            Expr::Nested(inner) => rest.push(inner),
            Expr::BinaryOp { left, op: BinaryOperator::And, right } => {
                rest.extend([&mut **right, left])
            }
            _ => parts.push(part),
        }
    }
    parts
}

/// The parts of `(a, b)`, or just `a`.
fn members(expression: &Expr) -> &[Expr] {
    match unwrapped(expression) {
        Expr::Tuple(parts) => parts,
        one => std::slice::from_ref(one),
    }
}

impl Walker<'_> {
    /// If it is a column, or one that is only tidied, as by `trim` or a cast.
    pub(super) fn key(&self, expression: &Expr) -> Option<Key> {
        let (relation, column) = self.resolve(tidied(expression)?);
        Key::of(relation?.id, column?)
    }

    /// What stands before an `IN`, if it is one or more keys of one relation.
    pub(super) fn listed(&self, expression: &Expr) -> Option<Key> {
        let mut keys = members(expression).iter().map(|member| self.key(member));
        let mut all = keys.next()??;
        for key in keys {
            let key = key.filter(|key| key.relation == all.relation)?;
            all.ties = [all.ties, key.ties].into_iter().flatten().reduce(|a, b| [a, b].concat());
        }
        Some(all)
    }

    /// `id IN (SELECT customer FROM orders)` tells only of the orders of the customers in sight.
    pub(super) fn tie_list(&mut self, listed: &Key, list: &mut Shape) {
        let Some(by) = list.ties() else { return };
        for dimension in 0..list.reach.len() {
            let own = self.relations().find(|relation| relation.id == listed.relation);
            if own.is_some_and(|own| own.shape.reach(dimension) != Reach::Free)
                && matches!(list.reach[dimension], Reach::Loose(_))
            {
                list.reach[dimension] = Reach::Free;
                self.found.ties.push((dimension, by.clone()));
            }
        }
    }

    pub(super) fn condition(
        &mut self,
        condition: &mut Expr,
        joins: &mut Joins,
        optional: &Optional,
    ) {
        let holds_for_all = optional.0.is_empty();
        for part in conjuncts(condition) {
            let column = |side: &Expr| as_column(side).and(self.resolve(side).0).map(|of| of.id);
            let mut required = Vec::new();
            let mut listed = None;
            match &*part {
                Expr::BinaryOp { left, op: BinaryOperator::Eq, right } => {
                    if let (Some(one), Some(other)) = (self.key(left), self.key(right)) {
                        joins.link([one, other], optional);
                    }
                    required.extend([column(left), column(right)].into_iter().flatten());
                }
                Expr::In { expr, target, negated: false, .. } => {
                    required.extend(column(expr));
                    if matches!(target, InTarget::Subquery(_)) {
                        listed = self.listed(expr).and_then(|key| key.tied());
                    }
                }
                _ if as_parameter(part) == Some("scope") => {
                    let each = self.job.scope.iter().map(|scoped| self.used(&scoped.expression));
                    required.extend(each.flat_map(|used| used.relations));
                }
                _ => {}
            }
            let exists = matches!(unwrapped(part), Expr::Exists { negated: false, .. });
            let subqueries = self.test(part);
            if !holds_for_all {
                continue;
            }
            joins.required.extend(required);
            if let (Some(tied), [list]) = (listed, &subqueries[..])
                && list.has_only_keys()
            {
                let narrowed =
                    (0..list.reach.len()).filter(|each| list.reach[*each] == Reach::Narrowed);
                joins.narrowed.extend(narrowed.map(|dimension| (dimension, tied.clone())));
            }
            if exists {
                joins.narrowed.extend(subqueries.into_iter().flat_map(|shape| shape.narrows));
            }
        }
    }

    /// The first read of a table shows which of its columns say whose its rows are.
    pub(super) fn require_same_ties(&mut self) {
        let mut reads = Vec::new();
        for (dimension, by) in &self.found.ties {
            let mut each = BTreeMap::<_, BTreeSet<_>>::new();
            for (read, column) in by {
                if let Some(table) = self.found.loose.get(&(*dimension, *read)) {
                    each.entry((*read, *dimension, table.clone()))
                        .or_default()
                        .insert(column.clone());
                }
            }
            reads.extend(each);
        }
        reads.sort_by_key(|((read, ..), _)| *read);
        let mut first = HashMap::new();
        for ((_, dimension, table), columns) in &reads {
            let usual = *first.entry((dimension, table)).or_insert(columns);
            if let Some(missing) = usual.difference(columns).next() {
                self.refuse(format!(
                    "joins `{table}` by `{missing}` in one place and not in another, where it could \
                     reach rows outside your scope. The operator must join it by that each time or, \
                     if its rows are for everyone, list it in the database's `shared_tables`"
                ));
            }
        }
    }
}
