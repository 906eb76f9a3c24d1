//! The to-dos of each plugin that declares a [`TodoList`]. They are read and closed through its tools, with the person's role.

use haft_dispatch::{TodoList, TodoSection, Tool};
use haft_types::{Asset, ToolError, text};
use maud::{Markup, html};
use serde_json::{Value, json};

use crate::{
    forms::form,
    layout::{PAGE, empty, fact, listed, notice, tag, words},
    visit::{Answer, Problem, Visit, each, go_to},
};

/// For one section of one view. A tool's pages may never end.
const MAX_CALLS: usize = 200;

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

/// Some of a section's to-dos, and where the next ones begin.
struct Page {
    todos: Vec<Value>,
    /// How many to skip of one of the tool's pages, a dot, and that page's cursor.
    next: Option<String>,
}

/// Reads on through the tool's pages, since whole ones may hold nothing for this section or this person.
async fn read(
    visit: &Visit,
    source: &Source<'_>,
    section: &TodoSection,
    from: &str,
) -> Result<Page, ToolError> {
    let belongs = |todo: &Value| {
        let mut named = source.sections.iter().filter_map(|other| other.list.as_deref());
        section.list.is_some() || named.all(|list| todo["list"] != list)
    };
    let (skip, cursor) = from.split_once('.').unwrap_or_default();
    let mut skip = skip.parse().unwrap_or(0);
    let mut cursor = cursor.to_owned();
    let mut todos = Vec::new();
    for _ in 0..MAX_CALLS {
        let question =
            json!({ "list": section.list, "cursor": (!cursor.is_empty()).then_some(&cursor) });
        let page = visit.call(&visit.person.caller, &source.list.id, question).await?;
        for (at, todo) in each(&page["todos"]).enumerate().skip(skip) {
            if belongs(todo) && is_own(visit, todo) {
                if todos.len() == PAGE as usize {
                    return Ok(Page { todos, next: Some(format!("{at}.{cursor}")) });
                }
                todos.push(todo.clone());
            }
        }
        let Some(next) = page["cursor"].as_str() else { return Ok(Page { todos, next: None }) };
        cursor = next.into();
        skip = 0;
    }
    Ok(Page { todos, next: Some(format!("0.{cursor}")) })
}

async fn section(visit: &Visit, source: &Source<'_>, section: &TodoSection) -> Markup {
    let anchor = format!("{}-{}", source.list.plugin(), section.list.as_deref().unwrap_or("all"));
    html! {
        h2 #(anchor) { (text::one_line(&section.title)) }
        @match read(visit, source, section, visit.fields.text(&anchor)).await {
            Err(error) => (notice("bad", &error.message)),
            Ok(Page { todos, next }) => {
                @for todo in &todos { (card(visit, source, todo)) }
                @if let Some(next) = next {
                    a.button href={ "?" (visit.fields.with(&anchor, &next)) "#" (anchor) } { "More" }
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
