//! `haft:plugin/repository` for guests: the tool's rights and the audit trail.

use std::sync::Arc;

use haft_sandbox::{Answer, CallState, Grant, SlotAccess};
use haft_types::{Freshness, ToolError, text::clip};
use wasmtime::component::{HasSelf, Linker, Resource};

pub(crate) use self::bindings::haft::plugin::repository as wit;
use self::wit::{
    BranchInfo, Change, CommitInfo, Comparison, Contents, Omission, Restored, Side, WorkTree,
};
use crate::{
    grant::RepositoryGrant,
    repo::{self, Repo, without_dots},
};

const MAX_PATHS: usize = 1000;

mod bindings {
    wasmtime::component::bindgen!({
        path: "../../../wit",
        interfaces: "import haft:plugin/repository@1.0.0;",
        imports: {
            "haft:plugin/repository.[static]repository.open": async | trappable,
            "haft:plugin/repository.[method]repository.push": async | trappable,
            default: trappable,
        },
        with: {
            "haft:plugin/types": haft_sandbox::bindings::types,
            "haft:plugin/repository.repository": super::Handle,
        },
    });
}

pub(crate) fn link(linker: &mut Linker<CallState>) -> wasmtime::Result<()> {
    wit::add_to_linker::<_, HasSelf<_>>(linker, |state| state)
}

pub struct Handle {
    slot: Arc<SlotAccess>,
    grant: Arc<RepositoryGrant>,
    /// What the last operation left out.
    omissions: Vec<Omission>,
}

impl Handle {
    /// The tool may hold a right because another grant in its slot gives it.
    fn require(&self, right: &str) -> Result<(), ToolError> {
        self.slot.require(right)?;
        let path = self.grant.path.display();
        self.grant.allows(right).then_some(()).ok_or_else(|| {
            ToolError::denied(format!("`{right}` is not granted for {path}. Ask the operator."))
        })
    }
}

/// Runs one operation, if the tool holds its right, and notes it for the audit log.
fn operate<T>(
    state: &mut CallState,
    handle: &Resource<Handle>,
    right: &'static str,
    target: &str,
    operation: impl FnOnce(&Repo<'_>) -> repo::Result<T>,
) -> Answer<T> {
    let handle = state.table.get_mut(handle)?;
    let mut omissions = Vec::new();
    let result = handle.require(right).and_then(|()| {
        let _turn =
            (right != "read" && right != "push").then(|| haft_types::lock(&handle.grant.writing));
        let freshness = if right == "read" { Freshness::Recent } else { Freshness::Now };
        let repo = Repo::open(&handle.grant, &state.stop, freshness)?;
        let result = repo.keep_going().and_then(|()| operation(&repo));
        omissions = repo.omitted.borrow().describe();
        result.map_err(|failure| repo.explain(failure))
    });
    handle.omissions = omissions;
    state.trail.note(&handle.slot.name, right, target, &result);
    Ok(result.map_err(Into::into))
}

fn few(paths: &[String]) -> Result<&[String], ToolError> {
    if paths.len() <= MAX_PATHS {
        Ok(paths)
    } else {
        Err(ToolError::invalid(format!(
            "there are more than {MAX_PATHS} paths. Name their directories instead."
        )))
    }
}

fn choose(
    grants: Vec<Arc<RepositoryGrant>>,
    path: &str,
) -> Result<Arc<RepositoryGrant>, ToolError> {
    let wanted = without_dots(&grants[0].path.join(path));
    let holds = |grant: &&Arc<RepositoryGrant>| {
        [&grant.path, &grant.spelled].iter().any(|root| wanted.starts_with(root))
    };
    grants
        .iter()
        .filter(holds)
        .max_by_key(|grant| grant.path.as_os_str().len())
        .cloned()
        .ok_or_else(|| {
            let granted: Vec<_> = grants.iter().map(|grant| grant.path.to_string_lossy()).collect();
            ToolError::denied(format!(
                "`{}` is not a granted repository. Use {}.",
                clip(path, 200),
                granted.join(" or ")
            ))
        })
}

impl wit::Host for CallState {}

impl wit::HostRepository for CallState {
    async fn open(&mut self, slot: String, path: Option<String>) -> Answer<Resource<Handle>> {
        // Every other function here blocks, and none can be reached but through this one.
        haft_sandbox::leave_event_loop().await;
        let path = path.unwrap_or_default();
        let handle = self.slot::<RepositoryGrant>(&slot).and_then(|(slot, grants)| {
            let grant = choose(grants, &path);
            if grant.is_err() {
                self.trail.note(&slot.name, "open", &path, &grant);
            }
            Ok(Handle { slot, grant: grant?, omissions: Vec::new() })
        });
        self.hand_over(handle.map_err(Into::into))
    }

    fn omissions(&mut self, handle: Resource<Handle>) -> wasmtime::Result<Vec<Omission>> {
        Ok(self.table.get(&handle)?.omissions.clone())
    }

    fn status(&mut self, handle: Resource<Handle>) -> Answer<WorkTree> {
        operate(self, &handle, "read", "status", |repo| repo.status())
    }

    fn diff(
        &mut self,
        handle: Resource<Handle>,
        old: Side,
        new: Side,
        paths: Vec<String>,
        context: u32,
        first: u32,
        bytes: u32,
    ) -> Answer<Comparison> {
        operate(self, &handle, "read", format!("diff {}", paths.join(" ")).trim_end(), |repo| {
            repo.diff(&old, &new, few(&paths)?, context, first as usize, bytes as usize)
        })
    }

    fn log(
        &mut self,
        handle: Resource<Handle>,
        revision: String,
        since: Option<i64>,
        until: Option<i64>,
        skip: u32,
        count: u32,
    ) -> Answer<Vec<CommitInfo>> {
        self.history(handle, revision, Vec::new(), since, until, skip, count)
    }

    fn history(
        &mut self,
        handle: Resource<Handle>,
        revision: String,
        paths: Vec<String>,
        since: Option<i64>,
        until: Option<i64>,
        skip: u32,
        count: u32,
    ) -> Answer<Vec<CommitInfo>> {
        let times = since.unwrap_or(i64::MIN)..=until.unwrap_or(i64::MAX);
        let target = format!("log {revision} {}", paths.join(" "));
        operate(self, &handle, "read", target.trim_end(), |repo| {
            repo.log(&revision, few(&paths)?, times, skip as usize, count as usize)
        })
    }

    fn read(
        &mut self,
        handle: Resource<Handle>,
        revision: Option<String>,
        path: String,
    ) -> Answer<Contents> {
        let target = format!("show {}:{path}", revision.as_deref().unwrap_or_default());
        operate(self, &handle, "read", &target, |repo| repo.read(revision.as_deref(), &path))
    }

    fn branches(
        &mut self,
        handle: Resource<Handle>,
        contains: Option<String>,
        lacks: Option<String>,
    ) -> Answer<Vec<BranchInfo>> {
        operate(self, &handle, "read", "branches", |repo| {
            repo.branches(contains.as_deref(), lacks.as_deref())
        })
    }

    fn add(&mut self, handle: Resource<Handle>, paths: Vec<String>) -> Answer<Vec<Change>> {
        operate(self, &handle, "commit", &format!("add {}", paths.join(" ")), |repo| {
            repo.add(few(&paths)?)
        })
    }

    fn reset(&mut self, handle: Resource<Handle>) -> Answer<Vec<Change>> {
        operate(self, &handle, "commit", "reset", |repo| repo.unstage(&[]))
    }

    fn unstage(&mut self, handle: Resource<Handle>, paths: Vec<String>) -> Answer<Vec<Change>> {
        operate(self, &handle, "commit", &format!("reset {}", paths.join(" ")), |repo| {
            if paths.is_empty() { Ok(Vec::new()) } else { repo.unstage(few(&paths)?) }
        })
    }

    /// It needs both rights, as with both a caller could already commit a change and switch away.
    fn restore(
        &mut self,
        handle: Resource<Handle>,
        paths: Vec<String>,
        source: Option<String>,
        permanent: bool,
    ) -> Answer<Restored> {
        let held = self.table.get(&handle)?;
        let may_switch = held.require("branch");
        let recorder = held.grant.journal.clone().recorder(self);
        let from = source.as_deref().unwrap_or("the index");
        let target = format!("restore {} from {from}", paths.join(" "));
        operate(self, &handle, "commit", &target, |repo| {
            may_switch?;
            repo.restore(few(&paths)?, source.as_deref(), recorder.step(permanent))
        })
    }

    fn commit(&mut self, handle: Resource<Handle>, message: String) -> Answer<CommitInfo> {
        operate(self, &handle, "commit", "commit", |repo| repo.commit_staged(&message))
    }

    fn create_branch(
        &mut self,
        handle: Resource<Handle>,
        name: String,
        base: String,
    ) -> Answer<bool> {
        operate(self, &handle, "branch", &format!("create {name}"), |repo| {
            repo.create_branch(&name, &base)
        })
    }

    fn checkout(&mut self, handle: Resource<Handle>, branch: String) -> Answer<()> {
        operate(self, &handle, "branch", &format!("checkout {branch}"), |repo| {
            repo.checkout(&branch)
        })
    }

    fn delete_branch(&mut self, handle: Resource<Handle>, name: String) -> Answer<String> {
        operate(self, &handle, "delete", &name, |repo| repo.delete_branch(&name))
    }

    async fn push(&mut self, handle: Resource<Handle>, branch: Option<String>) -> Answer<bool> {
        let held = self.table.get(&handle)?;
        let grant = held.grant.clone();
        let allowed = held.require("push").is_ok();
        let authorization = match grant.remote.as_ref().filter(|_| allowed) {
            Some(remote) => remote.authorization().await,
            None => Ok(None),
        };
        operate(self, &handle, "push", branch.as_deref().unwrap_or("HEAD"), |repo| {
            repo.push(branch.clone(), authorization?)
        })
    }

    fn drop(&mut self, handle: Resource<Handle>) -> wasmtime::Result<()> {
        Ok(self.table.delete(handle).map(drop)?)
    }
}
