//! A GROUP BY.

use sqlparser::ast::{Expr, GroupByExpr, Value};

use super::{
    Unmasked, Walker,
    query::Use,
    shape::{Column, same},
};
use crate::sql::plain_name;

impl Walker<'_> {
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

    /// The column that a key is, or else the result that it names.
    pub(super) fn grouped_by(&self, key: &Expr) -> Option<Column> {
        self.resolve(key).1.cloned().or_else(|| self.result_named(key))
    }

    /// In the caller's answer, groups that look the same once masked are merged. Anywhere else that
    /// would go unseen, and change other numbers. Returns the keys as they were written.
    pub(super) fn group(&mut self, group_by: &mut GroupByExpr, used_as: Use) -> Vec<Expr> {
        let GroupByExpr::Expressions(keys, _) = group_by else {
            self.refuse_unknown("GROUP BY ALL");
            return Vec::new();
        };
        let written = keys.clone();
        for key in keys.iter_mut() {
            let column = self.grouped_by(key);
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
        keys.extend(self.implied_keys(&written));
        written
    }

    /// PostgreSQL lets a table's primary key stand for its other columns. The query that replaces
    /// the table has no such key, so they must be named.
    fn implied_keys(&self, keys: &[Expr]) -> Vec<Expr> {
        let columns = keys.iter().filter_map(|key| self.grouped_by(key));
        let grouped: Vec<_> =
            columns.filter(|column| column.is_bare).flat_map(|key| key.sources).collect();
        let Some(frame) = self.frames.last() else { return Vec::new() };
        let mut implied = Vec::new();
        for relation in &frame.relations {
            let Some(primary) = &relation.shape.primary else { continue };
            if !primary.key.iter().all(|column| grouped.contains(column)) {
                continue;
            }
            for column in &relation.shape.columns {
                if (frame.has_wildcard || self.names.contains(&plain_name(&column.name)))
                    && !column.sources.iter().any(|source| primary.unordered.contains(source))
                {
                    let parts = vec![relation.name.clone(), self.identifier(&column.name)];
                    implied.push(Expr::CompoundIdentifier(parts));
                }
            }
        }
        implied
    }
}
