//! `haft mail`

mod setup;

use haft_mailbox::store::SendStore;
use haft_types::{SharedFences, text, time};
use serde_json::{Value, json};
pub use setup::run as setup;

use super::approvals;
use crate::{
    config::Config,
    failure::{Failure, Result},
    host, print, state,
};

pub async fn test(config: &Config, only: Option<&str>, json: bool) -> Result {
    // A renewed refresh token must be kept.
    let store = state::open(config).await?;
    let running = Some((&store, host::Purpose::OneCall));
    let context =
        config.context(&host::config::Locations::of(config)?, SharedFences::default(), running)?;
    let mailboxes =
        haft_mailbox::Mailboxes::read(&context).map_err(|mistake| config.blame(mistake))?;
    let findings = mailboxes.test(only).await;
    if findings.is_empty() {
        return Err(Failure::usage(match only {
            Some(name) => {
                format!("there is no mailbox `{name}`. {}", text::suggest(name, mailboxes.names()))
            }
            None => "the config has no mailbox. Add one with `haft mail setup ADDRESS`, or pass \
                     --mail."
                .into(),
        }));
    }
    let ok = findings.iter().all(|finding| finding.errors.is_empty());
    if json {
        print::json(&json!({ "ok": ok, "mailboxes": findings }));
    }
    for finding in findings.iter().filter(|_| !json) {
        print::line(&finding.subject);
        print::table("  ok      ", finding.facts.iter().cloned());
        print::table("  FAILED  ", finding.errors.iter().map(|error| [error.clone()]));
    }
    if ok { Ok(()) } else { Err(Failure::shown()) }
}

pub async fn unknown(config: &Config, json: bool) -> Result {
    let drafts = match state::open_if_any(config).await? {
        Some(store) => store.unknown_sends().await?,
        None => Vec::new(),
    };
    if json {
        let each = drafts.iter().map(|draft| {
            let started_at = time::instant(draft.started_at.unwrap_or(0));
            json!({ "id": draft.id, "from": draft.account, "summary": draft.summary, "message_id": draft.message_id, "started_at": started_at, "reason": draft.note })
        });
        print::json(&each.collect::<Value>());
    } else if drafts.is_empty() {
        print::line("Every mail's outcome is known.");
    } else {
        for draft in &drafts {
            print::line(format!("{}  {}", draft.id, draft.summary));
            let facts = [
                ("from", draft.account.clone()),
                ("at", time::local(draft.started_at.unwrap_or(0))),
                ("Message-ID", format!("<{}>", draft.message_id)),
                ("why", draft.note.clone()),
            ];
            print::table("  ", facts.map(|(name, value)| [name.into(), value]));
        }
        print::line(
            "\nLook for the Message-ID in the server's log, or ask a recipient. Then run `haft \
             mail settle ID sent`, or `unsent`.",
        );
    }
    Ok(())
}

pub async fn settle(config: &Config, draft: &str, sent: bool, json: bool) -> Result {
    let decisions = approvals::decisions(config, state::open_existing(config).await?);
    let result = decisions.settle(&haft_mailbox::DraftApprovals, draft.trim(), sent).await;
    approvals::conclude(decisions, draft, result, json).await
}
