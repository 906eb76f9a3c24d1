//! Where a process had its config from, so that `haft approve` can load the same from anywhere.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use super::Config;
use crate::{Builder, Error, Result};

/// This is stored with each approval. It holds no secret.
#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
struct Source {
    config: Option<PathBuf>,
    /// The TOML that each flag stood for, under the flag's name. A flag that wasn't given may be null.
    #[serde(flatten)]
    flags: BTreeMap<String, Option<String>>,
}

impl Config {
    /// Says where this config came from, in the form that [`from_source`](Self::from_source) takes.
    pub fn source(&self) -> String {
        let mut source = Source { config: self.path().map(Path::to_owned), ..Source::default() };
        for document in self.documents.iter().filter(|document| document.path.is_none()) {
            let flag = self.providers().flag(document.flag).ok();
            if let Some(text) = flag.and_then(|flag| flag.record()) {
                source.flags.insert(document.flag.into(), Some(text));
            }
        }
        serde_json::to_string(&source).unwrap_or_default()
    }

    /// Loads the config that `source` describes. `named` is a file to use in place of the one there.
    pub fn from_source(source: &str, named: Option<&Path>) -> Result<Self> {
        let source: Source = serde_json::from_str(source).unwrap_or_default();
        let mut builder = Builder::new();
        match named.or(source.config.as_deref()) {
            Some(path) => builder = builder.config_file(path),
            None if source.flags.values().all(Option::is_none) => {
                return Err(Error::invalid(
                    "it doesn't say which config it came from. Name one with --config.",
                ));
            }
            None => {}
        }
        let mut config = builder.load()?;
        for (name, recorded) in source.flags {
            if let Some(recorded) = recorded {
                let flag = builder.providers.flag(&name)?;
                config.add_flag(flag, flag.restore(recorded))?;
            }
        }
        Ok(config)
    }
}
