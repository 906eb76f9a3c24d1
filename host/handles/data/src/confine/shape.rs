//! What is known of the rows and columns that a table or a query gives.

use sqlparser::ast::{Expr, Ident};

use super::{Walker, joins::Tied, origin::Origin};
use crate::{
    mask::Cover,
    sql::{as_column, each_expression},
};

/// The number of one read of a table, and the name of a column in it.
pub(super) type Source = (usize, String);

#[derive(Clone, Default)]
pub(super) struct Column {
    pub name: String,
    /// One for each branch of a UNION. None is known of some columns.
    pub origins: Vec<Origin>,
    /// All that its values are computed from.
    pub sources: Vec<Source>,
    /// It is a table's column as it stands.
    pub is_bare: bool,
    /// Its values are those of tables' columns, at most tidied, so a join by it can tie rows.
    pub is_key: bool,
    /// The columns by which picking some of its values narrows all the tables that lack the scope.
    pub ties: Option<Vec<Source>>,
    /// It is SQLite's `rowid`, which a `*` leaves out.
    pub is_implicit: bool,
    /// The column with a mask of its own that this one shows, or is computed from.
    pub masked: Option<String>,
    pub cover: Cover,
    /// Its `cover` isn't applied yet, so each use must do that.
    pub is_exposed: bool,
}

/// Which rows a query can have, by one scoped dimension. Of two, the later one stands for both.
#[derive(Clone, Default, PartialEq, PartialOrd, Eq, Ord)]
pub(super) enum Reach {
    /// It reads only constants and shared tables.
    #[default]
    Free,
    Narrowed,
    /// It has every row of this table, which lacks the dimension. A join can narrow it.
    Loose(String),
    /// It has every row of this table, until the WHERE that the plan has for it.
    Whole(String),
}

#[derive(Clone, Default)]
pub(super) struct Shape {
    pub columns: Vec<Column>,
    /// It may have further columns, or have them in another order.
    pub is_open: bool,
    /// For each scoped dimension. What is left off is free.
    pub reach: Vec<Reach>,
    /// Each dimension, with a relation of an outer SELECT that it joins to narrowed rows.
    pub narrows: Vec<(usize, Tied)>,
    pub primary: Option<Primary>,
}

/// Of a PostgreSQL table.
#[derive(Clone)]
pub(super) struct Primary {
    pub key: Vec<Source>,
    /// The columns that rows can't be grouped by, such as those of the type `json`.
    pub unordered: Vec<Source>,
}

/// One entry of a FROM.
pub(super) struct Relation {
    pub id: usize,
    pub name: Ident,
    pub shape: Shape,
    /// An outer join gives NULLs in its place.
    pub is_optional: bool,
}

/// One SELECT.
#[derive(Default)]
pub(super) struct Frame {
    pub relations: Vec<Relation>,
    /// Its later clauses can name them.
    pub results: Vec<Column>,
    /// What each result was before it was masked.
    pub written: Vec<Expr>,
    /// The keys of each thing that mixes its rows: its groups, a window or a DISTINCT ON.
    pub partitions: Vec<Vec<Expr>>,
    pub aggregates: bool,
    pub has_wildcard: bool,
    pub has_scope: bool,
}

/// What an expression's columns come to.
#[derive(Default)]
pub(super) struct Used {
    pub relations: Vec<usize>,
    pub sources: Vec<Source>,
    pub masked: Option<String>,
}

pub(super) fn same(one: &str, other: &str) -> bool {
    one.to_lowercase() == other.to_lowercase()
}

impl Shape {
    pub(super) fn open() -> Self {
        Self { is_open: true, ..Self::default() }
    }

    pub(super) fn reach(&self, dimension: usize) -> Reach {
        self.reach.get(dimension).cloned().unwrap_or_default()
    }

    pub(super) fn column(&self, name: &str) -> Option<&Column> {
        self.columns.iter().find(|column| same(&column.name, name))
    }

    pub(super) fn sources(&self) -> Vec<Source> {
        self.columns.iter().flat_map(|column| column.sources.clone()).collect()
    }

    pub(super) fn has_only_keys(&self) -> bool {
        !self.is_open && self.columns.iter().all(|column| column.is_key)
    }

    /// What matching all its columns ties.
    pub(super) fn ties(&self) -> Option<Vec<Source>> {
        let each = self.columns.iter().filter_map(|column| column.ties.clone());
        each.reduce(|a, b| [a, b].concat()).filter(|_| !self.is_open)
    }

    pub(super) fn masked(&self) -> Option<String> {
        self.columns.iter().find_map(|column| column.masked.clone())
    }
}

impl Used {
    pub(super) fn add(&mut self, relation: Option<&Relation>, column: Option<&Column>) {
        let id = relation.map(|relation| relation.id);
        self.relations.extend(id.filter(|id| !self.relations.contains(id)));
        if let Some(column) = column {
            self.sources.extend(column.sources.iter().cloned());
            self.masked = self.masked.take().or(column.masked.clone());
        }
    }
}

impl Walker<'_> {
    pub(super) fn frame(&mut self) -> &mut Frame {
        self.frames.last_mut().expect("only a SELECT's parts ask for it")
    }

    /// Innermost first.
    pub(super) fn relations(&self) -> impl Iterator<Item = &Relation> {
        self.frames.iter().rev().flat_map(|frame| &frame.relations)
    }

    /// What an expression that is just a column names. Either part may be unknown.
    pub(super) fn resolve(&self, expression: &Expr) -> (Option<&Relation>, Option<&Column>) {
        let Some((table, name)) = as_column(expression) else { return (None, None) };
        if let Some(table) = table {
            let relation = self.relations().find(|each| same(&each.name.value, &table.value));
            return (relation, relation.and_then(|relation| relation.shape.column(&name.value)));
        }
        for frame in self.frames.iter().rev() {
            for relation in &frame.relations {
                if let Some(column) = relation.shape.column(&name.value) {
                    return (Some(relation), Some(column));
                }
            }
            if let Some(result) = frame.results.iter().find(|each| same(&each.name, &name.value)) {
                return (None, Some(result));
            }
        }
        (self.relations().find(|relation| relation.shape.is_open), None)
    }

    /// Changes nothing, and doesn't enter a subquery's own tables.
    pub(super) fn used(&self, expression: &Expr) -> Used {
        let mut used = Used::default();
        each_expression(expression, |part| {
            let (relation, column) = self.resolve(part);
            used.add(relation, column);
        });
        used
    }

    /// Gives the columns the names in `AS t(a, b)`.
    pub(super) fn rename<'n>(&mut self, shape: &mut Shape, names: impl Iterator<Item = &'n Ident>) {
        let names: Vec<_> = names.collect();
        if !names.is_empty() && shape.is_open {
            self.forget_columns(shape);
        }
        for (place, name) in names.into_iter().enumerate() {
            if place == shape.columns.len() {
                shape.columns.push(Column::default());
            }
            shape.columns[place].name.clone_from(&name.value);
        }
    }

    /// For when it isn't known which column goes where.
    pub(super) fn forget_columns(&mut self, shape: &mut Shape) {
        let exposed = shape.columns.iter().find(|column| column.is_exposed);
        if let Some(column) = shape.masked().or(exposed.map(|column| column.name.clone())) {
            self.refuse_masked("gives a new place, through a `*`, to", &column);
        }
        shape.columns.clear();
        shape.is_open = true;
    }

    pub(super) fn require_narrowed(&mut self, shape: &Shape) {
        for (scoped, reach) in self.job.scope.iter().zip(&shape.reach) {
            if let Reach::Loose(table) | Reach::Whole(table) = reach {
                self.refuse(format!(
                    "reads rows of `{table}` that can't be narrowed by `{}`. The operator must join \
                     it to a table that has that column or, if its rows are for everyone, list it \
                     in the database's `shared_tables`",
                    scoped.name
                ));
            }
        }
    }
}
