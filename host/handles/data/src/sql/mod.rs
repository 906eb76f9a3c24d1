//! The SQL that an operator writes: reading it, and the ways in which the databases differ.

mod arithmetic;
mod text;

pub(crate) use arithmetic::Arithmetic;
use sqlparser::{
    ast::{Expr, FunctionArg, FunctionArgExpr, FunctionArguments, Ident},
    dialect::{MySqlDialect, PostgreSqlDialect, SQLiteDialect},
};
pub(crate) use text::{column_names, expression, names, parameters, tables};

/// Stands on both sides of what is yet to be filled in, in SQL that is being put together. An
/// operator's SQL never has one.
pub(crate) const MARK: char = '\0';

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Dialect {
    Sqlite,
    Postgres,
    Mysql,
}

impl Dialect {
    fn grammar(self) -> &'static dyn sqlparser::dialect::Dialect {
        match self {
            Self::Sqlite => &SQLiteDialect {},
            Self::Postgres => &PostgreSqlDialect {},
            Self::Mysql => &MySqlDialect {},
        }
    }

    pub(crate) fn quote(self, name: &str) -> String {
        let mark = if self == Self::Mysql { "`" } else { "\"" };
        format!("{mark}{}{mark}", name.replace(mark, &mark.repeat(2)))
    }

    pub(crate) fn cast_to_text(self, expression: &str) -> String {
        format!("CAST({expression} AS {})", if self == Self::Mysql { "CHAR" } else { "TEXT" })
    }

    /// As text that equals only the same bytes, whatever its column's collation.
    pub(crate) fn exact_text(self, expression: &str) -> String {
        let text = self.cast_to_text(expression);
        match self {
            Self::Sqlite => format!("{text} COLLATE BINARY"),
            Self::Postgres => text,
            Self::Mysql => format!("CAST({text} AS BINARY)"),
        }
    }
}

/// One spelling for `Order Date`, `"order_date"` and ` ORDER-DATE `.
pub(crate) fn plain_name(text: &str) -> String {
    let words: Vec<_> =
        text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    words.join("_").to_lowercase()
}

/// SQL that the host wrote, to stand in a parsed statement. It is printed as it is.
pub(crate) fn verbatim(sql: String) -> Expr {
    Expr::Identifier(Ident::new(sql))
}

/// Without the brackets around it.
pub(crate) fn unwrapped(mut expression: &Expr) -> &Expr {
    while let Expr::Nested(inner) = expression {
        expression = inner;
    }
    expression
}

/// The table, if it is given, and the name of an expression that is just a column.
pub(crate) fn as_column(expression: &Expr) -> Option<(Option<&Ident>, &Ident)> {
    match unwrapped(expression) {
        Expr::Identifier(name) => Some((None, name)),
        Expr::CompoundIdentifier(parts) => match &parts[..] {
            [.., table, name] => Some((Some(table), name)),
            _ => None,
        },
        _ => None,
    }
}

/// The name of an expression that is just a parameter, without its colon.
pub(crate) fn as_parameter(expression: &Expr) -> Option<&str> {
    match unwrapped(expression) {
        Expr::Value(value) => match &value.value {
            sqlparser::ast::Value::Placeholder(name) => Some(name.trim_matches([':', MARK])),
            _ => None,
        },
        _ => None,
    }
}

/// Of an expression that is a call of one of these functions.
pub(crate) fn first_argument<'e>(expression: &'e Expr, functions: &[&str]) -> Option<&'e Expr> {
    let Expr::Function(function) = unwrapped(expression) else { return None };
    let FunctionArguments::List(list) = &function.args else { return None };
    match list.args.first()? {
        FunctionArg::Unnamed(FunctionArgExpr::Expr(first)) => {
            functions.contains(&last_name(&function.name).as_str()).then_some(first)
        }
        _ => None,
    }
}

/// In lower case, and without its schema.
pub(crate) fn last_name(name: &sqlparser::ast::ObjectName) -> String {
    let last = name.0.last().and_then(|part| part.as_ident());
    last.map(|name| name.value.to_lowercase()).unwrap_or_default()
}

/// Calls `look` with each expression in `node`, the outer ones first.
pub(crate) fn each_expression(node: &impl sqlparser::ast::Visit, mut look: impl FnMut(&Expr)) {
    let _ = sqlparser::ast::visit_expressions(node, |expression| {
        look(expression);
        std::ops::ControlFlow::<()>::Continue(())
    });
}

/// Calls `change` with each expression in `node`, the inner ones first.
pub(crate) fn change_expressions(
    node: &mut impl sqlparser::ast::VisitMut,
    mut change: impl FnMut(&mut Expr),
) {
    let _ = sqlparser::ast::visit_expressions_mut(node, |expression| {
        change(expression);
        std::ops::ControlFlow::<()>::Continue(())
    });
}
