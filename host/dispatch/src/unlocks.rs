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
        haft_store::bounded(self.store.unlocks(&self.deployment.realm)).await.unwrap_or_default()
    }

    /// What `tools/list` shows this caller now.
    pub async fn tools_for<'a>(&self, registry: &'a Registry, caller: &Caller) -> Vec<&'a Tool> {
        let mut tools = self.open_tools(registry, caller).await;
        // An operator who unlocks a tool wants the caller to see it.
        tools.retain(|tool| tool.withheld.is_some() || registry.lists(caller, tool));
        tools
    }

    /// The tools that this caller may call now, listed or not.
    pub async fn open_tools<'a>(&self, registry: &'a Registry, caller: &Caller) -> Vec<&'a Tool> {
        let unlocks = self.unlocks(registry).await;
        let is_unlocked = |tool: &Tool| {
            let is_theirs = |unlock: &&Unlock| {
                unlock.issuer == caller.issuer && unlock.subject == caller.subject
            };
            tool.unlockable && unlocks.iter().filter(is_theirs).any(|unlock| unlock.tool == tool.id)
        };
        let tools = registry.tools().iter().filter(|tool| matches!(tool.kind, Kind::Tool));
        tools
            .filter(|tool| !tool.lacks_item())
            .filter(|tool| {
                (tool.withheld.is_none() || is_unlocked(tool)) && registry.role_allows(caller, tool)
            })
            .collect()
    }

    /// By name or by id, if it is among those.
    pub async fn tool_for<'a>(
        &self,
        registry: &'a Registry,
        caller: &Caller,
        name: &str,
    ) -> Option<&'a Tool> {
        let tool = registry.get(name).filter(|tool| registry.role_allows(caller, tool))?;
        let is_open = tool.withheld.is_none()
            || (tool.unlockable
                && self.open_tools(registry, caller).await.iter().any(|open| open.id == tool.id));
        is_open.then_some(tool)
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
