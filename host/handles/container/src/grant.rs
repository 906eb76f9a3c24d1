//! One `{ container = … }` table, checked.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use haft_commands::FileView;
use haft_sandbox::{Checks, Effects, Exposure, Grant, Reach, SlotAccess, Subject};
use haft_types::{
    Span,
    config::{ConfigError, Node},
    text::suggest,
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::{
    profile::{Command, Profile},
    runner::Runner,
};

pub(crate) const KIND: &str = "container";

/// For a patient call's turn, and its container's creation and removal.
const OVERHEAD: Duration = Duration::from_secs(300);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "container_grant")]
pub(crate) struct Table {
    /// The name of a `[containers.NAME]` profile.
    container: String,
    /// Only these of its commands. The default is all.
    commands: Option<Vec<String>>,
    /// Programs that may be run with any arguments. This grants whatever the container can do.
    #[serde(default)]
    programs: Vec<String>,
    /// Let those programs write to the writable mounts.
    #[serde(default)]
    writable_programs: bool,
}

pub(crate) struct ContainerGrant {
    pub profile: Arc<Profile>,
    pub runner: Arc<Runner>,
    pub programs: Vec<String>,
    pub writable_programs: bool,
    /// `None` is all of the profile's.
    commands: Option<Vec<String>>,
}

impl ContainerGrant {
    pub(crate) fn check(
        node: &Node<'_>,
        profiles: &BTreeMap<String, Arc<Profile>>,
        runner: Arc<Runner>,
    ) -> Result<Self, ConfigError> {
        let Table { container, commands, programs, writable_programs } = node.parse()?;
        let profile = profiles.get(&container).cloned().ok_or_else(|| {
            node.error_at(
                KIND,
                format!(
                    "there is no [containers.{container}] table. {}",
                    suggest(&container, profiles.keys().map(String::as_str))
                ),
            )
        })?;
        let names = || profile.commands.iter().map(|command| command.name.as_str());
        if let Some(unknown) =
            commands.iter().flatten().find(|name| names().all(|known| known != *name))
        {
            return Err(node.error_at(
                "commands",
                format!("the profile has no command `{unknown}`. {}", suggest(unknown, names())),
            ));
        }
        if programs.iter().any(|program| program.is_empty() || program.contains('*')) {
            return Err(node.error_at("programs", "name each program exactly; there are no globs"));
        }
        if writable_programs && (programs.is_empty() || !profile.has_writable_mount()) {
            return Err(node.error_at(
                "writable_programs",
                "this needs `programs`, and a writable mount in the profile",
            ));
        }
        Ok(Self { profile, runner, programs, writable_programs, commands })
    }

    pub(crate) fn commands(&self) -> impl Iterator<Item = &Command> {
        self.profile.commands.iter().filter(|command| {
            self.commands.as_ref().is_none_or(|granted| granted.contains(&command.name))
        })
    }

    pub(crate) fn uses_writable_mounts(&self) -> bool {
        self.writable_programs || self.commands().any(|command| command.writable)
    }

    /// For each thing that a tool with this access may run: whether it is writable, and its timeout.
    fn runnable<'a>(&'a self, access: &'a SlotAccess) -> impl Iterator<Item = (bool, Span)> {
        let commands = self
            .commands()
            .filter(|command| access.has("run") && access.items.contains(&command.name));
        let programs = access
            .has("programs")
            .then_some((self.writable_programs, self.profile.options.limits.timeout));
        commands.map(|command| (command.writable, self.profile.timeout(command))).chain(programs)
    }
}

impl Grant for ContainerGrant {
    fn kind(&self) -> &'static str {
        KIND
    }

    fn allows(&self, right: &str) -> bool {
        matches!(right, "run" | "start" | "follow" | "probe")
            || (right == "programs" && !self.programs.is_empty())
    }

    fn has_item(&self, item: &str) -> bool {
        self.commands().any(|command| command.name == item)
    }

    fn reach(&self, access: &SlotAccess) -> Reach {
        let online = self.profile.is_online() && self.runnable(access).next().is_some();
        let writes =
            online || access.has("start") || self.runnable(access).any(|(writable, _)| writable);
        let options = &self.profile.options;
        let longest = self.runnable(access).map(|(_, timeout)| timeout.0 + OVERHEAD).max();
        Reach {
            effects: Effects { writes, reaches_outside: online },
            exposure: Exposure {
                private: true,
                untrusted: self.profile.is_online(),
                outward: online,
            },
            // Its mounts may be anywhere.
            subject: Some(Subject::Files("/".into())),
            wait: self.profile.wait(self.runner.setup.patient).or(longest).unwrap_or(OVERHEAD),
            sends_anywhere: online && (options.network.is_on() || options.hosts.is_open()),
            previews_reads: self.runnable(access).next().is_some(),
            ..Reach::default()
        }
    }

    fn source(&self) -> String {
        format!("the container `{}`", self.profile.name)
    }

    fn checks(self: Arc<Self>) -> Option<Arc<dyn Checks>> {
        Some(self)
    }

    fn describe(&self) -> serde_json::Value {
        let commands: Vec<_> = self
            .commands()
            .map(|command| {
                serde_json::json!({
                    "name": command.name,
                    "description": command.description(),
                    "writable": command.writable,
                    "timeout": self.profile.timeout(command).to_string(),
                    "parameters": command.schema(&*self.profile),
                })
            })
            .collect();
        json!({ "workdir": self.profile.workdir, "programs": self.programs, "writable": self.uses_writable_mounts(), "commands": commands })
    }

    fn summary(&self) -> String {
        let marked =
            |name: &str, writable| format!("{name}{}", if writable { " (writes)" } else { "" });
        let programs = self.programs.iter().map(|program| {
            marked(&format!("{program} with any arguments"), self.writable_programs)
        });
        let allowed: Vec<_> = self
            .commands()
            .map(|command| marked(&command.name, command.writable))
            .chain(programs)
            .collect();
        let hosts = self.profile.outlet().map(|outlet| format!(", reaching {}", outlet.hosts));
        format!(
            "container {}{}: {}",
            self.profile.name,
            hosts.unwrap_or_default(),
            if allowed.is_empty() { "no commands".into() } else { allowed.join(", ") }
        )
    }
}

impl Checks for ContainerGrant {
    fn confirm(&self) -> Result<(), String> {
        self.profile.check_mounts(&self.runner.setup.fences)
    }
}
