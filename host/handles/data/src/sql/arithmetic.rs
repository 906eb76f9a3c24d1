//! Arithmetic as an analyst means it, whatever the database would make of it.
//!
//! SQLite and PostgreSQL give 19 for `1999 / 100`. SQLite also reads `'1,200.00'` as 1 and `'TRUE'`
//! as false, so there each such value passes through a function that converts it or refuses.

use std::ops::ControlFlow;

use sqlparser::ast::{
    BinaryOperator::{self, *},
    Expr, FunctionArg, FunctionArgExpr, FunctionArguments, Ident, Select, SelectItem,
    UnaryOperator, Value, VisitMut, VisitorMut,
};

use super::{Dialect, as_column, as_parameter, last_name, plain_name, unwrapped};
use crate::define::Kind;

/// These take a number, or a truth, first.
const TAKE_A_NUMBER: [&str; 8] = ["sum", "total", "avg", "round", "abs", "sign", "iif", "if"];

pub(crate) struct Arithmetic<'a> {
    pub dialect: Dialect,
    /// The plain names of the columns that SQLite holds as text.
    pub texts: Vec<String>,
    pub parameters: &'a [(String, Kind)],
    /// A statement that writes keeps the database's own division.
    pub divides_exactly: bool,
}

/// Puts `operand` in the place of `x` in `template`.
fn wrap(operand: &mut Expr, template: &str) {
    let mut wrapped = Dialect::Sqlite.expression(template).expect("each template is valid");
    super::change_expressions(&mut wrapped, |part| {
        if matches!(part, Expr::Identifier(name) if name.value == "x") {
            *part = std::mem::replace(operand, Expr::value(Value::Null));
        }
    });
    *operand = wrapped;
}

fn is_comparison(operator: &BinaryOperator) -> bool {
    matches!(operator, Eq | NotEq | Lt | LtEq | Gt | GtEq)
}

fn is_arithmetic(operator: &BinaryOperator) -> bool {
    matches!(operator, Plus | Minus | Multiply | Divide | Modulo)
}

impl Arithmetic<'_> {
    pub(crate) fn apply(&mut self, node: &mut impl VisitMut) {
        let _ = node.visit(self);
    }

    fn kind(&self, expression: &Expr) -> Option<Kind> {
        if let Some(name) = as_parameter(expression) {
            return self.parameters.iter().find(|(known, _)| known == name).map(|(_, kind)| *kind);
        }
        match unwrapped(expression) {
            Expr::Value(value) => match &value.value {
                Value::Boolean(_) => Some(Kind::Boolean),
                Value::Number(digits, _) if digits == "0" || digits == "1" => Some(Kind::Boolean),
                Value::Number(..) => Some(Kind::Number),
                _ => None,
            },
            Expr::UnaryOp { op: UnaryOperator::Minus, .. } => Some(Kind::Number),
            _ => None,
        }
    }

    /// Only a column or a computed value can be text. Conditions are left for indexes to serve.
    fn make_number(&self, operand: &mut Expr) {
        let may_be_text = match unwrapped(operand) {
            Expr::BinaryOp { op, .. } => matches!(op, StringConcat | Arrow | LongArrow),
            Expr::Value(value) => matches!(value.value, Value::SingleQuotedString(_)),
            Expr::Identifier(_) | Expr::CompoundIdentifier(_) | Expr::Subquery(_) => true,
            Expr::Function(_) | Expr::Case { .. } | Expr::Trim { .. } | Expr::Substring { .. } => {
                true
            }
            _ => false,
        };
        if may_be_text {
            wrap(operand, "haft_number(x)");
        }
    }

    /// SQLite would compare a column of text with a number as text, in which `'9' > '10'`.
    fn compare(&self, column: &mut Expr, is_ordered: bool, other: Option<Kind>) {
        let is_text = as_column(column)
            .is_some_and(|(_, name)| self.texts.contains(&plain_name(&name.value)));
        match other.filter(|_| is_text) {
            Some(Kind::Boolean | Kind::Integer | Kind::Number) if is_ordered => {
                self.make_number(column);
            }
            Some(Kind::Boolean) => wrap(column, "CAST(haft_truth(x) AS TEXT)"),
            _ => {}
        }
    }

    fn convert_text(&self, expression: &mut Expr) {
        match expression {
            Expr::BinaryOp { left, op, right } if is_arithmetic(op) || matches!(op, And | Or) => {
                self.make_number(left);
                self.make_number(right);
            }
            Expr::BinaryOp { left, op, right } if is_comparison(op) => {
                let is_ordered = !matches!(op, Eq | NotEq);
                self.compare(left, is_ordered, self.kind(right));
                self.compare(right, is_ordered, self.kind(left));
            }
            Expr::Between { expr, low, .. } => self.compare(expr, true, self.kind(low)),
            Expr::UnaryOp { op: UnaryOperator::Minus | UnaryOperator::Not, expr }
            | Expr::IsTrue(expr)
            | Expr::IsNotTrue(expr)
            | Expr::IsFalse(expr)
            | Expr::IsNotFalse(expr) => self.make_number(expr),
            Expr::Case { operand: None, conditions, .. } => {
                for case in conditions {
                    self.make_number(&mut case.condition);
                }
            }
            Expr::Cast { expr, data_type, .. } => {
                let name = data_type.to_string().to_uppercase();
                if ["INT", "REAL", "FLOA", "DOUB", "NUM", "DEC", "BOOL"]
                    .iter()
                    .any(|part| name.contains(part))
                {
                    wrap(expr, "haft_castable(x)");
                }
            }
            Expr::Function(function) => {
                if TAKE_A_NUMBER.contains(&last_name(&function.name).as_str())
                    && let FunctionArguments::List(list) = &mut function.args
                    && let Some(FunctionArg::Unnamed(FunctionArgExpr::Expr(first))) =
                        list.args.first_mut()
                {
                    self.make_number(first);
                }
                if let Some(condition) = &mut function.filter {
                    self.make_number(condition);
                }
            }
            _ => {}
        }
    }
}

impl VisitorMut for Arithmetic<'_> {
    type Break = ();

    /// SQLite names a result by its text, which is about to change.
    fn pre_visit_select(&mut self, select: &mut Select) -> ControlFlow<()> {
        for item in select.projection.iter_mut().filter(|_| self.dialect == Dialect::Sqlite) {
            if let SelectItem::UnnamedExpr(expr) = item
                && as_column(expr).is_none()
            {
                let alias = Ident::with_quote('`', expr.to_string().replace('`', ""));
                *item = SelectItem::ExprWithAlias { expr: expr.clone(), alias };
            }
        }
        ControlFlow::Continue(())
    }

    fn post_visit_select(&mut self, select: &mut Select) -> ControlFlow<()> {
        if self.dialect == Dialect::Sqlite
            && let Some(condition) = &mut select.selection
        {
            self.make_number(condition);
        }
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expression: &mut Expr) -> ControlFlow<()> {
        if self.dialect == Dialect::Sqlite {
            self.convert_text(expression);
        }
        if let Expr::BinaryOp { left, op: Divide, .. } = expression
            && self.divides_exactly
            && self.dialect != Dialect::Mysql
        {
            wrap(left, "(x) * 1.0");
        }
        ControlFlow::Continue(())
    }
}
