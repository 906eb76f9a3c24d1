//! `haft approvals`, `haft approve` and `haft reject`

mod show;

use std::{io::Write, path::Path, sync::Arc, time::Duration};

use haft_dispatch::{Decisions, Dispatcher, call_outcome, read_context};
use haft_store::{Approval, Store};
use haft_types::{Caller, ToolError};
use serde_json::{Value, json};

use crate::{
    config::{Config, Locations},
    failure::{Failure, Result},
    host, print, state,
};

/// How long a person waits for the text of a review's context.
const PATIENCE: Duration = Duration::from_secs(60);

pub async fn list(config: &Config, json: bool) -> Result {
    let store = state::open_if_any(config).await?;
    let pending = match &store {
        Some(store) => store.pending_approvals().await?,
        None => Vec::new(),
    };
    if json {
        print::json(&pending.iter().map(show::to_json).collect::<Value>());
        return Ok(());
    }
    if pending.is_empty() {
        print::line(format!(
            "Nothing waits for approval in {}.",
            Locations::of(config)?.describe()
        ));
    }
    let Some(store) = store else { return Ok(()) };
    let kinds = host::approval_kinds(config)?;
    if !pending.is_empty() {
        show::table(&kinds, &pending);
        print::line("\nSee one and decide with `haft approve ID`, or `haft reject ID`.");
    }
    for (kind, settling) in kinds.settling() {
        let unsettled = kind.unsettled(&store).await?;
        if !unsettled.is_empty() {
            let count = print::count(unsettled.len(), kind.wording().label);
            print::line(format!("{count} {}: see `{}`.", settling.doubt, settling.command));
        }
    }
    Ok(())
}

/// With `exact`, it prints the bytes that would be sent.
pub async fn one(config: &Config, id: &str, exact: bool, json: bool) -> Result {
    let (store, approval) = find(config, id).await?;
    if exact {
        let missing = || Failure::failed("it has no message.");
        let kind =
            host::approval_kinds(config)?.find(&approval).map_err(failed)?.ok_or_else(missing)?;
        let bytes = kind.download(&store, &approval).await?.ok_or_else(missing)?;
        let _ = std::io::stdout().write_all(&bytes);
    } else if json {
        let mut json = show::to_json(&approval);
        if let Some(outcome) = call_outcome(&store, &approval).await? {
            json["outcome"] = json!({ "summary": outcome.sentence, "trace": outcome.trace });
        }
        print::json(&json);
    } else {
        let review = host::approval_kinds(config)?.review(&approval).map_err(failed)?;
        show::lines(&approval, &review, None).iter().for_each(print::line);
        if let Some(outcome) = call_outcome(&store, &approval).await? {
            let more = outcome.trace.map(|trace| format!(" For more: haft trace {trace}"));
            let sentence = haft_types::text::one_line(&outcome.sentence);
            print::line(format!("\n{sentence}{}", more.unwrap_or_default()));
        }
    }
    Ok(())
}

fn failed(error: ToolError) -> Failure {
    Failure::failed(error.to_string())
}

/// `named` is the config that was given on the command line.
pub async fn approve(
    config: &Config,
    named: Option<&Path>,
    id: &str,
    yes: bool,
    remember: bool,
    json: bool,
) -> Result {
    let (store, approval) = find(config, id).await?;
    let is_call = approval.kind == Approval::CALL;
    // Unless it is a call's, a second approval reports what became of the first.
    if approval.state() != "pending" && (is_call || approval.state() != "approved") {
        return Err(Failure::failed(format!(
            "conflict: this can't be approved, as {}.",
            show::verdict(&approval)
        )));
    }
    let review = host::approval_kinds(config)?.review(&approval).map_err(failed)?;
    let theirs = Config::from_source(&approval.setup, named)?;
    let registry = host::load_registry(&theirs, Some((&store, host::Purpose::OneCall))).await?;
    let dispatcher = Arc::new(Dispatcher::new(registry, store, state::deployment(&theirs)?));
    if approval.state() == "pending" && !(json && yes) {
        let excerpts =
            read_context(dispatcher.clone(), &person(), &approval, &review, PATIENCE).await;
        for line in show::lines(&approval, &review, Some(&excerpts)) {
            if json { print::note(&line) } else { print::line(line) }
        }
        if !review.to_remember.is_empty() && !remember && !yes {
            print::note(
                "\nThis approves it once. With --remember, its destinations are allowed until the caller's marks end.",
            );
        }
    }
    if approval.state() == "pending" && !yes && !print::confirm(review.wording.question) {
        dispatcher.finish(host::PATIENCE).await?;
        return Err(Failure::failed(format!(
            "nothing was {}, and it still waits. Answer y, or pass --yes.",
            review.wording.done
        )));
    }
    let decisions = dispatcher.decisions(person().into());
    let result = decisions.approve(&dispatcher.registry(), &approval, remember).await;
    let reported = report(&approval.id, result, json);
    dispatcher.finish(host::PATIENCE).await?;
    reported
}

pub async fn reject(config: &Config, id: &str, reason: &str, json: bool) -> Result {
    let (store, approval) = find(config, id).await?;
    if approval.decision.is_some() {
        return Err(Failure::failed(format!(
            "conflict: this can't be rejected, as {}.",
            show::verdict(&approval)
        )));
    }
    let decisions = decisions(config, store);
    let result = decisions.reject(&approval, haft_types::text::prefix(reason.trim(), 2000)).await;
    conclude(decisions, &approval.id, result, json).await
}

async fn find(config: &Config, id: &str) -> Result<(Store, Approval)> {
    let store = state::open_existing(config).await?;
    let approval = store.approval(id.trim()).await?;
    Ok((
        store,
        approval.ok_or_else(|| {
            Failure::failed(format!(
                "no approval has the id `{id}`. `haft approvals` lists those that wait."
            ))
        })?,
    ))
}

/// Whoever is signed in to this account.
fn person() -> Caller {
    Caller::new("terminal", &login_name(), None)
}

pub fn decisions(config: &Config, store: Store) -> Decisions {
    Decisions::new(store, state::audit_policy(config), person())
}

pub fn login_name() -> String {
    let name = ["SUDO_USER", "USER", "LOGNAME"]
        .into_iter()
        .find_map(|name| std::env::var(name).ok().filter(|name| !name.is_empty()));
    name.unwrap_or_else(|| format!("uid {}", rustix::process::getuid().as_raw()))
}

pub async fn conclude(
    decisions: Decisions,
    id: &str,
    result: std::result::Result<String, ToolError>,
    json: bool,
) -> Result {
    let reported = report(id, result, json);
    decisions.finish().await?;
    reported
}

fn report(id: &str, result: std::result::Result<String, ToolError>, json: bool) -> Result {
    match &result {
        Ok(summary) if json => print::json(&json!({ "id": id, "ok": true, "summary": summary })),
        Err(error) if json => print::json(
            &json!({ "id": id, "ok": false, "code": error.code.as_str(), "summary": error.message }),
        ),
        Ok(summary) => print::line(summary),
        Err(error) => print::note(&error.to_string()),
    }
    result.map(drop).map_err(|_| Failure::shown())
}
