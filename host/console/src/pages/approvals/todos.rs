//! Triage's review queue and its to-dos. They are read and closed through the plugin, with the person's role.

use haft_types::text;
use maud::{Markup, html};
use serde_json::{Value, json};

use crate::{
    layout::{empty, fact, form, listed, notice, tag, words},
    visit::{Answer, Problem, Visit, each, go_to},
};

const REVIEW: &str = "review";

fn plugins(visit: &Visit) -> impl Iterator<Item = &str> {
    let all = visit.registry.plugins.iter().filter(|plugin| plugin.manifest.name == "todos");
    all.map(|plugin| &*plugin.name).filter(|name| offers(visit, name, "list"))
}

fn offers(visit: &Visit, plugin: &str, tool: &str) -> bool {
    visit
        .registry
        .tools_for(&visit.person.caller)
        .any(|known| known.id == format!("{plugin}.{tool}"))
}

/// A message's id starts with its mailbox.
fn is_own(visit: &Visit, todo: &Value) -> bool {
    let message = todo["fields"]["message"].as_str().and_then(|id| id.split_once(':'));
    message.is_none_or(|(mailbox, _)| visit.person.has_mailbox(mailbox))
}

pub(super) async fn sections(visit: &Visit) -> Markup {
    let mut sections = Vec::new();
    for plugin in plugins(visit).map(String::from).collect::<Vec<_>>() {
        for (title, list, none) in [
            ("To review", Some(REVIEW), "Mail that triage couldn't sort appears here."),
            ("To-dos", None, "No to-do is open."),
        ] {
            let cursor = format!("{plugin}-{}", list.unwrap_or("all"));
            let question = json!({ "list": list, "cursor": visit.fields.given(&cursor) });
            let answer =
                visit.call(&visit.person.caller, &format!("{plugin}.list"), question).await;
            sections.push(html! {
                h2 #(cursor) { (title) }
                @match answer {
                    Err(error) => (notice("bad", &error.message)),
                    Ok(page) => {
                        @let todos: Vec<_> = each(&page["todos"]).filter(|todo| (list.is_some() || todo["list"] != REVIEW) && is_own(visit, todo)).collect();
                        @for todo in &todos { (card(visit, &plugin, todo)) }
                        @if let Some(next) = page["cursor"].as_str() {
                            a.button href={ "?" (visit.fields.with(&cursor, next)) "#" (cursor) } { "More" }
                        } @else if todos.is_empty() { (empty(none)) }
                    }
                }
            });
        }
    }
    html! { @for section in sections { (section) } }
}

fn card(visit: &Visit, plugin: &str, todo: &Value) -> Markup {
    let (fields, priority) = (&todo["fields"], words(&todo["priority"]));
    let all = [&fields["values"], fields].into_iter().filter_map(Value::as_object).flatten();
    let run = fields["run"]
        .as_str()
        .filter(|run| visit.person.may_view() && run.bytes().all(|c| c.is_ascii_hexdigit()));
    html! {
        .card {
            h3 { (words(&todo["title"])) " " (tag("busy", &words(&todo["list"]))) " " (tag(if matches!(&*priority, "urgent" | "high") { "bad" } else { "quiet" }, &priority)) }
            dl {
                @for (name, value) in all.filter(|(name, _)| !matches!(name.as_str(), "values" | "run" | "message")) {
                    (fact(&text::one_line(&name.replace('_', " ")), &listed(value)))
                }
            }
            .row {
                @if offers(visit, plugin, "close") {
                    (form(visit, &format!("todos/{plugin}"), html! { button.small name="id" value=(todo["id"].as_str().unwrap_or_default()) { "Mark as done" } }))
                }
                @if let Some(run) = run { a href={ "/console/runs/" (run) } { "Its run" } }
            }
        }
    }
}

pub(crate) async fn close(visit: &Visit, plugin: &str) -> Answer {
    if plugins(visit).all(|known| known != plugin) {
        return Err(Problem::missing("list"));
    }
    let id = visit.fields.text("id");
    let found =
        visit.call(&visit.person.caller, &format!("{plugin}.list"), json!({ "id": id })).await?;
    if each(&found["todos"]).any(|todo| !is_own(visit, todo)) {
        return Err(Problem::missing("to-do"));
    }
    let note = format!("Closed by {}.", visit.person.caller.subject);
    let arguments = json!({ "id": id, "note": note });
    visit.call(&visit.person.caller, &format!("{plugin}.close"), arguments).await?;
    go_to("approvals")
}
