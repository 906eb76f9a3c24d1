//! The to-dos of each plugin that declares a [`TodoList`]. They are read and closed through its tools, with the person's role.

use haft_dispatch::{TodoList, TodoSection, Tool};
use haft_types::{Asset, text};
use maud::{Markup, html};
use serde_json::{Value, json};

use crate::{
    layout::{empty, fact, form, listed, notice, tag, words},
    visit::{Answer, Problem, Visit, each, go_to},
};

/// One plugin's to-dos, as this person can reach them.
struct Source<'a> {
    list: &'a Tool,
    /// `None` if the person's role lacks it.
    close: Option<&'a Tool>,
    sections: Vec<TodoSection>,
}

/// Takes the first list of each plugin.
fn sources(visit: &Visit) -> Vec<Source<'_>> {
    let offered = || visit.registry.tools_for(&visit.person.caller);
    let mut sources = Vec::new();
    for list in offered() {
        if let Some(TodoList { close, sections }) = list.todo_list() {
            let id = close.map(|name| format!("{}.{name}", list.plugin()));
            let close = offered().find(|tool| Some(&tool.id) == id.as_ref());
            sources.push(Source { list, close, sections });
        }
    }
    sources.dedup_by(|later, earlier| later.list.plugin() == earlier.list.plugin());
    sources
}

/// The asset that a field refers to, if a capability knows its value as one of its ids.
fn asset_in(visit: &Visit, name: &str, value: &Value) -> Option<Asset> {
    visit.registry.approval_kinds().iter().find_map(|kind| kind.asset_in_field(name, value))
}

/// Whether the person has each asset that a to-do refers to.
fn is_own(visit: &Visit, todo: &Value) -> bool {
    let fields = todo["fields"].as_object().into_iter().flatten();
    fields
        .filter_map(|(name, value)| asset_in(visit, name, value))
        .all(|asset| visit.person.has(&asset))
}

pub(super) async fn sections(visit: &Visit) -> Markup {
    let mut rendered = Vec::new();
    for source in sources(visit) {
        for declared in &source.sections {
            rendered.push(section(visit, &source, declared).await);
        }
    }
    html! { @for section in rendered { (section) } }
}

async fn section(visit: &Visit, source: &Source<'_>, section: &TodoSection) -> Markup {
    let anchor = format!("{}-{}", source.list.plugin(), section.list.as_deref().unwrap_or("all"));
    let question = json!({ "list": section.list, "cursor": visit.fields.given(&anchor) });
    let answer = visit.call(&visit.person.caller, &source.list.id, question).await;
    let belongs = |todo: &Value| {
        let mut named = source.sections.iter().filter_map(|other| other.list.as_deref());
        section.list.is_some() || named.all(|list| todo["list"] != list)
    };
    html! {
        h2 #(anchor) { (text::one_line(&section.title)) }
        @match answer {
            Err(error) => (notice("bad", &error.message)),
            Ok(page) => {
                @let todos: Vec<_> = each(&page["todos"]).filter(|todo| belongs(todo) && is_own(visit, todo)).collect();
                @for todo in &todos { (card(visit, source, todo)) }
                @if let Some(next) = page["cursor"].as_str() {
                    a.button href={ "?" (visit.fields.with(&anchor, next)) "#" (anchor) } { "More" }
                } @else if todos.is_empty() { (empty(&section.empty)) }
            }
        }
    }
}

fn card(visit: &Visit, source: &Source<'_>, todo: &Value) -> Markup {
    let fields = &todo["fields"];
    let priority = words(&todo["priority"]);
    let all = [&fields["values"], fields].into_iter().filter_map(Value::as_object).flatten();
    let shown = all.filter(|(name, value)| {
        !matches!(name.as_str(), "values" | "run") && asset_in(visit, name, value).is_none()
    });
    let run = fields["run"]
        .as_str()
        .filter(|run| visit.person.may_view() && run.bytes().all(|c| c.is_ascii_hexdigit()));
    html! {
        .card {
            h3 { (words(&todo["title"])) " " (tag("busy", &words(&todo["list"]))) " " (tag(if matches!(&*priority, "urgent" | "high") { "bad" } else { "quiet" }, &priority)) }
            dl { @for (name, value) in shown { (fact(&text::one_line(&name.replace('_', " ")), &listed(value))) } }
            .row {
                @if let Some(close) = source.close {
                    (form(visit, &format!("todos/{}", close.plugin()), html! { button.small name="id" value=(todo["id"].as_str().unwrap_or_default()) { "Mark as done" } }))
                }
                @if let Some(run) = run { a href={ "/console/runs/" (run) } { "Its run" } }
            }
        }
    }
}

pub(crate) async fn close(visit: &Visit, plugin: &str) -> Answer {
    let source = sources(visit).into_iter().find(|source| source.list.plugin() == plugin);
    let source = source.ok_or_else(|| Problem::missing("list"))?;
    let close = source.close.ok_or_else(|| Problem::closed("Your role may not close to-dos."))?;
    let id = visit.fields.text("id");
    let found = visit.call(&visit.person.caller, &source.list.id, json!({ "id": id })).await?;
    if each(&found["todos"]).any(|todo| !is_own(visit, todo)) {
        return Err(Problem::missing("to-do"));
    }
    let note = format!("Closed by {}.", visit.person.caller.subject);
    visit.call(&visit.person.caller, &close.id, json!({ "id": id, "note": note })).await?;
    go_to("approvals")
}
