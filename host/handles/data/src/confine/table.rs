//! One read of one table, narrowed and masked.

use sqlparser::ast::{Expr, Ident, ObjectName};

use super::{
    Probe, Rule, Unmasked, Walker,
    origin::{Origin, Producer},
    shape::{Column, Primary, Reach, Shape, same},
};
use crate::{
    mask::Cover,
    source::{Holds, Schema},
    sql::{Dialect, as_column, column_names, last_name, plain_name},
};

/// How a table is to be read.
pub(super) struct Reading {
    pub shape: Shape,
    /// Each scoped dimension that it has, in its own columns.
    pub narrowed_by: Vec<(usize, Expr)>,
    /// A query to stand in its place, unless it needs none.
    pub replacement: Option<String>,
}

impl Walker<'_> {
    pub(super) fn identifier(&self, name: &str) -> Ident {
        Ident::with_quote(if self.bound.dialect == Dialect::Mysql { '`' } else { '"' }, name)
    }

    /// What narrows this read by one dimension, or else why nothing does.
    fn rule(
        &mut self,
        dimension: usize,
        read: usize,
        table: &str,
        schema: &Schema,
    ) -> Result<Expr, Reach> {
        let name = &self.job.scope[dimension].name;
        let own = schema.columns.iter().find(|(column, _)| plain_name(column) == *name);
        // A name alone doesn't make some other column the dimension, in a table that has that too.
        let counts = |rule: &&Rule| {
            rule.is_stated || own.is_none() || column_names(&rule.expression).contains(name)
        };
        if let Some(rule) = self.plan.by_read.get(&(dimension, read)).filter(counts) {
            return Ok(rule.expression.clone());
        }
        if self.plan.whole.get(&(dimension, read)).filter(counts).is_some() {
            return Err(Reach::Whole(table.into()));
        }
        if self.job.database.shared_tables.iter().any(|shared| same(shared, table)) {
            return Err(Reach::Free);
        }
        let of_table = self.plan.by_table.get(&(dimension, table.into())).filter(counts);
        let rule = of_table.map(|rule| rule.expression.clone()).or_else(|| {
            let column = &own?.0;
            // If another table's column of this name needs cleaning, so may this one.
            let alike = (self.plan.by_table.iter())
                .filter(|((of, _), rule)| {
                    *of == dimension && column_names(&rule.expression) == [name.clone()]
                })
                .min_by_key(|((_, table), _)| table);
            let own = Expr::Identifier(self.identifier(column));
            let mut expression = alike.map_or(own.clone(), |(_, rule)| rule.expression.clone());
            crate::sql::change_expressions(&mut expression, |part| {
                if as_column(part).is_some() {
                    *part = own.clone();
                }
            });
            Some(expression)
        });
        self.found.mixes_rows |= rule.is_some();
        rule.ok_or(Reach::Loose(table.into()))
    }

    /// The masked form of a column, with its own type where a mask leaves most of it as it is.
    fn masked(&mut self, column: &str, holds: &Holds, cover: &Cover) -> String {
        match holds {
            Holds::Document(kind) if !cover.named => {
                // A long number could be masked, which only a string may be.
                let quoted = match kind.as_str() {
                    "JSON" | "JSONB" => format!(
                        "regexp_replace({column}::jsonb::text, {}, {}, 'g')",
                        self.bound.text(
                            r#"((?:": |, |\[))(-?[0-9]{7,}(?:[.][0-9]+)?)(?=, ["0-9-]|[]}])"#
                        ),
                        self.bound.text(r#"\1"\2""#)
                    ),
                    _ => column.into(),
                };
                format!("CAST({} AS {kind})", cover.sql(&quoted, self.bound))
            }
            // It then compares with a number as the column does.
            Holds::Text if self.bound.dialect == Dialect::Sqlite => {
                format!("CAST({} AS TEXT)", cover.sql(column, self.bound))
            }
            _ => cover.sql(column, self.bound),
        }
    }

    /// `written` is the table as the statement has it, without its alias. One that `is_target` of
    /// a write can't be replaced, so its masks are applied at each use.
    pub(super) fn read(&mut self, name: &ObjectName, written: &str, is_target: bool) -> Reading {
        let read = self.next_id();
        let table = last_name(name);
        let schemas = self.schemas;
        let mut reading =
            Reading { shape: Shape::open(), narrowed_by: Vec::new(), replacement: None };
        let Some(schema) = schemas.get(&name.to_string()) else {
            self.found.missing.push(name.clone());
            self.refuse_unknown("a table whose columns aren't known");
            return reading;
        };
        reading.shape.is_open = false;
        let mut conditions = Vec::new();
        for (dimension, scoped) in self.job.scope.iter().enumerate() {
            let rule = self.rule(dimension, read, &table, schema);
            reading.shape.reach.push(rule.clone().err().unwrap_or(Reach::Narrowed));
            if let Err(Reach::Loose(_)) = rule {
                self.found.loose.insert((dimension, read), table.clone());
            }
            if let Ok(expression) = rule {
                conditions.push(self.bound.one_of(&format!("({expression})"), &scoped.allowed));
                reading.narrowed_by.push((dimension, expression));
            }
        }
        let rows = format!(
            "FROM {written} WHERE {}",
            [&["1 = 1".into()], &conditions[..]].concat().join(" AND ")
        );

        let mut items = Vec::new();
        let mut has_mask = false;
        let copies = self.job.copies(schema);
        let has = |name: &str| schema.columns.iter().any(|(own, _)| same(own, name));
        let rowid = ("rowid".to_owned(), Holds::Other);
        let needs_rowid = schema.has_rowid && self.names.contains(&rowid.0) && !has(&rowid.0);
        for (name, holds) in schema.columns.iter().chain(needs_rowid.then_some(&rowid)) {
            let quoted = self.bound.dialect.quote(name);
            let mut cover = self.job.guard.cover(&[name]);
            if copies.contains(&name.as_str()) {
                cover.add(&haft_types::Mask::All, true);
            }
            let unmasked = self.plan.unmasked.get(&(read, name.clone())).copied();
            // Its values are then those of the scope, which the caller knows.
            let is_scope = (reading.narrowed_by.iter())
                .any(|(_, rule)| as_column(rule).is_some_and(|(_, column)| column.value == *name));
            let mut column = Column {
                name: name.clone(),
                origins: vec![Origin {
                    expression: Expr::Identifier(self.identifier(name)),
                    place: Producer::Read(read, table.clone()),
                }],
                sources: vec![(read, name.clone())],
                is_bare: true,
                is_key: true,
                ties: Some(vec![(read, name.clone())]),
                is_implicit: needs_rowid && *name == rowid.0,
                ..Column::default()
            };
            let mut item = quoted.clone();
            match unmasked {
                _ if cover.is_empty() || is_scope => {}
                _ if !cover.named && *holds == Holds::Other => {}
                Some(Unmasked::Number) if !cover.named => {}
                Some(Unmasked::Key) if !cover.named => {
                    let [shown, stored] = [cover.sql(&quoted, self.bound), quoted.clone()]
                        .map(|value| self.bound.dialect.exact_text(&value));
                    let sql = format!("SELECT 1 {rows} AND {shown} <> {stored} LIMIT 1");
                    self.found.probes.push(Probe { column: name.clone(), sql });
                }
                _ => {
                    column.is_exposed = is_target || unmasked == Some(Unmasked::Counted);
                    if !column.is_exposed {
                        item = format!("{} AS {quoted}", self.masked(&quoted, holds, &cover));
                    }
                    column.masked = cover.named.then(|| name.clone());
                    column.cover = cover;
                    has_mask = true;
                }
            }
            items.push(item);
            reading.shape.columns.push(column);
        }
        if !self.is_survey && !is_target && (has_mask || !conditions.is_empty()) {
            let sources =
                |names: &[String]| names.iter().map(|name| (read, name.clone())).collect();
            reading.shape.primary = (!schema.primary_key.is_empty()).then(|| Primary {
                key: sources(&schema.primary_key),
                unordered: sources(&schema.unordered),
            });
            reading.replacement = Some(format!("(SELECT {} {rows})", items.join(", ")));
        }
        reading
    }
}
