//! A caller's values, kept apart from the SQL that uses them.

use sqlparser::ast::{Expr, Value, VisitMut};

use crate::{
    define::Kind,
    sql::{Dialect, MARK, as_parameter, change_expressions},
};

pub(crate) type Values = Vec<(Kind, Option<String>)>;

#[derive(Clone)]
pub(crate) struct Bound {
    pub dialect: Dialect,
    values: Values,
    /// What each of a statement's parameters stands for.
    parameters: Vec<(String, String)>,
}

/// What a database is sent.
pub(crate) struct Sql {
    pub text: String,
    pub values: Values,
}

impl From<String> for Sql {
    fn from(text: String) -> Self {
        Self { text, values: Vec::new() }
    }
}

impl Bound {
    pub(crate) fn new(dialect: Dialect) -> Self {
        Self { dialect, values: Vec::new(), parameters: Vec::new() }
    }

    /// Returns what stands for the value, in any place and any number of times. `None` is NULL.
    pub(crate) fn bind(&mut self, kind: Kind, value: Option<String>) -> String {
        self.values.push((kind, value));
        format!("{MARK}{}{MARK}", self.values.len() - 1)
    }

    pub(crate) fn text(&mut self, value: &str) -> String {
        self.bind(Kind::String, Some(value.into()))
    }

    /// Marks each `:name`, so that it can't be mistaken for the same in a string once it is printed.
    pub(crate) fn mark_parameters(node: &mut impl VisitMut) {
        change_expressions(node, |part| {
            if let Some(name) = as_parameter(part).filter(|_| matches!(part, Expr::Value(_))) {
                *part = Expr::value(Value::Placeholder(format!("{MARK}{name}{MARK}")));
            }
        });
    }

    pub(crate) fn define(&mut self, parameter: &str, sql: String) {
        self.parameters.push((parameter.into(), sql));
    }

    /// `draft` with the database's own placeholders, and just the values that it uses.
    pub(crate) fn finish(&self, draft: &str) -> Sql {
        let mut sql = Sql::from(String::new());
        let mut numbers = vec![0; self.values.len()];
        let fill = |(place, piece): (usize, &str)| match self
            .parameters
            .iter()
            .find(|(name, _)| name == piece)
        {
            _ if place % 2 == 0 => piece.into(),
            Some((_, sql)) => sql.clone(),
            None => format!("{MARK}{piece}{MARK}"),
        };
        let draft: String = draft.split(MARK).enumerate().map(fill).collect();
        for (place, piece) in draft.split(MARK).enumerate() {
            let Some(index) = piece.parse::<usize>().ok().filter(|_| place % 2 == 1) else {
                sql.text += piece;
                continue;
            };
            // MySQL's placeholders have no numbers, so each use is a value of its own.
            if numbers[index] == 0 || self.dialect == Dialect::Mysql {
                sql.values.push(self.values[index].clone());
                numbers[index] = sql.values.len();
            }
            let cast = match self.values[index].0 {
                Kind::String | Kind::Enum => "text",
                Kind::Integer => "bigint",
                Kind::Number => "numeric",
                Kind::Boolean => "boolean",
                Kind::Date => "date",
            };
            sql.text += &match self.dialect {
                Dialect::Sqlite => format!("?{}", numbers[index]),
                Dialect::Postgres => format!("(${}::text::{cast})", numbers[index]),
                Dialect::Mysql => "?".into(),
            };
        }
        sql
    }
}
