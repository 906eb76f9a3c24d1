//! A metric that is worked out from others: `formula = "revenue - cost"`, or a `ratio`.

use std::sync::Arc;

use haft_types::text::suggest;
use sqlparser::ast::{BinaryOperator, Expr, UnaryOperator, Value};

use super::{Catalog, Measure};
use crate::{sql::Dialect, tally::Aggregate};

/// With the formulas that it uses written out.
const MAX_TERMS: usize = 200;

pub(crate) enum Formula {
    Plain,
    Ratio,
    /// With its text.
    Computed(Term, String),
}

#[derive(Clone, Debug)]
pub(crate) enum Term {
    Number(f64),
    /// An index into the metric's parts.
    Part(usize),
    Operation(Box<Term>, BinaryOperator, Box<Term>),
}

impl Term {
    fn of(left: Self, operator: BinaryOperator, right: Self) -> Self {
        Self::Operation(left.into(), operator, right.into())
    }

    /// `None` if a part has no value, or a divisor is 0.
    pub(crate) fn value(&self, parts: &[Option<f64>]) -> Option<f64> {
        let (left, operator, right) = match self {
            Self::Number(number) => return Some(*number),
            Self::Part(index) => return parts[*index],
            Self::Operation(left, operator, right) => {
                (left.value(parts)?, operator, right.value(parts)?)
            }
        };
        let value = match operator {
            BinaryOperator::Plus => crate::tally::exact_sum([left, right]),
            BinaryOperator::Minus => crate::tally::exact_sum([left, -right]),
            BinaryOperator::Multiply => left * right,
            _ => left / right,
        };
        value.is_finite().then_some(value)
    }

    /// Whether its groups' values add up to the whole's, if its parts' do.
    pub(crate) fn adds_up(&self) -> bool {
        let is_number = |term: &Self| matches!(term, Self::Number(_));
        match self {
            Self::Number(_) => false,
            Self::Part(_) => true,
            Self::Operation(left, BinaryOperator::Plus | BinaryOperator::Minus, right) => {
                left.adds_up() && right.adds_up()
            }
            Self::Operation(left, operator, right) => {
                (left.adds_up() && is_number(right))
                    || (*operator == BinaryOperator::Multiply && is_number(left) && right.adds_up())
            }
        }
    }

    fn size(&self) -> usize {
        match self {
            Self::Operation(left, _, right) => left.size() + right.size(),
            _ => 1,
        }
    }

    fn renumbered(&self, places: &[usize]) -> Self {
        match self {
            Self::Number(_) => self.clone(),
            Self::Part(index) => Self::Part(places[*index]),
            Self::Operation(left, operator, right) => {
                Self::of(left.renumbered(places), operator.clone(), right.renumbered(places))
            }
        }
    }
}

type Parsed = Result<(Formula, Vec<Arc<Measure>>), String>;

fn unknown(name: &str, what: &str, catalog: &Catalog) -> String {
    let others = catalog.metrics.keys().map(String::as_str).filter(|known| *known != name);
    format!("`{name}` is not a metric, or {what}. {}", suggest(name, others))
}

fn of_one_calendar(formula: Formula, parts: Vec<Arc<Measure>>) -> Parsed {
    match parts.first() {
        None => Err("it names no metric".into()),
        Some(first) if parts.iter().all(|part| part.calendar == first.calendar) => {
            Ok((formula, parts))
        }
        Some(_) => Err("its parts differ in `timezone`, `week_start` or `fiscal_year_start`, so \
                        their periods wouldn't match"
            .into()),
    }
}

pub(super) fn ratio(names: &[String; 2], catalog: &Catalog) -> Parsed {
    let parts = names.iter().map(|name| match catalog.metrics.get(name) {
        Some(metric) if matches!(metric.formula, Formula::Plain) => Ok(metric.parts[0].clone()),
        _ => Err(unknown(
            name,
            "is itself a ratio or a formula, which only a `formula` can use",
            catalog,
        )),
    });
    of_one_calendar(Formula::Ratio, parts.collect::<Result<_, _>>()?)
}

pub(super) fn computed(text: &str, catalog: &Catalog) -> Parsed {
    let mut parts = Vec::new();
    let term = term(&Dialect::Postgres.expression(text)?, catalog, &mut parts)?;
    of_one_calendar(Formula::Computed(term, text.into()), parts)
}

fn term(
    expression: &Expr,
    catalog: &Catalog,
    parts: &mut Vec<Arc<Measure>>,
) -> Result<Term, String> {
    use BinaryOperator::{Divide, Minus, Multiply, Plus};
    let term = match expression {
        Expr::Nested(inner) => term(inner, catalog, parts)?,
        Expr::UnaryOp { op: UnaryOperator::Minus, expr } => {
            Term::of(Term::Number(-1.0), Multiply, term(expr, catalog, parts)?)
        }
        Expr::BinaryOp { left, op: op @ (Plus | Minus | Multiply | Divide), right } => {
            Term::of(term(left, catalog, parts)?, op.clone(), term(right, catalog, parts)?)
        }
        Expr::Value(value)
            if let Value::Number(digits, _) = &value.value
                && let Ok(number) = digits.parse() =>
        {
            Term::Number(number)
        }
        // A name with a dot, and one such as `user` that SQL has a meaning for, need no quotes.
        other => {
            let name = other.to_string();
            let name = name.trim_matches('"');
            let metric = catalog.metrics.get(name).ok_or_else(|| {
                unknown(name, "depends on this one. A formula has only metrics, numbers, + - * / and brackets", catalog)
            })?;
            let mut place = |part: &Arc<Measure>| {
                parts.iter().position(|known| known.name == part.name).unwrap_or_else(|| {
                    parts.push(part.clone());
                    parts.len() - 1
                })
            };
            let places: Vec<_> = metric.parts.iter().map(&mut place).collect();
            match &metric.formula {
                Formula::Plain => Term::Part(places[0]),
                Formula::Ratio => Term::of(Term::Part(places[0]), Divide, Term::Part(places[1])),
                Formula::Computed(term, _) => term.renumbered(&places),
            }
        }
    };
    if term.size() > MAX_TERMS {
        return Err(format!("written out, it has more than {MAX_TERMS} terms"));
    }
    Ok(term)
}

impl Measure {
    pub(crate) fn adds_up(&self) -> bool {
        matches!(self.aggregate, Aggregate::Sum | Aggregate::Count)
    }

    /// Its kind, and the same in words.
    pub(crate) fn kind(&self) -> (&'static str, String) {
        let (kind, words) = match self.aggregate {
            Aggregate::Sum => ("sum", "sum"),
            Aggregate::Count => ("count", "count"),
            Aggregate::CountDistinct => ("count_distinct", "distinct count"),
            Aggregate::Avg => ("avg", "average"),
            Aggregate::Min => ("min", "minimum"),
            Aggregate::Max => ("max", "maximum"),
            Aggregate::Last => ("last", "last value"),
            Aggregate::Percentile if self.percentile == 50.0 => ("median", "median"),
            Aggregate::Percentile => {
                return ("percentile", format!("percentile {}", self.percentile));
            }
        };
        (kind, words.into())
    }
}
