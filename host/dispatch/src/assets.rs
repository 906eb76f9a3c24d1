//! Which assets a tool, an approval or a caller touches, and so who may see it.
//!
//! Where that can't be known the answer is `None`, which closes the thing to all but the operator.

use haft_sandbox::review::Unsettled;
use haft_store::Approval;
use haft_types::{Asset, Assets, Caller, Visibility, text};

use crate::{ApprovalKinds, Registry, Tool};

impl Tool {
    /// The assets that its calls can reach.
    pub fn assets(&self) -> impl Iterator<Item = Asset> {
        self.grants().filter_map(|grant| Some(grant.clone().approvals()?.asset()))
    }
}

impl Registry {
    pub fn approval_kinds(&self) -> ApprovalKinds {
        ApprovalKinds::of(&self.capabilities)
    }

    /// What a caller can see. `None` if their role is no longer in the config.
    pub fn visibility_of(&self, caller: &Caller) -> Option<Visibility> {
        let mut visibility = Visibility::default();
        if let Some(name) = &caller.role {
            let role = self.roles.get(name)?;
            visibility.restrictions = (*role.restrictions_for(caller)).clone();
            visibility.assets = role.console.assets.clone();
        }
        let allowed = self.tools().iter().filter(|tool| self.role_allows(caller, tool));
        visibility.assets.extend(allowed.flat_map(Tool::assets));
        Some(visibility)
    }

    /// What a past call's caller could see. That isn't known while the call's plugin doesn't load.
    pub fn visibility_of_call(&self, caller: &Caller, tool: &str) -> Option<Visibility> {
        let plugin = tool.split('.').next().unwrap_or_default();
        let is_broken = self.broken.iter().any(|broken| broken.name == plugin);
        self.visibility_of(caller).filter(|_| !is_broken)
    }

    /// The assets that a person needs, all of them, to see and decide an approval.
    pub fn assets_of_approval(&self, approval: &Approval) -> Option<Assets> {
        match self.approval_kinds().find(approval).ok()? {
            Some(kind) => Some(Assets::from_iter([kind.asset_of(approval)?])),
            None => {
                let id = &approval.binding.tool;
                let tool = self.tools().iter().find(|tool| tool.id == *id)?;
                Some(tool.assets().collect())
            }
        }
    }

    /// This config's names for what an unsettled action acted on. There are none if it is from
    /// another config that shares the state.
    pub fn assets_of_unsettled(&self, action: &Unsettled) -> Assets {
        let name = action.tool.split('.').next().unwrap_or_default();
        let plugins = self.plugins.iter().filter(|plugin| plugin.name == name);
        plugins
            .flat_map(|plugin| plugin.grants.values().flatten())
            .filter_map(|grant| grant.clone().approvals())
            .filter(|approvals| approvals.acts_on(&action.target))
            .map(|approvals| approvals.asset())
            .collect()
    }

    /// Describes each key in a role's `console` table that no capability knows.
    pub fn unknown_console_keys(&self) -> Vec<String> {
        let kinds = self.approval_kinds();
        let mut known = vec!["view", "approve"];
        known.extend(kinds.iter().map(|kind| kind.asset_kind()));
        let mut mistakes = Vec::new();
        for (name, role) in &self.roles {
            for key in role.console.assets.0.keys().filter(|key| !known.contains(&key.as_str())) {
                let next = text::suggest(key, known.iter().copied());
                mistakes
                    .push(format!("in the role `{name}`, `console` has no key `{key}`. {next}"));
            }
        }
        mistakes
    }

    /// Describes each asset that a role lists and no tool has, which is probably a slip.
    pub fn idle_console_assets(&self) -> Vec<String> {
        let granted: Assets = self.tools().iter().flat_map(Tool::assets).collect();
        let mut slips = Vec::new();
        for capability in self.capabilities.iter() {
            let Some(kind) = capability.approval_kind() else { continue };
            for (name, role) in &self.roles {
                for asset in role.console.assets.iter() {
                    if asset.kind == kind.asset_kind() && !granted.contains(&asset) {
                        slips.push(format!(
                            "in the role `{name}`, `console.{}` has `{}`, and no tool has a {} of \
                             that name",
                            asset.kind,
                            asset.name,
                            capability.kind()
                        ));
                    }
                }
            }
        }
        slips
    }
}
