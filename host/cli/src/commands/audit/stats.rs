//! `haft audit stats`

use std::{cmp::Reverse, collections::BTreeMap};

use haft_store::{AuditFilter, Store};
use haft_types::time;
use serde::{Deserialize, Serialize};

use crate::{config::Config, failure::Result, print, state};

/// Callers can make up any number of names.
const MAX_ROWS_SHOWN: usize = 40;

#[derive(Default, Serialize)]
struct Stats {
    tools: Vec<Use>,
    wrong_arguments: Vec<Mistake>,
}

#[derive(Default, Serialize)]
struct Use {
    tool: String,
    calls: i64,
    mean_ms: f64,
    errors: BTreeMap<String, i64>,
}

#[derive(Serialize)]
struct Mistake {
    tool: String,
    /// `None` when the tool itself refused the call, and its schema didn't.
    argument: Option<String>,
    calls: u64,
    example: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Detail {
    wrong_arguments: Vec<String>,
    error: String,
}

pub async fn run(config: &Config, filter: &AuditFilter, json: bool) -> Result {
    let stats = match state::open_if_any(config).await? {
        Some(store) => Stats {
            tools: uses(&store, filter).await?,
            wrong_arguments: mistakes(&store, filter).await?,
        },
        None => Stats::default(),
    };
    if json {
        print::json(&stats);
    } else if stats.tools.is_empty() {
        print::line("No recorded call matches.");
    } else {
        show(&stats);
    }
    Ok(())
}

async fn uses(store: &Store, filter: &AuditFilter) -> Result<Vec<Use>> {
    let mut tools = BTreeMap::<String, (Use, i64)>::new();
    for tally in store.tally_audit(filter).await? {
        let (used, total_us) = tools.entry(tally.tool).or_default();
        used.calls += tally.calls;
        *total_us += tally.total_us;
        used.errors.extend((tally.outcome != "ok").then_some((tally.outcome, tally.calls)));
    }
    let finish = |(tool, (used, total_us)): (_, (Use, i64))| Use {
        tool,
        mean_ms: (total_us / used.calls) as f64 / 1000.0,
        ..used
    };
    let mut tools: Vec<_> = tools.into_iter().map(finish).collect();
    tools.sort_by_key(|used| Reverse(used.calls));
    Ok(tools)
}

async fn mistakes(store: &Store, filter: &AuditFilter) -> Result<Vec<Mistake>> {
    let mut counts = BTreeMap::new();
    let count = |tool: String, detail: &str| {
        let Detail { wrong_arguments, error } = serde_json::from_str(detail).unwrap_or_default();
        let unnamed = wrong_arguments.is_empty().then_some(None);
        for argument in wrong_arguments.into_iter().map(Some).chain(unnamed) {
            counts.entry((tool.clone(), argument)).or_insert_with(|| (0, error.clone())).0 += 1;
        }
    };
    store.scan_mistakes(filter, count).await?;
    let each = counts.into_iter().map(|((tool, argument), (calls, example))| Mistake {
        tool,
        argument,
        calls,
        example,
    });
    let mut mistakes: Vec<_> = each.collect();
    mistakes.sort_by_key(|mistake| Reverse(mistake.calls));
    Ok(mistakes)
}

fn show(Stats { tools, wrong_arguments }: &Stats) {
    let rows = tools.iter().map(|used| {
        let errors: Vec<_> =
            used.errors.iter().map(|(code, calls)| format!("{calls} {code}")).collect();
        [
            used.tool.clone(),
            used.calls.to_string(),
            time::duration((used.mean_ms * 1000.0) as i64),
            errors.join(", "),
        ]
    });
    table(["TOOL", "CALLS", "MEAN", "ERRORS"], rows);
    if !wrong_arguments.is_empty() {
        print::line("");
        let rows = wrong_arguments.iter().map(|mistake| {
            let argument = mistake.argument.clone().unwrap_or("(the tool's own check)".into());
            [
                mistake.tool.clone(),
                argument,
                mistake.calls.to_string(),
                haft_types::text::clip(&mistake.example, 80).into(),
            ]
        });
        table(["TOOL", "WRONG ARGUMENT", "CALLS", "FOR EXAMPLE"], rows);
    }
}

fn table(header: [&str; 4], rows: impl ExactSizeIterator<Item = [String; 4]>) {
    let more = rows.len().saturating_sub(MAX_ROWS_SHOWN);
    print::table("", [header.map(String::from)].into_iter().chain(rows.take(MAX_ROWS_SHOWN)));
    if more > 0 {
        print::line(format!("And {more} more, which --json has."));
    }
}
