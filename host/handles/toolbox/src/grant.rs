//! One `{ tools = … }` table, checked.

use haft_sandbox::{Exposure, Grant, GrantSite, OtherTools, Reach, SlotAccess};
use haft_types::{ToolGlob, config::ConfigError};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::KIND;

const MAX_CALLS: u32 = 100_000;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "tools_grant")]
pub(crate) struct ToolsGrant {
    /// Globs of the tools that it may call, as PLUGIN.tool. The caller's role must allow them too.
    tools: Vec<ToolGlob>,
    /// How many calls one script may make.
    #[serde(default = "usual_calls")]
    #[schemars(range(min = 1, max = MAX_CALLS))]
    pub calls: u32,
}

fn usual_calls() -> u32 {
    1000
}

impl ToolsGrant {
    pub(crate) fn check(site: &GrantSite<'_>) -> Result<Self, ConfigError> {
        let grant: Self = site.table.parse()?;
        if !(1..=MAX_CALLS).contains(&grant.calls) {
            let why = format!("`calls` must be from 1 to {MAX_CALLS}");
            return Err(site.table.error_at("calls", why));
        }
        Ok(grant)
    }

    fn globs(&self) -> Vec<&str> {
        self.tools.iter().map(ToolGlob::as_str).collect()
    }
}

impl Grant for ToolsGrant {
    fn kind(&self) -> &'static str {
        KIND
    }

    fn allows(&self, right: &str) -> bool {
        matches!(right, "find" | "call")
    }

    fn reach(&self, access: &SlotAccess) -> Reach {
        Reach {
            // Each call that it makes has its own marks, and its own effects.
            exposure: Exposure::default(),
            other_tools: if access.has("call") { OtherTools::Calls } else { OtherTools::Finds },
            ..Reach::default()
        }
    }

    fn lets_call(&self, tool_id: &str) -> bool {
        self.tools.iter().any(|glob| glob.matches(tool_id))
    }

    fn describe(&self) -> serde_json::Value {
        serde_json::json!({ "tools": self.globs(), "calls": self.calls })
    }

    fn summary(&self) -> String {
        format!("the tools [{}] (at most {} calls)", self.globs().join(", "), self.calls)
    }
}
