//! Haft's own files, which no grant may reach.

use std::path::PathBuf;

use haft_capability::Provider;
use haft_types::{OwnFiles, config::resolve_path};

use crate::{
    McpClient,
    config::{Config, Locations, PluginTable},
};

/// The files that hold this process's secrets and state, or say what it may do.
pub(crate) fn own_files(
    config: &Config,
    locations: &Locations,
    tables: &[PluginTable<'_>],
) -> OwnFiles {
    let mut own = OwnFiles::default();
    locations.protect(&mut own);
    for name in config.providers().iter().flat_map(Provider::state_folders) {
        own.hide(&locations.folder(name));
    }
    // It shows this process's environment and memory, and so its secrets.
    own.hide("/proc".as_ref());
    let started_as =
        std::env::args_os().next().map(PathBuf::from).filter(|path| path.components().count() > 1);
    for path in std::env::current_exe().into_iter().chain(started_as).chain(config.files()) {
        own.freeze(&path);
    }
    for table in tables {
        table.protect(config.providers(), &mut own);
    }
    McpClient::protect_all(config.base(), &mut own);
    config.options.http.protect(&mut own);
    let issuers = config.options.auth.iter().flat_map(|auth| auth.issuers.values());
    for ca_file in issuers.filter_map(|issuer| issuer.ca_file.as_ref()) {
        own.freeze(&resolve_path(&config.options.http.base, ca_file));
    }
    own
}
