//! Which grants and rights the calls in the audit log have needed.

use std::{collections::BTreeMap, sync::Arc};

use haft_sandbox::{Grant, SlotAccess};
use haft_store::{AuditFilter, Store, StoreError, Totals};

use crate::{Deployment, Plugin, Registry, Slot};

/// What agents and runs have done lately with a registry's tools.
pub struct Usage {
    /// When the time that it covers begins.
    pub since: i64,
    /// Whether the log is older than that. A younger one can't show that anything has gone unused for so long.
    pub is_complete: bool,
    /// By tool id, for the tools that were called.
    pub tools: BTreeMap<String, Totals>,
}

/// What one grant was needed for.
pub struct GrantUse {
    pub grant: Arc<dyn Grant>,
    /// Each right that the grant gives and its slot asks for.
    pub rights: Vec<RightUse>,
    /// Whether a call used it, or a tool that was called is offered only with it.
    pub is_needed: bool,
}

pub struct RightUse {
    pub right: String,
    pub used_at: Option<i64>,
    /// A tool that was called, and that holds this right whether or not it uses it.
    pub held_by: Option<String>,
}

impl RightUse {
    pub fn is_needed(&self) -> bool {
        self.used_at.is_some() || self.held_by.is_some()
    }
}

impl GrantUse {
    /// Keeps the grant as `tool` holds it.
    fn keep_for(&mut self, tool: &str, access: &SlotAccess) {
        self.is_needed = true;
        for right in self.rights.iter_mut().filter(|right| access.has(&right.right)) {
            right.held_by.get_or_insert_with(|| tool.into());
        }
    }
}

impl Usage {
    pub const DAYS: i64 = 30;

    /// Reads the totals as they are. Call [`Store::sum_up_audit`] first.
    pub async fn read(
        store: &Store,
        deployment: &Deployment,
        registry: &Registry,
    ) -> Result<Self, StoreError> {
        let since = Totals::start_of_day(Self::DAYS);
        let config = deployment.audit_config();
        let ids: Vec<_> = registry.tools().iter().map(|tool| &*tool.id).collect();
        let tools = store.audit_totals(&ids, config.as_deref(), since).await?;
        let earlier = AuditFilter { until: Some(since), config, ..AuditFilter::default() };
        Ok(Self { since, is_complete: !store.recent_audit(&earlier, 1).await?.is_empty(), tools })
    }

    /// One for each of the slot's grants, in the config's order.
    pub fn of_slot(&self, registry: &Registry, plugin: &Plugin, slot: &Slot) -> Vec<GrantUse> {
        let grants = plugin.grants.get(&slot.name).into_iter().flatten();
        let mut all: Vec<_> = grants.map(|grant| unused(grant, slot)).collect();
        let notes = plugin.notes.get(&slot.name).map_or(&[][..], Vec::as_slice);
        let own = registry.tools().iter().filter(|tool| tool.plugin() == plugin.name);
        let mut required = Vec::new();
        for tool in own {
            let Some(totals) = self.tools.get(&tool.id) else { continue };
            let access = tool.slots().find(|access| access.name == slot.name);
            for (name, rights) in totals.uses.get(&slot.name).into_iter().flatten() {
                // A slot's only grant may have been edited since.
                let is_any = name.is_empty() || notes.len() == 1;
                let each = all.iter_mut().zip(notes);
                for (grant, _) in each.filter(|(_, note)| is_any || *note.name == **name) {
                    grant.is_needed = true;
                    for right in &mut grant.rights {
                        right.used_at = right.used_at.max(rights.get(&right.right).copied());
                    }
                    if let Some(access) = access {
                        grant.keep_for(&tool.id, access);
                    }
                }
            }
            required.extend(access.filter(|it| it.is_required).map(|it| (&tool.id, it)));
        }
        for (tool, access) in required {
            keep_one(&mut all, tool, access, |_| true);
            for right in &access.rights {
                keep_one(&mut all, tool, access, |grant| grant.allows(right));
            }
            for item in &access.items {
                keep_one(&mut all, tool, access, |grant| grant.has_item(item));
            }
        }
        all
    }
}

fn unused(grant: &Arc<dyn Grant>, slot: &Slot) -> GrantUse {
    let given = slot.rights.iter().filter(|right| grant.allows(right));
    let rights = given.map(|right| RightUse { right: right.clone(), used_at: None, held_by: None });
    GrantUse { grant: grant.clone(), rights: rights.collect(), is_needed: false }
}

/// Makes sure that `tool` would still be offered, by keeping one of the grants that `fits`.
fn keep_one(
    all: &mut [GrantUse],
    tool: &str,
    access: &SlotAccess,
    fits: impl Fn(&dyn Grant) -> bool,
) {
    let has_all =
        |it: &GrantUse| it.rights.iter().all(|it| it.is_needed() || !access.has(&it.right));
    let fitting = all.iter_mut().filter(|it| fits(&*it.grant));
    if let Some(best) = fitting.min_by_key(|it| (!it.is_needed, !has_all(it))) {
        best.keep_for(tool, access);
    }
}
