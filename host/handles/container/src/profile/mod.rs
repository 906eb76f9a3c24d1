//! One `[containers.NAME]` table, checked.

mod mount;
mod path;

use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use haft_capability::confine::Outlet;
pub(crate) use haft_commands::{Command, normalize};
use haft_net::Hosts;
use haft_types::{
    ByteSize, Span,
    config::{ConfigError, Node, resolve_path},
    schema::{AbsolutePath, Named, each_required},
};
use schemars::JsonSchema;
use serde::{Deserialize, de::IgnoredAny};

pub(crate) use self::mount::Mount;
use self::mount::MountTable;
use crate::Setup;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "container", extend("oneOf" = each_required(&["image", "dockerfile"])))]
pub(crate) struct Options {
    /// The image, such as "python:3.12-slim".
    pub image: Option<String>,
    /// In place of `image`: a Dockerfile, whose directory is the context.
    pub dockerfile: Option<PathBuf>,
    /// A program and its arguments that install into the image, as root and with the network on.
    pub setup: Option<Vec<String>>,
    /// Where commands run. The default is the first mounted directory, or /tmp.
    #[schemars(with = "Option<AbsolutePath>")]
    workdir: Option<String>,
    /// The host's directories that the container sees. Targets can't nest.
    #[serde(default)]
    mounts: Vec<MountTable>,
    /// Where to mount a volume that lasts. Writable commands have one, and all other commands
    /// another.
    #[schemars(with = "Option<AbsolutePath>")]
    pub cache: Option<String>,
    /// Environment variables. Nothing comes from Haft's own environment.
    #[serde(default)]
    pub env: BTreeMap<String, String>,
    /// true, or the name of one of the engine's networks.
    #[serde(default)]
    #[schemars(extend("default" = false))]
    pub network: Network,
    /// In place of `network`: the only hosts that commands can reach, such as "pypi.example".
    #[serde(default)]
    pub hosts: Hosts,
    /// Kinds of non-public address where a name in `hosts` may lead.
    #[serde(default)]
    networks: Vec<haft_net::Network>,
    /// Who commands run as. The default is the user who runs Haft.
    pub user: Option<String>,
    /// Let a started container install into itself.
    #[serde(default)]
    pub writable_root: bool,
    /// Files that the probe must find. `setup` runs again when one changes.
    #[serde(default)]
    pub expect: Vec<String>,
    /// Limits for each container.
    #[serde(default)]
    pub limits: Limits,
    /// The commands, by name. Each becomes a tool.
    #[serde(default, rename = "commands")]
    #[schemars(with = "Named<Command>")]
    _commands: BTreeMap<String, IgnoredAny>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(
    untagged,
    expecting = "`network` is true, false, or the name of one of the engine's networks"
)]
#[schemars(inline)]
pub(crate) enum Network {
    On(bool),
    Named(String),
}

impl Default for Network {
    fn default() -> Self {
        Self::On(false)
    }
}

impl Network {
    pub(crate) fn mode(&self) -> &str {
        match self {
            Self::On(false) => "none",
            Self::On(true) => "default",
            Self::Named(name) => name,
        }
    }

    pub(crate) fn is_on(&self) -> bool {
        self.mode() != "none"
    }

    /// For installing, which always has a network.
    pub(crate) fn mode_for_setup(&self) -> &str {
        if self.is_on() { self.mode() } else { "default" }
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "container_limits")]
pub(crate) struct Limits {
    /// The processors that it may use.
    ///
    /// The default gives way on an engine that has no CPU quotas. One that the operator set
    /// doesn't.
    #[schemars(range(min = 0.01, max = 1024), extend("default" = 2))]
    pub cpus: Option<f64>,
    /// Its memory, with no swap. At least 8MiB.
    pub memory: ByteSize,
    /// Its processes and threads.
    #[schemars(range(min = 8))]
    pub pids: u32,
    /// The size of /tmp.
    pub tmp: ByteSize,
    /// How long a command may run, unless it has its own.
    pub timeout: Span,
    /// How long a call waits before it says that the command still runs.
    ///
    /// Clients give up after about a minute.
    pub wait: Span,
    /// How long a started container lasts unused.
    pub idle: Span,
    /// What is kept of each output stream, from 1KiB to 16MiB.
    pub log: ByteSize,
}

impl Limits {
    pub(crate) fn cpus(&self) -> f64 {
        self.cpus.unwrap_or(2.0)
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self {
            cpus: None,
            memory: ByteSize::mib(1024),
            pids: 512,
            tmp: ByteSize::mib(256),
            timeout: Span::seconds(120),
            wait: Span::seconds(45),
            idle: Span::seconds(600),
            log: ByteSize::mib(2),
        }
    }
}

pub(crate) struct Profile {
    pub name: String,
    pub options: Options,
    pub workdir: String,
    pub mounts: Vec<Mount>,
    pub commands: Vec<Command>,
    /// The config's directory, with no links.
    pub base: PathBuf,
}

impl Profile {
    pub(crate) fn parse(
        name: String,
        table: &Node<'_>,
        setup: &Setup,
    ) -> Result<Self, ConfigError> {
        let mut options: Options = table.parse()?;
        check_options(&options, table)?;
        options.dockerfile = options.dockerfile.map(|path| resolve_path(&setup.base, path));
        setup
            .fences
            .change(|fences| options.dockerfile.iter().for_each(|path| fences.own.freeze(path)));

        let mut mounts: Vec<Mount> = Vec::new();
        for (mount, node) in std::mem::take(&mut options.mounts)
            .into_iter()
            .zip(table.get("mounts").iter().flat_map(Node::one_or_many))
        {
            let target = in_container(&node, "target", &mount.target)?;
            let others =
                mounts.iter().map(|other| other.target.as_str()).chain(options.cache.as_deref());
            if target == "/"
                || target == "/tmp"
                || others.map(normalize).any(|other| path::nested(&other, &target))
            {
                return Err(node.error_at(
                    "target",
                    "a mount can't be at / or /tmp, nor inside or around another mount or the \
                     cache",
                ));
            }
            mounts.push(Mount::check(mount, target, &node, setup)?);
        }
        options.cache = options
            .cache
            .as_deref()
            .map(|cache| in_container(table, "cache", cache))
            .transpose()?;
        let workdir = match &options.workdir {
            Some(workdir) => in_container(table, "workdir", workdir)?,
            None => mounts
                .iter()
                .find(|mount| mount.file_name().is_none())
                .map_or("/tmp", |mount| &mount.target)
                .into(),
        };

        let mut profile = Self {
            name,
            options,
            workdir,
            mounts,
            commands: Vec::new(),
            base: setup.base.canonicalize().unwrap_or_else(|_| setup.base.clone()),
        };
        for (name, node) in
            table.get("commands").map(|commands| commands.entries()).unwrap_or_default()
        {
            profile.commands.push(Command::parse(name, &node, &profile)?);
        }
        Ok(profile)
    }

    /// Whether its commands can reach anything.
    pub(crate) fn is_online(&self) -> bool {
        self.options.network.is_on() || !self.options.hosts.is_empty()
    }

    /// What its commands can reach, if it has `hosts`.
    pub(crate) fn outlet(&self) -> Option<Outlet> {
        let Options { hosts, networks, .. } = &self.options;
        (!hosts.is_empty()).then(|| Outlet {
            hosts: hosts.clone(),
            networks: networks.clone(),
            table: format!("[containers.{}]", self.name),
        })
    }

    pub(crate) fn timeout(&self, command: &Command) -> Span {
        command.timeout.unwrap_or(self.options.limits.timeout)
    }

    /// How long a call waits for a command.
    pub(crate) fn wait(&self, patient: bool) -> Option<Duration> {
        (!patient).then_some(self.options.limits.wait.0)
    }
}

fn check_options(options: &Options, table: &Node<'_>) -> Result<(), ConfigError> {
    let limits = &options.limits;
    let mistakes = [
        (
            options.image.is_some() == options.dockerfile.is_some(),
            "image",
            "a profile has either `image` or `dockerfile`",
        ),
        (
            options.image.as_ref().is_some_and(|image| {
                !image.starts_with(char::is_alphanumeric)
                    || image.contains("..")
                    || image.contains(|c: char| !c.is_ascii_alphanumeric() && !"._-/:@".contains(c))
            }),
            "image",
            "this is not an image's name, such as \"python:3.12-slim\"",
        ),
        (
            options.setup.as_ref().is_some_and(Vec::is_empty),
            "setup",
            "`setup` is a program and its arguments, such as [\"pip\", \"install\", \"pytest\"]",
        ),
        (
            options.env.keys().any(|name| name.is_empty() || name.contains('=')),
            "env",
            "a variable's name can't be empty or hold `=`",
        ),
        (
            options.network.is_on() && !options.hosts.is_empty(),
            "hosts",
            "`network` would let commands reach more than `hosts`. Remove one of the two",
        ),
        (
            options.hosts.is_empty() && !options.networks.is_empty(),
            "networks",
            "`networks` says where the names in `hosts` may lead. Add `hosts`, or use `network`",
        ),
        (!(0.01..=1024.0).contains(&limits.cpus()), "limits", "`cpus` must be from 0.01 to 1024"),
        (limits.memory < ByteSize::mib(8), "limits", "`memory` must be at least 8MiB"),
        (limits.pids < 8, "limits", "`pids` must be at least 8"),
        (
            !(ByteSize::kib(1)..=ByteSize::mib(16)).contains(&limits.log),
            "limits",
            "`log` must be from 1KiB to 16MiB",
        ),
    ];
    mistakes
        .into_iter()
        .find(|(wrong, ..)| *wrong)
        .map_or(Ok(()), |(_, key, message)| Err(table.error_at(key, message)))
}

fn in_container(table: &Node<'_>, key: &str, path: &str) -> Result<String, ConfigError> {
    if path.starts_with('/') {
        Ok(normalize(path))
    } else {
        Err(table.error_at(key, format!("`{key}` is a path in the container, so it starts with /")))
    }
}
