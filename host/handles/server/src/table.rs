//! One `[servers.NAME]` table, checked.

use std::{
    collections::BTreeMap,
    fmt,
    path::{Path, PathBuf},
};

use haft_capability::Context;
use haft_net::{Hosts, Network};
use haft_types::{
    PrefixedSecret, Span,
    config::{ConfigError, Node},
    schema::{TextOr, each_required},
};
use schemars::JsonSchema;
use serde::{Deserialize, de::IgnoredAny};

use crate::{
    local::Local,
    remote::{OAuthTable, Remote},
};

const ONLY_LOCAL: [&str; 4] = ["container", "unconfined", "hosts", "env"];
const ONLY_REMOTE: [&str; 4] = ["headers", "ca_file", "proxy", "oauth"];

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "server", extend("oneOf" = each_required(&["command", "url"])))]
pub(crate) struct Table {
    /// The program and its arguments. Each is text, or a secret.
    #[schemars(with = "Option<Vec<TextOr<PrefixedSecret>>>")]
    command: Option<Vec<IgnoredAny>>,
    /// The `[containers.NAME]` profile that the command runs in.
    pub container: Option<String>,
    /// In place of `container`: run it on this machine, with all of your rights.
    #[serde(default)]
    pub unconfined: bool,
    /// All that the command can reach, such as "api.example" or "db.example:5432".
    #[serde(default)]
    pub hosts: Hosts,
    /// The command's environment variables. Each is text, or a secret.
    #[serde(rename = "env")]
    #[schemars(with = "Option<BTreeMap<String, TextOr<PrefixedSecret>>>")]
    _env: Option<BTreeMap<String, IgnoredAny>>,
    /// In place of `command`: the URL of a server on Streamable HTTP. It is text, or a secret.
    #[schemars(with = "Option<TextOr<PrefixedSecret>>")]
    url: Option<IgnoredAny>,
    /// Headers for each request to `url`. Each is text, or a secret.
    #[serde(rename = "headers")]
    #[schemars(with = "Option<BTreeMap<String, TextOr<PrefixedSecret>>>")]
    _headers: Option<BTreeMap<String, IgnoredAny>>,
    /// Trust only the certificate authorities in this file.
    pub ca_file: Option<PathBuf>,
    /// The URL of an HTTP proxy that takes CONNECT, with no password.
    pub proxy: Option<String>,
    /// For `haft login`, where the server needs more than its URL.
    #[serde(default)]
    pub oauth: OAuthTable,
    /// Kinds of non-public address where `url`, or a name in `hosts`, may lead.
    #[serde(default)]
    pub networks: Vec<Network>,
    /// The tools that only read, by your word. `*` stands for any text.
    #[serde(default)]
    reads: Vec<String>,
    /// Its results hold no private data.
    #[serde(default)]
    public: bool,
    /// Its results may hold strangers' words.
    #[schemars(extend("default" = true))]
    untrusted: Option<bool>,
    /// All callers use one process or session, and so can see what the others left in it.
    #[serde(default)]
    shared: bool,
    /// How long a process or a session lasts unused.
    #[schemars(extend("default" = "10m"))]
    idle: Option<Span>,
}

pub(crate) struct Definition {
    pub name: String,
    pub place: Place,
    pub reads: Vec<String>,
    pub is_private: bool,
    pub is_untrusted: bool,
    pub is_shared: bool,
    pub idle: Span,
}

pub(crate) enum Place {
    Local(Local),
    Remote(Remote),
}

impl Definition {
    pub(crate) fn parse(
        name: &str,
        node: &Node<'_>,
        base: &Path,
        context: &Context<'_>,
    ) -> Result<Self, ConfigError> {
        let table: Table = node.parse()?;
        let (others, kind) = match (&table.command, &table.url) {
            (Some(_), None) => (ONLY_REMOTE, "url"),
            (None, Some(_)) => (ONLY_LOCAL, "command"),
            _ => return Err(node.error_at("url", "a server has either `command` or `url`")),
        };
        if let Some(key) = others.into_iter().find(|key| node.get(key).is_some()) {
            let message = format!("`{key}` is for a server that has a `{kind}`. Remove it");
            return Err(node.error_at(key, message));
        }
        let place = match node.get("url") {
            Some(url) => Place::Remote(Remote::parse(name, &url, node, &table, base, context)?),
            None => Place::Local(Local::parse(name, node, &table, base, context)?),
        };
        Ok(Self {
            name: name.into(),
            place,
            reads: table.reads,
            is_private: !table.public,
            is_untrusted: table.untrusted.unwrap_or(true),
            is_shared: table.shared,
            idle: table.idle.unwrap_or(Span::seconds(600)),
        })
    }

    /// Whether it runs in a container, and so can be refused a host.
    pub(crate) fn is_contained(&self) -> bool {
        matches!(&self.place, Place::Local(local) if local.is_contained())
    }

    /// Whether the operator has let it reach servers that the config doesn't name.
    pub(crate) fn sends_anywhere(&self) -> bool {
        matches!(&self.place, Place::Local(local) if local.reaches_any_host())
    }
}

/// With no secret.
impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Local(local) => local.fmt(f),
            Self::Remote(remote) => remote.fmt(f),
        }
    }
}
