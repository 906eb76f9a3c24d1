//! From a caller's path to an open directory and a name in it.
//!
//! Links are followed here, by hand, because the rules must see every name on the way: both what
//! the caller wrote and where it led. Each step opens one name from the directory before it,
//! without following links, so a tree that changes meanwhile can't redirect the walk. Outside the
//! granted directories a path is only text, and the file system isn't touched.

use std::{
    ffi::OsString,
    io::ErrorKind,
    path::{Path, PathBuf},
    sync::Arc,
};

use cap_fs_ext::DirExt;
use cap_std::fs::Dir;
use haft_types::{ToolError, config::resolve_path};

use crate::{
    Workspace,
    errors::{from_io, quote},
    names,
};

const MAX_PATH_BYTES: usize = 4096;
const MAX_LINKS: usize = 40;

/// Each level of a path holds a descriptor.
pub(crate) const MAX_DEPTH: usize = 256;

/// Where a path led. Nothing need exist there.
pub(crate) struct Location {
    /// Absolute, with no links.
    pub(crate) path: PathBuf,
    /// The deepest directory on the way that exists.
    pub(crate) dir: Arc<Dir>,
    /// The directories between `dir` and `name` that don't exist.
    pub(crate) missing: Vec<OsString>,
    /// `.` when the place is `dir` itself.
    pub(crate) name: OsString,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum LastLink {
    Follow,
    Keep,
}

/// Whether the path can only be a directory's, which resolving it forgets.
pub(crate) fn names_directory(asked: &str) -> bool {
    asked.ends_with('/') || asked.ends_with("/.")
}

/// The names still to walk, last first.
fn steps(path: &Path) -> impl Iterator<Item = OsString> {
    path.iter().rev().map(OsString::from)
}

impl Workspace {
    pub(crate) fn resolve(&self, asked: &str, last_link: LastLink) -> Result<Location, ToolError> {
        if asked.len() > MAX_PATH_BYTES || asked.contains('\0') {
            return Err(ToolError::invalid(format!(
                "{} is not a path: a path has at most {MAX_PATH_BYTES} bytes, and no NUL.",
                quote(asked)
            )));
        }
        let base = &self.first().path;
        let name = names::decode(asked);
        let start =
            if asked.starts_with("~/") { resolve_path(base, name) } else { base.join(name) };
        let mut pending: Vec<_> = steps(&start).collect();
        let mut path = PathBuf::new();
        // One for each name in `path`: `None` outside the grants, and where no directory is open.
        let mut dirs: Vec<Option<Arc<Dir>>> = Vec::new();
        let mut links = 0;

        while let Some(name) = pending.pop() {
            if name == "." {
                continue;
            }
            if name == ".." {
                if path.pop() {
                    dirs.pop();
                }
                continue;
            }
            if name == "/" {
                dirs.clear();
            }
            path.push(&name);
            let inside = dirs.iter().any(Option::is_some);
            if inside {
                self.may_pass(asked, &path, &pending)?;
            }
            if dirs.len() > MAX_DEPTH {
                return Err(ToolError::invalid(format!(
                    "{} is more than {MAX_DEPTH} directories deep. Use a shallower path.",
                    quote(asked)
                )));
            }
            let step = match dirs.last() {
                _ if let Some(root) = self
                    .roots
                    .iter()
                    .find(|root| root.grant.path.as_os_str() == path.as_os_str()) =>
                {
                    Step::Enter(Some(root.dir.clone().ok_or_else(|| gone(&root.grant.path))?))
                }
                Some(Some(_)) if pending.is_empty() && last_link == LastLink::Keep => {
                    Step::Enter(None)
                }
                Some(Some(parent)) => look(parent, &name, pending.is_empty())
                    .map_err(|error| from_io(asked, error))?,
                _ if !inside
                    && let Some(grant) = self.grants().find(|grant| grant.spelled == path) =>
                {
                    Step::Link(grant.path.clone())
                }
                _ => Step::Enter(None),
            };
            match step {
                Step::Enter(dir) => dirs.push(dir),
                Step::Link(_) if links == MAX_LINKS => {
                    return Err(ToolError::invalid(format!(
                        "{} goes through a loop of symbolic links, or more than {MAX_LINKS}. Use \
                         another path.",
                        quote(asked)
                    )));
                }
                Step::Link(target) => {
                    links += 1;
                    // The names that follow are about to lose this spelling, which a glob may deny.
                    let mut spelled = path.clone();
                    for name in pending
                        .iter()
                        .rev()
                        .take_while(|name| *name != "..")
                        .filter(|name| *name != ".")
                    {
                        spelled.push(name);
                        self.may_pass(asked, &spelled, &[])?;
                    }
                    path.pop();
                    pending.extend(steps(&target));
                }
            }
        }

        let (depth, dir) = dirs
            .into_iter()
            .enumerate()
            .rev()
            .find_map(|(depth, dir)| Some((depth, dir?)))
            .ok_or_else(|| self.outside(asked))?;
        let mut missing: Vec<OsString> = path.iter().skip(depth + 1).map(OsString::from).collect();
        let name = missing.pop().unwrap_or_else(|| ".".into());
        let location = Location { path, dir, missing, name };
        self.mark(&location.path);
        let is_dir =
            || location.metadata(asked).is_ok_and(|it| it.is_none_or(|found| found.is_dir()));
        self.refuse(self.hiding(&location.path, is_dir), asked, &location.path)?;
        Ok(location)
    }

    /// Refuses a closed name on the way. The refusal names the `allow` for the whole path, whose
    /// other names are `pending`.
    fn may_pass(&self, asked: &str, path: &Path, pending: &[OsString]) -> Result<(), ToolError> {
        let Some(closed) = self.hiding(path, || true) else { return Ok(()) };
        let rest = pending.iter().rev().take_while(|name| *name != "..");
        let whole: PathBuf = path.iter().chain(rest.map(OsString::as_os_str)).collect();
        Err(self.guard.refusal(&closed, asked, &whole))
    }

    fn outside(&self, asked: &str) -> ToolError {
        let granted: Vec<_> = self.grants().map(|grant| grant.path.to_string_lossy()).collect();
        ToolError::denied(format!(
            "{} leads outside the granted directories. Use a path inside {}.",
            quote(asked),
            granted.join(" or ")
        ))
    }
}

enum Step {
    Enter(Option<Arc<Dir>>),
    Link(PathBuf),
}

fn look(parent: &Dir, name: &OsString, is_last: bool) -> std::io::Result<Step> {
    let opened = if is_last {
        Ok(None)
    } else {
        parent.open_dir_nofollow(name).map(|dir| Some(Arc::new(dir)))
    };
    match opened {
        Ok(Some(dir)) => Ok(Step::Enter(Some(dir))),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(Step::Enter(None)),
        other => {
            parent.read_link_contents(name).map(Step::Link).or_else(|_| other.map(Step::Enter))
        }
    }
}

fn gone(root: &Path) -> ToolError {
    ToolError::unavailable(format!(
        "the granted directory {} is no longer there. Ask the operator to restore it.",
        root.display()
    ))
}
