//! A replay: its verdict, and then what differs.

use haft_types::{ToolError, text};
use haft_workflow::{ReplayVerdict, Replayed};
use maud::{Markup, html};
use serde_json::Value;

use super::find;
use crate::{
    layout::{self, notice, plain, table, words},
    visit::{Answer, Visit},
};

fn shown(value: &Value) -> Markup {
    match value {
        Value::Null => html! { span.dim { "nothing" } },
        value => plain(text::clip(&words(value), 300)),
    }
}

pub(crate) async fn page(visit: &Visit, id: &str) -> Answer {
    let run = find(visit, id, true).await?;
    let plan = run.plan().map_err(ToolError::failed)?;
    let replayed =
        haft_workflow::replay(visit.dispatcher(), &visit.person.caller, &run, &plan, false);
    let Replayed { verdict, conclusion_changed, summary, differences, .. } = replayed
        .await
        .map_err(|why| ToolError::failed(format!("the replay couldn't run, as {why}.")))?;
    let tone = match verdict {
        ReplayVerdict::Same => "good",
        ReplayVerdict::Different if conclusion_changed == Some(true) => "bad",
        ReplayVerdict::Different | ReplayVerdict::CouldNotRun => "warn",
    };
    let rows = differences.iter().map(|difference| {
        let place = html! { code { (text::one_line(&difference.at)) } };
        [place, shown(&difference.before), shown(&difference.after)]
    });
    let content = html! {
        (notice(tone, &summary))
        @if !differences.is_empty() { (table(["Where", "Then", "Now"], 0, rows)) }
        p.dim { "A replay works a run out again from its snapshots. It calls no tool and no model." }
        p { a href={ "/console/runs/" (id) } { "Back to the run" } }
    };
    layout::page(visit, &format!("Replay of {}", run.name()), content)
}
