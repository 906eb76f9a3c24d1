//! WASI's operations on paths, under the same rules as a handle's.
//!
//! Each resolves its path as a handle does, and then acts on one name in an open directory without
//! following it. So nothing that is swapped in meanwhile can lead it elsewhere.

use std::{
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use cap_std::fs::MetadataExt;
use haft_types::{Code, ToolError};
use wasmtime_wasi::p2::bindings::filesystem::types::ErrorCode;

use crate::{
    Workspace,
    errors::quote,
    names::encode,
    resolve::{LastLink, Location, names_directory},
};

/// A refusal by the rules is recorded as a denial, and any other failure as a use.
pub(super) enum Failure {
    Refused(ToolError),
    Failed(ErrorCode),
}

pub(super) type Result<T> = std::result::Result<T, Failure>;

impl From<ToolError> for Failure {
    fn from(error: ToolError) -> Self {
        match error.code {
            Code::Denied => Self::Refused(error),
            Code::NotFound => Self::Failed(ErrorCode::NoEntry),
            Code::InvalidArguments => Self::Failed(ErrorCode::NotDirectory),
            _ => Self::Failed(ErrorCode::Io),
        }
    }
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Failed((&error).into())
    }
}

/// A path as a guest gives it: relative to a directory that it has open in a mount.
pub(super) struct MountPath {
    pub workspace: Arc<Workspace>,
    pub mount: usize,
    pub writable: bool,
    /// Absolute.
    pub asked: String,
}

impl MountPath {
    pub(super) fn absolute(directory: &Path, path: &str) -> Result<String> {
        match path {
            "" => Err(Failure::Failed(ErrorCode::NoEntry)),
            _ if path.starts_with('/') => Err(Failure::Failed(ErrorCode::NotPermitted)),
            _ => Ok(encode(directory.join(path).as_os_str())),
        }
    }

    /// Where it leads. Unlike a handle, WASI makes no missing parents.
    pub(super) fn resolve(&self, last_link: LastLink) -> Result<Location> {
        let location = self.workspace.resolve(&self.asked, last_link)?;
        if !location.missing.is_empty() {
            return Err(Failure::Failed(ErrorCode::NoEntry));
        }
        if names_directory(&self.asked)
            && location.metadata(&self.asked)?.is_some_and(|found| !found.is_dir())
        {
            return Err(Failure::Failed(ErrorCode::NotDirectory));
        }
        Ok(location)
    }

    /// Whether what is at `location` may be read.
    pub(super) fn may_read(&self, location: &Location) -> Result<()> {
        match location.metadata(&self.asked)? {
            Some(found) => Ok(self.workspace.refuse_hidden_name(&self.asked, &found)?),
            None => Ok(()),
        }
    }

    /// Whether what is at `location` may be changed where it is, and so under all of its names.
    pub(super) fn may_write(&self, location: &Location) -> Result<()> {
        self.require_writable()?;
        self.workspace.may_change(&self.asked, &location.path)?;
        let shared = location.metadata(&self.asked)?.filter(|it| it.is_file() && it.nlink() > 1);
        if shared.is_some_and(|file| self.workspace.guard.locks_file(file.dev(), file.ino())) {
            return Err(Failure::Refused(ToolError::denied(format!(
                "{} is a hard link to a file that tools may not change.",
                quote(&self.asked)
            ))));
        }
        Ok(())
    }

    pub(super) fn exists(&self) -> Result<bool> {
        Ok(self.resolve(LastLink::Keep)?.metadata(&self.asked)?.is_some())
    }

    pub(super) fn create_directory(&self) -> Result<()> {
        let _no_moves = self.workspace.hold_moves();
        let location = self.resolve(LastLink::Keep)?;
        self.require_writable()?;
        self.workspace.may_create_dir(&self.asked, &location.path)?;
        Ok(location.dir.create_dir(&location.name)?)
    }

    pub(super) fn remove(&self, is_dir: bool) -> Result<()> {
        let _no_moves = self.workspace.hold_moves();
        let location = self.resolve(LastLink::Keep)?;
        let is_link = location.metadata(&self.asked)?.is_some_and(|found| found.is_symlink());
        self.require_writable()?;
        self.workspace.may_change_entry(&self.asked, &location.path, is_link)?;
        Ok(if is_dir {
            location.dir.remove_dir(&location.name)
        } else {
            location.dir.remove_file(&location.name)
        }?)
    }

    /// Returns the two paths that it came to.
    pub(super) fn rename(&self, new: &Self) -> Result<[PathBuf; 2]> {
        let _alone = self.workspace.hold_alone();
        let (from, to) = self.both(new)?;
        from.dir.rename(&from.name, &to.dir, &to.name)?;
        Ok([from.path, to.path])
    }

    pub(super) fn hard_link(&self, new: &Self) -> Result<()> {
        let _alone = self.workspace.hold_alone();
        let (from, to) = self.both(new)?;
        self.may_write(&from)?;
        Ok(from.dir.hard_link(&from.name, &to.dir, &to.name)?)
    }

    pub(super) fn symlink(&self, target: &str) -> Result<()> {
        let _no_moves = self.workspace.hold_moves();
        let location = self.resolve(LastLink::Keep)?;
        self.require_writable()?;
        self.workspace.may_change_entry(&self.asked, &location.path, true)?;
        Ok(location.dir.symlink(target, &location.name)?)
    }

    /// The places of an entry and of its new name, if it may have that.
    fn both(&self, new: &Self) -> Result<(Location, Location)> {
        self.require_writable()?;
        new.require_writable()?;
        let from = self.resolve(LastLink::Keep)?;
        let to = new.resolve(LastLink::Keep)?;
        let across;
        let workspace = if self.mount == new.mount {
            &*self.workspace
        } else {
            let grants = [self, new].map(|path| path.workspace.roots[0].grant.clone());
            across = Workspace::open(grants.into(), self.workspace.stop.clone())?;
            &across
        };
        workspace.may_move((&self.asked, &from), (&new.asked, &to))?;
        Ok((from, to))
    }

    fn require_writable(&self) -> Result<()> {
        if self.writable {
            return Ok(());
        }
        let why = format!("{} is in a mount that this tool may only read.", quote(&self.asked));
        Err(Failure::Refused(ToolError::denied(why)))
    }
}
