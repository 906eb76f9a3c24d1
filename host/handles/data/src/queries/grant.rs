//! One `{ queries = … }` table, checked.

use std::{collections::BTreeMap, sync::Arc};

use haft_sandbox::{Checks, Effects, Grant, Reach, SlotAccess};
use haft_types::{
    Code, Mask, Restrictions, Scope,
    config::{ConfigError, Node},
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::{Catalog, define::Statement, guard::Guard};

pub(super) const KIND: &str = "queries";

#[derive(Deserialize, PartialEq, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
enum Right {
    Read,
    Write,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "queries_grant")]
pub(crate) struct Table {
    /// Names of `[queries.NAME]` tables, with * as a wildcard.
    queries: Vec<String>,
    /// A statement that writes needs write, and any other read.
    #[schemars(extend("default" = ["read"]))]
    access: Option<Vec<Right>>,
    /// For each dimension, the values that may be seen.
    #[serde(default)]
    scope: Scope,
    /// What is hidden, by column, or * for all.
    #[serde(default)]
    masks: BTreeMap<String, Mask>,
}

pub(super) struct QueriesGrant {
    pub catalog: Arc<Catalog>,
    pub statements: BTreeMap<String, Arc<Statement>>,
    pub restrictions: Restrictions,
}

impl QueriesGrant {
    pub(super) fn check(node: &Node<'_>, catalog: &Arc<Catalog>) -> Result<Self, ConfigError> {
        let Table { queries, access, scope, masks } = node.parse()?;
        let access = access.unwrap_or(vec![Right::Read]);
        let mut statements = Catalog::matching(&catalog.statements, &queries, node, KIND)?;
        statements.retain(|_, statement| {
            access.contains(if statement.writes { &Right::Write } else { &Right::Read })
        });
        if let Some(named) =
            queries.iter().find(|name| !name.contains('*') && !statements.contains_key(*name))
        {
            return Err(node.error_at(
                KIND,
                format!(
                    "`access` doesn't cover `{named}`. A statement that writes needs \"write\", \
                     and any other \"read\""
                ),
            ));
        }
        let restrictions = Restrictions { scope, masks };
        for statement in statements.values() {
            statement.database.guard_files(&restrictions, &catalog.setup);
        }
        Ok(Self { catalog: catalog.clone(), statements, restrictions })
    }

    fn used<'a>(&'a self, access: &'a SlotAccess) -> impl Iterator<Item = &'a Arc<Statement>> {
        access.items.iter().filter_map(|item| self.statements.get(item))
    }
}

impl Grant for QueriesGrant {
    fn kind(&self) -> &'static str {
        KIND
    }

    fn allows(&self, right: &str) -> bool {
        right == "run"
    }

    fn has_item(&self, item: &str) -> bool {
        self.statements.contains_key(item)
    }

    fn reach(&self, access: &SlotAccess) -> Reach {
        let waits = self.used(access).map(|statement| statement.database.timeout);
        Reach {
            effects: Effects {
                writes: self.used(access).any(|statement| statement.writes),
                reaches_outside: self.used(access).any(|statement| statement.database.is_remote()),
            },
            subject: Some(crate::subject()),
            wait: waits.max().unwrap_or_default(),
            previews_reads: true,
            ..Reach::default()
        }
    }

    fn checks(self: Arc<Self>) -> Option<Arc<dyn Checks>> {
        Some(self)
    }

    fn source(&self) -> String {
        "the results of named statements".into()
    }

    fn describe(&self) -> serde_json::Value {
        json!({ "statements": self.statements.values().map(|statement| statement.describe()).collect::<Vec<_>>() })
    }

    fn summary(&self) -> String {
        let names: Vec<_> = self
            .statements
            .values()
            .map(|statement| {
                format!("{}{}", statement.name, if statement.writes { " (writes)" } else { "" })
            })
            .collect();
        format!("statements {}{}", names.join(", "), self.restrictions)
    }
}

#[async_trait::async_trait]
impl Checks for QueriesGrant {
    async fn refusals(self: Arc<Self>, role: &Restrictions) -> Vec<String> {
        let guard = Guard::new(&self.restrictions, role);
        let mut refusals = Vec::new();
        for statement in self
            .statements
            .values()
            .filter(|each| guard.require_bound("", &each.dimensions()).is_ok())
        {
            let error = super::run::try_as(statement, &guard).await.err();
            refusals.extend(
                error.filter(|error| error.code == Code::Denied).map(|error| error.message),
            );
        }
        refusals
    }

    fn restrictions(&self) -> Option<&Restrictions> {
        Some(&self.restrictions).filter(|own| !own.is_empty())
    }
}
