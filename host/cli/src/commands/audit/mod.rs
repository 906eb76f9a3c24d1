//! `haft audit` and `haft audit verify`

mod filter;
mod stats;

use std::collections::HashSet;

use haft_store::{AuditFilter, ChainReport, Kind, Stored};
use haft_types::{ByteSize, text, time};
use serde_json::{Value, json};

use crate::{
    args::{AuditCommand, FilterArgs},
    config::{Config, Locations},
    failure::{Failure, Result},
    print, state,
};

pub async fn run(
    config: &Config,
    command: Option<&AuditCommand>,
    limit: u32,
    flags: &FilterArgs,
    json: bool,
) -> Result {
    let (filter, is_narrowed) = (filter::parse(flags)?, *flags != FilterArgs::default());
    match command {
        None => list(config, &filter, is_narrowed, limit, json).await,
        Some(AuditCommand::Stats) => stats::run(config, &filter, json).await,
        Some(AuditCommand::Verify) if is_narrowed => {
            Err(Failure::usage("a chain is verified whole. Leave out the filters."))
        }
        Some(AuditCommand::Verify) => verify(config, json).await,
    }
}

async fn list(
    config: &Config,
    filter: &AuditFilter,
    is_narrowed: bool,
    limit: u32,
    json: bool,
) -> Result {
    let records = match state::open_if_any(config).await? {
        Some(store) => store.recent_audit(filter, if json { limit } else { limit * 2 }).await?,
        None => Vec::new(),
    };
    if json {
        print::json(&records.iter().map(to_json).collect::<Value>());
    } else if records.is_empty() {
        print::line(format!(
            "No {}calls are recorded in {}.",
            if is_narrowed { "such " } else { "" },
            Locations::of(config)?.describe()
        ));
    } else {
        print_table("", &records, limit as usize);
    }
    Ok(())
}

async fn verify(config: &Config, json: bool) -> Result {
    let chains = state::open_existing(config).await?.verify_audit().await?;
    let sound = chains.iter().all(|chain| chain.problem.is_none());
    if json {
        print::json(&json!({ "ok": sound, "chains": chains }));
    } else {
        print_chains("", &chains);
    }
    if sound { Ok(()) } else { Err(Failure::shown()) }
}

pub fn print_chains(indent: &str, chains: &[ChainReport]) {
    let rows = chains.iter().map(|chain| {
        let verdict = match (&chain.problem, &chain.checkpoint) {
            (Some(problem), _) => format!("BROKEN: {problem}"),
            (None, Some(checkpoint)) => {
                format!("ok, from the checkpoint at record {}", checkpoint.seq)
            }
            (None, None) => "ok".into(),
        };
        [
            chain.chain.clone(),
            chain.records.to_string(),
            format!("{}:{}", chain.head_seq, chain.head),
            verdict,
        ]
    });
    print::table(
        indent,
        [["CHAIN", "RECORDS", "HEAD", ""].map(String::from)].into_iter().chain(rows),
    );
    let (all, records) = (
        print::count(chains.len(), "chain"),
        chains.iter().map(|chain| chain.records as usize).sum(),
    );
    print::line(match chains.iter().filter(|chain| chain.problem.is_some()).count() {
        0 => format!("{indent}Verified {} in {all}.", print::count(records, "record")),
        broken => {
            format!("{indent}{broken} of {all} did not verify: the log was changed or damaged.")
        }
    });
}

/// One row for each of the last `limit` calls. An intent has a row only while its outcome is unknown.
pub fn print_table(indent: &str, records: &[Stored], limit: usize) {
    let ended: HashSet<_> = records
        .iter()
        .filter(|stored| stored.record.kind == Kind::CALL)
        .map(|stored| &stored.record.trace)
        .collect();
    let shown = records.iter().filter(|stored| {
        stored.record.kind != Kind::INTENT || !ended.contains(&stored.record.trace)
    });
    let rows = shown.clone().skip(shown.count().saturating_sub(limit)).map(|stored| {
        let record = &stored.record;
        let arguments = to_json(stored)["arguments"].to_string();
        let [trace, tool, outcome] =
            [&record.trace, &record.tool, &record.outcome].map(String::clone);
        [
            time::local(stored.at),
            trace,
            caller(stored),
            tool,
            outcome,
            time::duration(record.duration_us),
            text::clip(&arguments, 60).into_owned(),
        ]
    });
    print::table(
        indent,
        [["TIME", "TRACE", "CALLER", "TOOL", "OUTCOME", "TOOK", "ARGUMENTS"].map(String::from)]
            .into_iter()
            .chain(rows),
    );
}

/// The columns and the detail's fields, as one object.
pub fn to_json(stored: &Stored) -> Value {
    let record = &stored.record;
    let mut json = json!({
        "trace": record.trace,
        "time": time::instant(stored.at),
        "kind": record.kind,
        "caller": { "issuer": record.issuer, "subject": record.subject, "role": Some(&record.role).filter(|role| !role.is_empty()) },
        "tool": record.tool,
        "outcome": record.outcome,
        "duration_ms": record.duration_us as f64 / 1000.0,
        "fuel": record.fuel,
        "peak_memory": record.peak_memory,
    });
    let place =
        [("chain", json!(stored.chain)), ("seq", json!(stored.seq)), ("hash", json!(stored.hash))];
    let detail: haft_types::json::Object = serde_json::from_str(&record.detail).unwrap_or_default();
    for (key, value) in detail.into_iter().chain(place.map(|(key, value)| (key.to_owned(), value)))
    {
        json[key] = value;
    }
    json
}

pub fn caller(stored: &Stored) -> String {
    match stored.record.role.as_str() {
        "" => stored.record.subject.clone(),
        role => format!("{} ({role})", stored.record.subject),
    }
}

pub fn size(bytes: i64) -> ByteSize {
    ByteSize(bytes.unsigned_abs())
}
