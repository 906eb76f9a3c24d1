//! A FROM: its tables and queries, and how they are joined.

use sqlparser::ast::{
    Ident, JoinConstraint, JoinOperator, ObjectName, TableAlias, TableFactor, TableWithJoins,
};

use super::{
    Walker,
    joins::{Joins, Key, Optional},
    query::Use,
    shape::{Relation, Shape, same},
    write::Target,
};
use crate::sql::last_name;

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
            if let (Some(one), Some(other)) = (Key::of(left, &one), Key::of(right, &other)) {
                joins.link([one, other], optional);
            }
            if one.is_implicit && other.is_implicit {
                self.refuse_unknown("a join by `rowid` with no ON");
            }
            for column in [one, other] {
                self.match_by(&column, "joins by");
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
        let id = self.next_id();
        let name = alias.map_or(Ident::new(""), |alias| alias.name);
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
        let name = name.clone();
        let alias = alias.take().unwrap_or(unaliased);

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
