//! `haft runs`

use std::path::Path;

use haft_store::Store;
use haft_types::{text, time};
use haft_workflow::{
    Run,
    store::{RunFilter, RunRow, RunSearch},
};
use serde_json::{Value, json};

use crate::{args::RunsArgs, config::Config, failure::Result, print, state};

pub async fn run(config: &Config, args: &RunsArgs, json: bool) -> Result {
    let realm = state::deployment(config)?.realm;
    let mut filter = RunFilter {
        realm: (!args.all).then(|| realm.clone()),
        state: args.state.clone(),
        workflow: args.workflow.clone(),
        search: args.search.clone(),
        ..RunFilter::default()
    };
    let mut rows = Vec::new();
    let mut elsewhere = Vec::new();
    if let Some(store) = state::open_if_any(config).await? {
        rows = store.find_runs(&filter, args.limit).await?;
        if rows.is_empty() && !json {
            filter.realm = None;
            elsewhere = others(&store, &filter, args.limit).await?;
        }
    }
    if json {
        print::json(&runs(rows).map(|run| to_json(&run)).collect::<Value>());
    } else if !rows.is_empty() {
        table(rows);
    } else if elsewhere.iter().any(has_moved) {
        print::line(
            "This config has no such runs. These are from configs that are no longer where they were:",
        );
        table(elsewhere.into_iter().filter(has_moved).collect());
    } else if !elsewhere.is_empty() {
        print::line(
            "This config has no such runs. Other configs have some: see `haft runs --all`.",
        );
    } else if args.state.is_some() || args.workflow.is_some() || args.search.is_some() {
        print::line(
            "No run matches. A run of a file that the config doesn't name is listed as `plan`.",
        );
    } else {
        print::line("There are no runs. Start one with `haft run WORKFLOW`.");
    }
    Ok(())
}

/// The latest runs of each other config.
async fn others(store: &Store, filter: &RunFilter, limit: u32) -> Result<Vec<RunRow>> {
    let mut rows = Vec::new();
    for realm in store.realms_with_runs().await? {
        let filter = RunFilter { realm: Some(realm), ..filter.clone() };
        rows.extend(store.find_runs(&filter, limit).await?);
    }
    rows.sort_by_cached_key(|row| std::cmp::Reverse((has_moved(row), row.id.clone())));
    rows.truncate(limit as usize);
    Ok(rows)
}

/// Haft follows a folder that is renamed, but not one that goes to another disk.
fn has_moved(row: &RunRow) -> bool {
    let config = Path::new(&row.realm);
    config.is_absolute() && !config.exists()
}

/// Oldest first.
fn runs(rows: Vec<RunRow>) -> impl Iterator<Item = Run> {
    rows.into_iter().rev().map(|row| Run { row, records: Vec::new() })
}

fn to_json(run: &Run) -> Value {
    let row = &run.row;
    json!({
        "run": row.id,
        "workflow": run.name(),
        "state": row.state,
        "subject": row.caller.subject,
        "started_at": time::instant(row.created_at),
        "note": row.note,
        "project": run.project(),
    })
}

fn table(rows: Vec<RunRow>) {
    let rows = runs(rows).map(|run| {
        let row = &run.row;
        [
            row.id.clone(),
            time::local(row.created_at),
            run.name().into(),
            row.caller.subject.clone(),
            row.state.clone(),
            print::project(run.project()),
            text::clip(&row.note, 60).into(),
        ]
    });
    let head = ["RUN", "STARTED", "WORKFLOW", "BY", "STATE", "PROJECT", ""].map(String::from);
    print::table("", [head].into_iter().chain(rows));
}
