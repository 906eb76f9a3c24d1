//! Rewrites a statement so that it sees only what its caller may.
//!
//! Each table that is read gives way to a query of the rows in scope, with their values masked:
//!
//! ```sql
//! SELECT name FROM people UNION SELECT phone FROM people
//! -- Both `people` become:
//! (SELECT name, region, mask(phone) AS phone FROM people WHERE region IN ('north')) AS people
//! ```
//!
//! So nothing that a statement does can show more. The rest of this module sees to it that the
//! answer is also right, and refuses the statement where it wouldn't be: a sum of masked values
//! would be no leak, but it would be a wrong number.
//!
//! The statement is walked twice. The survey traces each scoped dimension, through views, to the
//! tables that it comes from, and makes a [`Plan`]. The second walk rewrites. `query`, `select`,
//! `from`, `group`, `expression` and `write` each walk their part of a statement, and `table` replaces
//! a table. `joins` and `narrow` see to the tables that lack a scoped dimension. `vet` looks at what
//! the walk can't see into: the database's own views and functions.

mod expression;
mod from;
mod group;
mod joins;
mod narrow;
mod origin;
mod query;
mod select;
mod shape;
mod table;
mod vet;
mod write;

use std::{
    collections::{HashMap, HashSet, hash_map::Entry},
    sync::Arc,
};

use haft_types::ToolError;
use shape::{Frame, Shape, Source};
use sqlparser::ast::{Expr, ObjectName, Statement};

use crate::{
    define::Database,
    guard::Guard,
    source::{Bound, Mode, Schema},
    sql,
    tally::Keys,
};

/// A metric or a statement, and who asks for it.
pub(crate) struct Job<'a> {
    pub name: &'a str,
    pub database: &'a Arc<Database>,
    pub guard: Guard,
    pub scope: Vec<Scoped>,
    /// For a metric, what each result of its SELECT is. A statement has none.
    pub items: Vec<Item>,
}

/// One dimension of a caller's scope.
pub(crate) struct Scoped {
    /// Its plain name.
    pub name: String,
    /// What gives its value, in the place of `:scope`.
    pub expression: Expr,
    pub allowed: Keys,
    /// A required parameter of the same name, whose value is checked against the scope.
    pub parameter: Option<String>,
}

impl Scoped {
    pub(crate) fn new(name: &str, expression: Expr, allowed: &[String]) -> Self {
        let allowed = allowed.iter().cloned().map(Some).collect();
        Self { name: sql::plain_name(name), expression, allowed, parameter: None }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Item {
    /// The time, or what is added up.
    Number,
    /// Its values are only counted, and so need no mask.
    Counted,
    Dimension,
    /// A dimension whose values must stay apart, as a balance's accounts must.
    Series,
}

pub(crate) struct Confined {
    /// For each result: whether a mask names it or what it comes from.
    pub is_masked: Vec<bool>,
    /// For each result: whether it is a table's column as it stands.
    pub is_bare: Vec<bool>,
    /// Whether filtering the unconfined statement's rows by the scope gives the same rows.
    pub is_row_wise: bool,
    probes: Vec<Probe>,
}

/// Looks for a value that `"*"` would mask, in a column that was left unmasked to be matched by.
struct Probe {
    column: String,
    sql: String,
}

/// How a dimension is worked out from one table's columns.
#[derive(Clone)]
struct Rule {
    expression: Expr,
    /// It was traced from a `:scope`, and not merely from the dimension's name.
    is_stated: bool,
}

/// Why a column is read without its mask.
#[derive(Clone, Copy, PartialEq, PartialOrd, Eq, Ord)]
enum Unmasked {
    /// It is masked wherever it is used, except by the count.
    Counted,
    /// Rows are matched or stored by it, which masked values would spoil. A probe shows that
    /// `"*"` finds nothing in it.
    Key,
    /// It is a metric's time or number, which `"*"` isn't about.
    Number,
}

/// What the survey found. Each key starts with the index of a scoped dimension, and each read and
/// each SELECT has the same number in both walks.
#[derive(Default)]
struct Plan {
    by_read: HashMap<(usize, usize), Rule>,
    /// For further reads of a table that has a rule.
    by_table: HashMap<(usize, String), Rule>,
    /// The dimension comes from several tables, or from an outer join, so a WHERE narrows it.
    by_select: HashMap<(usize, usize), Expr>,
    /// Reads that such a WHERE needs whole.
    whole: HashMap<(usize, usize), Rule>,
    unmasked: HashMap<Source, Unmasked>,
}

struct Walker<'a> {
    job: &'a Job<'a>,
    schemas: &'a HashMap<String, Schema>,
    plan: &'a mut Plan,
    bound: &'a mut Bound,
    /// The plain name of each column that the statement names.
    names: Vec<String>,
    is_survey: bool,
    last_id: usize,
    /// The named queries that are in sight, the innermost last.
    named: Vec<query::Named>,
    /// The SELECTs that are being walked, the innermost last.
    frames: Vec<Frame>,
    /// Set while the next table is the one that a statement writes.
    expects_target: bool,
    target: Option<write::Target>,
    found: Found,
}

#[derive(Default)]
struct Found {
    /// The first reason why the caller may not run it.
    refusal: Option<String>,
    /// Tables whose columns aren't known yet.
    missing: Vec<ObjectName>,
    /// What stands in the place of a table, and has been seen to.
    handled: HashSet<String>,
    /// By dimension and read: each table that lacks the dimension.
    loose: HashMap<(usize, usize), String>,
    /// Each dimension, with the columns by which a relation was tied to narrowed rows.
    ties: Vec<(usize, Vec<Source>)>,
    mixes_rows: bool,
    probes: Vec<Probe>,
}

impl Walker<'_> {
    fn next_id(&mut self) -> usize {
        self.last_id += 1;
        self.last_id
    }

    /// `why` follows the statement's name. The walk goes on, and its result isn't used.
    fn refuse(&mut self, why: impl Into<String>) {
        self.found.refusal.get_or_insert(why.into());
    }

    fn refuse_unknown(&mut self, what: &str) {
        self.refuse(format!(
            "has {what}, to which Haft can't apply your scope and masks. The operator must write \
             it with plain SELECTs and joins"
        ));
    }

    /// `verb` is what it does with a masked column, such as "sorts by".
    fn refuse_masked(&mut self, verb: &str, column: &str) {
        self.refuse(format!(
            "{verb} `{column}`, which is masked for you. Use another, or have the operator do that \
             with a column that isn't masked"
        ));
    }

    fn unmask(&mut self, sources: &[Source], why: Unmasked) {
        for source in sources.iter().filter(|_| self.is_survey) {
            let known = self.plan.unmasked.entry(source.clone()).or_insert(why);
            *known = why.max(*known);
        }
    }
}

impl Job<'_> {
    fn denied(&self, why: &str) -> ToolError {
        ToolError::denied(format!("`{}` {why}.", self.name))
    }

    fn walk(
        &self,
        statement: &mut Statement,
        (schemas, plan): (&HashMap<String, Schema>, &mut Plan),
        bound: &mut Bound,
        is_survey: bool,
    ) -> (Shape, Found) {
        let mut walker = Walker {
            job: self,
            schemas,
            plan,
            bound,
            names: sql::column_names(statement),
            is_survey,
            last_id: 0,
            named: Vec::new(),
            frames: Vec::new(),
            expects_target: false,
            target: None,
            found: Found::default(),
        };
        let shape = walker.statement(statement);
        walker.require_narrowed(&shape);
        walker.require_same_ties();
        (shape, walker.found)
    }

    /// Rewrites the statement, whose parameters are marked, and says what its `:scope` stands for.
    /// Afterwards, [`Confined::probe`] must pass before it runs. `None` if nothing is withheld.
    pub(crate) async fn confine(
        &self,
        statement: &mut Statement,
        bound: &mut Bound,
    ) -> Result<Option<Confined>, ToolError> {
        let condition = self.condition(bound);
        bound.define("scope", condition);
        if self.guard.is_empty() && self.scope.is_empty() {
            return Ok(None);
        }
        self.vet_functions(statement).await?;
        // What replaces a table is in no schema.
        sql::change_expressions(statement, |part| {
            if let Expr::CompoundIdentifier(parts) = part {
                parts.drain(..parts.len().saturating_sub(2));
            }
        });
        let mut schemas = HashMap::new();
        let mut plan = Plan::default();
        let (_, found) = self.walk(&mut statement.clone(), (&schemas, &mut plan), bound, true);
        for name in found.missing {
            if let Entry::Vacant(place) = schemas.entry(name.to_string()) {
                place.insert(self.vetted_schema(&name, 0).await?);
            }
        }
        let mut plan = Plan::default();
        self.walk(&mut statement.clone(), (&schemas, &mut plan), bound, true);
        let (shape, found) = self.walk(statement, (&schemas, &mut plan), bound, false);
        if let Some(why) = found.refusal {
            return Err(self.denied(&why));
        }
        // Whatever the walk may have overlooked, no table is read as it is.
        let tables = sql::tables(statement);
        if let Some(name) = tables.iter().find(|name| !found.handled.contains(&name.to_string())) {
            return Err(self.denied(&format!(
                "reads `{name}` in a place where Haft can't apply your scope and masks. The \
                 operator must read it in a FROM"
            )));
        }
        Ok(Some(Confined {
            is_masked: shape.columns.iter().map(|column| column.masked.is_some()).collect(),
            is_bare: shape.columns.iter().map(|column| column.is_bare).collect(),
            is_row_wise: !found.mixes_rows,
            probes: found.probes,
        }))
    }

    fn condition(&self, bound: &mut Bound) -> String {
        let each = (self.scope.iter())
            .map(|scoped| bound.one_of(&format!("({})", scoped.expression), &scoped.allowed));
        format!("({})", each.reduce(|a, b| format!("{a} AND {b}")).unwrap_or("1 = 1".into()))
    }
}

impl Confined {
    pub(crate) async fn probe(&self, job: &Job<'_>, bound: &Bound) -> Result<(), ToolError> {
        for Probe { column, sql } in &self.probes {
            if !job.database.run(bound.finish(sql), Mode::Read, 1).await?.rows.is_empty() {
                return Err(job.denied(&format!(
                    "matches, groups or stores rows by `{column}`, which has values that \"*\" \
                     masks for you, so its result would be wrong. Use another, or have the \
                     operator name the masked columns in place of \"*\""
                )));
            }
        }
        Ok(())
    }
}
