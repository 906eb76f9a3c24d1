//! One `{ dir = … }` table, checked.

use std::{
    io,
    os::unix::fs::MetadataExt as _,
    path::{Path, PathBuf},
    sync::Arc,
};

use cap_std::{
    ambient_authority,
    fs::{Dir, MetadataExt},
};
use haft_sandbox::{
    CallState, Checks, Effects, Grant, GrantError, GrantSite, Reach, SlotAccess, Subject, WasiGrant,
};
use haft_types::{
    ByteSize, Lists, OwnFiles, Protection, Rules, config::resolve_path, fold_name,
    schema::AbsolutePath,
};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{Shared, mount, rules::Right};

pub(crate) const KIND: &str = "dir";

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "dir_grant")]
pub(crate) struct Table {
    /// The directory.
    #[schemars(length(min = 1))]
    dir: PathBuf,
    /// A label that the agent sees.
    name: Option<String>,
    /// What the plugin may do there.
    #[schemars(extend("default" = ["read"]))]
    access: Option<Vec<Right>>,
    /// Globs, as in .gitignore, for what no tool may see, read or change.
    #[serde(default)]
    deny: Vec<String>,
    /// Globs for secrets, read-only files and denied files that this grant may use after all.
    #[serde(default)]
    allow: Vec<String>,
    /// Globs for what no tool may create, change, move or delete.
    #[serde(default)]
    read_only: Vec<String>,
    /// What one call may write.
    #[schemars(extend("default" = "64MiB"))]
    max_write: Option<ByteSize>,
    /// Where the plugin also sees it as a WASI preopen. It rules out `deny` and `max_write`.
    #[schemars(with = "Option<AbsolutePath>")]
    mount: Option<String>,
}

pub struct DirGrant {
    /// Absolute, with no links.
    pub(crate) path: PathBuf,
    pub(crate) folded: String,
    /// As the operator spelled it, which may go through links. Callers may spell it so too.
    pub(crate) spelled: PathBuf,
    pub(crate) name: Option<String>,
    pub(crate) access: Vec<Right>,
    pub(crate) rules: Arc<Rules>,
    /// Bytes that one call may write.
    pub(crate) max_write: ByteSize,
    /// Where it is a WASI preopen.
    pub(crate) mount: Option<String>,
    pub(crate) shared: Arc<Shared>,
    /// Whether it is on one of this machine's own disks.
    pub(crate) is_on_disk: bool,
    dir: Arc<Dir>,
}

impl DirGrant {
    pub(crate) fn check(site: &GrantSite<'_>, shared: Arc<Shared>) -> Result<Self, GrantError> {
        let table: Table = site.table.parse()?;
        let access = table.access.unwrap_or_else(|| vec![Right::Read]);
        if access.is_empty() {
            return Err(site
                .table
                .error_at("access", "`access` is empty. List \"read\", \"write\" or both")
                .into());
        }
        if table.dir.as_os_str().is_empty() {
            return Err(site
                .table
                .error_at("dir", "`dir` is empty. Write \".\" for the config's own directory")
                .into());
        }
        if let Some(mount) = &table.mount {
            mount::check_table(site.table, mount, &access)?;
        }
        let spelled = resolve_path(site.base, &table.dir);
        let real = spelled.canonicalize();
        let lists = Lists { deny: table.deny, allow: table.allow, read_only: table.read_only };
        let rules = Rules::new(real.as_ref().unwrap_or(&spelled), &spelled, lists)
            .map_err(|(key, why)| site.table.error_at(key, why))?;

        // Even a root that is missing today must not be a plugin's to supply.
        shared.fences.change(|fences| {
            fences.own.pin(&spelled);
            fences.add(&rules);
        });

        let unavailable = |why: &str| {
            GrantError::Unavailable(format!("can't grant {}: {why}", spelled.display()))
        };
        let (path, dir) = real
            .and_then(|path| Ok((path.clone(), Dir::open_ambient_dir(path, ambient_authority())?)))
            .map_err(|error| match error.kind() {
                io::ErrorKind::NotFound => {
                    unavailable("it does not exist. Create it, or correct the path")
                }
                io::ErrorKind::NotADirectory => {
                    unavailable("it is not a directory. Grant the directory that holds it")
                }
                _ => unavailable(&error.to_string()),
            })?;
        let folded = fold_name(
            path.to_str().ok_or_else(|| unavailable("its path is not UTF-8. Rename it"))?,
        );
        if folded.split('/').any(|name| name == ".git") {
            return Err(unavailable("it is inside .git. Grant the work tree"));
        }
        if shared.fences.get().own.protection(&folded) == Some(Protection::Hidden) {
            return Err(unavailable(
                "it is inside /proc, or Haft's state or cache. Grant another directory, or move \
                 those with HAFT_STATE and HAFT_CACHE",
            ));
        }
        shared.fences.change(|fences| hide_separate_git_dir(&path, &mut fences.own));

        let max_write = table.max_write.unwrap_or(ByteSize::mib(64));
        Ok(Self {
            path,
            folded,
            spelled,
            name: table.name,
            access,
            rules,
            max_write,
            mount: table.mount,
            shared,
            is_on_disk: crate::local::is_on_disk(&dir),
            dir: Arc::new(dir),
        })
    }

    /// The directory that is at the granted path now. People do delete a project and clone it again.
    pub(crate) fn current_dir(&self) -> io::Result<Arc<Dir>> {
        let held = self.dir.dir_metadata()?;
        let now = self.path.metadata()?;
        if (held.dev(), held.ino()) == (now.dev(), now.ino()) {
            return Ok(self.dir.clone());
        }
        haft_undo::files::open_dir(&self.path, false).map(Arc::new)
    }

    fn access_names(&self) -> Vec<&'static str> {
        self.access.iter().map(|right| right.as_str()).collect()
    }
}

/// `.git` may be a link, or a file that names the real directory.
fn hide_separate_git_dir(root: &Path, own: &mut OwnFiles) {
    let git = root.join(".git");
    if git.is_symlink() {
        own.hide(&git);
    }
    if git.metadata().is_ok_and(|metadata| metadata.is_file() && metadata.len() < 8192)
        && let Ok(text) = std::fs::read_to_string(&git)
        && let Some(target) = text.strip_prefix("gitdir:")
    {
        own.hide(&root.join(target.trim()));
    }
}

impl Grant for DirGrant {
    fn kind(&self) -> &'static str {
        KIND
    }

    fn allows(&self, right: &str) -> bool {
        self.access_names().contains(&right)
    }

    fn reach(&self, access: &SlotAccess) -> Reach {
        let writes = self.allows("write") && access.has("write");
        Reach {
            effects: Effects { writes, reaches_outside: false },
            subject: Some(Subject::Files(self.path.clone())),
            ..Reach::default()
        }
    }

    fn source(&self) -> String {
        format!("the directory {}", self.path.display())
    }

    fn checks(self: Arc<Self>) -> Option<Arc<dyn Checks>> {
        Some(self)
    }

    fn wasi(self: Arc<Self>) -> Option<Arc<dyn WasiGrant>> {
        self.mount.is_some().then_some(self)
    }

    fn describe(&self) -> serde_json::Value {
        serde_json::json!({ "path": self.path, "name": self.name, "access": self.access_names(), "mount": self.mount })
    }

    fn summary(&self) -> String {
        let lists = self.rules.summary();
        let mount =
            self.mount.as_ref().map(|mount| format!("; mounted at {mount}")).unwrap_or_default();
        format!("{} ({}{lists}{mount})", self.path.display(), self.access_names().join(", "))
    }
}

impl Checks for DirGrant {
    fn confirm(&self) -> Result<(), String> {
        if self.mount.is_some() { mount::check_contents(self) } else { Ok(()) }
    }
}

impl WasiGrant for DirGrant {
    fn set_up(
        self: Arc<Self>,
        slot: &Arc<SlotAccess>,
        state: &mut CallState,
        _: &mut wasmtime_wasi::WasiCtxBuilder,
    ) -> Result<(), haft_types::ToolError> {
        mount::open(self, slot, state)
    }

    fn mount(&self) -> Option<&str> {
        self.mount.as_deref()
    }
}
