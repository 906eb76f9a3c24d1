//! `haft runs`

use haft_types::{text, time};
use haft_workflow::{Run, store::RunStore};
use serde_json::{Value, json};

use crate::{
    config::Config,
    failure::{Failure, Result},
    print, state,
};

pub async fn list(config: &Config, only: Option<&str>, limit: u32, json: bool) -> Result {
    let rows = match state::open_if_any(config).await? {
        Some(store) => {
            store.runs(&state::deployment(config)?.realm, only.unwrap_or_default(), limit).await?
        }
        None => Vec::new(),
    };
    let runs = rows.into_iter().rev().map(|row| Run { row, records: Vec::new() });
    if json {
        let each = runs.map(|run| {
            let row = &run.row;
            let started_at = time::instant(run.row.created_at);
            json!({ "run": row.id, "workflow": run.name(), "state": row.state, "subject": row.caller.subject, "started_at": started_at, "note": row.note })
        });
        print::json(&each.collect::<Value>());
    } else if runs.len() == 0 {
        print::line("There are no such runs. Start one with `haft run WORKFLOW`.");
    } else {
        let rows = runs.map(|run| {
            let row = &run.row;
            [
                &*row.id,
                &time::local(row.created_at),
                run.name(),
                &row.caller.subject,
                &row.state,
                &text::clip(&row.note, 60),
            ]
            .map(String::from)
        });
        print::table(
            "",
            [["RUN", "STARTED", "WORKFLOW", "BY", "STATE", ""].map(String::from)]
                .into_iter()
                .chain(rows),
        );
    }
    Ok(())
}

/// With a step, its evidence, which is always JSON.
pub async fn one(config: &Config, id: &str, step: Option<&str>, json: bool) -> Result {
    let (_, run) = super::find(config, id).await?;
    match step {
        Some(step) => {
            let labels: Vec<_> = run.records.iter().map(|record| record.label()).collect();
            let at = labels.iter().position(|label| label == step).ok_or_else(|| {
                Failure::failed(format!(
                    "it has no evidence for `{step}`. {}",
                    text::suggest(step, labels.iter().map(String::as_str))
                ))
            })?;
            print::json(&run.evidence(&run.records[at]));
        }
        None if json => print::json(&run.progress()),
        None => whole(&run),
    }
    Ok(())
}

pub fn whole(run: &Run) {
    print::line(format!(
        "Run {} of {}, by {}, at {}\n",
        run.row.id,
        run.name(),
        run.row.caller.subject,
        time::local(run.row.created_at)
    ));
    let rows = run.records.iter().map(|record| {
        let took = time::duration((record.changed_at - record.started_at) * 1000);
        [record.label(), run.state_of(record).into(), took, text::clip(&record.summary, 100).into()]
    });
    print::table("  ", rows);
    print::line("");
    outcome(run);
}

pub fn outcome(run: &Run) {
    let result = run.result();
    let id = &run.row.id;
    print::line(run.summary());
    for claim in result["claims"].as_array().into_iter().flatten() {
        let cites: Vec<_> =
            claim["cites"].as_array().into_iter().flatten().filter_map(Value::as_str).collect();
        print::line(text::one_line(&format!(
            "- {} [{}]",
            claim["text"].as_str().unwrap_or_default(),
            cites.join(", ")
        )));
    }
    if !result["summary"].is_string() && !result.is_null() {
        print::json(&result);
    }
    for (step, flag) in run.flags() {
        print::line(text::one_line(&format!(
            "{}: {}{}",
            flag.kind,
            step.map(|step| format!("`{step}`: ")).unwrap_or_default(),
            flag.note
        )));
    }
    print::note(&match &*run.row.state {
        "paused" => format!(
            "\nOnce it is settled, a running `haft serve` goes on with it. So does: haft resume \
             {id}"
        ),
        _ => format!(
            "\nA step's evidence: haft runs {id} STEP\nA report to forward: haft export {id} \
             report.html"
        ),
    });
}
