//! An open repository, and the rules that all its operations share.

use std::{
    cell::RefCell,
    ffi::OsStr,
    os::unix::ffi::OsStrExt,
    path::{Component, Path, PathBuf},
};

use git2::{
    AttrCheckFlags, AttrValue, Commit, ErrorClass, ErrorCode, Repository, RepositoryState, Tree,
};
use haft_sandbox::Stop;
use haft_types::{Code, Freshness, Guard, ToolError, text::clip};

use crate::{
    grant::{self, RepositoryGrant},
    omissions::Omitted,
    settings::Settings,
};

pub(crate) type Result<T, E = Failure> = std::result::Result<T, E>;

pub(crate) const UNFETCHED: &str = "this is a partial clone, and what is needed was never fetched. \
                                    Haft doesn't fetch, but a person can, with `git fetch \
                                    --refetch --no-filter`.";

/// An operation's error, so that `?` takes both libgit2's and Haft's.
pub(crate) enum Failure {
    Haft(ToolError),
    Git(git2::Error),
}

impl From<ToolError> for Failure {
    fn from(error: ToolError) -> Self {
        Self::Haft(error)
    }
}

impl From<git2::Error> for Failure {
    fn from(error: git2::Error) -> Self {
        Self::Git(error)
    }
}

fn describe(error: &git2::Error) -> ToolError {
    let message = clip(error.message().trim_end_matches('.'), 400);
    match error.code() {
        ErrorCode::Locked => ToolError::unavailable(format!(
            "another git process has the repository locked ({message}). Try again in a moment."
        )),
        ErrorCode::Conflict | ErrorCode::Unmerged | ErrorCode::Modified | ErrorCode::Exists => {
            ToolError::conflict(format!("git refused: {message}. Look at the status."))
        }
        _ => ToolError::failed(format!(
            "git failed: {message}. Look at the status, or ask the operator."
        )),
    }
}

pub(crate) fn refuse<T>(code: Code, message: impl Into<String>) -> Result<T> {
    Err(ToolError::new(code, message).into())
}

pub(crate) fn as_path(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

pub(crate) fn lossy(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

/// A path with each `..` taken out, along with the name before it.
pub(crate) fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for part in path {
        if part == ".." {
            plain.pop();
        } else {
            plain.push(part);
        }
    }
    plain
}

/// What git would pass a file through on its way in or out, and Haft can't.
pub(crate) fn filter(git: &Repository, path: &Path) -> Option<String> {
    ["filter", "working-tree-encoding"].into_iter().find_map(|name| {
        let value = git.get_attr_bytes(path, name, AttrCheckFlags::FILE_THEN_INDEX).ok()?;
        match AttrValue::from_bytes(value) {
            AttrValue::String(value) if !value.eq_ignore_ascii_case("utf-8") => {
                Some(format!("{name}={value}"))
            }
            _ => None,
        }
    })
}

pub(crate) fn require_no_filter(git: &Repository, path: &Path) -> Result<()> {
    match filter(git, path) {
        Some(filter) => refuse(
            Code::Failed,
            format!(
                "`{}` needs a filter ({filter}) that Haft never runs, so its bytes would be wrong, \
                 and nothing was changed. A person must use git for it.",
                path.display()
            ),
        ),
        None => Ok(()),
    }
}

pub(crate) struct Repo<'a> {
    pub git: Repository,
    pub grant: &'a RepositoryGrant,
    pub guard: Guard,
    pub stop: &'a Stop,
    pub omitted: RefCell<Omitted>,
}

impl<'a> Repo<'a> {
    pub(crate) fn open(
        grant: &'a RepositoryGrant,
        stop: &'a Stop,
        freshness: Freshness,
    ) -> Result<Self, ToolError> {
        let git = grant::open(&grant.git_dir).map_err(|error| describe(&error))?;
        // Whatever `core.worktree` says.
        git.set_workdir(&grant.path, false).map_err(|error| describe(&error))?;
        let guard = grant.fences.guard(std::slice::from_ref(&grant.rules), freshness);
        Ok(Self { git, grant, guard, stop, omitted: RefCell::default() })
    }

    /// The error that the caller gets.
    pub(crate) fn explain(&self, failure: Failure) -> ToolError {
        match failure {
            Failure::Haft(error) => error,
            Failure::Git(error) if self.is_unfetched(&error) => ToolError::failed(UNFETCHED),
            Failure::Git(error) => describe(&error),
        }
    }

    /// Whether an error is about an object that git would have fetched at this point.
    pub(crate) fn is_unfetched(&self, error: &git2::Error) -> bool {
        error.class() == ErrorClass::Odb
            && error.code() == ErrorCode::NotFound
            && Settings::read(&self.git).is_ok_and(|settings| settings.is_partial_clone())
    }

    /// A caller's path, relative to the work tree. It is empty for the whole tree.
    pub(crate) fn relative(&self, asked: &str) -> Result<PathBuf> {
        let inside = [&self.grant.path, &self.grant.spelled]
            .into_iter()
            .find_map(|root| Path::new(asked).strip_prefix(root).ok())
            .unwrap_or(Path::new(asked));
        let mut path = PathBuf::new();
        for part in inside.components() {
            match part {
                Component::CurDir => {}
                Component::ParentDir if path.pop() => {}
                Component::Normal(name)
                    if !name.eq_ignore_ascii_case(".git") && !asked.contains('\0') =>
                {
                    path.push(name)
                }
                _ => {
                    return refuse(
                        Code::Denied,
                        format!(
                            "`{}` is outside the work tree. Use a path inside {}.",
                            clip(asked, 200),
                            self.grant.path.display()
                        ),
                    );
                }
            }
        }
        Ok(path)
    }

    /// Only ever a commit: a tree or a blob has no path by which to judge it.
    pub(crate) fn commit(&self, revision: &str) -> Result<Commit<'_>> {
        // The same answer for `HEAD:.env` as for a path that isn't there.
        let found = self
            .git
            .revparse_single(revision)
            .and_then(|object| object.peel_to_commit())
            .ok()
            .filter(|_| revision.len() < 1000);
        found.map_or_else(
            || {
                refuse(
                    Code::NotFound,
                    format!(
                        "`{}` names no commit. Use a branch, a tag, a commit id or a form such as \
                         HEAD~1.",
                        clip(revision, 200)
                    ),
                )
            },
            Ok,
        )
    }

    /// `None` before the first commit.
    pub(crate) fn head(&self) -> Result<Option<Commit<'_>>> {
        match self.git.head() {
            Ok(head) => Ok(Some(head.peel_to_commit()?)),
            Err(error) if error.code() == ErrorCode::UnbornBranch => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    pub(crate) fn head_tree(&self) -> Result<Option<Tree<'_>>> {
        Ok(self.head()?.map(|head| head.tree()).transpose()?)
    }

    /// `None` when HEAD is detached.
    pub(crate) fn current_branch(&self) -> Result<Option<String>> {
        Ok(self
            .git
            .find_reference("HEAD")?
            .symbolic_target_bytes()
            .and_then(|target| target.strip_prefix(b"refs/heads/"))
            .map(lossy))
    }

    pub(crate) fn operation(&self) -> Option<&'static str> {
        match self.git.state() {
            RepositoryState::Clean | RepositoryState::Bisect => None,
            RepositoryState::Merge => Some("merge"),
            RepositoryState::Revert | RepositoryState::RevertSequence => Some("revert"),
            RepositoryState::CherryPick | RepositoryState::CherryPickSequence => {
                Some("cherry-pick")
            }
            _ => Some("rebase"),
        }
    }

    /// For operations that write the index or the work tree.
    pub(crate) fn require_settled(&self) -> Result<()> {
        if self.git.config()?.get_bool("core.sparseCheckout").unwrap_or(false) {
            return refuse(
                Code::Failed,
                "the work tree is a sparse checkout, in which missing files would be taken for \
                 deleted. A person must use git here.",
            );
        }
        match self.operation() {
            Some(operation) => refuse(
                Code::Conflict,
                format!("a {operation} is under way. A person must finish or abort it first."),
            ),
            None => Ok(()),
        }
    }

    pub(crate) fn keep_going(&self) -> Result<()> {
        if self.stop.is_due() {
            refuse(Code::Timeout, "the time ran out. Ask for less at once.")
        } else {
            Ok(())
        }
    }
}
