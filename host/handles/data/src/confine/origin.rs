//! Tracing a scoped dimension to the place where it can be narrowed.
//!
//! If a view has `lower(trim(region)) AS region`, its table is narrowed by that same expression.

use sqlparser::ast::Expr;

use super::{Rule, Unmasked, Walker, shape::Column};
use crate::sql::{
    as_column, change_expressions, each_expression, first_argument, tables, unwrapped,
};

#[derive(Clone)]
pub(super) struct Origin {
    /// In the columns of its place.
    pub expression: Expr,
    pub place: Producer,
}

#[derive(Clone)]
pub(super) enum Producer {
    /// One read of the table that has this name.
    Read(usize, String),
    Select {
        id: usize,
        /// Where its columns come from.
        under: Vec<Origin>,
        /// Whether `under` gives the same value. It doesn't for `coalesce(c.region, 'none')` after
        /// a LEFT JOIN: there, narrowing `c` would move others' rows into the region `none`.
        descends: bool,
    },
}

impl Producer {
    fn id(&self) -> usize {
        let (Self::Read(id, _) | Self::Select { id, .. }) = self;
        *id
    }
}

/// The column that it does no more than tidy. It is NULL when that is.
pub(super) fn tidied(expression: &Expr) -> Option<&Expr> {
    const TIDIERS: [&str; 9] =
        ["lower", "upper", "btrim", "ltrim", "rtrim", "left", "lpad", "replace", "haft_castable"];
    match unwrapped(expression) {
        Expr::Cast { expr, .. }
        | Expr::Trim { expr, .. }
        | Expr::Substring { expr, .. }
        | Expr::Collate { expr, .. } => tidied(expr),
        function @ Expr::Function(_) => tidied(first_argument(function, &TIDIERS)?),
        other => as_column(other).map(|_| other),
    }
}

/// `expression`, with each column in it replaced.
fn substitute(expression: &Expr, replacement: impl Fn(&Expr) -> Expr) -> Expr {
    let mut whole = expression.clone();
    change_expressions(&mut whole, |part| {
        if matches!(part, Expr::Identifier(_) | Expr::CompoundIdentifier(_)) {
            let new = replacement(part);
            *part = if as_column(&new).is_some() { new } else { Expr::Nested(new.into()) };
        }
    });
    whole
}

impl Origin {
    /// The origin of `outer`, whose one column has this origin.
    fn within(&self, outer: &Expr) -> Self {
        let mut place = self.place.clone();
        if let Producer::Select { under, descends, .. } = &mut place {
            *descends &= tidied(outer).is_some();
            if *descends {
                *under = under.iter().map(|origin| origin.within(outer)).collect();
            }
        }
        Self { expression: substitute(outer, |_| self.expression.clone()), place }
    }
}

impl Walker<'_> {
    /// Of an expression in the SELECT `id`. There is none if a column of it isn't in sight.
    pub(super) fn origins(&self, expression: &Expr, id: usize) -> Vec<Origin> {
        let here = |under, descends| {
            vec![Origin {
                expression: expression.clone(),
                place: Producer::Select { id, under, descends },
            }]
        };
        if !tables(expression).is_empty() {
            return here(Vec::new(), false);
        }
        let mut columns = Vec::<&Column>::new();
        let mut is_optional = false;
        let mut is_known = true;
        each_expression(expression, |part| match self.resolve(part) {
            (Some(relation), Some(column)) => {
                is_optional |= relation.is_optional;
                if !columns.iter().any(|known| std::ptr::eq(*known, column)) {
                    columns.push(column);
                }
            }
            (relation, _) => is_known &= relation.is_some() || as_column(part).is_none(),
        });
        if !is_known {
            return Vec::new();
        }
        let all: Vec<_> = columns.iter().flat_map(|column| column.origins.clone()).collect();
        let is_one_read = columns.iter().all(|column| column.origins.len() == 1)
            && all.iter().all(
                |origin| matches!(origin.place, Producer::Read(id, _) if id == all[0].place.id()),
            );
        let traced = match columns[..] {
            _ if all.is_empty() || self.used(expression).relations.len() > 1 => {
                return here(all, false);
            }
            [_] => all.iter().map(|origin| origin.within(expression)).collect(),
            _ if is_one_read => {
                let own = |part: &Expr| {
                    let origin = self.resolve(part).1.map(|column| &column.origins[0].expression);
                    origin.unwrap_or(part).clone()
                };
                vec![Origin {
                    expression: substitute(expression, own),
                    place: all[0].place.clone(),
                }]
            }
            _ => return here(all, false),
        };
        if is_optional { here(traced, tidied(expression).is_some()) } else { traced }
    }

    /// In the survey: plans to narrow whatever the scoped dimensions come from in the SELECT `id`.
    pub(super) fn trace_scope(&mut self, id: usize, is_stated: bool) {
        for (dimension, scoped) in self.job.scope.iter().enumerate() {
            let sources = self.used(&scoped.expression).sources;
            self.unmask(&sources, Unmasked::Key);
            for origin in self.origins(&scoped.expression, id) {
                match origin.place {
                    // The statement has its own condition here, and it may be in an ON.
                    Producer::Select { id: own, under, descends: true } if own == id => {
                        for origin in under {
                            self.plan_for(dimension, origin, is_stated);
                        }
                    }
                    _ => self.plan_for(dimension, origin, is_stated),
                }
            }
        }
    }

    fn plan_for(&mut self, dimension: usize, origin: Origin, is_stated: bool) {
        match origin.place {
            Producer::Read(id, table) => {
                let rule = Rule { expression: origin.expression, is_stated };
                let keep_stated = |known: &mut Rule| {
                    if is_stated && !known.is_stated {
                        *known = rule.clone();
                    }
                };
                self.plan
                    .by_read
                    .entry((dimension, id))
                    .and_modify(keep_stated)
                    .or_insert(rule.clone());
                self.plan
                    .by_table
                    .entry((dimension, table))
                    .and_modify(keep_stated)
                    .or_insert(rule.clone());
            }
            Producer::Select { id, under, descends } => {
                self.plan.by_select.entry((dimension, id)).or_insert(origin.expression);
                for origin in under {
                    if descends {
                        self.plan_for(dimension, origin, is_stated);
                    } else {
                        self.keep_whole(dimension, origin, is_stated);
                    }
                }
            }
        }
    }

    fn keep_whole(&mut self, dimension: usize, origin: Origin, is_stated: bool) {
        match origin.place {
            Producer::Read(id, _) => {
                let rule = Rule { expression: origin.expression, is_stated };
                self.plan.whole.insert((dimension, id), rule);
            }
            Producer::Select { under, .. } => {
                for origin in under {
                    self.keep_whole(dimension, origin, is_stated);
                }
            }
        }
    }
}
