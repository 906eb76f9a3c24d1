//! One `{ keyvalue = … }` table, checked.

use haft_sandbox::{Effects, Grant, GrantSite, Reach, SlotAccess, Subject};
use haft_store::Store;
use haft_types::{ByteSize, config::ConfigError};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::KIND;

#[derive(Clone, Copy, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
enum Right {
    Read,
    Write,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "keyvalue_grant")]
pub(crate) struct KeyValueGrant {
    /// A name for the namespace, which belongs to this plugin.
    #[serde(rename = "keyvalue")]
    pub namespace: String,
    /// What the plugin may do with the values.
    #[serde(default = "least")]
    access: Vec<Right>,
    /// All callers have one set of values. Otherwise each has its own.
    #[serde(default)]
    pub shared: bool,
    /// The most that each set of values may hold.
    #[serde(default = "usual_quota")]
    pub quota: ByteSize,
    #[serde(skip)]
    pub store: Option<Store>,
}

fn least() -> Vec<Right> {
    vec![Right::Read]
}

fn usual_quota() -> ByteSize {
    ByteSize::mib(16)
}

impl KeyValueGrant {
    pub(crate) fn check(site: &GrantSite<'_>, store: Option<Store>) -> Result<Self, ConfigError> {
        let grant = Self { store, ..site.table.parse()? };
        if grant.access.is_empty() {
            return Err(site
                .table
                .error_at("access", "`access` is empty. List \"read\", \"write\" or both"));
        }
        Ok(grant)
    }
}

impl Grant for KeyValueGrant {
    fn kind(&self) -> &'static str {
        KIND
    }

    fn allows(&self, right: &str) -> bool {
        self.access.iter().any(|held| ["read", "write"][*held as usize] == right)
    }

    fn reach(&self, access: &SlotAccess) -> Reach {
        Reach {
            effects: Effects { writes: access.has("write"), reaches_outside: false },
            subject: Some(Subject::Named(format!("{KIND} {}", self.namespace))),
            ..Reach::default()
        }
    }

    fn source(&self) -> String {
        format!("the values in `{}`", self.namespace)
    }

    fn describe(&self) -> serde_json::Value {
        serde_json::json!({ "namespace": self.namespace, "access": self.access, "shared": self.shared, "quota": self.quota.0 })
    }

    fn summary(&self) -> String {
        let access: Vec<_> =
            ["read", "write"].into_iter().filter(|right| self.allows(right)).collect();
        let whose = if self.shared { "for all callers" } else { "for each caller" };
        format!("values in `{}` ({}; {} {whose})", self.namespace, access.join(", "), self.quota)
    }
}
