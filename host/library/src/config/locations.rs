//! Where the state and the compile cache are.

use std::path::{Path, PathBuf};

use haft_store::postgres;
use haft_types::{OwnFiles, SecretRef, config::resolve_path};
use serde::{Deserialize, Deserializer, de::Error as _};

use super::Config;
use crate::{Error, Result};

/// The config's `state`.
#[derive(Clone, PartialEq)]
pub enum State {
    Path(PathBuf),
    Url(String),
    Secret(SecretRef),
}

const FORMS: &str = "the state is a directory, a file that ends in .db, or a postgres:// URL";

impl<'de> Deserialize<'de> for State {
    fn deserialize<D: Deserializer<'de>>(from: D) -> std::result::Result<Self, D::Error> {
        match toml::Value::deserialize(from)? {
            toml::Value::String(path) if !path.contains("://") => Ok(Self::Path(path.into())),
            toml::Value::String(url) if !postgres::is_url(&url) => Err(FORMS),
            toml::Value::String(url) if postgres::has_password(&url) => {
                Err("this URL has a password in it. Make it a secret, such as { env = \
                     \"STATE_URL\" }")
            }
            toml::Value::String(url) => Ok(Self::Url(url)),
            other => other
                .try_into()
                .map(Self::Secret)
                .map_err(|_| "this is a path, a postgres:// URL, or a secret that holds one"),
        }
        .map_err(D::Error::custom)
    }
}

pub enum StateUrl {
    Given(String),
    /// With where its relative paths start.
    Secret(SecretRef, PathBuf),
}

impl StateUrl {
    pub async fn read(&self) -> std::result::Result<String, String> {
        match self {
            Self::Given(url) => Ok(url.clone()),
            Self::Secret(secret, base) => secret
                .read(base)
                .await
                .map(|url| url.trim().into())
                .map_err(|why| format!("the secret in `state` can't be read: {why}.")),
        }
    }
}

pub struct Locations {
    /// PostgreSQL's. There is then no database file, but the others are still beside where it would be.
    pub url: Option<StateUrl>,
    /// A directory, or the database file itself.
    state: PathBuf,
    pub cache: Option<PathBuf>,
}

fn from_env(name: &str) -> Option<PathBuf> {
    let value = std::env::var_os(name).filter(|value| !value.is_empty())?;
    Some(resolve_path(&std::env::current_dir().unwrap_or_default(), value))
}

/// With no HOME, as when a desktop client starts Haft, the home directory comes from the user database.
fn user_dir(xdg: &str, linux: &str, macos: &str) -> Vec<PathBuf> {
    let usual = std::env::home_dir()
        .map(|home| home.join(if cfg!(target_os = "macos") { macos } else { linux }));
    let chosen = std::env::var_os(xdg).map(PathBuf::from).filter(|path| path.is_absolute());
    chosen.into_iter().chain(usual).map(|dir| dir.join("haft")).collect()
}

fn default_states() -> Vec<PathBuf> {
    user_dir("XDG_STATE_HOME", ".local/state", "Library/Application Support")
}

fn default_caches() -> Vec<PathBuf> {
    user_dir("XDG_CACHE_HOME", ".cache", "Library/Caches")
}

impl Locations {
    pub fn of(config: &Config) -> Result<Self> {
        let base = config.base();
        let heeded = !config.builder.ignores_state_variable;
        let variable =
            std::env::var("HAFT_STATE").ok().filter(|state| heeded && state.contains("://"));
        let (configured, url) = match &config.options.state {
            Some(State::Path(path)) => (Some(resolve_path(base, path)), None),
            Some(State::Url(url)) => (None, Some(StateUrl::Given(url.clone()))),
            Some(State::Secret(secret)) => {
                (None, Some(StateUrl::Secret(secret.clone(), base.into())))
            }
            None => (None, None),
        };
        let url = match &variable {
            Some(url) if !postgres::is_url(url) => {
                return Err(Error::invalid(format!("HAFT_STATE: {FORMS}.")));
            }
            Some(_) => Some(StateUrl::Secret(SecretRef::Env("HAFT_STATE".into()), base.into())),
            None => url,
        };
        let state = from_env("HAFT_STATE")
            .filter(|_| heeded && variable.is_none())
            .or(configured)
            .or_else(|| default_states().into_iter().next())
            .ok_or_else(|| {
                Error::invalid(
                    "this user has no home directory to keep Haft's state in. Set HAFT_STATE to a \
                     directory.",
                )
            })?;
        Ok(Self {
            url,
            state,
            cache: config
                .builder
                .cache
                .as_ref()
                .map(|dir| resolve_path(&std::env::current_dir().unwrap_or_default(), dir))
                .or_else(|| from_env("HAFT_CACHE"))
                .or_else(|| default_caches().into_iter().next()),
        })
    }

    /// It holds no secret.
    pub fn describe(&self) -> String {
        match &self.url {
            Some(StateUrl::Given(url)) => url.clone(),
            Some(StateUrl::Secret(..)) => "PostgreSQL".into(),
            None => self.database().display().to_string(),
        }
    }

    pub fn database(&self) -> PathBuf {
        if is_database(&self.state) { self.state.clone() } else { self.state.join("haft.db") }
    }

    /// A folder beside the database, such as a capability keeps its files in.
    pub fn folder(&self, name: &str) -> PathBuf {
        self.database().with_added_extension(name)
    }

    /// Holds fetched plugins. It isn't in the cache, which may be cleared while there is no network.
    pub fn downloads(&self) -> haft_packages::Downloads {
        haft_packages::Downloads(self.database().with_added_extension("plugins"))
    }

    /// The default places are hidden even when they aren't in use, as another Haft may use them.
    pub fn protect(&self, own: &mut OwnFiles) {
        if let Some(StateUrl::Secret(secret, base)) = &self.url {
            secret.protect(base, own);
        }
        let database = self.database();
        // SQLite puts its other files beside where a link leads.
        for database in [database.canonicalize().ok(), Some(database)].into_iter().flatten() {
            for suffix in ["", "-wal", "-shm", "-journal"] {
                let mut path = database.clone().into_os_string();
                path.push(suffix);
                own.hide(path.as_ref());
            }
        }
        [self.state.clone(), self.downloads().0]
            .into_iter()
            .chain(self.cache.clone())
            .chain(default_states())
            .chain(default_caches())
            .for_each(|path| own.hide(&path));
    }
}

fn is_database(path: &Path) -> bool {
    let named = path.extension().is_some_and(|extension| {
        ["db", "sqlite", "sqlite3"].iter().any(|known| extension == *known)
    });
    path.is_file() || (named && !path.is_dir())
}
