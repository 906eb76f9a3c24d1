//! What waits for a person: approvals, actions whose outcome is unknown, and runs that are stuck on such a step.

use haft_types::{Marks, ToolError};
use serde_json::json;

use super::{MEMORY_MS, Tick};
use crate::{Run, State, store::RunStore};

pub(super) async fn look(tick: &Tick<'_>) -> Result<(), ToolError> {
    let own = tick.entry.caller(&tick.row.workflow).identity();
    let place = tick.engine.dispatcher.deployment();
    let mut events = Vec::new();
    let event = |kind: &str, id: &str, summary: &str, command: String| json!({ "kind": kind, "id": id, "summary": summary, "command": command });
    // What this workflow's own runs wait for would start it again, without end.
    for approval in tick.store.pending_approvals().await? {
        if approval.binding.caller.identity() != own
            && (place.realm.is_empty() || approval.setup == place.source)
        {
            // A chat program fetches the links in a message, which would send what was held.
            let summary = match haft_dispatch::flow_question_in(&approval) {
                Some(_) => format!("the flow guard has held a call of {}", approval.binding.tool),
                None => approval.summary.clone(),
            };
            events.push(event(
                "approval",
                &approval.id,
                &summary,
                format!("haft approve {}", approval.id),
            ));
        }
    }
    let owner = tick.entry.caller(&tick.row.workflow).owner();
    let registry = tick.engine.dispatcher.registry();
    for (kind, settling) in registry.approval_kinds().settling() {
        for action in kind.unsettled(tick.store).await? {
            let is_here = registry.assets_of_unsettled(&action).iter().next().is_some();
            if is_here && action.owner != owner && action.created_at > tick.now - MEMORY_MS / 2 {
                let command = settling.command.into();
                events.push(event(settling.event, &action.id, &action.summary, command));
            }
        }
    }
    for row in tick.store.runs(&place.realm, "paused", u32::MAX).await? {
        if row.caller.identity() == own || row.created_at < tick.now - MEMORY_MS / 2 {
            continue;
        }
        let Some(run) = Run::load(tick.store, &place.realm, &row.id, false).await? else {
            continue;
        };
        for record in run.records.iter().filter(|record| record.state == State::Unknown) {
            let summary = format!("step `{}` of {}", record.label(), run.name());
            events.push(event("unknown_step", &row.id, &summary, format!("haft runs {}", row.id)));
        }
    }
    let mut is_checked = false;
    for event in events {
        if !tick.is_handled(&event).await? {
            if !std::mem::replace(&mut is_checked, true) {
                tick.check().await?;
            }
            let marks = Marks::unknown("what waits for a person");
            tick.handle(std::slice::from_ref(&event), event.clone(), marks).await?;
        }
    }
    Ok(())
}
