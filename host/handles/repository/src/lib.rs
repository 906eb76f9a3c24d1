//! The `repository` capability: git through libgit2, which runs no hook, filter or configured command.
//!
//! [`Repositories`] checks each grant. A call opens a `Repo`, which knows the work tree from the
//! grant and what is closed from the fences, and has one file for each kind of operation. `push`
//! speaks git's protocol itself, so that nothing in the repository's config can redirect it.
//!
//! ```
//! use haft_sandbox::Capability;
//!
//! let repositories = haft_repository::Repositories::new(Default::default(), Default::default());
//! assert_eq!(repositories.kind(), "repository");
//! ```

mod author;
mod branch;
mod checkout;
mod closed;
mod commit;
mod contents;
mod diff;
mod grant;
mod history;
mod hooks;
mod host;
mod index;
mod omissions;
mod path_history;
mod preview;
mod provider;
mod push;
mod repo;
mod restore;
mod settings;
mod stage;
mod status;
mod trees;
mod wanted;
mod work_tree;

use std::sync::Arc;

use haft_sandbox::{Capability, Grant, GrantError, GrantSite, Interface};
use haft_types::SharedFences;
use haft_undo::Journal;
pub use provider::RepositoryProvider;

pub struct Repositories {
    fences: SharedFences,
    journal: Journal,
}

impl Repositories {
    /// `journal` keeps what `restore` overwrites.
    pub fn new(fences: SharedFences, journal: Journal) -> Self {
        Self { fences, journal }
    }
}

impl Capability for Repositories {
    fn kind(&self) -> &'static str {
        grant::KIND
    }

    fn interface(&self) -> Interface {
        Interface::new(host::link)
    }

    fn grant(&self, site: &GrantSite<'_>) -> Result<Arc<dyn Grant>, GrantError> {
        Ok(Arc::new(grant::RepositoryGrant::check(
            site,
            self.fences.clone(),
            self.journal.clone(),
        )?))
    }
}
