//! One of a profile's `mounts`, checked.

use std::{
    ffi::OsStr,
    path::{Path, PathBuf},
    sync::Arc,
};

use haft_types::{
    Freshness, Guard, Lists, Rules, SharedFences,
    config::{ConfigError, Node, resolve_path},
    schema::AbsolutePath,
};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::Setup;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "container_mount")]
pub(super) struct MountTable {
    /// The directory on the host.
    source: PathBuf,
    /// Its path in the container.
    #[schemars(with = "AbsolutePath")]
    pub target: String,
    /// Commands that are `writable` too may write to it.
    #[serde(default)]
    writable: bool,
    /// Globs, as in .gitignore, for what is hidden in it.
    #[serde(default)]
    deny: Vec<String>,
    /// Globs for what this mount opens, although the defaults or a `deny` close it.
    #[serde(default)]
    allow: Vec<String>,
    /// Globs for what may be read, but not created or changed.
    #[serde(default)]
    read_only: Vec<String>,
}

pub(crate) struct Mount {
    /// Absolute, and with no links if it exists.
    pub source: PathBuf,
    pub target: String,
    pub writable: bool,
    /// Whether its `deny` names `.git`, which then has no stand-in.
    pub denies_git: bool,
    is_file: bool,
    pub rules: Arc<Rules>,
}

impl Mount {
    pub(super) fn check(
        table: MountTable,
        target: String,
        node: &Node<'_>,
        setup: &Setup,
    ) -> Result<Self, ConfigError> {
        let MountTable { source, writable, deny, allow, read_only, .. } = table;
        let spelled = resolve_path(&setup.base, source);
        let source = spelled.canonicalize().unwrap_or_else(|_| spelled.clone());
        let denies_git =
            deny.iter().any(|glob| Path::new(glob.trim_end_matches('*')).ends_with(".git"));
        let rules = Rules::new(&source, target.as_ref(), Lists { deny, allow, read_only })
            .map_err(|(key, why)| node.error_at(key, why))?;
        setup.fences.change(|fences| {
            fences.own.pin(&spelled);
            fences.add(&rules);
        });
        let is_file = source.metadata().is_ok_and(|found| !found.is_dir());
        Ok(Self { source, target, writable, denies_git, is_file, rules })
    }

    /// The judge of its paths. It may block.
    pub(crate) fn guard(&self, fences: &SharedFences, freshness: Freshness) -> Guard {
        fences.guard(std::slice::from_ref(&self.rules), freshness)
    }

    /// The directory that its entries' paths start from: the source, or the parent of one file.
    pub(crate) fn root(&self) -> &Path {
        self.source.parent().filter(|_| self.is_file).unwrap_or(&self.source)
    }

    /// The source's name, if it is one file.
    pub(crate) fn file_name(&self) -> Option<&OsStr> {
        self.source.file_name().filter(|_| self.is_file)
    }

    /// Where an entry of a directory's mount is in the container, if its path is UTF-8.
    pub(crate) fn in_container(&self, path: &Path) -> Option<String> {
        Some(format!("{}/{}", self.target, path.to_str().filter(|_| !self.is_file)?))
    }
}
