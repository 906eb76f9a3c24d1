//! What a person is told of a caller's reads.

use haft_sandbox::FlowQuestion;
use haft_store::{AuditFilter, bounded};
use haft_types::{MarkKind, Marks, ToolError, text};
use serde_json::Value;

use super::Guard;

/// How many of the caller's latest calls are looked through, and how many reads are listed.
const MAX_CALLS: u32 = 100;
const MAX_READS: usize = 20;

impl Guard {
    pub(crate) async fn question(
        &self,
        marks: &Marks,
        destinations: Vec<String>,
    ) -> Result<FlowQuestion, ToolError> {
        let sources = |kind| marks.sources(kind).into_iter().map(String::from).collect();
        Ok(FlowQuestion {
            holder: self.holder.clone(),
            destinations,
            private: sources(MarkKind::Private),
            untrusted: sources(MarkKind::Untrusted),
            reads: self.latest_reads().await?,
        })
    }

    /// Newest first. Marks name only sources, so that reading one more file writes nothing.
    async fn latest_reads(&self) -> Result<Vec<String>, ToolError> {
        let store = &self.flow.store;
        let mut reads = Vec::new();
        if !self.trail.marks().is_empty() {
            list_uses("this call", &serde_json::json!(self.trail.handles()), &mut reads);
        }
        let Some([since, _]) = bounded(store.marked_time(&self.holder)).await? else {
            return Ok(reads);
        };
        bounded(self.log.flush()).await?;
        let filter = AuditFilter {
            subject: Some(self.caller.subject.clone()),
            // Replicas share a realm, wherever each has the config.
            config: Some(self.flow.config.clone()).filter(|_| !self.flow.realm.is_empty()),
            parent: self.run.clone(),
            since: Some(since),
            is_ended: true,
            ..AuditFilter::default()
        };
        for stored in bounded(store.recent_audit(&filter, MAX_CALLS)).await?.iter().rev() {
            let record = &stored.record;
            let detail: Value = serde_json::from_str(&record.detail).unwrap_or_default();
            if record.issuer == self.caller.issuer && detail["marks"].is_array() {
                list_uses(&record.tool, &detail["handles"], &mut reads);
            }
        }
        Ok(reads)
    }
}

/// `handles` is as an audit record has it.
fn list_uses(tool: &str, handles: &Value, reads: &mut Vec<String>) {
    let uses = handles["used"].as_array().into_iter().flatten();
    for target in uses.filter_map(|used| used["targets"].as_array()).flatten() {
        let line = format!("{tool}: {}", text::one_line(target.as_str().unwrap_or_default()));
        if reads.len() < MAX_READS && !reads.contains(&line) {
            reads.push(line);
        }
    }
}
