//! Who is signed in, and what they may see and decide.

use std::sync::Arc;

use haft_dispatch::{Registry, Role};
use haft_store::{Approval, Token};
use haft_types::{Asset, Caller, Visibility, id};

pub(crate) struct Person {
    pub caller: Arc<Caller>,
    pub session: String,
    /// Each form has it, and no other site can know it.
    pub form_key: String,
    /// An operator has none, and every right.
    role: Option<Role>,
}

impl Person {
    /// `None` if their role is no longer in the config.
    pub(crate) fn of(token: Token, key: &str, registry: &Registry) -> Option<Self> {
        let name = Some(token.role).filter(|role| !role.is_empty());
        let role = match &name {
            Some(name) => Some(registry.roles.get(name)?.clone()),
            None => None,
        };
        Some(Self {
            caller: Caller::new("console", &token.subject, name).into(),
            session: token.id,
            form_key: id::digest([b"form", key.as_bytes()]),
            role,
        })
    }

    pub(crate) fn is_operator(&self) -> bool {
        self.role.is_none()
    }

    pub(crate) fn may_view(&self) -> bool {
        self.role.as_ref().is_none_or(|role| role.console.view)
    }

    pub(crate) fn may_approve(&self, tool: &str) -> bool {
        self.role.as_ref().is_none_or(|role| role.console.approves(tool))
    }

    pub(crate) fn has(&self, asset: &Asset) -> bool {
        self.role.as_ref().is_none_or(|role| role.console.assets.contains(asset))
    }

    /// Whether they may see an approval and decide it. One whose assets aren't known is only the operator's.
    pub(crate) fn may_decide(&self, registry: &Registry, approval: &Approval) -> bool {
        if self.is_operator() {
            return true;
        }
        let Some(assets) = registry.assets_of_approval(approval) else { return false };
        // A call's arguments may quote data. Other kinds keep that apart, as evidence.
        let may_read = approval.kind != Approval::CALL
            || self.covers_data_of(registry, &approval.binding.caller);
        self.may_approve(&approval.binding.tool)
            && may_read
            && assets.iter().all(|asset| self.has(&asset))
    }

    /// Whether they can see all the data that `caller` can, by scope and masks alone.
    pub(crate) fn covers_data_of(&self, registry: &Registry, caller: &Caller) -> bool {
        let restrictions = registry.visibility_of(caller).unwrap_or_default().restrictions;
        self.covers(Some(&Visibility { restrictions, ..Visibility::default() }))
    }

    /// Whether they may see what a caller with this visibility fetched. One that isn't known could have been any.
    pub(crate) fn covers(&self, producer: Option<&Visibility>) -> bool {
        self.role.as_ref().is_none_or(|role| {
            let own = Visibility {
                restrictions: (*role.restrictions).clone(),
                assets: role.console.assets.clone(),
            };
            producer.is_some_and(|producer| own.covers(producer))
        })
    }
}
