//! `haft audit` and `haft audit verify`

mod filter;
mod stats;

use std::{
    collections::HashSet,
    io::{BufWriter, Write},
};

use haft_store::{AuditFilter, AuditPages, ChainReport, Kind, Stored};
use haft_types::{ByteSize, text, time};
use serde::{Serialize, Serializer, ser::SerializeSeq};
use serde_json::{Value, json};

use crate::{
    args::{AuditCommand, FilterArgs},
    config::{Config, Locations},
    failure::{Failure, Result},
    print, state,
};

/// How many of the sound chains, and of the broken ones, `verify` lists without `--json`.
const LISTED_CHAINS: usize = 20;

pub async fn run(
    config: &Config,
    command: Option<&AuditCommand>,
    limit: u32,
    flags: &FilterArgs,
    json: bool,
) -> Result {
    let filter = filter::parse(flags)?;
    let is_narrowed = *flags != FilterArgs::default();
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
    let store = state::open_if_any(config).await?;
    let mut table = CallTable::default();
    if let Some(store) = &store {
        // A call can have two records.
        let records = if json { limit } else { limit.saturating_mul(2) };
        let mut pages = store.recent_audit_pages(filter, records).await?;
        if json {
            return print_json(pages).await;
        }
        while let Some(page) = pages.next_page().await? {
            table.add(&page);
        }
    }
    if json {
        print::json(&json!([]));
    } else if table.rows.is_empty() {
        print::line(format!(
            "No {}calls are recorded in {}.",
            if is_narrowed { "such " } else { "" },
            Locations::of(config)?.describe()
        ));
    } else {
        table.print("", limit as usize);
    }
    Ok(())
}

/// Prints one array, a page at a time. A closed pipe, as after `| head`, ends it early.
async fn print_json(mut pages: AuditPages<'_>) -> Result {
    let unprinted = |error: std::io::Error| match error.kind() {
        std::io::ErrorKind::BrokenPipe => Ok(()),
        _ => Err(Failure::failed(format!("can't print the records: {error}."))),
    };
    let mut stdout = BufWriter::new(std::io::stdout());
    let mut serializer = serde_json::Serializer::pretty(&mut stdout);
    let mut array = serializer.serialize_seq(None).map_err(Failure::failed)?;
    while let Some(page) = pages.next_page().await? {
        for stored in &page {
            if let Err(error) = array.serialize_element(&to_json(stored)) {
                return unprinted(error.into());
            }
        }
    }
    let ended = array.end().map_err(std::io::Error::from);
    ended.and_then(|()| writeln!(stdout)).and_then(|()| stdout.flush()).or_else(unprinted)
}

async fn verify(config: &Config, json: bool) -> Result {
    let chains = state::open_existing(config).await?.verify_audit().await?;
    let sound = chains.iter().all(|chain| chain.problem.is_none());
    if json {
        #[derive(Serialize)]
        struct Verdict {
            ok: bool,
            chains: Vec<ChainReport>,
        }
        print::json(&Verdict { ok: sound, chains });
    } else {
        print_chains("", &chains);
    }
    if sound { Ok(()) } else { Err(Failure::shown()) }
}

/// Lists the latest sound chains and the latest broken ones, and sums all of them up.
pub fn print_chains(indent: &str, chains: &[ChainReport]) {
    let (sound, broken): (Vec<_>, Vec<_>) =
        chains.iter().partition(|chain| chain.problem.is_none());
    let listed = [&sound, &broken]
        .map(|chains| &chains[chains.len().saturating_sub(LISTED_CHAINS)..])
        .concat();
    let rows = listed.iter().map(|chain| {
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
    if listed.len() < chains.len() {
        let unlisted = print::count(chains.len() - listed.len(), "earlier chain");
        print::line(format!(
            "{indent}Not listed: {unlisted}. `--json` has every chain and its head."
        ));
    }
    let all = print::count(chains.len(), "chain");
    let records = chains.iter().map(|chain| chain.records as usize).sum();
    print::line(match broken.len() {
        0 => format!("{indent}Verified {} in {all}.", print::count(records, "record")),
        broken => {
            format!("{indent}{broken} of {all} did not verify: the log was changed or damaged.")
        }
    });
}

/// Prints one row for each of the last `limit` calls.
pub fn print_table(indent: &str, records: &[Stored], limit: usize) {
    let mut table = CallTable::default();
    table.add(records);
    table.print(indent, limit);
}

/// The rows for some records. An intent is shown only while its outcome is unknown.
#[derive(Default)]
struct CallTable {
    /// Each with whether it is an intent's.
    rows: Vec<(bool, [String; 8])>,
    /// The traces of the calls that have ended.
    ended: HashSet<String>,
}

impl CallTable {
    fn add(&mut self, records: &[Stored]) {
        for stored in records {
            let record = &stored.record;
            if record.kind == Kind::CALL {
                self.ended.insert(record.trace.clone());
            }
            let arguments = to_json(stored)["arguments"].to_string();
            let cells = [
                time::local(stored.at),
                record.trace.clone(),
                caller(stored),
                record.tool.clone(),
                outcome(stored),
                time::duration(record.duration_us),
                print::project(&stored.project),
                text::clip(&arguments, 60).into_owned(),
            ];
            self.rows.push((record.kind == Kind::INTENT, cells));
        }
    }

    fn print(mut self, indent: &str, limit: usize) {
        self.rows.retain(|(is_intent, [_, trace, ..])| !is_intent || !self.ended.contains(trace));
        let skipped = self.rows.len().saturating_sub(limit);
        let head = ["TIME", "TRACE", "CALLER", "TOOL", "OUTCOME", "TOOK", "PROJECT", "ARGUMENTS"];
        let rows = self.rows.into_iter().skip(skipped).map(|(_, cells)| cells);
        print::table(indent, [head.map(String::from)].into_iter().chain(rows));
    }
}

/// The columns and the detail's fields, as one object.
pub fn to_json(stored: &Stored) -> Value {
    let record = &stored.record;
    let mut json = json!({
        "trace": record.trace,
        "time": time::instant(stored.at),
        "kind": record.kind,
        "caller": { "issuer": record.issuer, "subject": record.subject, "role": Some(&record.role).filter(|role| !role.is_empty()) },
        "project": stored.project,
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

/// With how its command failed, if one did.
pub fn outcome(stored: &Stored) -> String {
    match stored.command_failure() {
        Some(failure) => format!("{}, {failure}", stored.record.outcome),
        None => stored.record.outcome.clone(),
    }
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
