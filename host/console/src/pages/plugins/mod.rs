//! What each plugin asked for, got and used, what each role can do, and how the tools fare.

mod grants;
mod health;

use haft_dispatch::{Powers, Usage};
use haft_workflow::report::number;
use maud::{Markup, html};

use crate::{
    layout::{self, empty, notice, plain, prose, table, tag},
    visit::{Answer, Visit},
};

/// More records than this aren't just the last moment's.
const FAR_BEHIND: i64 = 100;

pub(crate) async fn page(visit: &Visit) -> Answer {
    let store = visit.store();
    let registry = &visit.registry;
    let trouble = visit.dispatcher().trouble().await;
    // The process's upkeep goes on with what one batch leaves.
    let behind = match store.sum_up_audit().await {
        Ok(true) => 0,
        Ok(false) | Err(_) => store.unsummed_audit().await?,
    };
    let is_behind = behind > FAR_BEHIND;
    let usage = Usage::read(store, visit.dispatcher().deployment(), registry).await?;
    let content = html! {
        @if let Some(trouble) = trouble { (notice("bad", trouble)) }
        @for broken in &registry.broken { (notice("bad", &format!("The plugin `{}` is left out: {}.", broken.name, broken.reason))) }
        @if registry.plugins.is_empty() { (empty("No plugin is loaded. Add one with `haft add`.")) }
        @if is_behind {
            (notice("busy", &format!("Haft is still adding up {} records of the audit log, so use and counts aren't shown yet. Load this page again in a moment.", number(behind as f64))))
        } @else {
            p.dim {
                "Use is by agents and runs, since " (layout::time(usage.since)) ". "
                @if !usage.is_complete { "The audit log is younger than that, so what is unused so far may yet be needed. " }
                (prose("`haft check` prints the tighter config that this use would allow."))
            }
        }
        @for plugin in &registry.plugins { (grants::card(registry, plugin, Some(&usage).filter(|_| !is_behind))) }
        h2 { "Roles" }
        (roles(visit))
        @if !is_behind { (health::sections(registry, &usage)) }
    };
    layout::page(visit, "Plugins and permissions", content)
}

fn roles(visit: &Visit) -> Markup {
    let names = [None].into_iter().chain(visit.registry.roles.keys().cloned().map(Some));
    let cell = |ids: &[String]| {
        html! {
            @if ids.is_empty() { span.dim { "0" } } @else { details { summary { (ids.len()) } @for id in ids { div { code { (id) } } } } }
        }
    };
    let rows = names.map(|name| Powers::of(&visit.registry, name)).map(|powers| {
        [
            html! { (powers.name.as_deref().unwrap_or("(no role)")) @if powers.can_leak() { " " (tag("bad", "could leak data")) } },
            cell(&powers.reads),
            cell(&powers.writes),
            cell(&powers.needs_approval),
            cell(&powers.reads_private_data),
            cell(&powers.reads_outside_content),
            cell(&powers.sends_outward),
            plain(powers.restrictions.trim_start_matches("; ")),
        ]
    });
    let headings = [
        "Role",
        "Only read",
        "Write",
        "Need approval",
        "Read private data",
        "Read outside content",
        "Send with no approval",
        "Scope and masks",
    ];
    table(headings, 0, rows)
}
