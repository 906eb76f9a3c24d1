//! An approval, for a person to read.

use haft_dispatch::{
    ApprovalKinds,
    review::{Context, Excerpt, Review},
};
use haft_store::Approval;
use haft_types::{text::one_line, time};
use serde_json::{Value, json};

use crate::print;

/// The approval's own fields, and all that its capability stored with it.
pub fn to_json(approval: &Approval) -> Value {
    let binding = &approval.binding;
    let caller = &approval.binding.caller;
    let mut json = json!({
        "id": approval.id,
        "kind": approval.kind,
        "state": approval.state(),
        "summary": approval.summary,
        "created_at": time::instant(approval.created_at),
        "expires_at": time::instant(approval.expires_at),
        "caller": { "issuer": caller.issuer, "subject": caller.subject, "role": caller.role },
        "tool": binding.tool,
        "plugin_digest": binding.plugin_digest,
        "payload_digest": binding.payload_digest,
    });
    if let Some(decision) = &approval.decision {
        json["decision"] = json!({ "by": decision.by, "at": time::instant(decision.at), "reason": decision.reason });
    }
    if let Value::Object(all) = &mut json
        && let Ok(Value::Object(fields)) = serde_json::from_str(&approval.detail)
    {
        all.extend(fields);
    }
    json
}

pub fn table(kinds: &ApprovalKinds, approvals: &[Approval]) {
    let rows = approvals.iter().map(|approval| {
        let warnings = kinds.review(approval).map(|review| review.warnings).unwrap_or_default();
        let mut codes: Vec<_> = warnings.iter().map(|warning| one_line(&warning.code)).collect();
        codes.dedup();
        [
            approval.id.clone(),
            time::local(approval.created_at),
            approval.binding.caller.subject.clone(),
            approval.summary.clone(),
            codes.join(", "),
        ]
    });
    print::table(
        "",
        [["ID", "QUEUED", "CALLER", "SUMMARY", "WARNINGS"].map(String::from)]
            .into_iter()
            .chain(rows),
    );
}

pub fn verdict(approval: &Approval) -> String {
    match &approval.decision {
        None if approval.state() == "pending" => {
            format!("it waits until {}", time::local(approval.expires_at))
        }
        None => format!("it expired at {}", time::local(approval.expires_at)),
        Some(decision) if decision.by.is_empty() => decision.reason.clone(),
        Some(decision) if decision.state == "used" => {
            format!("{} approved it, and the call has run", decision.by)
        }
        Some(decision) => {
            let reason = if decision.reason.is_empty() {
                String::new()
            } else {
                format!(" ({})", decision.reason)
            };
            format!("{} {} it at {}{reason}", decision.by, decision.state, time::local(decision.at))
        }
    }
}

/// Renders a review for a terminal. `excerpts` is what could be read of its context, if that was tried.
///
/// An agent's words are fenced off, so that they can't pass for Haft's. Who gets it comes last, next to the question.
pub fn lines(approval: &Approval, review: &Review, excerpts: Option<&[Excerpt]>) -> Vec<String> {
    let mut lines = vec![format!(
        "Approval {}, asked for through {}: {}.",
        approval.id,
        approval.binding.tool,
        one_line(&verdict(approval))
    )];
    let caller = &approval.binding.caller;
    if !caller.is_local() {
        let role = caller.role.as_deref().unwrap_or_default();
        lines.push(format!(
            "It is from {}, with the role {role} and a token of {}.",
            caller.subject, caller.issuer
        ));
    }
    if let Some(context) = review.context.as_ref().filter(|context| !context.entries.is_empty()) {
        lines.extend(context_lines(context, excerpts));
    }
    for block in review.evidence.iter().chain(&review.body) {
        lines.push(format!("\n{}", block.title));
        lines.extend(block.text.lines().map(|line| format!(" | {line}")));
    }
    let mut rows = Vec::new();
    for field in review.fields.iter().chain(&review.parties) {
        let tag = field.tag.map(|tag| format!("  ({tag})")).unwrap_or_default();
        rows.push(format!("{:9} {}{tag}", field.name, one_line(&field.value)));
    }
    for warning in &review.warnings {
        rows.push(format!("{:9} {}", "WARNING", one_line(&warning.message)));
    }
    if !rows.is_empty() {
        lines.push(String::new());
        lines.extend(rows);
    }
    lines
}

fn context_lines(context: &Context, excerpts: Option<&[Excerpt]>) -> Vec<String> {
    let mut lines = vec![format!("\n{}", context.title)];
    for entry in &context.entries {
        let mark = if entry.mark.is_some() { "->" } else { "  " };
        let heading = [&entry.time, &entry.author, &entry.title].map(|part| one_line(part));
        lines.push(format!("{mark} {}", heading.join("  ")));
        let Some(excerpts) = excerpts else { continue };
        match excerpts.iter().find(|excerpt| excerpt.id == entry.id) {
            Some(excerpt) => {
                lines.extend(excerpt.text.lines().map(|line| format!("    | {line}")));
                lines.extend(excerpt.notes.iter().map(|note| format!("    ({})", one_line(note))));
            }
            None => lines.push("    (Its text couldn't be read.)".into()),
        }
    }
    lines
}
