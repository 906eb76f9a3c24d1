//! Which tools a role may see and call, and which data.

use std::{collections::BTreeMap, sync::Arc};

use globset::{Glob, GlobMatcher};
use haft_types::{Mask, Restrictions, Scope};
use serde::{Deserialize, Deserializer, de::Error};

/// One `[roles.NAME]` table.
#[derive(Clone, Deserialize)]
#[serde(from = "Table")]
pub struct Role {
    tools: Vec<ToolGlob>,
    pub restrictions: Arc<Restrictions>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Table {
    tools: Vec<ToolGlob>,
    #[serde(default)]
    scope: Scope,
    #[serde(default)]
    masks: BTreeMap<String, Mask>,
}

impl From<Table> for Role {
    fn from(Table { tools, scope, masks }: Table) -> Self {
        Self { tools, restrictions: Arc::new(Restrictions { scope, masks }) }
    }
}

#[derive(Clone)]
struct ToolGlob(GlobMatcher);

impl<'de> Deserialize<'de> for ToolGlob {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let glob = String::deserialize(deserializer)?;
        if glob != "*" && !glob.contains('.') {
            return Err(D::Error::custom(format!(
                "`{glob}` has no dot. A role names tools as PLUGIN.tool, such as \"files.read_*\""
            )));
        }
        Ok(Self(Glob::new(&glob).map_err(D::Error::custom)?.compile_matcher()))
    }
}

impl Role {
    pub fn allows(&self, tool_id: &str) -> bool {
        self.tools.iter().any(|glob| glob.0.is_match(tool_id))
    }

    /// The globs that match none of `tool_ids`, which are probably slips.
    pub fn unmatched<'a>(&'a self, tool_ids: &'a [&str]) -> impl Iterator<Item = &'a str> {
        self.tools
            .iter()
            .filter(|glob| !tool_ids.iter().any(|id| glob.0.is_match(id)))
            .map(|glob| glob.0.glob().glob())
    }
}
