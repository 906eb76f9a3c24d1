//! Where the state and the compile cache are.

use std::path::{Path, PathBuf};

use haft_types::{OwnFiles, config::resolve_path};

use super::Config;
use crate::failure::{Failure, Result};

pub struct Locations {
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
        let configured = config.options.state.as_ref().zip(config.documents.first());
        let given =
            [std::env::var_os("HAFT_STATE").map(PathBuf::from), config.options.state.clone()];
        if given.iter().flatten().any(|state| state.to_string_lossy().contains("://")) {
            return Err(Failure::usage(
                "the state must be a path: a directory, or a file that ends in .db.",
            ));
        }
        let state = from_env("HAFT_STATE")
            .or_else(|| configured.map(|(state, file)| resolve_path(&file.base, state)))
            .or_else(|| default_states().into_iter().next())
            .ok_or_else(|| {
                Failure::usage(
                    "this user has no home directory to keep Haft's state in. Set HAFT_STATE to a \
                     directory.",
                )
            })?;
        Ok(Self {
            state,
            cache: from_env("HAFT_CACHE").or_else(|| default_caches().into_iter().next()),
        })
    }

    pub fn database(&self) -> PathBuf {
        if is_database(&self.state) { self.state.clone() } else { self.state.join("haft.db") }
    }

    /// Holds a lock for each running process that has containers.
    pub fn leases(&self) -> PathBuf {
        self.database().with_added_extension("leases")
    }

    /// Holds imports and rollups.
    pub fn derived(&self) -> PathBuf {
        self.database().with_added_extension("derived")
    }

    /// Holds fetched plugins. It isn't in the cache, which may be cleared while there is no network.
    pub fn shelf(&self) -> haft_packages::Shelf {
        haft_packages::Shelf(self.database().with_added_extension("plugins"))
    }

    /// The default places are hidden even when they aren't in use, as another Haft may use them.
    pub fn protect(&self, own: &mut OwnFiles) {
        let database = self.database();
        // SQLite puts its other files beside where a link leads.
        for database in [database.canonicalize().ok(), Some(database)].into_iter().flatten() {
            for suffix in ["", "-wal", "-shm", "-journal"] {
                let mut path = database.clone().into_os_string();
                path.push(suffix);
                own.hide(path.as_ref());
            }
        }
        [self.state.clone(), self.leases(), self.derived(), self.shelf().0]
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
