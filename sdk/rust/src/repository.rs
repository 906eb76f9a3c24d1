//! Git repositories. `wit/repository.wit` has each operation's errors and limits.

use std::marker::PhantomData;

pub use host::{
    BranchInfo, Change, CommitInfo, Comparison, Contents, Omission, Restored, Side, WorkTree,
};

use crate::{
    Error, Read, Result, Rights,
    bindings::haft::plugin::repository as host,
    rights,
    tool::{Need, Parameter},
};

rights! {
    /// The right to stage, unstage and commit.
    Commit = ["commit"];
    /// The right to create and check out branches.
    Branch = ["branch"];
    /// The two rights that restoring files needs.
    Restore = ["commit", "branch"];
    /// The right to push to the grant's URL.
    Push = ["push"];
    /// The right to delete merged branches.
    Delete = ["delete"];
}

/// The repositories in one slot.
pub struct Repositories<R> {
    slot: &'static str,
    rights: PhantomData<R>,
}

impl<R: Rights> Parameter for Repositories<R> {
    fn need(slot: &'static str) -> Need {
        Need::slot::<R>(slot, "repository")
    }

    fn open(slot: &'static str) -> Result<Self> {
        Ok(Self { slot, rights: PhantomData })
    }
}

impl<R> Repositories<R> {
    /// The one that holds `path`, or the first.
    pub fn at(&self, path: Option<&str>) -> Result<Repository<R>> {
        Ok(Repository {
            handle: host::Repository::open(self.slot, path).map_err(Error::from_host)?,
            rights: PhantomData,
        })
    }
}

pub struct Repository<R> {
    handle: host::Repository,
    rights: PhantomData<R>,
}

impl<R> Repository<R> {
    /// What the last operation left out, or left as it was. Pass the messages on to the caller.
    pub fn omissions(&self) -> Vec<Omission> {
        self.handle.omissions()
    }
}

macro_rules! operations {
    ($rights:ty { $(fn $name:ident($($argument:ident: $kind:ty),*) -> $result:ty;)* }) => {
        impl Repository<$rights> {$(
            pub fn $name(&self, $($argument: $kind),*) -> Result<$result> {
                self.handle.$name($($argument),*).map_err(Error::from_host)
            }
        )*}
    };
}

operations!(Read {
    fn status() -> WorkTree;
    fn diff(old: &Side, new: &Side, paths: &[String], context: u32, first: u32, bytes: u32) -> Comparison;
    fn log(revision: &str, since: Option<i64>, until: Option<i64>, skip: u32, count: u32) -> Vec<CommitInfo>;
    fn history(revision: &str, paths: &[String], since: Option<i64>, until: Option<i64>, skip: u32, count: u32) -> Vec<CommitInfo>;
    fn read(revision: Option<&str>, path: &str) -> Contents;
    fn branches(contains: Option<&str>, lacks: Option<&str>) -> Vec<BranchInfo>;
});

operations!(Commit {
    fn add(paths: &[String]) -> Vec<Change>;
    fn reset() -> Vec<Change>;
    fn unstage(paths: &[String]) -> Vec<Change>;
    fn commit(message: &str) -> CommitInfo;
});

operations!(Branch {
    fn create_branch(name: &str, base: &str) -> bool;
    fn checkout(branch: &str) -> ();
});

operations!(Restore {
    fn restore(paths: &[String], source: Option<&str>, permanent: bool) -> Restored;
});

operations!(Push {
    fn push(branch: Option<&str>) -> bool;
});

operations!(Delete {
    fn delete_branch(name: &str) -> String;
});
