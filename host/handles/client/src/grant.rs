//! One `{ client = … }` table, checked.

use haft_sandbox::{Exposure, Grant, GrantSite, Reach, SlotAccess};
use haft_types::config::ConfigError;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{KIND, question::Right};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "client_grant")]
pub(crate) struct ClientGrant {
    /// What the plugin may ask the MCP client for.
    #[schemars(length(min = 1))]
    client: Vec<Right>,
}

impl ClientGrant {
    pub(crate) fn check(site: &GrantSite<'_>) -> Result<Self, ConfigError> {
        let grant: Self = site.table.parse()?;
        if grant.client.is_empty() {
            return Err(site
                .table
                .error_at(KIND, "list what it may ask for: \"elicit\", \"sample\" or \"roots\""));
        }
        Ok(grant)
    }

    fn names(&self) -> Vec<&'static str> {
        self.client.iter().map(|right| right.as_str()).collect()
    }
}

impl Grant for ClientGrant {
    fn kind(&self) -> &'static str {
        KIND
    }

    fn allows(&self, right: &str) -> bool {
        self.names().contains(&right)
    }

    fn reach(&self, _: &SlotAccess) -> Reach {
        Reach { exposure: Exposure::default(), asks_client: true, ..Reach::default() }
    }

    fn describe(&self) -> serde_json::Value {
        serde_json::json!({ "access": self.names() })
    }

    fn summary(&self) -> String {
        format!("asking the client ({})", self.names().join(", "))
    }
}
