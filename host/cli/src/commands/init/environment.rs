//! The variables that a client must set for Haft, so that the server has this terminal's state and engine.
//!
//! Some clients pass on little but `HOME` and `PATH`.

use std::{collections::BTreeMap, path::Path};

use haft_store::postgres;
use haft_types::config::resolve_path;

/// Variables that name a file or a directory, which may be relative to this terminal's.
const PATHS: [&str; 5] =
    ["HAFT_STATE", "HAFT_CACHE", "DOCKER_CONFIG", "SSL_CERT_FILE", "SSL_CERT_DIR"];
const OTHERS: [&str; 8] = [
    "XDG_STATE_HOME",
    "XDG_CACHE_HOME",
    // git's author may be in there.
    "XDG_CONFIG_HOME",
    // A rootless engine's socket is in there.
    "XDG_RUNTIME_DIR",
    "DOCKER_HOST",
    "DOCKER_CONTEXT",
    "DOCKER_TLS_VERIFY",
    "CONTAINER_HOST",
];
/// How the paths of the SSH agents that keep theirs end. `ssh-agent` itself takes a new one at each login.
const LASTING_AGENTS: [&str; 8] = [
    "/keyring/ssh",
    "/gcr/ssh",
    "/S.gpg-agent.ssh",
    "/ssh-agent.socket",
    "/openssh_agent",
    "agent.sock",
    "/socket.ssh",
    "/ssh_auth_sock",
];

#[derive(Default)]
pub(super) struct Environment {
    pub variables: BTreeMap<&'static str, String>,
    /// Why the server would have another state or engine, and the fix.
    pub obstacle: Option<String>,
    /// What a push over SSH may lack.
    pub caveat: Option<&'static str>,
}

impl Environment {
    pub(super) fn of_terminal() -> Self {
        let mut found = Self::default();
        let here = std::env::current_dir().unwrap_or_default();
        for name in PATHS.into_iter().chain(OTHERS) {
            let Some(mut value) = variable(name) else { continue };
            let is_url = value.contains("://");
            if is_url && postgres::has_password(&value) {
                let fix = match name {
                    "HAFT_STATE" => {
                        "Put the URL in a file, and set `state = { file = \"…\" }` in the config"
                    }
                    _ => "Use an address with none",
                };
                found.obstacle = Some(format!(
                    "{name} has a password in it, which doesn't belong in a client's config, and \
                     without it the server wouldn't work as this terminal does. {fix}, then run this \
                     again without that {name}"
                ));
                continue;
            }
            if !is_url && PATHS.contains(&name) {
                value = resolve_path(&here, value).to_string_lossy().into_owned();
            }
            found.variables.insert(name, value);
        }
        match variable("SSH_AUTH_SOCK") {
            Some(socket) if is_lasting(&socket) => {
                _ = found.variables.insert("SSH_AUTH_SOCK", socket)
            }
            Some(_) => {
                found.caveat = Some(
                    "SSH_AUTH_SOCK was left out, as it changes at each login. If a push over SSH finds \
                     no key, set IdentityAgent or IdentityFile in ~/.ssh/config.",
                );
            }
            None => {}
        }
        found
    }
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn is_lasting(socket: &str) -> bool {
    let homes = [variable("XDG_RUNTIME_DIR"), variable("HOME"), Some("/run/user".into())];
    homes.iter().flatten().any(|home| Path::new(socket).starts_with(home))
        && LASTING_AGENTS.iter().any(|end| socket.ends_with(end))
}
