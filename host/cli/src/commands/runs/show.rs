//! `haft runs ID`

use haft_types::{text, time};
use haft_workflow::Run;
use serde_json::Value;

use crate::{
    config::Config,
    failure::{Failure, Result},
    print,
};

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
