//! An approval, for a person to read.

use haft_dispatch::{
    ApprovalKinds,
    review::{Excerpt, Review},
    review_lines,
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
        "project": approval.project(),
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
            print::project(&approval.project()),
            approval.summary.clone(),
            codes.join(", "),
        ]
    });
    print::table(
        "",
        [["ID", "QUEUED", "CALLER", "PROJECT", "SUMMARY", "WARNINGS"].map(String::from)]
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
            format!("{} approved it, and a call has used that up", decision.by)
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
pub fn lines(approval: &Approval, review: &Review, excerpts: Option<&[Excerpt]>) -> Vec<String> {
    let mut lines = vec![format!(
        "Approval {}, asked for through {}: {}.",
        approval.id,
        approval.binding.tool,
        one_line(&verdict(approval))
    )];
    lines.push(format!("Its project is {}.", one_line(&approval.project())));
    let caller = &approval.binding.caller;
    if !caller.is_local() {
        let role = caller.role.as_deref().unwrap_or_default();
        lines.push(format!(
            "It is from {}, with the role {role} and a token of {}.",
            caller.subject, caller.issuer
        ));
    }
    lines.extend(review_lines(review, excerpts));
    lines
}
