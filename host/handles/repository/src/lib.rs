//! The `repository` capability: git through libgit2, which runs no hook, filter or configured command.
//!
//! [`Repositories`] checks each grant. A call opens a `Repo`, which knows the work tree from the
//! grant and what is closed from the fences, and has one file for each kind of operation. `push`
//! speaks git's protocol itself, so that nothing in the repository's config can redirect it.
//!
//! ```
//! use haft_sandbox::Capability;
//!
//! assert_eq!(haft_repository::Repositories::new(Default::default()).kind(), "repository");
//! ```

mod branch;
mod checkout;
mod commit;
mod diff;
mod grant;
mod history;
mod host;
mod push;
mod repo;
mod stage;
mod status;
mod wanted;

use std::sync::Arc;

use haft_sandbox::{CallState, Capability, Grant, GrantError, GrantSite};
use haft_types::SharedFences;

pub struct Repositories {
    fences: SharedFences,
}

impl Repositories {
    pub fn new(fences: SharedFences) -> Self {
        Self { fences }
    }
}

impl Capability for Repositories {
    fn kind(&self) -> &'static str {
        grant::KIND
    }

    fn link(&self, linker: &mut wasmtime::component::Linker<CallState>) -> wasmtime::Result<()> {
        host::link(linker)
    }

    fn grant(&self, site: &GrantSite<'_>) -> Result<Arc<dyn Grant>, GrantError> {
        Ok(Arc::new(grant::RepositoryGrant::check(site, self.fences.clone())?))
    }
}
