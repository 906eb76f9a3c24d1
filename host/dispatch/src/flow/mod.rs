//! The flow guard: what each caller has read, and what that keeps it from doing unasked.
//!
//! The gate notes a call's marks in its trail. `saving` puts them into the state before the caller
//! can see anything of the call. `guard` answers the gate when a call wants to send, `sensitive`
//! holds a tool before it runs, and `links` remembers the links that results gave.

mod guard;
mod known;
pub(crate) mod links;
mod question;
mod saving;
pub(crate) mod sensitive;

use std::{sync::Arc, time::Duration};

pub(crate) use guard::Guard;
use haft_store::{Holder, Store, StoreError, bounded};
use haft_types::{Caller, Marks, Span};
pub use known::KnownGlob;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{Deployment, Dispatcher, MarksOf};

/// The `[flow]` table.
#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "flow")]
pub struct FlowOptions {
    /// How long a caller's mark lasts after the last read that gave it.
    pub expires: Span,
}

impl Default for FlowOptions {
    fn default() -> Self {
        Self { expires: Span::seconds(8 * 3600) }
    }
}

/// How long a process believes that a mark which it has saved is still in the state.
const BELIEF: Duration = Duration::from_secs(1);

/// What all of a process's calls share.
pub(crate) struct Flow {
    store: Store,
    realm: String,
    /// The config's path, as the audit log has it.
    config: String,
    saved: saving::Saved,
}

impl Flow {
    pub(crate) fn new(store: Store, deployment: &Deployment) -> Arc<Self> {
        let realm = deployment.realm.clone();
        let config = deployment.audit.config.clone();
        Arc::new(Self { store, realm, config, saved: Default::default() })
    }
}

/// Ends a caller's marks. Whatever it reads after this has returned marks it anew, in any process.
pub async fn reset_marks(store: &Store, holder: &Holder) -> Result<(), StoreError> {
    bounded(store.reset_marks(holder)).await?;
    tokio::time::sleep(BELIEF).await;
    Ok(())
}

impl Dispatcher {
    /// The marks that a run starts with, if `caller` starts it.
    pub async fn marks_of(&self, caller: &Caller) -> Result<Marks, StoreError> {
        if !self.registry().guards_flow(caller, MarksOf::Caller) {
            return Ok(Marks::unknown("what was read with the flow guard off"));
        }
        bounded(self.store.marks(&Holder::caller(&self.deployment.realm, caller))).await
    }
}
