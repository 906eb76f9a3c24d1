//! A server that is a command: in a container, or on this machine if the operator says so.

mod package;
mod unconfined;

use std::{
    fmt,
    path::{Path, PathBuf},
    sync::Arc,
};

use haft_capability::{
    Context,
    confine::{Confiner, Outlet, Process, Program, Sink},
};
use haft_types::{
    SecretText, ToolError,
    config::{ConfigError, Node},
    text::suggest,
};

use self::package::Package;
use crate::{provider::PACKAGES, table::Table};

/// Where a container has its server's package.
const PREFIX: &str = "/opt/haft-server";

pub(crate) struct Local {
    name: String,
    command: Vec<SecretText>,
    env: Vec<(String, SecretText)>,
    package: Option<Package>,
    home: Home,
    base: PathBuf,
}

enum Home {
    Container {
        profile: String,
        outlet: Outlet,
        confiner: Arc<dyn Confiner>,
    },
    /// Has the folder for packages.
    Unconfined(PathBuf),
}

/// The start of a command whose package Haft installs: `npx` or `uvx`, its options, and the package.
pub struct Runner {
    pub is_node: bool,
    /// How many words that is.
    pub words: usize,
}

impl Runner {
    /// `None` for any other command. The error says why Haft can't install this one's package.
    pub fn of(command: &[&str]) -> Result<Option<Self>, String> {
        Ok(Package::of(command)?
            .map(|package| Self { is_node: package.is_node(), words: package.words }))
    }
}

impl Local {
    pub(crate) fn parse(
        name: &str,
        node: &Node<'_>,
        table: &Table,
        base: &Path,
        context: &Context<'_>,
    ) -> Result<Self, ConfigError> {
        let words = node.get("command").map(|words| words.one_or_many()).unwrap_or_default();
        let command = words.iter().map(SecretText::parse).collect::<Result<Vec<_>, _>>()?;
        let plain: Vec<_> = command.iter().map_while(SecretText::plain).collect();
        if plain.first().is_none_or(|program| program.is_empty()) {
            let example =
                "a program and its arguments, such as [\"npx\", \"-y\", \"a-server@1.0\"]";
            return Err(node.error_at("command", format!("`command` is {example}")));
        }
        let package = Package::of(&plain).map_err(|why| node.error_at("command", why))?;
        let mut env = Vec::new();
        for (name, value) in node.get("env").map(|env| env.entries()).unwrap_or_default() {
            if name.is_empty() || name.contains('=') {
                return Err(value.error("a variable's name can't be empty or hold `=`"));
            }
            env.push((name, SecretText::parse(&value)?));
        }
        let home = Home::parse(name, node, table, context)?;
        context.fences.change(|fences| {
            let values = command.iter().chain(env.iter().map(|(_, value)| value));
            for secret in values.flat_map(|value| &value.secret) {
                secret.protect(base, &mut fences.own);
            }
            // A tool that could change its program or its script could run anything.
            if let Home::Unconfined(_) = home {
                let words: Vec<_> = plain.iter().map(|word| word.to_string()).collect();
                haft_types::SecretRef::Command(words).protect(base, &mut fences.own);
            }
        });
        Ok(Self { name: name.into(), command, env, package, home, base: base.into() })
    }

    pub(crate) fn is_contained(&self) -> bool {
        matches!(self.home, Home::Container { .. })
    }

    pub(crate) fn is_online(&self) -> bool {
        !matches!(&self.home, Home::Container { outlet, .. } if outlet.hosts.is_empty())
    }

    pub(crate) fn reaches_any_host(&self) -> bool {
        matches!(&self.home, Home::Container { outlet, .. } if outlet.hosts.is_open())
    }

    pub(crate) fn confirm(&self) -> Result<(), String> {
        match &self.home {
            Home::Container { profile, confiner, .. } => confiner.confirm(profile),
            Home::Unconfined(_) => Ok(()),
        }
    }

    /// Fetches all that it needs to start. `afresh` does again what is already done.
    pub(crate) async fn install(&self, afresh: bool) -> Result<(), ToolError> {
        match (&self.home, &self.package) {
            (Home::Container { profile, confiner, .. }, package) => {
                let install = package.as_ref().map(|package| package.install(PREFIX));
                confiner.prepare(profile, install.as_deref(), afresh).await
            }
            (Home::Unconfined(folder), Some(package)) => {
                unconfined::install(package, folder, &self.base, afresh).await
            }
            (Home::Unconfined(_), None) => Ok(()),
        }
    }

    pub(crate) async fn start(&self, tenant: &str, stderr: Sink) -> Result<Process, ToolError> {
        let read = async |what: &str, value: &SecretText| {
            let unusable = |why| ToolError::unavailable(format!("{what} can't be read: {why}."));
            value.read(&self.base).await.map_err(unusable)
        };
        let mut argv = Vec::new();
        for word in &self.command {
            argv.push(read("a secret in its `command`", word).await?);
        }
        let mut env = Vec::new();
        for (name, value) in &self.env {
            env.push((name.clone(), read(&format!("`env.{name}`"), value).await?));
        }
        match &self.home {
            Home::Container { profile, outlet, confiner } => {
                let program = Program {
                    profile: profile.clone(),
                    install: self.package.as_ref().map(|package| package.install(PREFIX)),
                    argv: match &self.package {
                        Some(package) => package.argv(PREFIX, argv),
                        None => argv,
                    },
                    env,
                    outlet: outlet.clone(),
                    tenant: format!("{} {tenant}", self.name),
                    stderr,
                };
                confiner.start(program).await
            }
            Home::Unconfined(folder) => {
                if let Some(package) = &self.package {
                    argv = package.argv(&unconfined::installed(package, folder)?, argv);
                }
                unconfined::start(&argv, &env, &self.base, stderr)
            }
        }
    }
}

impl Home {
    fn parse(
        name: &str,
        node: &Node<'_>,
        table: &Table,
        context: &Context<'_>,
    ) -> Result<Self, ConfigError> {
        let profile = match (&table.container, table.unconfined) {
            (Some(profile), false) => profile,
            (None, true) => {
                return match ["hosts", "networks"].into_iter().find(|key| node.get(key).is_some()) {
                    Some(key) => Err(node.error_at(
                        key,
                        format!("only a container can be held to `{key}`. Use `container`"),
                    )),
                    None => Ok(Self::Unconfined(context.state_folder(PACKAGES))),
                };
            }
            _ => {
                return Err(node.error_at(
                    "command",
                    "a command has either `container`, the profile that it runs in, or \
                     `unconfined = true`, which gives it all of your rights",
                ));
            }
        };
        let confiner = context.confiner.get();
        let profiles = confiner.map(|confiner| confiner.profiles()).unwrap_or_default();
        let Some(confiner) = confiner.filter(|_| profiles.contains(&&**profile)) else {
            let near = suggest(profile, profiles);
            let message = format!("there is no [containers.{profile}] table. {near}");
            return Err(node.error_at("container", message));
        };
        let outlet = Outlet {
            hosts: table.hosts.clone(),
            networks: table.networks.clone(),
            table: format!("[servers.{name}]"),
        };
        Ok(Self::Container { profile: profile.clone(), outlet, confiner: confiner.clone() })
    }
}

impl fmt::Display for Local {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let words: Vec<_> = self.command.iter().map(SecretText::to_string).collect();
        write!(f, "{}", words.join(" "))?;
        match &self.home {
            Home::Container { profile, outlet, .. } => {
                write!(f, " (in the container {profile}, reaching {})", outlet.hosts)
            }
            Home::Unconfined(_) => f.write_str(" (unconfined, with all of your rights)"),
        }
    }
}
