//! `haft run`, `resume`, `cancel`, `runs`, `export` and `replay`

mod follow;
mod list;
mod replay;
pub mod show;

use std::{path::Path, sync::Arc};

use haft_store::Store;
use haft_types::{Caller, Code, json::Object};
use haft_workflow::{Run, Table, Verdict, store::RunStore};
pub use list::run as list;
pub use replay::run as replay;
use serde_json::json;

use super::{approvals, call};
use crate::{
    args::ResumeArgs,
    config::{self, Config},
    failure::{Failure, Result},
    host, state,
};

/// A run of any config that shares the state, so that none is out of reach when a folder has moved.
pub async fn load(store: &Store, id: &str, with_evidence: bool) -> Result<Option<Run>> {
    match store.realm_of_run(id.trim()).await? {
        Some(realm) => Ok(Run::load(store, &realm, id.trim(), with_evidence).await?),
        None => Ok(None),
    }
}

async fn find(config: &Config, id: &str) -> Result<(Store, Run)> {
    let store = state::open_existing(config).await?;
    let run = load(&store, id, true).await?;
    let missing =
        || Failure::failed(format!("there is no run `{id}`. `haft runs` lists the latest."));
    Ok((store, run.ok_or_else(missing)?))
}

/// `workflow` is a name in the config, or a file.
pub async fn start(
    config: &Config,
    caller: Arc<Caller>,
    workflow: &str,
    inputs: Option<&str>,
    json: bool,
) -> Result {
    let given: Object = call::parse_arguments(inputs)?;
    let from_file = Path::new(workflow);
    let own;
    let (name, plan, inputs) = match config.workflows.entries.get(workflow) {
        Some(entry) => (workflow, &entry.plan, entry.with_inputs(given)),
        None if from_file.is_file() => {
            own = config::plan_at(from_file, &Table::default())?;
            ("", &own, given)
        }
        None => {
            let near = haft_types::text::suggest(
                workflow,
                config.workflows.entries.keys().map(String::as_str),
            );
            return Err(Failure::usage(format!(
                "`{workflow}` is no file, and no [workflows.NAME] table. {near}"
            )));
        }
    };
    let host::Host { engine, drain: interrupted, .. } = super::start_for_one(config).await?;
    match engine.start(&caller, name, plan, inputs, Default::default()).await {
        Ok(id) => follow::until_it_stops(&engine, &id, &interrupted, json).await,
        Err(error) => {
            engine.dispatcher.finish(host::PATIENCE).await?;
            Err(if error.code == Code::InvalidArguments {
                Failure::usage(error.message)
            } else {
                Failure::failed(error)
            })
        }
    }
}

pub async fn resume(config: &Config, args: &ResumeArgs) -> Result {
    let (store, run) = find(config, &args.id).await?;
    if run.row.ended_at.is_some() {
        return Err(Failure::failed(format!(
            "the run is {}, so there is nothing to resume. Start another.",
            run.row.state
        )));
    }
    if run.row.realm != state::deployment(config)?.realm {
        return Err(Failure::failed(format!(
            "the run is from {}, and can go on only with that config's tools. Resume it there, or \
             end it with `haft cancel`.",
            run.project()
        )));
    }
    let verdict = match &args.done {
        Some(output) => Some(Verdict::Done(call::parse_arguments(Some(output))?.into())),
        None => args.retry.then_some(Verdict::Retry),
    };
    if let Some(verdict) = verdict {
        let decisions = approvals::decisions(config, store.clone());
        let settle = run.settle(&store, args.step.as_deref(), &verdict, decisions.person());
        let settled = decisions
            .recorded(
                "haft.resume",
                json!({ "run": run.row.id, "step": args.step, "retry": args.retry }),
                settle,
            )
            .await;
        decisions.finish().await?;
        settled.map_err(Failure::failed)?;
    }
    let host::Host { engine, drain: interrupted, .. } = super::start_for_one(config).await?;
    engine.take_up(&run.row.id);
    follow::until_it_stops(&engine, &run.row.id, &interrupted, args.output.json).await
}

pub async fn cancel(config: &Config, id: &str) -> Result {
    let (store, run) = find(config, id).await?;
    let decisions = approvals::decisions(config, store.clone());
    let cancel = run.cancel(&store, decisions.person());
    let result = decisions.recorded("haft.cancel", json!({ "run": run.row.id }), cancel).await;
    approvals::conclude(decisions, id, result, false).await
}

/// With no file, it prints Markdown.
pub async fn export(config: &Config, id: &str, file: Option<&Path>) -> Result {
    let (_, run) = find(config, id).await?;
    let Some(file) = file else {
        crate::print::line(haft_workflow::report::markdown(&run).trim_end());
        return Ok(());
    };
    let report =
        match file.extension().and_then(|ending| ending.to_str()).map(str::to_lowercase).as_deref()
        {
            Some("html" | "htm") => haft_workflow::report::html(&run),
            Some("md" | "markdown") => haft_workflow::report::markdown(&run),
            _ => {
                return Err(Failure::usage(
                    "the file's name must end in .html or .md, which says what to write.",
                ));
            }
        };
    std::fs::File::create_new(file)
        .and_then(|mut new| std::io::Write::write_all(&mut new, report.as_bytes()))
        .map_err(|error| {
            Failure::failed(format!("can't write {}: {error}. Name a new file.", file.display()))
        })?;
    crate::print::line(format!("Wrote {}.", file.display()));
    Ok(())
}
