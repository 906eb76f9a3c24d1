//! Says where a config comes from, and loads it.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use haft_capability::{FlagArgs, Provider};
use haft_types::config::resolve_path;

use crate::{
    Host, Providers, Purpose, Result,
    config::{Config, Document, here},
};

/// The way in to this library. A [`Config`] keeps its builder, so that it can be loaded again.
#[derive(Clone, Default)]
pub struct Builder {
    path: Option<PathBuf>,
    /// Stands for what the file at `path` holds.
    text: Option<String>,
    flags: Vec<(String, FlagArgs)>,
    pub(crate) providers: Providers,
    role: Option<String>,
    approves_in_client: bool,
    pub(crate) cache: Option<PathBuf>,
    pub(crate) ignores_state_variable: bool,
}

impl Builder {
    /// A builder with Haft's own capabilities and no config.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads the config from this file.
    pub fn config_file(self, path: impl Into<PathBuf>) -> Self {
        Self { path: Some(path.into()), text: None, ..self }
    }

    /// Takes `text` for the config, as if the file at `path` held it. Relative paths start beside that.
    pub fn config_text(self, path: impl Into<PathBuf>, text: impl Into<String>) -> Self {
        Self { path: Some(path.into()), text: Some(text.into()), ..self }
    }

    /// Adds a capability of the program's own.
    pub fn provider(mut self, provider: impl Provider + 'static) -> Self {
        self.providers.push(Arc::new(provider));
        self
    }

    /// Turns off the capabilities of a cargo feature, such as `mail`, even if it is built in. Cargo
    /// turns a feature on for all of a program when any of its crates asks for it.
    ///
    /// It panics if Haft has no such feature.
    pub fn turn_off(mut self, feature: &str) -> Self {
        self.providers.turn_off(feature);
        self
    }

    /// Keeps compiled plugins in this directory, in place of `HAFT_CACHE` or the user's cache.
    pub fn cache_dir(self, path: impl Into<PathBuf>) -> Self {
        Self { cache: Some(path.into()), ..self }
    }

    /// Adds to the config what a capability's flag stands for. `name` has no dashes.
    pub fn flag(mut self, name: &str, args: FlagArgs) -> Self {
        self.flags.push((name.into(), args));
        self
    }

    /// Refuses a config that doesn't have this role.
    pub fn require_role(self, role: impl Into<String>) -> Self {
        Self { role: Some(role.into()), ..self }
    }

    /// Turns `approve_in_client` on, whatever the config says.
    pub fn approve_in_client(self) -> Self {
        Self { approves_in_client: true, ..self }
    }

    /// Keeps the state where the config says, even if `HAFT_STATE` is set.
    pub fn ignore_state_variable(self) -> Self {
        Self { ignores_state_variable: true, ..self }
    }

    /// A builder with the same capabilities, for another config.
    pub fn without_config(&self) -> Self {
        Self { providers: self.providers.clone(), ..Self::default() }
    }

    /// Its flags as a person would type them anywhere, such as `--dir /srv/site:rw`.
    pub(crate) fn describe_flags(&self) -> String {
        let mut words = Vec::new();
        for (name, args) in &self.flags {
            if name != "dir" {
                words.push(format!("--{name}"));
                continue;
            }
            for dir in &args.dirs {
                let path = std::path::absolute(dir).unwrap_or_else(|_| dir.into());
                words.push(format!("--dir {}", path.display()));
            }
        }
        words.join(" ")
    }

    /// The JSON Schema of a config, with the grants and tables of this builder's capabilities.
    pub fn config_schema(&self) -> serde_json::Value {
        crate::config::whole_schema(&self.providers)
    }

    /// Reads and checks the config. It loads no plugin, and opens no state.
    pub fn load(&self) -> Result<Config> {
        self.providers.check()?;
        let mut config = match (&self.path, &self.text) {
            (Some(path), Some(text)) => {
                Config::from_file(self, Document::new(absolute(path)?, text.clone()))?
            }
            (Some(path), None) => Config::from_file(self, Document::read(absolute(path)?)?)?,
            (None, _) => Config { builder: self.clone(), ..Config::default() },
        };
        for (name, args) in &self.flags {
            let flag = self.providers.flag(name)?;
            config.add_flag(flag, flag.toml(args))?;
        }
        config.options.approve_in_client |= self.approves_in_client;
        if let Some(role) = &self.role {
            config.require_role(role)?;
        }
        Ok(config)
    }

    /// Loads the config, and starts a host with it.
    pub async fn start(&self) -> Result<Host> {
        Host::start(&self.load()?, Purpose::Serving).await
    }
}

fn absolute(path: &Path) -> Result<PathBuf> {
    // The current directory may be gone, which matters only to a relative path.
    Ok(resolve_path(&if path.is_relative() { here()? } else { PathBuf::new() }, path))
}
