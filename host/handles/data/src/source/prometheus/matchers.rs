//! Putting filters into PromQL as label matchers, wherever that leaves its meaning as it is.

use haft_types::ToolError;
use promql_parser::{
    label::{MatchOp, Matcher},
    parser::{self, Expr, LabelModifier, VectorMatchCardinality, value::ValueType},
};

use crate::{
    define::Measure,
    filter::Filter,
    tally::{Ask, Keys},
};

/// These make series of their own, or labels that their arguments lack.
const MAKE_SERIES: [&str; 5] = ["absent", "absent_over_time", "scalar", "vector", "info"];

/// `query`, for just the series that the scope and the filters keep. The parser knows only
/// Prometheus's own PromQL, so any other is sent as it is.
pub(super) fn narrow(
    query: &str,
    measure: &Measure,
    scope: &[(String, Filter)],
    ask: &Ask,
) -> Result<String, ToolError> {
    let parsed = parser::parse(query).ok().filter(|_| !scope.is_empty() || !ask.filters.is_empty());
    let Some(mut expression) = parsed else { return Ok(query.into()) };
    for (index, (dimension, filter)) in scope.iter().chain(&ask.filters).enumerate() {
        let label = measure.expression(dimension).unwrap_or_default();
        let is_scope = index < scope.len();
        // Prometheus would match what a mask hides.
        if !is_scope
            && filter.is_partial()
            && !measure.label_cover(dimension, &ask.guard).is_empty()
        {
            continue;
        }
        let mut narrowing =
            Narrowing { label, matchers: matchers(label, filter), reads_others: false };
        narrowing.enter(&mut expression);
        if is_scope && narrowing.reads_others {
            return Err(ToolError::denied(format!(
                "you may see only some values of `{dimension}`, and the PromQL of `{}` computes \
                 with a total over all of them. The operator must keep that label on both sides, as \
                 in `sum by ({label})`.",
                measure.name
            )));
        }
    }
    Ok(expression.to_string())
}

/// A series without a label matches as if it were empty.
fn matchers(label: &str, filter: &Filter) -> Vec<Matcher> {
    let any = |values: &Keys| {
        values
            .iter()
            .map(|value| regex::escape(value.as_deref().unwrap_or("")))
            .collect::<Vec<_>>()
            .join("|")
    };
    let by_pattern = |operator: fn(regex::Regex) -> MatchOp, pattern: String| {
        Some(Matcher::new(operator(regex::Regex::new(&pattern).ok()?), label, &pattern))
    };
    let listed = filter.one_of.as_ref().and_then(|values| match &values[..] {
        [only] => Some(Matcher::new(MatchOp::Equal, label, only.as_deref().unwrap_or(""))),
        _ => by_pattern(MatchOp::Re, any(values)),
    });
    let others = by_pattern(MatchOp::NotRe, any(&filter.not)).filter(|_| !filter.not.is_empty());
    let prefixes = any(&filter.prefix.iter().cloned().map(Some).collect());
    let started = by_pattern(MatchOp::Re, format!("(?s:{prefixes})(?s:.*)"))
        .filter(|_| !filter.prefix.is_empty());
    [listed, others, started].into_iter().flatten().collect()
}

struct Narrowing<'a> {
    label: &'a str,
    matchers: Vec<Matcher>,
    /// A series that is kept is computed with a total that isn't narrowed.
    reads_others: bool,
}

fn parts(expression: &Expr) -> Vec<&Expr> {
    match expression {
        Expr::Aggregate(aggregate) => vec![&aggregate.expr],
        Expr::Unary(unary) => vec![&unary.expr],
        Expr::Paren(paren) => vec![&paren.expr],
        Expr::Subquery(subquery) => vec![&subquery.expr],
        Expr::Binary(binary) => vec![&binary.lhs, &binary.rhs],
        Expr::Call(call) => call.args.args.iter().map(|argument| &**argument).collect(),
        _ => Vec::new(),
    }
}

fn has_total(expression: &Expr) -> bool {
    match expression {
        Expr::Aggregate(_) => true,
        Expr::Call(call) if call.func.name == "scalar" => true,
        other => parts(other).into_iter().any(has_total),
    }
}

impl Narrowing<'_> {
    /// Whether series are told apart by the label, under `by`, `without`, `on` or `ignoring`.
    fn is_kept(&self, modifier: &LabelModifier) -> bool {
        modifier.is_include() == modifier.labels().labels.iter().any(|label| label == self.label)
    }

    fn enter(&mut self, expression: &mut Expr) {
        if expression.value_type() == ValueType::Scalar {
            self.reads_others |= has_total(expression);
            return;
        }
        match expression {
            Expr::VectorSelector(selector) => self.add(&mut selector.matchers),
            Expr::MatrixSelector(range) => self.add(&mut range.vs.matchers),
            Expr::Unary(unary) => self.enter(&mut unary.expr),
            Expr::Paren(paren) => self.enter(&mut paren.expr),
            Expr::Subquery(subquery) => self.enter(&mut subquery.expr),
            Expr::Aggregate(aggregate) => {
                let makes_it = matches!(aggregate.param.as_deref(), Some(Expr::StringLiteral(made)) if made.val == self.label);
                if aggregate.modifier.as_ref().is_some_and(|modifier| self.is_kept(modifier))
                    && !makes_it
                {
                    self.enter(&mut aggregate.expr);
                }
            }
            Expr::Call(call) => {
                let makes_it = call.func.name.starts_with("label_")
                    && matches!(call.args.args.get(1).map(|made| &**made), Some(Expr::StringLiteral(made)) if made.val == self.label);
                let uses_it_up = call.func.name.starts_with("histogram_") && self.label == "le";
                if !makes_it && !uses_it_up && !MAKE_SERIES.contains(&call.func.name) {
                    for argument in &mut call.args.args {
                        self.enter(argument);
                    }
                }
            }
            Expr::Binary(binary) => {
                let modifier = binary.modifier.clone().unwrap_or_default();
                let Some(matching) = modifier.matching.filter(|matching| !self.is_kept(matching))
                else {
                    self.enter(&mut binary.lhs);
                    return self.enter(&mut binary.rhs);
                };
                let copies_it = modifier
                    .card
                    .labels()
                    .is_some_and(|copied| copied.labels.iter().any(|label| label == self.label));
                let is_from_left = match modifier.card {
                    VectorMatchCardinality::ManyToOne(_) => !copies_it,
                    VectorMatchCardinality::OneToMany(_) => copies_it,
                    VectorMatchCardinality::ManyToMany if binary.op.to_string() != "or" => true,
                    _ => return,
                };
                let (own, other) = if is_from_left {
                    (&mut binary.lhs, &binary.rhs)
                } else {
                    (&mut binary.rhs, &binary.lhs)
                };
                let is_joined = matching.is_include() && !matching.labels().labels.is_empty();
                self.reads_others |= !is_joined && has_total(other);
                self.enter(own);
            }
            _ => {}
        }
    }

    /// A selector may have only one matcher for its name.
    fn add(&self, matchers: &mut promql_parser::label::Matchers) {
        if self.label != "__name__" {
            *matchers =
                self.matchers.iter().cloned().fold(matchers.clone(), |all, one| all.append(one));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_matcher_goes_only_where_it_leaves_the_result_as_it_is() {
        for (query, expected, reads_others) in [
            ("sum by (pod) (rate(a[5m])) / b", "sum by (pod) (rate(a{M}[5m])) / b{M}", false),
            ("sum(a)", "sum(a)", false),
            ("topk(3, a)", "topk(3, a)", false),
            ("sum without (pod) (a)", "sum without (pod) (a)", false),
            ("a * on (node) group_left (pod) b", "a * on (node) group_left (pod) b{M}", false),
            ("a / on () group_left () sum(a)", "a{M} / on () group_left () sum(a)", true),
            ("a / scalar(sum(a))", "a{M} / scalar(sum(a))", true),
            (
                r#"label_replace(a, "pod", "$1", "x", "(.*)")"#,
                r#"label_replace(a, "pod", "$1", "x", "(.*)")"#,
                false,
            ),
        ] {
            let filter = Filter::exactly(&["a.b".into(), "c\"}".into()]);
            let mut narrowing =
                Narrowing { label: "pod", matchers: matchers("pod", &filter), reads_others: false };
            let mut expression = parser::parse(query).unwrap();
            narrowing.enter(&mut expression);
            assert_eq!(expression.to_string(), expected.replace('M', r#"pod=~"a\\.b|c\"\\}""#));
            assert_eq!(narrowing.reads_others, reads_others, "{query}");
        }
    }
}
