//! An expression: its subqueries, and what it does with masked columns.

use std::ops::ControlFlow;

use sqlparser::ast::{
    BinaryOperator, DuplicateTreatment, Expr, Function, FunctionArg, FunctionArgExpr,
    FunctionArguments, InTarget, Query, VisitMut, VisitorMut, WindowType,
};

use super::{
    Unmasked, Walker,
    joins::Key,
    query::Use,
    shape::{Column, Shape, Used, same},
};
use crate::sql::{as_parameter, each_expression, last_name, verbatim};

/// The databases' own, but for those that end in `agg` or have a WITHIN GROUP.
const AGGREGATES: &str = "sum total count avg min max group_concat std stddev stddev_pop stddev_samp \
                          variance var_pop var_samp corr covar_pop covar_samp mode median any_value \
                          every bool_or bool_and bit_and bit_or bit_xor";

#[derive(Default)]
pub(super) struct Seen {
    pub used: Used,
    pub subqueries: Vec<Shape>,
    pub aggregates: bool,
    pub has_window: bool,
}

struct Scan<'w, 'a> {
    walker: &'w mut Walker<'a>,
    seen: Seen,
    /// How many subqueries deep the visit is. Each has had a walk of its own.
    depth: usize,
    /// The next column is only tested for NULL, which a mask doesn't change.
    expects_null_test: bool,
    /// What is done with the next subquery's result.
    expects: Subquery,
}

#[derive(Default)]
enum Subquery {
    #[default]
    Value,
    /// As in `id IN (SELECT …)`, which is a join.
    List(Option<Key>),
    Exists,
}

impl<'a> Walker<'a> {
    pub(super) fn scan(&mut self, node: &mut impl VisitMut) -> Seen {
        let mut scan = Scan {
            walker: self,
            seen: Seen::default(),
            depth: 0,
            expects_null_test: false,
            expects: Subquery::Value,
        };
        let _ = node.visit(&mut scan);
        scan.seen
    }

    /// For a clause that picks rows. Returns its subqueries.
    pub(super) fn test(&mut self, node: &mut impl VisitMut) -> Vec<Shape> {
        let seen = self.scan(node);
        if let Some(masked) = seen.used.masked {
            self.refuse_masked("searches or computes with", &masked);
        }
        // A write that went by masked values would change the wrong rows, or store them.
        if self.target.is_some() {
            self.unmask(&seen.used.sources, Unmasked::Key);
        }
        seen.subqueries
    }

    /// For a column by which rows are told apart or matched.
    pub(super) fn match_by(&mut self, column: &Column, verb: &str) {
        self.unmask(&column.sources, Unmasked::Key);
        if let Some(masked) = &column.masked {
            self.refuse_masked(verb, masked);
        }
    }
}

fn is_column(expression: &Expr) -> bool {
    matches!(expression, Expr::Identifier(_) | Expr::CompoundIdentifier(_))
}

impl Scan<'_, '_> {
    fn match_by(&mut self, expression: &Expr) {
        let sources = self.walker.used(expression).sources;
        self.walker.unmask(&sources, Unmasked::Key);
    }

    /// Whether it may be, or is, a value that `"*"` masks.
    fn may_be_masked(&self, expression: &Expr) -> bool {
        let cover = self.walker.job.guard.cover(&[]);
        let mut has_one = false;
        each_expression(expression, |part| {
            if let Expr::Value(value) = part {
                has_one |= value
                    .value
                    .clone()
                    .into_string()
                    .is_some_and(|text| cover.apply(&text).is_some());
            }
        });
        has_one || !self.walker.used(expression).sources.is_empty()
    }

    fn function(&mut self, function: &Function) {
        let name = last_name(&function.name);
        let FunctionArguments::List(list) = &function.args else { return };
        let is_aggregate = (AGGREGATES.split_whitespace().any(|known| known == name)
            && (list.args.len() == 1 || !["min", "max"].contains(&name.as_str())))
            || name.ends_with("agg")
            || name.starts_with("regr_")
            || name.contains("_group_")
            || !function.within_group.is_empty();
        self.seen.aggregates |= is_aggregate && function.over.is_none();
        self.seen.has_window |= function.over.is_some();
        self.walker.frame().aggregates |= self.seen.aggregates;
        if let Some(window) = &function.over {
            let keys = match window {
                WindowType::WindowSpec(window) => window.partition_by.clone(),
                WindowType::NamedWindow(_) => Vec::new(),
            };
            for key in &keys {
                self.match_by(key);
            }
            self.walker.frame().partitions.push(keys);
        }
        let is_distinct = list.duplicate_treatment == Some(DuplicateTreatment::Distinct);
        for argument in &list.args {
            match argument {
                FunctionArg::Unnamed(FunctionArgExpr::Expr(value)) if is_distinct => {
                    self.match_by(value)
                }
                FunctionArg::Unnamed(FunctionArgExpr::Expr(value)) => {
                    self.expects_null_test = name == "count" && is_column(value);
                }
                FunctionArg::Unnamed(FunctionArgExpr::QualifiedWildcard(table)) => {
                    self.whole_row(&last_name(table));
                }
                _ => {}
            }
        }
    }

    /// A row as one value has the masks that are applied by then, and no others.
    fn whole_row(&mut self, table: &str) {
        let exposed = (self.walker.relations())
            .filter(|relation| same(&relation.name.value, table))
            .find_map(|relation| relation.shape.columns.iter().find(|column| column.is_exposed));
        if let Some(name) = exposed.map(|column| column.name.clone()) {
            self.walker.refuse_masked("takes a whole row that has", &name);
        }
    }

    fn column(&mut self, expression: &mut Expr) {
        let is_null_test = std::mem::take(&mut self.expects_null_test);
        let (relation, column) = self.walker.resolve(expression);
        self.seen.used.add(relation, column.filter(|_| !is_null_test));
        match (column, &*expression) {
            (Some(column), _) if column.is_exposed && !is_null_test && !self.walker.is_survey => {
                let cover = column.cover.clone();
                *expression = verbatim(cover.sql(&expression.to_string(), self.walker.bound));
            }
            (None, Expr::Identifier(name)) => self.whole_row(&name.value.clone()),
            _ => {}
        }
    }
}

impl VisitorMut for Scan<'_, '_> {
    type Break = ();

    fn pre_visit_query(&mut self, query: &mut Query) -> ControlFlow<()> {
        self.depth += 1;
        if self.depth > 1 {
            return ControlFlow::Continue(());
        }
        let role = std::mem::take(&mut self.expects);
        let mut shape = self.walker.query(query, Use::Value);
        self.walker.found.mixes_rows = true;
        if let Subquery::List(listed) = &role {
            self.walker.unmask(&shape.sources(), Unmasked::Key);
            if let Some(listed) = listed {
                self.walker.tie_list(listed, &mut shape);
            }
        }
        self.walker.require_narrowed(&shape);
        for column in shape.columns.iter().filter(|_| !matches!(role, Subquery::Exists)) {
            self.seen.used.add(None, Some(column));
        }
        self.seen.subqueries.push(shape);
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, _: &mut Query) -> ControlFlow<()> {
        self.depth -= 1;
        ControlFlow::Continue(())
    }

    fn pre_visit_expr(&mut self, expression: &mut Expr) -> ControlFlow<()> {
        match &*expression {
            _ if self.depth > 0 => {}
            Expr::IsNull(value) | Expr::IsNotNull(value) => {
                self.expects_null_test = is_column(value)
            }
            Expr::Exists { .. } => self.expects = Subquery::Exists,
            Expr::In { expr, target: InTarget::Subquery(_), .. } => {
                self.match_by(expr);
                if !self.walker.used(expr).relations.is_empty()
                    && crate::sql::tables(expr).is_empty()
                {
                    self.expects = Subquery::List(self.walker.listed(expr));
                }
            }
            Expr::In { target: InTarget::List(list), .. }
                if list.iter().all(|value| !self.may_be_masked(value)) => {}
            Expr::In { target: InTarget::List(_), .. } => self.match_by(expression),
            Expr::BinaryOp { left, op: BinaryOperator::Eq | BinaryOperator::NotEq, right }
                if self.may_be_masked(left) && self.may_be_masked(right) =>
            {
                self.match_by(expression);
            }
            Expr::In { .. } | Expr::MatchAgainst { .. } => {
                self.walker.refuse_unknown("an IN over a table, or a MATCH");
            }
            Expr::QualifiedWildcard(table, _) => self.whole_row(&last_name(table)),
            Expr::Function(function) => self.function(function),
            Expr::Value(_) if as_parameter(expression) == Some("scope") => {
                self.walker.frame().has_scope = true;
            }
            _ => {}
        }
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expression: &mut Expr) -> ControlFlow<()> {
        if self.depth == 0 && is_column(expression) {
            self.column(expression);
        }
        ControlFlow::Continue(())
    }
}
