//! One `{ repository = … }` table, checked.

use std::{
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
    time::Duration,
};

use git2::{Repository, RepositoryOpenFlags};
use globset::{Glob, GlobSet};
use haft_sandbox::{Effects, Exposure, Grant, GrantError, GrantSite, Reach, SlotAccess, Subject};
use haft_types::{Lists, Rules, SharedFences, ToolError, config::resolve_path, text::clip};
use haft_undo::Journal;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{hooks, push::Remote};

pub(crate) const KIND: &str = "repository";

/// Added to a push's timeout. With the usual 30 s, it answers before clients give up, at about 60 s.
const PUSH_TIME: Duration = Duration::from_secs(20);

#[derive(Clone, Copy, Deserialize, PartialEq, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
enum Right {
    Read,
    Commit,
    Branch,
    Push,
    Delete,
}

impl Right {
    fn as_str(self) -> &'static str {
        ["read", "commit", "branch", "push", "delete"][self as usize]
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "repository_grant")]
pub(crate) struct Table {
    /// The work tree: the directory that holds .git.
    repository: PathBuf,
    /// What the plugin may do there.
    #[schemars(extend("default" = ["read"]))]
    access: Option<Vec<Right>>,
    /// Globs of the branches that can be committed to, created, pushed and deleted.
    #[schemars(extend("default" = ["*"]))]
    branches: Option<Vec<String>>,
    /// Globs, as in .gitignore, for what no tool may see, read or change.
    #[serde(default)]
    deny: Vec<String>,
    /// Globs for secrets, read-only files and denied files that this grant may use after all.
    #[serde(default)]
    allow: Vec<String>,
    /// Globs for what no tool may change, stage or restore.
    #[serde(default)]
    read_only: Vec<String>,
    /// `Name <address>`. The default is git's user.name and user.email.
    author: Option<String>,
    /// Commit even where git's commit.gpgsign is set. Haft can't sign.
    #[serde(default)]
    unsigned_commits: bool,
    /// Where to push. It goes with the push right.
    push: Option<crate::push::Table>,
}

pub(crate) struct RepositoryGrant {
    /// The work tree: absolute, with no links.
    pub path: PathBuf,
    pub spelled: PathBuf,
    /// Found at load, so that a `.git` file which changes later can't lead to another repository.
    pub git_dir: PathBuf,
    pub author: Option<(String, String)>,
    /// Whether to commit even where git is set to sign.
    pub unsigned_commits: bool,
    pub remote: Option<Remote>,
    pub rules: Arc<Rules>,
    pub fences: SharedFences,
    pub journal: Journal,
    /// git's own locks fail rather than wait.
    pub writing: Mutex<()>,
    access: Vec<&'static str>,
    branches: Vec<String>,
    branch_globs: GlobSet,
}

pub(crate) fn open(git_dir: &Path) -> Result<Repository, git2::Error> {
    Repository::open_ext(
        git_dir,
        RepositoryOpenFlags::NO_SEARCH | RepositoryOpenFlags::NO_DOTGIT,
        [""; 0],
    )
}

impl RepositoryGrant {
    pub(crate) fn check(
        site: &GrantSite<'_>,
        fences: SharedFences,
        journal: Journal,
    ) -> Result<Self, GrantError> {
        let table: Table = site.table.parse()?;
        let wrong = |key, message: String| site.table.error_at(key, message);
        let access = table.access.unwrap_or_else(|| vec![Right::Read]);
        if access.contains(&Right::Push) != table.push.is_some() {
            return Err(wrong(
                "access",
                "the \"push\" right and a table such as push = { url = \"https://…\" } go \
                 together. Add or remove one"
                    .into(),
            )
            .into());
        }
        let branches = table.branches.unwrap_or_else(|| vec!["*".into()]);
        let globs = branches.iter().map(|glob| Glob::new(glob)).collect::<Result<Vec<_>, _>>();
        let branch_globs =
            globs.and_then(GlobSet::new).map_err(|error| wrong("branches", error.to_string()))?;
        let author = table
            .author
            .map(|author| {
                parse_author(&author)
                    .ok_or_else(|| wrong("author", "write the author as \"Name <address>\"".into()))
            })
            .transpose()?;
        let remote = table
            .push
            .map(|push| Remote::check(push, site.base, &fences).map_err(|why| wrong("push", why)))
            .transpose()?;

        let spelled = resolve_path(site.base, &table.repository);
        let path = spelled.canonicalize().unwrap_or_else(|_| spelled.clone());
        let repository = open(&path.join(".git"));
        let mut lists = Lists { deny: table.deny, allow: table.allow, read_only: table.read_only };
        if let Ok(repository) = &repository {
            let run_by_git = hooks::run_by_git(repository, &path);
            lists.read_only.extend(run_by_git.map_err(|error| {
                GrantError::Unavailable(format!("can't read git's config: {}", error.message()))
            })?);
        }
        let rules = Rules::new(&path, &spelled, lists).map_err(|(key, why)| wrong(key, why))?;
        fences.change(|fences| {
            fences.own.pin(&spelled);
            fences.add(&rules);
        });
        let repository = repository.map_err(|error| {
            GrantError::Unavailable(match error.code() {
                git2::ErrorCode::NotFound => format!(
                    "{} is not the top of a git work tree. Name the directory that holds .git, or \
                     run `git init` there",
                    spelled.display()
                ),
                _ => format!(
                    "can't open the repository in {}: {}",
                    spelled.display(),
                    error.message()
                ),
            })
        })?;
        // Its hooks and config are code that the operator's own git would run.
        fences.change(|fences| {
            fences.own.freeze(repository.path());
            fences.own.freeze(repository.commondir());
        });

        Ok(Self {
            path,
            spelled,
            git_dir: repository.path().into(),
            unsigned_commits: table.unsigned_commits,
            rules,
            author,
            remote,
            fences,
            journal,
            writing: Mutex::default(),
            access: access.into_iter().map(Right::as_str).collect(),
            branches,
            branch_globs,
        })
    }

    pub(crate) fn require_branch(&self, name: &str) -> Result<(), ToolError> {
        if self.branch_globs.is_match(name) {
            return Ok(());
        }
        Err(ToolError::denied(format!(
            "the branch `{}` may not be changed. Use a branch that matches {}.",
            clip(name, 200),
            self.branches.join(" or ")
        )))
    }
}

fn parse_author(author: &str) -> Option<(String, String)> {
    let (name, address) = author.trim().strip_suffix('>')?.split_once('<')?;
    git2::Signature::now(name, address).ok().map(|_| (name.trim().into(), address.into()))
}

impl Grant for RepositoryGrant {
    fn kind(&self) -> &'static str {
        KIND
    }

    fn allows(&self, right: &str) -> bool {
        self.access.contains(&right)
    }

    fn reach(&self, access: &SlotAccess) -> Reach {
        let held = |right: &str| self.allows(right) && access.has(right);
        let writes = self.access.iter().any(|right| *right != "read" && held(right));
        Reach {
            effects: Effects { writes, reaches_outside: held("push") },
            exposure: Exposure { private: true, untrusted: false, outward: held("push") },
            subject: Some(Subject::Files(self.path.clone())),
            wait: if access.has("push") { PUSH_TIME } else { Duration::ZERO },
            ..Reach::default()
        }
    }

    fn source(&self) -> String {
        format!("the repository {}", self.path.display())
    }

    fn describe(&self) -> serde_json::Value {
        serde_json::json!({ "path": self.path.to_string_lossy(), "access": self.access, "branches": self.branches })
    }

    fn summary(&self) -> String {
        let remote = self
            .remote
            .as_ref()
            .map(|remote| format!("; pushes to {}", remote.url))
            .unwrap_or_default();
        format!(
            "repository {} ({}; branches {}{}{remote})",
            self.path.display(),
            self.access.join(", "),
            self.branches.join(", "),
            self.rules.summary()
        )
    }
}
