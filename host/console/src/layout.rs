//! The frame of every page, and the pieces that pages share.

use axum::response::{Html, IntoResponse, Response};
use haft_types::{text, time};
use haft_workflow::report::{CHART_STYLE, Chart};
use maud::{DOCTYPE, Markup, PreEscaped, html};
use serde_json::Value;

use crate::{
    forms::form,
    visit::{Answer, Problem, Visit},
};

/// Of JSON that is shown on a page.
const RAW_CHARS: usize = 500_000;

pub(crate) const PAGE: u32 = 50;

pub(crate) fn style() -> String {
    [CHART_STYLE, include_str!("style.css")].concat()
}

/// One that is `live` loads itself again.
pub(crate) fn document(
    visit: Option<&Visit>,
    title: &str,
    live: bool,
    content: Markup,
) -> Html<String> {
    let title = text::one_line(title);
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                @if live { meta http-equiv="refresh" content="2"; }
                title { (title) " · Haft" }
                link rel="stylesheet" href="/console/style.css";
            }
            body {
                a.skip href="#main" { "Skip to the content" }
                header { strong { "Haft" } @if let Some(visit) = visit { (menu(visit)) } }
                main #main { h1 { (title) } (content) }
            }
        }
    };
    Html(page.into_string())
}

fn menu(visit: &Visit) -> Markup {
    let all = ["Approvals", "Runs", "Calls", "Plugins", "Monitors"];
    html! {
        nav {
            @for name in all.iter().take(if visit.person.may_view() { all.len() } else { 1 }) {
                @let path = name.to_lowercase();
                a href={ "/console/" (path) } aria-current=[visit.path.starts_with(&path).then_some("page")] { (name) }
            }
        }
        (form(visit, "sign-out", html! { span.dim { (visit.person.caller.subject) } " " button.small { "Sign out" } }))
    }
}

pub(crate) fn page(visit: &Visit, title: &str, content: Markup) -> Answer {
    Ok(document(Some(visit), title, false, content).into_response())
}

/// `more` stands below the message.
pub(crate) fn problem(
    visit: Option<&Visit>,
    Problem(status, message): &Problem,
    more: Markup,
) -> Response {
    let title = match status.as_u16() {
        401 => "Sign in",
        403 => "Not allowed",
        404 => "Not found",
        _ => "That didn't work",
    };
    (*status, document(visit, title, false, html! { (notice("bad", message)) (more) }))
        .into_response()
}

/// Haft's messages mark commands and names with backticks, and an error's starts in lower case.
pub(crate) fn notice(tone: &str, message: &str) -> Markup {
    let mut message = message.to_owned();
    // Not an address, or a name in a run's conclusion.
    if tone != "good"
        && message
            .split(' ')
            .next()
            .is_some_and(|word| !word.is_empty() && word.bytes().all(|c| c.is_ascii_lowercase()))
    {
        message[..1].make_ascii_uppercase();
    }
    html! { p class={ "notice " (tone) } role="status" { (prose(&message)) } }
}

pub(crate) fn prose(message: &str) -> Markup {
    html! {
        @for (index, part) in text::printable(message).split('`').enumerate() {
            @if index % 2 == 1 { code { (part) } } @else { (part) }
        }
    }
}

pub(crate) fn empty(message: &str) -> Markup {
    html! { p.empty { (prose(message)) } }
}

/// On a phone each row becomes a few lines, led by the cell in the `main` column.
pub(crate) fn table<const N: usize>(
    headings: [&str; N],
    main: usize,
    rows: impl IntoIterator<Item = [Markup; N]>,
) -> Markup {
    html! {
        .scroll.stacks tabindex="0" {
            table {
                thead { tr { @for heading in headings { th scope="col" { (heading) } } } }
                tbody {
                    @for row in rows {
                        tr {
                            @for (column, cell) in row.into_iter().enumerate() {
                                td.main[column == main] data-label=(headings[column]) { (cell) }
                            }
                        }
                    }
                }
            }
        }
    }
}

/// Text, for a cell.
pub(crate) fn plain(words: impl std::fmt::Display) -> Markup {
    html! { (text::printable(&words.to_string())) }
}

/// One box of a form that filters a list.
pub(crate) fn filter_box(visit: &Visit, label: &str, name: &str, example: &str) -> Markup {
    html! { label { (label) input name=(name) list=(name) placeholder=(example) value=(visit.fields.text(name)); } }
}

/// The same for one of a few `choices`.
pub(crate) fn filter_choice<'a>(
    label: &str,
    name: &str,
    chosen: Option<&'a str>,
    choices: impl Iterator<Item = &'a str>,
) -> Markup {
    let mut choices: Vec<_> = choices.collect();
    choices.extend(chosen.filter(|chosen| !choices.contains(chosen)));
    html! {
        label {
            (label)
            select name=(name) {
                option value="" { "any" }
                @for choice in choices { option value=(choice) selected[Some(choice) == chosen] { (choice) } }
            }
        }
    }
}

/// A row of a `dl`, which is left out if it has no value.
pub(crate) fn fact(name: &str, value: &str) -> Markup {
    html! { @if !value.is_empty() { dt { (name) } dd { (value) } } }
}

pub(crate) fn tone(state: &str) -> &'static str {
    match state {
        "ok" | "done" | "normal" => "good",
        "running" | "started" => "busy",
        "paused" | "waiting" | "pending" | "unknown" | "approval_required" | "input_required"
        | "no_data" => "warn",
        "skipped" | "cancelled" | "stopped" | "expired" | "not begun" => "quiet",
        _ => "bad",
    }
}

pub(crate) fn badge(state: &str) -> Markup {
    tag(tone(state), &state.replace('_', " "))
}

pub(crate) fn tag(tone: &str, words: &str) -> Markup {
    html! { span class={ "tag " (tone) } { (words) } }
}

pub(crate) fn time(milliseconds: i64) -> Markup {
    html! { time datetime=(time::instant(milliseconds)) title=(time::instant(milliseconds)) { (time::with_zone(milliseconds)) } }
}

/// With characters that could disguise or reorder it made visible.
pub(crate) fn words(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(words) => text::printable(words).into(),
        other => text::printable(&other.to_string()).into(),
    }
}

pub(crate) fn listed(value: &Value) -> String {
    value.as_array().map_or_else(
        || words(value),
        |items| items.iter().map(words).collect::<Vec<_>>().join(", "),
    )
}

pub(crate) fn raw(value: &Value) -> Markup {
    let json = format!("{value:#}");
    let shown = text::clip(&json, RAW_CHARS);
    html! {
        pre tabindex="0" { (text::printable(&shown)) }
        @if shown != json { p.dim { "The rest is too long for this page. The command line prints it all." } }
    }
}

pub(crate) fn chart(chart: Option<Chart>) -> Markup {
    PreEscaped(chart.map(|chart| chart.svg()).unwrap_or_default())
}

pub(crate) fn older(visit: &Visit, before: Option<String>) -> Markup {
    html! { @if let Some(before) = before { p { a.button href={ "?" (visit.fields.with("before", &before)) } { "Older" } } } }
}
