//! The approvals that were decided lately, each with its real outcome.

use haft_types::text;
use maud::{Markup, html};

use super::{is_own, verdict};
use crate::{
    layout::{plain, table, tag, time},
    visit::{Problem, Visit},
};

const SHOWN: usize = 10;

/// One view looks this far back for those that a person may see, and then offers older ones.
const BATCH: u32 = 200;
const MAX_BATCHES: usize = 10;

pub(super) async fn section(visit: &Visit) -> Result<Markup, Problem> {
    let asked = visit.fields.text("decided").split_once('.');
    let asked = asked.and_then(|(at, id)| Some((at.parse().ok()?, id.to_owned())));
    let mut before = asked.unwrap_or((i64::MAX, String::new()));
    let mut rows = Vec::new();
    let mut has_more = true;
    'reading: for _ in 0..MAX_BATCHES {
        let batch = visit.store().decided_approvals((before.0, &before.1), BATCH).await?;
        for approval in &batch {
            let Some(decision) = &approval.decision else { continue };
            if is_own(visit, approval)
                && let Ok(verdict) = verdict::of(visit, approval).await
            {
                if rows.len() == SHOWN {
                    break 'reading;
                }
                rows.push([
                    time(decision.at),
                    html! { a href={ "/console/approvals/" (approval.id) } { (text::one_line(&approval.summary)) } },
                    plain(&decision.by),
                    tag(verdict.tone, &verdict.label),
                ]);
            }
            before = (decision.at, approval.id.clone());
        }
        if batch.len() < BATCH as usize {
            has_more = false;
            break;
        }
    }
    let next = visit.fields.with("decided", &format!("{}.{}", before.0, before.1));
    Ok(html! {
        @if !rows.is_empty() || has_more {
            h2 #decided { "Recently decided" }
            @if !rows.is_empty() { (table(["Decided", "What", "By", "Outcome"], 1, rows)) }
            @if has_more { p { a.button href={ "?" (next) "#decided" } { "Older" } } }
        }
    })
}
