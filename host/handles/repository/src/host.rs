//! `haft:plugin/repository` for guests.

use std::sync::{Arc, Mutex};

use haft_sandbox::{Action, Answer, CallState, Findings, Held, Permit, Stop};
use haft_types::{Freshness, ToolError, lock, text::clip};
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

pub type Handle = haft_sandbox::Handle<OpenRepository>;

pub struct OpenRepository {
    grant: Arc<RepositoryGrant>,
    stop: Stop,
    /// What the last operation left out.
    omissions: Mutex<Vec<Omission>>,
}

impl OpenRepository {
    fn with_repo<T>(
        &self,
        freshness: Freshness,
        work: impl FnOnce(&Repo<'_>) -> repo::Result<T>,
    ) -> Result<T, ToolError> {
        lock(&self.omissions).clear();
        let repo = Repo::open(&self.grant, &self.stop, freshness)?;
        let result = repo.keep_going().and_then(|()| work(&repo));
        *lock(&self.omissions) = repo.omitted.borrow().describe();
        result.map_err(|failure| repo.explain(failure))
    }
}

fn look<T>(
    handle: Handle,
    target: &str,
    work: impl FnOnce(&Repo<'_>) -> repo::Result<T>,
) -> Answer<T> {
    handle.act(Action::read("read", target), |open| open.with_repo(Freshness::Recent, work))
}

/// Changes to one repository take turns. `work` must ask [`Repo::is_rehearsed`] before it changes anything.
fn change<T>(
    handle: Handle,
    action: Action<'_>,
    work: impl FnOnce(&Repo<'_>, &Permit) -> repo::Result<T>,
) -> Answer<T> {
    handle.act(action.previewed(), |open| {
        let _turn = lock(&open.grant.writing);
        open.stop.allow_write()?;
        open.with_repo(Freshness::Now, |repo| work(repo, open.permit()))
    })
}

fn nothing_to_show() -> repo::Result<Findings> {
    Ok(Findings::default())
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

/// The index of the innermost grant that holds `path`.
fn choose(grants: &[Arc<RepositoryGrant>], path: &str) -> Result<usize, ToolError> {
    let wanted = without_dots(&grants[0].path.join(path));
    let holds = |grant: &RepositoryGrant| {
        [&grant.path, &grant.spelled].iter().any(|root| wanted.starts_with(root))
    };
    (0..grants.len())
        .filter(|at| holds(&grants[*at]))
        .max_by_key(|at| grants[*at].path.as_os_str().len())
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
        let path = path.unwrap_or_default();
        self.open_slot(&slot, &path, |opening| {
            Ok(OpenRepository {
                grant: opening.bind(choose(&opening.grants, &path)?),
                stop: opening.state.stop().clone(),
                omissions: Mutex::default(),
            })
        })
        .await
    }

    fn omissions(&mut self, handle: Resource<Handle>) -> wasmtime::Result<Vec<Omission>> {
        Ok(self.handle(&handle)?.describe(|open| lock(&open.omissions).clone()))
    }

    fn status(&mut self, handle: Resource<Handle>) -> Answer<WorkTree> {
        look(self.handle(&handle)?, "status", |repo| repo.status())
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
        look(self.handle(&handle)?, format!("diff {}", paths.join(" ")).trim_end(), |repo| {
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
        look(self.handle(&handle)?, target.trim_end(), |repo| {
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
        look(self.handle(&handle)?, &target, |repo| repo.read(revision.as_deref(), &path))
    }

    fn branches(
        &mut self,
        handle: Resource<Handle>,
        contains: Option<String>,
        lacks: Option<String>,
    ) -> Answer<Vec<BranchInfo>> {
        look(self.handle(&handle)?, "branches", |repo| {
            repo.branches(contains.as_deref(), lacks.as_deref())
        })
    }

    fn add(&mut self, handle: Resource<Handle>, paths: Vec<String>) -> Answer<Vec<Change>> {
        change(
            self.handle(&handle)?,
            Action::write("commit", &format!("add {}", paths.join(" "))),
            |repo, permit| {
                let paths = few(&paths)?;
                let look = || repo.preview_changes(None, paths);
                if repo.is_rehearsed(permit, &format!("Stage {}", paths.join(" ")), "", look)? {
                    return Ok(Vec::new());
                }
                repo.add(paths)
            },
        )
    }

    fn reset(&mut self, handle: Resource<Handle>) -> Answer<Vec<Change>> {
        change(self.handle(&handle)?, Action::write("commit", "reset"), |repo, permit| {
            if repo.is_rehearsed(permit, "Unstage all changes", "", nothing_to_show)? {
                return Ok(Vec::new());
            }
            repo.unstage(&[])
        })
    }

    fn unstage(&mut self, handle: Resource<Handle>, paths: Vec<String>) -> Answer<Vec<Change>> {
        change(
            self.handle(&handle)?,
            Action::write("commit", &format!("reset {}", paths.join(" "))),
            |repo, permit| {
                let title = format!("Unstage {}", few(&paths)?.join(" "));
                if paths.is_empty() || repo.is_rehearsed(permit, &title, "", nothing_to_show)? {
                    return Ok(Vec::new());
                }
                repo.unstage(&paths)
            },
        )
    }

    /// It needs both rights, as with both a caller could already commit a change and switch away.
    fn restore(
        &mut self,
        handle: Resource<Handle>,
        paths: Vec<String>,
        source: Option<String>,
        permanent: bool,
    ) -> Answer<Restored> {
        let handle = self.handle(&handle)?;
        let recorder = handle.describe(|open| open.grant.journal.clone()).recorder(self);
        let from = source.as_deref().unwrap_or("the index");
        let target = format!("restore {} from {from}", paths.join(" "));
        change(handle, Action::write("commit", &target).and("branch"), |repo, permit| {
            let for_good = if permanent { ", even if that can't be undone" } else { "" };
            let title =
                format!("Discard these changes to {} since {from}{for_good}", paths.join(" "));
            let look = || repo.preview_changes(source.as_deref(), few(&paths)?);
            if repo.is_rehearsed(permit, &title, "", look)? {
                return Ok(Restored { changes: Vec::new(), trace: None });
            }
            repo.restore(few(&paths)?, source.as_deref(), recorder.step(permanent))
        })
    }

    fn commit(&mut self, handle: Resource<Handle>, message: String) -> Answer<CommitInfo> {
        change(self.handle(&handle)?, Action::write("commit", "commit"), |repo, permit| {
            if repo.is_rehearsed(permit, "Commit", &message, || repo.preview_commit(&message))? {
                let id = "0".repeat(40);
                let author = String::new();
                return Ok(CommitInfo {
                    id,
                    parents: Vec::new(),
                    author,
                    time: 0,
                    offset: 0,
                    message,
                });
            }
            repo.commit_staged(&message)
        })
    }

    fn create_branch(
        &mut self,
        handle: Resource<Handle>,
        name: String,
        base: String,
    ) -> Answer<bool> {
        change(
            self.handle(&handle)?,
            Action::write("branch", &format!("create {name}")),
            |repo, permit| {
                let title = format!("Create the branch {name} at {base}");
                if repo.is_rehearsed(permit, &title, "", || repo.preview_revision(&base))? {
                    return Ok(true);
                }
                repo.create_branch(&name, &base)
            },
        )
    }

    fn checkout(&mut self, handle: Resource<Handle>, branch: String) -> Answer<()> {
        change(
            self.handle(&handle)?,
            Action::write("branch", &format!("checkout {branch}")),
            |repo, permit| {
                let look = || repo.preview_revision(&format!("refs/heads/{branch}"));
                if repo.is_rehearsed(permit, &format!("Check out {branch}"), "", look)? {
                    return Ok(());
                }
                repo.checkout(&branch)
            },
        )
    }

    fn delete_branch(&mut self, handle: Resource<Handle>, name: String) -> Answer<String> {
        change(self.handle(&handle)?, Action::write("delete", &name), |repo, permit| {
            let look = || repo.preview_revision(&format!("refs/heads/{name}"));
            if repo.is_rehearsed(permit, &format!("Delete the branch {name}"), "", look)? {
                return Ok("0".repeat(40));
            }
            repo.delete_branch(&name)
        })
    }

    async fn push(&mut self, handle: Resource<Handle>, branch: Option<String>) -> Answer<bool> {
        let push = async |open: Held<OpenRepository>| {
            let authorization = match &open.grant.remote {
                Some(remote) => remote.authorization().await,
                None => Ok(None),
            };
            open.stop.allow_write()?;
            open.with_repo(Freshness::Now, |repo| {
                repo.push(branch.clone(), authorization?, open.permit())
            })
        };
        let action = Action::write("push", branch.as_deref().unwrap_or("HEAD")).previewed();
        self.handle(&handle)?.act_async(action, push).await
    }

    fn drop(&mut self, handle: Resource<Handle>) -> wasmtime::Result<()> {
        self.close(handle)
    }
}
