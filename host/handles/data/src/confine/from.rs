//! A FROM: its tables and queries, and how they are joined.

use sqlparser::ast::{
    BinaryOperator, Expr, Ident, InTarget, JoinConstraint, JoinOperator, ObjectName, TableAlias,
    TableFactor, TableWithJoins,
};

use super::{
    Walker,
    query::Use,
    shape::{Reach, Relation, Shape, same},
    write::Target,
};
use crate::sql::{as_column, as_parameter, last_name, unwrapped};

/// What the conditions of one SELECT say about its relations, by their ids.
///
/// A table without the scoped dimension is narrowed by being joined to one that is: the orders of
/// the caller's customers are the caller's.
#[derive(Default)]
pub(super) struct Joins {
    links: Vec<Link>,
    /// Optional relations without which no row passes the WHERE.
    pub required: Vec<usize>,
    /// Each dimension, with a relation that a subquery narrows by it.
    pub narrowed: Vec<(usize, usize)>,
    /// A USING or a NATURAL has merged columns.
    pub merges: bool,
}

/// Only those rows of `to` are kept that match one of `from`.
struct Link {
    from: usize,
    to: usize,
    /// It holds only if `from` is required.
    is_outer: bool,
}

/// The relations that an outer join may leave out, and whether it may leave out either side.
#[derive(Default)]
struct Optional(Vec<usize>, bool);

impl Joins {
    fn link(&mut self, one: usize, other: usize, Optional(optional, is_full): &Optional) {
        for (from, to) in [(one, other), (other, one)] {
            if optional.is_empty() || (optional.contains(&to) && !is_full) {
                self.links.push(Link { from, to, is_outer: false });
            } else if optional.contains(&from) {
                self.links.push(Link { from, to, is_outer: true });
            }
        }
    }

    /// `start`, and all that is joined to them, but not through `closed`.
    pub(super) fn reached(&self, mut start: Vec<usize>, closed: &[usize]) -> Vec<usize> {
        while let Some(link) = self.links.iter().find(|link| {
            start.contains(&link.from)
                && !start.contains(&link.to)
                && !closed.contains(&link.to)
                && (!link.is_outer || self.required.contains(&link.from))
        }) {
            start.push(link.to);
        }
        start
    }
}

/// The parts of `a AND b AND c`.
fn conjuncts(condition: &mut Expr) -> Vec<&mut Expr> {
    let (mut rest, mut parts) = (vec![condition], Vec::new());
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

fn plain_table(name: String, alias: TableAlias) -> TableFactor {
    TableFactor::Table {
        name: ObjectName::from(vec![Ident::new(name)]),
        alias: Some(alias),
        args: None,
        with_hints: Vec::new(),
        version: None,
        with_ordinality: false,
        partitions: Vec::new(),
        json_path: None,
        sample: None,
        index_directives: Vec::new(),
        inheritance: None,
    }
}

impl Walker<'_> {
    pub(super) fn from(&mut self, tables: &mut TableWithJoins, joins: &mut Joins) {
        let start = self.frame().relations.len();
        self.relation(&mut tables.relation, joins);
        for join in &mut tables.joins {
            let middle = self.frame().relations.len();
            self.relation(&mut join.relation, joins);
            let end = self.frame().relations.len();
            use JoinOperator::*;
            let is_full = matches!(join.join_operator, FullOuter(_));
            let (constraint, optional) = match &mut join.join_operator {
                Join(on) | Inner(on) | CrossJoin(on) | StraightJoin(on) => (on, end..end),
                Left(on) | LeftOuter(on) => (on, middle..end),
                Right(on) | RightOuter(on) => (on, start..middle),
                FullOuter(on) => (on, start..end),
                _ => return self.refuse_unknown("an unusual kind of join"),
            };
            let relations = &mut self.frame().relations;
            for relation in &mut relations[optional.clone()] {
                relation.is_optional = true;
            }
            let optional =
                Optional(relations[optional].iter().map(|each| each.id).collect(), is_full);
            let merged: Vec<_> = match constraint {
                JoinConstraint::On(condition) => {
                    self.condition(condition, joins, &optional);
                    continue;
                }
                JoinConstraint::None => continue,
                JoinConstraint::Using(names) | JoinConstraint::UsingAlias(names, _) => {
                    names.iter().map(last_name).collect()
                }
                JoinConstraint::Natural => (relations[middle..].iter())
                    .flat_map(|relation| &relation.shape.columns)
                    .map(|column| column.name.clone())
                    .collect(),
            };
            joins.merges = true;
            for name in merged {
                self.merge(&name, [start..middle, middle..end], joins, &optional);
            }
        }
    }

    /// One column of a USING.
    fn merge(
        &mut self,
        name: &str,
        sides: [std::ops::Range<usize>; 2],
        joins: &mut Joins,
        optional: &Optional,
    ) {
        let found = sides.map(|side| {
            let mut relations = self.frame().relations[side].iter();
            relations.find_map(|relation| Some((relation.id, relation.shape.column(name)?.clone())))
        });
        if let [Some((left, one)), Some((right, other))] = found {
            joins.link(left, right, optional);
            for column in [one, other] {
                self.match_by(&column, "joins by");
            }
        }
    }

    pub(super) fn where_clause(&mut self, condition: &mut Expr, joins: &mut Joins) {
        self.condition(condition, joins, &Optional::default());
    }

    fn condition(&mut self, condition: &mut Expr, joins: &mut Joins, optional: &Optional) {
        let holds_for_all = optional.0.is_empty();
        for part in conjuncts(condition) {
            let only = |side: &Expr| match self.used(side).relations[..] {
                [only] if crate::sql::tables(side).is_empty() => Some(only),
                _ => None,
            };
            let column = |side: &Expr| as_column(side).and_then(|_| only(side));
            let (mut required, mut listed) = (Vec::new(), None);
            match &*part {
                Expr::BinaryOp { left, op: BinaryOperator::Eq, right } => {
                    if let (Some(one), Some(other)) = (only(left), only(right)) {
                        joins.link(one, other, optional);
                    }
                    required.extend([column(left), column(right)].into_iter().flatten());
                }
                Expr::In { expr, target, negated: false, .. } => {
                    required.extend(column(expr));
                    listed = only(expr).filter(|_| matches!(target, InTarget::Subquery(_)));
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
            if let (Some(relation), [list]) = (listed, &subqueries[..]) {
                let narrowed =
                    (0..list.reach.len()).filter(|each| list.reach[*each] == Reach::Narrowed);
                joins.narrowed.extend(narrowed.map(|dimension| (dimension, relation)));
            }
            if exists {
                joins.narrowed.extend(subqueries.into_iter().flat_map(|shape| shape.narrows));
            }
        }
    }

    fn relation(&mut self, factor: &mut TableFactor, joins: &mut Joins) {
        let is_target = std::mem::take(&mut self.expects_target);
        let (mut shape, alias) = match factor {
            TableFactor::NestedJoin { table_with_joins, alias: None } if !is_target => {
                return self.from(table_with_joins, joins);
            }
            TableFactor::Table { args: None, .. } => self.table(factor, is_target),
            _ if is_target => {
                return self.refuse_unknown("a write to something other than a table");
            }
            TableFactor::Derived { subquery, alias, .. } => {
                (self.query(subquery, Use::Rows), alias.clone())
            }
            TableFactor::Table { name, alias, .. } | TableFactor::Function { name, alias, .. } => {
                self.found.handled.insert(name.to_string());
                let alias = alias.clone();
                self.test(factor);
                (Shape::open(), alias)
            }
            TableFactor::UNNEST { alias, .. } | TableFactor::JsonTable { alias, .. } => {
                let alias = alias.clone();
                self.test(factor);
                (Shape::open(), alias)
            }
            _ => return self.refuse_unknown("an unusual entry in a FROM"),
        };
        let new_names = alias.iter().flat_map(|alias| &alias.columns).map(|column| &column.name);
        self.rename(&mut shape, new_names);
        let (id, name) = (self.next_id(), alias.map_or(Ident::new(""), |alias| alias.name));
        self.frame().relations.push(Relation { id, name, shape, is_optional: false });
    }

    /// A table, or a query that a WITH has named.
    fn table(&mut self, factor: &mut TableFactor, is_target: bool) -> (Shape, Option<TableAlias>) {
        let mut bare = factor.clone();
        let TableFactor::Table { name, alias, .. } = &mut bare else {
            return (Shape::open(), None);
        };
        let own_name = name.0.last().and_then(|part| part.as_ident()).cloned();
        let own_name = own_name.unwrap_or(Ident::new(""));
        let unaliased =
            TableAlias { explicit: true, name: own_name.clone(), columns: Vec::new(), at: None };
        let (name, alias) = (name.clone(), alias.take().unwrap_or(unaliased));

        let named = (self.named.iter_mut().rev())
            .find(|named| !is_target && name.0.len() == 1 && same(&named.name, &own_name.value));
        let (shape, replacement) = if let Some(named) = named {
            self.found.mixes_rows |= std::mem::replace(&mut named.is_used, true);
            (named.shape.clone(), Some(named.unique.clone()))
        } else {
            let reading = self.read(&name, &bare.to_string(), is_target);
            if is_target {
                self.target =
                    Some(Target { alias: alias.name.clone(), narrowed_by: reading.narrowed_by });
            }
            (reading.shape, reading.replacement)
        };
        self.found.handled.insert(replacement.clone().unwrap_or(name.to_string()));
        if let Some(replacement) = replacement {
            *factor = plain_table(replacement, alias.clone());
        }
        (shape, Some(alias))
    }
}
