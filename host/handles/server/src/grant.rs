//! One `{ server = … }` table, checked.

use std::{collections::BTreeMap, sync::Arc};

use haft_sandbox::{Checks, Effects, Exposure, Grant, GrantError, Reach, SlotAccess, Subject};
use haft_types::{config::Node, text};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    KIND, Servers,
    catalog::{Item, Kind},
    server::Server,
    table::Place,
};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "server_grant")]
pub(crate) struct Table {
    /// The name of a `[servers.NAME]` table.
    server: String,
    /// Only these tools. `*` stands for any text. With none of the three lists, all is granted.
    tools: Option<Vec<String>>,
    /// Only these prompts.
    prompts: Option<Vec<String>>,
    /// Only these resources, by URI or URI template.
    resources: Option<Vec<String>>,
}

pub(crate) struct ServerGrant {
    pub server: Arc<Server>,
    /// By Haft's names for them.
    pub items: BTreeMap<String, Arc<Item>>,
}

impl ServerGrant {
    pub(crate) fn check(node: &Node<'_>, servers: &Servers) -> Result<Self, GrantError> {
        let Table { server: name, tools, prompts, resources } = node.parse()?;
        let server = servers.find(&name).map_err(|why| node.error_at(KIND, why))?.clone();
        let pinned = server.catalog.items.clone().map_err(GrantError::Unavailable)?;
        let lists = [tools, prompts, resources];
        let is_all = lists.iter().all(Option::is_none);
        let mut items = if is_all { pinned.clone() } else { Vec::new() };
        for (kind, globs) in Kind::ALL.into_iter().zip(lists) {
            let of_kind = || pinned.iter().filter(move |item| item.kind == kind);
            for glob in globs.iter().flatten() {
                let is_named = |item: &&Arc<Item>| {
                    text::wildcard(glob, &item.key) || text::wildcard(glob, &item.name)
                };
                if !glob.contains('*') && !of_kind().any(|item| is_named(&item)) {
                    return Err(GrantError::Unavailable(format!(
                        "the lock pins no {} `{glob}` of the server `{name}`. If it is new, run \
                         `haft update {name}`. {}",
                        kind.noun(),
                        text::suggest(glob, of_kind().map(|item| &*item.key))
                    )));
                }
                items.extend(of_kind().filter(is_named).cloned());
            }
        }
        Ok(Self {
            server,
            items: items.into_iter().map(|item| (item.name.clone(), item)).collect(),
        })
    }
}

impl Grant for ServerGrant {
    fn kind(&self) -> &'static str {
        KIND
    }

    fn allows(&self, right: &str) -> bool {
        matches!(right, "read" | "write")
    }

    fn has_item(&self, item: &str) -> bool {
        self.items.contains_key(item)
    }

    fn withholds(&self, item: &str) -> bool {
        self.items.get(item).is_some_and(|item| item.has_changed())
    }

    fn reach(&self, access: &SlotAccess) -> Reach {
        let definition = &self.server.definition;
        let mut used = access.items.iter().filter_map(|name| self.items.get(name));
        let writes = access.has("write") && used.any(|item| !item.reads);
        let (reaches_outside, subject) = match &definition.place {
            // It may change files anywhere.
            Place::Local(local) => (local.is_online(), Subject::Files("/".into())),
            Place::Remote(_) => (true, Subject::Named(format!("{KIND} {}", definition.name))),
        };
        Reach {
            effects: Effects { writes, reaches_outside },
            exposure: Exposure {
                private: definition.is_private,
                untrusted: definition.is_untrusted,
                outward: (writes && reaches_outside) || definition.sends_anywhere(),
            },
            subject: Some(subject),
            previews_reads: true,
            sends_anywhere: definition.sends_anywhere(),
            is_sensitive: writes,
            ..Reach::default()
        }
    }

    fn source(&self) -> String {
        format!("the server `{}`", self.server.definition.name)
    }

    fn describe(&self) -> serde_json::Value {
        let items: Vec<_> = self.items.values().collect();
        serde_json::json!({ "server": self.server.definition.name, "items": items })
    }

    fn summary(&self) -> String {
        let definition = &self.server.definition;
        format!("server {}: {}", definition.name, definition.place)
    }

    fn checks(self: Arc<Self>) -> Option<Arc<dyn Checks>> {
        Some(self)
    }
}

impl Checks for ServerGrant {
    fn confirm(&self) -> Result<(), String> {
        match &self.server.definition.place {
            Place::Local(local) => local.confirm(),
            Place::Remote(_) => Ok(()),
        }
    }
}
