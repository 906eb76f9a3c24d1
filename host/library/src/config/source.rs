//! Where a process had its config from, so that `haft approve` can load the same from anywhere.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::{Config, flags};
use crate::{Builder, Error, Result};

/// This is stored with each approval. It holds no secret.
#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
struct Source {
    config: Option<PathBuf>,
    /// The TOML that `--mail` stood for.
    mail: Option<String>,
}

impl Config {
    pub fn source(&self) -> String {
        let mail = self.documents.iter().any(|document| document.flag == "--mail");
        let source = Source {
            config: self.path().map(Path::to_owned),
            mail: mail.then(|| flags::mail_as_toml(&[], &[]).ok()).flatten(),
        };
        serde_json::to_string(&source).unwrap_or_default()
    }

    /// `named` is a config that the person gave, which counts for more.
    pub fn from_source(source: &str, named: Option<&Path>) -> Result<Self> {
        let source: Source = serde_json::from_str(source).unwrap_or_default();
        if named.is_none() && source.config.is_none() && source.mail.is_none() {
            return Err(Error::invalid(
                "it doesn't say which config it came from. Name one with --config.",
            ));
        }
        let mut config = match named.or(source.config.as_deref()) {
            Some(path) => Builder::new().config_file(path).load()?,
            None => Self::default(),
        };
        let Some(recorded) = source.mail else { return Ok(config) };
        if flags::variable("EMAIL_PASSWORD").is_none() {
            return Err(Error::invalid(
                "this came from `haft serve --mail`, and Haft keeps no passwords. Run the command \
                 again with EMAIL_PASSWORD set.",
            ));
        }
        // A password that is set beside another address is that address's, and mustn't go to these servers.
        let text = if flags::variable("EMAIL_USER").is_some() {
            flags::mail_as_toml(&[], &[])
        } else {
            Ok(recorded)
        };
        config.add_flag("--mail", flags::MAIL, text)?;
        Ok(config)
    }
}
