//! Hidden tools that an operator has opened to one caller for a while.

use std::time::Duration;

use haft_store::Unlock;
use haft_types::Caller;

use crate::{Dispatcher, Kind, Registry, Tool};

const LOOK_EVERY: Duration = Duration::from_secs(2);

impl Dispatcher {
    /// None, if the store can't say.
    async fn unlocks(&self, registry: &Registry) -> Vec<Unlock> {
        if !registry.tools().iter().any(|tool| tool.unlockable) {
            return Vec::new();
        }
        self.store.unlocks(&self.place.realm).await.unwrap_or_default()
    }

    /// What `tools/list` shows this caller now.
    pub async fn tools_for<'a>(&self, registry: &'a Registry, caller: &Caller) -> Vec<&'a Tool> {
        let unlocks = self.unlocks(registry).await;
        let is_unlocked = |tool: &Tool| {
            let is_theirs = |unlock: &&Unlock| {
                unlock.issuer == caller.issuer && unlock.subject == caller.subject
            };
            tool.unlockable && unlocks.iter().filter(is_theirs).any(|unlock| unlock.tool == tool.id)
        };
        let tools = registry.tools().iter().filter(|tool| matches!(tool.kind, Kind::Tool));
        tools
            .filter(|tool| {
                (tool.withheld.is_none() || is_unlocked(tool)) && registry.role_allows(caller, tool)
            })
            .collect()
    }

    /// Tells clients whenever an unlock begins or ends. It never returns.
    pub async fn watch_unlocks(&self) {
        let mut known = self.unlocks(&self.registry()).await;
        loop {
            tokio::time::sleep(LOOK_EVERY).await;
            let now = self.unlocks(&self.registry()).await;
            if now != known {
                self.announce_lists();
                known = now;
            }
        }
    }
}
