//! What a client waits for while a plugin is still being compiled.
//!
//! Clients are told when the plugin's tools arrive, but some never ask for a list again. So a list
//! waits a little for them.

use std::time::Duration;

use crate::{Dispatcher, Registry, Verb};

/// Enough for a plugin in Rust or Go. One in Python or JavaScript takes longer.
const BRIEFLY: Duration = Duration::from_secs(2);

/// For a request that has nothing to gain from an early answer. Most clients give up after a minute.
const PATIENTLY: Duration = Duration::from_secs(50);

impl Dispatcher {
    /// Returns when a list of tools, resources or prompts should be made.
    pub async fn wait_to_list(&self) {
        self.wait_while(BRIEFLY.saturating_sub(self.started.elapsed()), |_| true).await;
        self.wait_while(PATIENTLY, |registry| registry.plugins.is_empty()).await;
    }

    /// Returns when what a request names is there, or won't be soon.
    pub async fn wait_for(&self, caller: &haft_types::Caller, verb: Verb, name: &str) {
        self.wait_while(PATIENTLY, |registry| registry.find(caller, verb, name).is_none()).await;
    }

    async fn wait_while(&self, patience: Duration, is_lacking: impl Fn(&Registry) -> bool) {
        let mut changes = self.changes();
        let is_worth_waiting = || {
            let registry = self.registry();
            registry.is_partial() && is_lacking(&registry)
        };
        let waiting = async {
            while is_worth_waiting() {
                let _ = changes.recv().await;
            }
        };
        let _ = tokio::time::timeout(patience, waiting).await;
    }
}
