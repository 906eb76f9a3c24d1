//! Who is signed in, and what they may see and decide.

use std::sync::Arc;

use haft_dispatch::{Registry, Role};
use haft_store::{Approval, Token};
use haft_types::{Caller, Sight, id};
use serde_json::Value;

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

    pub(crate) fn has_mailbox(&self, name: &str) -> bool {
        self.role.as_ref().is_none_or(|role| role.console.mailboxes.contains(name))
    }

    pub(crate) fn may_decide(&self, registry: &Registry, approval: &Approval) -> bool {
        let account = || {
            serde_json::from_str::<Value>(&approval.detail).unwrap_or_default()["account"].take()
        };
        let tool = &approval.binding.tool;
        self.may_approve(tool)
            && match approval.kind == Approval::CALL {
                true => {
                    self.covers_data_of(registry, &approval.binding.caller)
                        && registry
                            .get(tool)
                            .into_iter()
                            .flat_map(|tool| tool.mailboxes())
                            .all(|name| self.has_mailbox(&name))
                }
                false => self.has_mailbox(account().as_str().unwrap_or_default()),
            }
    }

    /// By scope and masks alone.
    pub(crate) fn covers_data_of(&self, registry: &Registry, caller: &Caller) -> bool {
        let restrictions = registry.sight_of(caller).unwrap_or_default().restrictions;
        self.covers(Some(&Sight { restrictions, ..Sight::default() }))
    }

    /// Whether they may see what was fetched with this sight. One that isn't known could have been any.
    pub(crate) fn covers(&self, producer: Option<&Sight>) -> bool {
        self.role.as_ref().is_none_or(|role| {
            let own = Sight {
                restrictions: (*role.restrictions).clone(),
                mailboxes: role.console.mailboxes.clone(),
            };
            producer.is_some_and(|producer| own.covers(producer))
        })
    }
}
