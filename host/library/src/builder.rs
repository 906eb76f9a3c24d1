//! Says where a config comes from, and loads it.

use std::path::{Path, PathBuf};

use haft_types::config::resolve_path;

use crate::{
    Host, Purpose, Result,
    config::{Config, Document, flags, here},
};

/// The way in to this library. A [`Config`] keeps its builder, so that it can be loaded again.
#[derive(Clone, Default)]
pub struct Builder {
    path: Option<PathBuf>,
    /// Stands for what the file at `path` holds.
    text: Option<String>,
    dirs: Vec<String>,
    allow: Vec<String>,
    mail: bool,
    role: Option<String>,
    pub(crate) ignores_state_variable: bool,
}

impl Builder {
    /// A builder with no config, and so no tools.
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

    /// Adds what `--dir`, `--allow` and `--mail` stand for.
    pub fn flags(self, dirs: &[String], allow: &[String], mail: bool) -> Self {
        Self { dirs: dirs.into(), allow: allow.into(), mail, ..self }
    }

    /// Refuses a config that doesn't have this role.
    pub fn require_role(self, role: impl Into<String>) -> Self {
        Self { role: Some(role.into()), ..self }
    }

    /// Keeps the state where the config says, even if `HAFT_STATE` is set.
    pub fn ignore_state_variable(self) -> Self {
        Self { ignores_state_variable: true, ..self }
    }

    /// A builder for another config in the same program.
    pub fn without_config(&self) -> Self {
        Self::default()
    }

    /// Reads and checks the config. It loads no plugin, and opens no state.
    pub fn load(&self) -> Result<Config> {
        let mut config = match (&self.path, &self.text) {
            (Some(path), Some(text)) => {
                Config::from_file(self, Document::new(absolute(path)?, text.clone()))?
            }
            (Some(path), None) => Config::from_file(self, Document::read(absolute(path)?)?)?,
            (None, _) => Config { builder: self.clone(), ..Config::default() },
        };
        if !self.dirs.is_empty() {
            config.add_flag(
                "--dir",
                flags::FILES,
                Ok(flags::dirs_as_toml(&self.dirs, &self.allow)),
            )?;
        }
        if self.mail {
            config.add_flag("--mail", flags::MAIL, flags::mail_as_toml(&self.dirs, &self.allow))?;
        }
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
    let is_relative = path.is_relative() && !path.as_os_str().is_empty();
    Ok(resolve_path(&if is_relative { here()? } else { PathBuf::new() }, path))
}
