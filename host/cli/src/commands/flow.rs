//! `haft flow`

use haft_store::{FlowEntry, Holder};
use haft_types::{Caller, text, time};
use serde_json::{Value, json};

use super::{approvals, unlock};
use crate::{
    args::{FlowArgs, FlowCommand},
    config::Config,
    failure::Result,
    print, state,
};

pub async fn run(config: &Config, args: &FlowArgs) -> Result {
    let json = args.output.json;
    match &args.command {
        None => show(config, json).await,
        Some(FlowCommand::Reset { subject, issuer }) => {
            let issuer = unlock::issuer(config, issuer.as_deref(), subject)?;
            reset(config, Caller::new(&issuer, subject, None), json).await
        }
    }
}

async fn show(config: &Config, json: bool) -> Result {
    let entries = match state::open_if_any(config).await? {
        Some(store) => store.flow_entries(&state::deployment(config)?.realm).await?,
        None => Vec::new(),
    };
    if json {
        print::json(&entries.iter().map(to_json).collect::<Value>());
        return Ok(());
    }
    if entries.is_empty() {
        print::line("No caller of this config has a mark.");
        return Ok(());
    }
    let rows = entries.iter().map(|entry| {
        let caller = match issuer_and_subject(entry) {
            (Caller::LOCAL | Caller::HAFT, subject) => subject.to_owned(),
            (issuer, subject) => format!("{subject} ({issuer})"),
        };
        let [since, until] = [entry.since, entry.expires_at].map(time::local);
        [text::one_line(&caller), entry.kind.clone(), since, until, entry.name.clone()]
    });
    let heading = ["CALLER", "MARK", "SINCE", "UNTIL", "SOURCE OR DESTINATION"].map(String::from);
    print::table("", [heading].into_iter().chain(rows));
    print::line("\nOnce a caller's conversations have ended, `haft flow reset` ends its marks.");
    Ok(())
}

fn issuer_and_subject(entry: &FlowEntry) -> (&str, &str) {
    entry.holder.split_once(' ').unwrap_or_default()
}

fn to_json(entry: &FlowEntry) -> Value {
    let (issuer, subject) = issuer_and_subject(entry);
    let name = if entry.kind == "allowed" { "destination" } else { "source" };
    json!({
        "issuer": issuer,
        "subject": subject,
        "mark": entry.kind,
        name: entry.name,
        "since": time::instant(entry.since),
        "expires_at": time::instant(entry.expires_at),
    })
}

async fn reset(config: &Config, caller: Caller, json: bool) -> Result {
    let store = state::open(config).await?;
    let holder = Holder::caller(&state::deployment(config)?.realm, &caller);
    let decisions = approvals::decisions(config, store.clone());
    let Caller { issuer, subject, .. } = &caller;
    let arguments = json!({ "issuer": issuer, "subject": subject });
    let result = decisions.recorded("haft.flow_reset", arguments, async {
        decisions.refuse_own(&caller)?;
        let had_marks = store.marked_time(&holder).await?.is_some();
        haft_dispatch::reset_marks(&store, &holder).await?;
        Ok(match had_marks {
            true => {
                format!("The marks of {subject} have ended, and so has what was allowed with them.")
            }
            false => {
                format!("{subject} had no marks under this config. `haft flow` shows who has.")
            }
        })
    });
    let result = result.await;
    approvals::conclude(decisions, subject, result, json).await
}
