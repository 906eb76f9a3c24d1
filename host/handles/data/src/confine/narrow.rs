//! Which rows one SELECT can have, and by which of its results an outer one can narrow it.

use sqlparser::ast::{BinaryOperator, Expr};

use super::{
    Walker,
    joins::{Joins, Tied},
    shape::{Reach, Shape, Source},
};
use crate::sql::{tables, verbatim};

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
    /// Works out the SELECT's reach by one dimension, and gives it the WHERE that the plan has.
    /// Returns the relations that are still to be narrowed.
    pub(super) fn narrow(
        &mut self,
        dimension: usize,
        id: usize,
        selection: &mut Option<Expr>,
        joins: &mut Joins,
        shape: &mut Shape,
    ) -> Vec<usize> {
        let scoped = &self.job.scope[dimension];
        let planned = self.plan.by_select.get(&(dimension, id)).cloned();
        let stated = self.frame().has_scope.then(|| scoped.expression.clone());
        for expression in planned.iter().chain(&stated) {
            if let Some(masked) = self.used(expression).masked {
                self.refuse_masked("is narrowed to your scope by", &masked);
            }
        }
        let mut own: Vec<_> =
            self.relations().map(|each| (each.id, each.shape.reach(dimension))).collect();
        let mut outer = own.split_off(self.frame().relations.len());
        outer.retain(|(_, reach)| *reach != Reach::Free);
        let having = |test: fn(&Reach) -> bool| -> Vec<_> {
            own.iter().filter(|(_, reach)| test(reach)).map(|(id, _)| *id).collect()
        };
        let mut start = having(|reach| *reach == Reach::Narrowed);
        let whole = having(|reach| matches!(reach, Reach::Whole(_)));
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
        let by_subquery = (joins.narrowed.iter())
            .filter(|(of, tied)| *of == dimension && !whole.contains(&tied.relation))
            .map(|(_, tied)| tied.clone());
        let start = start.into_iter().map(Tied::already).chain(by_subquery).collect();
        let mut reached = joins.reached(start, &whole);
        let narrowed = outer.iter().filter_map(|(id, _)| Tied::find(&reached, *id));
        shape.narrows.extend(narrowed.map(|tied| (dimension, tied.clone())));

        // An outer row is narrowed in the end, or else the statement is refused.
        reached.extend(outer.iter().map(|(id, _)| Tied::already(*id)));
        let before = reached.len();
        reached = joins.reached(reached, &whole);
        if reached.len() > before && outer.iter().any(|(_, reach)| *reach != Reach::Narrowed) {
            // It can't narrow the rows that it is narrowed by.
            for column in &mut shape.columns {
                column.is_key = false;
            }
        }
        for (id, reach) in &mut own {
            if let (Reach::Loose(_) | Reach::Whole(_), Some(tied)) =
                (&reach, Tied::find(&reached, *id))
            {
                self.found.ties.push((dimension, tied.by.clone()));
                *reach = Reach::Narrowed;
            }
        }
        let each = own.iter().map(|(_, reach)| reach.clone());
        shape.reach.push(each.chain(planned.map(|_| Reach::Narrowed)).max().unwrap_or_default());
        own.into_iter().filter(|(_, reach)| *reach > Reach::Narrowed).map(|(id, _)| id).collect()
    }

    /// What narrowing the SELECT by this result does to the relations that are `left`. `None` if
    /// the rows that are kept would still tell of the others, as a total over all of them does.
    pub(super) fn ties(&self, result: &Expr, left: &[usize], joins: &Joins) -> Option<Vec<Source>> {
        let start = self.key(result)?.tied()?;
        let own = self.resolve(result).1;
        let is_own = |key: &Expr| {
            key == result
                || self.grouped_by(key).zip(own).is_some_and(|(named, own)| {
                    named.is_bare && own.is_bare && named.sources == own.sources
                })
        };
        if !self.frames.last()?.partitions.iter().all(|keys| keys.iter().any(is_own)) {
            return None;
        }
        let reached = joins.reached(vec![start], &[]);
        let each = left.iter().map(|id| Some(Tied::find(&reached, *id)?.by.clone()));
        Some(each.collect::<Option<Vec<_>>>()?.concat())
    }
}
