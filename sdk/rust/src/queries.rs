//! SQL statements that the operator named. `wit/queries.wit` has the errors and limits.

use serde::Deserialize;
use serde_json::Value;

use crate::{
    Error, Result,
    bindings::haft::plugin::queries as host,
    container::Run,
    error::decode,
    tool::{Need, Parameter},
};

/// It runs only the statements that the tool has as its items, so use it in a [`Family`](crate::Family).
pub struct Queries(host::Queries);

impl Parameter for Queries {
    fn need(slot: &'static str) -> Need {
        Need::slot::<Run>(slot, "queries")
    }

    fn open(slot: &'static str) -> Result<Self> {
        host::Queries::open(slot).map(Self).map_err(Error::from_host)
    }
}

impl Queries {
    pub fn run(&self, statement: &str, parameters: &Value) -> Result<Table> {
        decode(self.0.run(statement, &parameters.to_string()))
    }
}

/// A grant's description.
#[derive(Deserialize)]
#[non_exhaustive]
pub struct Description {
    pub statements: Vec<Statement>,
}

#[derive(Deserialize)]
#[non_exhaustive]
pub struct Statement {
    pub name: String,
    pub description: String,
    pub writes: bool,
    pub max_rows: u64,
    /// A JSON Schema.
    pub parameters: Value,
}

#[derive(Deserialize)]
#[non_exhaustive]
pub struct Table {
    pub columns: Vec<String>,
    pub rows: Vec<Vec<Value>>,
    /// There were more rows than the statement's cap.
    pub cut: bool,
    /// By a statement that writes.
    pub changed: Option<u64>,
}
