//! `haft trace`

use haft_store::{AuditFilter, Kind, Store, Stored};
use haft_types::time;
use serde_json::Value;

use super::audit;
use crate::{
    config::Config,
    failure::{Failure, Result},
    print, state,
};

/// Of the calls that a script made, or in one of a caller's own traces.
const MAX_RECORDS: u32 = 10_000;

pub async fn run(config: &Config, id: &str, json: bool) -> Result {
    let store = state::open_existing(config).await?;
    let mut records = store.trace(id.trim()).await?;
    let mut is_parent = false;
    if records.is_empty() {
        records = calls_under(&store, id.trim(), None).await?;
        is_parent = true;
    }
    let Some(last) = records.last() else {
        return Err(Failure::failed(format!(
            "no call has the trace id `{id}`. It may have been pruned; `haft audit` lists the \
             latest."
        )));
    };
    // A script that is still running has no count yet.
    let may_have_called =
        last.record.kind == Kind::INTENT || audit::to_json(last).get("inner_calls").is_some();
    let inner = match may_have_called && !is_parent {
        true => calls_under(&store, id.trim(), Some(&records[0])).await?,
        false => Vec::new(),
    };
    if json {
        print::json(&records.iter().chain(&inner).map(audit::to_json).collect::<Value>());
    } else if is_parent {
        if let Some(run) = super::runs::load(&store, id, false).await? {
            super::runs::show::whole(&run);
            print::line("");
        }
        audit::print_table("", &records, records.len());
    } else {
        show(last, records.iter().find(|stored| stored.record.kind == Kind::INTENT));
        if !inner.is_empty() {
            print::line("\nIts calls:");
            audit::print_table("  ", &inner, inner.len());
        }
    }
    Ok(())
}

/// The calls whose parent is the trace `id`. Those of a script are by the caller of its `record`,
/// since any client can name any parent.
async fn calls_under(store: &Store, id: &str, record: Option<&Stored>) -> Result<Vec<Stored>> {
    let filter = AuditFilter {
        parent: Some(id.into()),
        subject: record.map(|stored| stored.record.subject.clone()),
        since: record.map(|stored| stored.at - stored.record.duration_us / 1000 - 1000),
        ..AuditFilter::default()
    };
    Ok(store.recent_audit(&filter, MAX_RECORDS).await?)
}

fn show(stored: &Stored, intent: Option<&Stored>) {
    let record = &stored.record;
    let json = audit::to_json(stored);
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    let each = |list: &str| json["handles"][list].as_array().cloned().unwrap_or_default();

    let mut rows = vec![
        ("trace", record.trace.clone()),
        ("time", time::local(stored.at)),
        ("project", stored.project.clone()),
        ("caller", audit::caller(stored)),
        (
            "issuer",
            Some(record.issuer.clone())
                .filter(|issuer| *issuer != record.subject)
                .unwrap_or_default(),
        ),
        ("scope", json.get("scope").map(Value::to_string).unwrap_or_default()),
        ("parent", text(&json["traceparent"])),
        ("tool", record.tool.clone()),
        ("plugin", text(&json["plugin_digest"])),
        ("arguments", json["arguments"].to_string()),
        ("approval", text(&json["approval"])),
        ("replay of", text(&json["replay_of"])),
        ("cached", json.get("cached").map(|_| "yes".into()).unwrap_or_default()),
        ("retries", json.get("retries").map(Value::to_string).unwrap_or_default()),
        (
            "intent",
            intent
                .map(|intent| format!("recorded at {}, before it ran", time::local(intent.at)))
                .unwrap_or_default(),
        ),
    ];
    if record.kind == Kind::INTENT {
        rows.push((
            "outcome",
            "unknown: it is still running, or Haft stopped before it ended".into(),
        ));
    } else {
        let cost = format!(
            "{}, {} fuel, {} of memory",
            time::duration(record.duration_us),
            record.fuel,
            audit::size(record.peak_memory)
        );
        rows.extend([
            ("outcome", audit::outcome(stored)),
            ("error", text(&json["error"])),
            ("writes", text(&json["writes"])),
            (
                "marks",
                json["marks"]
                    .as_array()
                    .into_iter()
                    .flatten()
                    .map(text)
                    .collect::<Vec<_>>()
                    .join(", "),
            ),
            ("result", text(&json["result_hash"])),
            ("cost", cost),
        ]);
    }
    for command in json["commands"].as_array().into_iter().flatten() {
        let end = match command["exit_code"].as_i64() {
            _ if command["running"] == true => "still running".into(),
            Some(code) => format!("exit code {code}"),
            None => "no exit code".to_owned(),
        };
        let log = command["log"].as_str().filter(|id| !id.is_empty());
        rows.push(("command", end + &log.map(|id| format!(", log {id}")).unwrap_or_default()));
    }
    for used in each("used") {
        let targets: Vec<_> = used["targets"].as_array().into_iter().flatten().map(text).collect();
        rows.push((
            "used",
            format!(
                "{} {} ×{}: {}",
                text(&used["slot"]),
                text(&used["right"]),
                used["count"],
                targets.join(", ")
            ),
        ));
    }
    for denied in each("denied") {
        rows.push((
            "denied",
            format!(
                "{} {}: {}",
                text(&denied["slot"]),
                text(&denied["right"]),
                text(&denied["reason"])
            ),
        ));
    }
    rows.extend(
        json["handles"]["more_denied"].as_u64().map(|more| ("denied", format!("and {more} more"))),
    );
    print::table(
        "",
        rows.into_iter()
            .filter(|(_, value)| !value.is_empty())
            .map(|(name, value)| [name.into(), value]),
    );

    for stream in ["stdout", "stderr"] {
        if let Some(printed) = json["printed"][stream].as_str() {
            print::line(format!("\n{stream}:"));
            printed.trim_matches('\n').lines().for_each(|line| print::line(format!("  {line}")));
        }
    }
    if json["whole_arguments"] == true {
        print::note(&format!("\nTo make it again: haft call --again {}", record.trace));
    }
}
