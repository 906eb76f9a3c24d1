//! What the host needs to know of this capability.

use std::{collections::BTreeMap, sync::Arc};

use haft_capability::{
    Built, ConfigSchema, ConfigTable, Context, Provider, RetentionTable, Slot, StateTables,
};
use haft_packages::Lock;

use crate::{
    KIND, Servers, catalog::Catalog, remote::LoginTables, server::Server, table::Definition,
};

const TABLE: &str = "servers";

/// The folder with the packages of servers that aren't confined.
pub(crate) const PACKAGES: &str = "servers";

/// The folder in the state with the secrets that `haft import` found, and its copies of clients' files.
pub const IMPORTED: &str = "imported";

/// Provides the `server` capability.
pub struct ServerProvider;

impl Provider for ServerProvider {
    fn kinds(&self) -> &'static [&'static str] {
        &[KIND]
    }

    fn build(&self, context: &Context<'_>) -> Built {
        let mut servers = BTreeMap::new();
        for file in context.documents.iter().take(1) {
            for (name, node) in file.root.get(TABLE).map(|all| all.entries()).unwrap_or_default() {
                let definition = Definition::parse(&name, &node, file.base, context)
                    .map_err(|error| file.blame(error))?;
                let pin = context.service::<Lock>().and_then(|lock| lock.servers.get(&name));
                let catalog = Catalog::new(&name, pin, &definition.reads);
                let abilities = abilities(context, &name);
                servers.insert(name, Arc::new(Server::new(definition, catalog, abilities)));
            }
        }
        Ok(vec![Arc::new(Servers(servers))])
    }

    fn config_tables(&self) -> &'static [ConfigTable] {
        const { &[ConfigTable::new(TABLE)] }
    }

    fn state_tables(&self, _: &RetentionTable<'_>) -> StateTables {
        Ok(Some(Arc::new(LoginTables)))
    }

    fn describe_config(&self, schema: &mut ConfigSchema<'_>) {
        schema.grant::<crate::grant::Table>(KIND);
        schema.table::<crate::table::Table>(TABLE, "Other MCP servers, by name.");
    }

    fn state_folders(&self) -> &'static [&'static str] {
        &[PACKAGES, IMPORTED]
    }

    fn question(&self, _: &Slot<'_>) -> String {
        "the name of a [servers.NAME] table".into()
    }
}

/// The `client` rights of the plugins that are granted a server. It is told that its client can do
/// these. They come from the config and not from a call, as a server's tools may depend on them.
fn abilities(context: &Context<'_>, server: &str) -> Vec<String> {
    let plugins = context.documents.iter().filter_map(|document| document.root.get("plugins"));
    let mut abilities = Vec::new();
    for (_, plugin) in plugins.flat_map(|plugins| plugins.entries()) {
        let slots = plugin.get("grants").map(|slots| slots.entries()).unwrap_or_default();
        let grants: Vec<_> = slots.iter().flat_map(|(_, slot)| slot.one_or_many()).collect();
        let mut servers = grants.iter().filter_map(|grant| grant.get(KIND)?.parse::<String>().ok());
        if servers.any(|name| name == server) {
            let rights = grants.iter().filter_map(|grant| grant.get("client")?.parse().ok());
            abilities.extend(rights.flat_map(|rights: Vec<String>| rights));
        }
    }
    abilities
}
