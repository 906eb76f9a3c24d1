//! What a call did with its handles, as the audit log has it.

use std::sync::Arc;

use haft_types::{ToolError, text::clip};
use serde::Serialize;

use crate::trail::Operation;

pub(crate) const MAX_TARGETS: usize = 8;
const MAX_DENIALS: usize = 16;

/// The handles that a call used and was denied, as the audit log has them. Its size is bounded.
#[derive(Clone, Debug, Default, Serialize)]
pub struct HandleUses {
    used: Vec<Use>,
    denied: Vec<Denial>,
    /// Denials beyond those listed.
    #[serde(skip_serializing_if = "is_zero")]
    more_denied: u64,
}

#[derive(Clone, Debug, Serialize)]
struct Use {
    slot: String,
    right: &'static str,
    count: u64,
    /// The first few.
    targets: Vec<String>,
    /// The names of the slot's grants that the call used, for any right. With none, it may have used all.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    grants: Vec<Arc<str>>,
}

/// What became of a command that a call ran or looked at, as the audit log has it.
#[derive(Clone, Debug, Default, Serialize)]
pub struct CommandEnd {
    /// The log's queries look for these two keys, in this order.
    pub failed: bool,
    /// The id by which its whole output can be read, or empty.
    pub log: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i64>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub running: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub timed_out: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub oom_killed: bool,
}

#[derive(Clone, Debug, Serialize)]
struct Denial {
    slot: String,
    right: &'static str,
    target: String,
    reason: String,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

impl HandleUses {
    pub fn is_empty(&self) -> bool {
        self.used.is_empty() && self.denied.is_empty()
    }

    /// `grants` has a slot's name and a grant's, for each grant that was used.
    pub(crate) fn name_grants(&mut self, grants: &[(String, Arc<str>)]) {
        for used in &mut self.used {
            let own = grants.iter().filter(|(slot, _)| *slot == used.slot);
            used.grants = own.map(|(_, name)| name.clone()).collect();
        }
    }

    pub(crate) fn add_denial(&mut self, operation: &Operation, error: &ToolError) {
        if self.denied.len() == MAX_DENIALS {
            self.more_denied += 1;
            return;
        }
        self.denied.push(Denial {
            slot: operation.slot.clone(),
            right: operation.right,
            target: operation.target.clone(),
            reason: clip(&error.message, 300).into(),
        });
    }

    pub(crate) fn add_use(
        &mut self,
        Operation { slot, right, target, is_counted, .. }: &Operation,
    ) {
        if !is_counted {
            return;
        }
        let used = match self.used.iter().position(|it| it.slot == *slot && it.right == *right) {
            Some(at) => &mut self.used[at],
            None => self.used.push_mut(Use {
                slot: slot.clone(),
                right,
                count: 0,
                targets: Vec::new(),
                grants: Vec::new(),
            }),
        };
        used.count += 1;
        if used.targets.len() < MAX_TARGETS && !used.targets.contains(target) {
            used.targets.push(target.clone());
        }
    }
}
