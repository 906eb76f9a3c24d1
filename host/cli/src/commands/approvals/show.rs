//! An approval, for a person to read.

use haft_console::ReadMessage;
use haft_store::Approval;
use haft_types::{ByteSize, text::one_line, time};
use serde_json::{Value, json};

use crate::print;

fn detail(approval: &Approval) -> Value {
    serde_json::from_str(&approval.detail).unwrap_or_default()
}

/// Its own fields, and the item's.
pub fn to_json(approval: &Approval) -> Value {
    let (binding, caller) = (&approval.binding, &approval.binding.caller);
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
    if let (Value::Object(all), Value::Object(fields)) = (&mut json, detail(approval)) {
        all.extend(fields);
    }
    json
}

pub fn table(approvals: &[Approval]) {
    let rows = approvals.iter().map(|approval| {
        let mut codes: Vec<_> =
            each(&detail(approval)["warnings"]).map(|warning| text(&warning["code"])).collect();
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

fn each(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn text(value: &Value) -> String {
    one_line(value.as_str().unwrap_or_default())
}

/// An agent's words are fenced off, so that they can't pass for Haft's. Who gets it comes last, next to the question.
/// `thread` is what could be read of a draft's thread, if that was tried.
pub fn lines(approval: &Approval, thread: Option<&[ReadMessage]>) -> Vec<String> {
    let draft = detail(approval);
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
    if approval.kind == Approval::CALL {
        lines.push("\nArguments".into());
        lines.extend(format!("{:#}", draft["arguments"]).lines().map(|line| format!(" | {line}")));
        return lines;
    }
    if each(&draft["thread"]).next().is_some() {
        lines.push("\nThread".into());
        for message in each(&draft["thread"]) {
            let mark = if message["id"] == draft["replies_to"] { "->" } else { "  " };
            let [date, from, subject] = ["date", "from", "subject"].map(|key| text(&message[key]));
            lines.push(format!("{mark} {date}  {from}  {subject}"));
            match thread.map(|thread| thread.iter().find(|read| message["id"] == read.id)) {
                Some(Some(read)) => {
                    lines.extend(read.text.lines().map(|line| format!("    | {line}")));
                    lines.extend(read.notes.iter().map(|note| format!("    ({})", one_line(note))));
                }
                Some(None) => lines.push("    (Its text couldn't be read.)".into()),
                None => {}
            }
        }
    }
    for (title, key) in [
        ("The agent's evidence, which is not sent", "evidence"),
        ("Text", "text"),
        ("HTML, which most recipients see in place of the text", "html"),
    ] {
        if let Some(words) = draft[key].as_str() {
            lines.push(format!("\n{title}"));
            lines.extend(words.lines().map(|line| format!(" | {line}")));
        }
    }
    lines.push(String::new());
    let mut row = |name: &str, value: String| lines.push(format!("{name:9} {value}"));
    row("Subject", text(&draft["subject"]));
    for file in each(&draft["attachments"]) {
        row(
            "Attached",
            format!(
                "{} ({}, {})",
                text(&file["name"]),
                text(&file["media_type"]),
                ByteSize(file["size"].as_u64().unwrap_or(0))
            ),
        );
    }
    row("From", text(&draft["from"]));
    for (name, key) in [("To", "to"), ("Cc", "cc"), ("Bcc", "bcc")] {
        for address in each(&draft[key]) {
            let external = each(&draft["external"]).any(|external| external == address);
            row(name, format!("{}{}", text(address), if external { "  (external)" } else { "" }));
        }
    }
    each(&draft["warnings"]).for_each(|warning| row("WARNING", text(&warning["message"])));
    lines
}
