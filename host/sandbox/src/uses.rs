//! What a call did with its handles, as the audit log has it.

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
            None => {
                self.used.push_mut(Use { slot: slot.clone(), right, count: 0, targets: Vec::new() })
            }
        };
        used.count += 1;
        if used.targets.len() < MAX_TARGETS && !used.targets.contains(target) {
            used.targets.push(target.clone());
        }
    }
}
