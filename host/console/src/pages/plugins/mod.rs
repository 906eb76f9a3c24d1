//! What each plugin asked for, got and used, what each role can do, and how the tools fare.

mod usage;

use std::cmp::Reverse;

use haft_dispatch::{Plugin, Powers, Slot};
use haft_types::{id, text, time};
use maud::{Markup, html};
pub(crate) use usage::Usage;
use usage::{DAY_MS, DAYS};

use crate::{
    layout::{self, empty, notice, table, tag},
    visit::{Answer, Visit},
};

const MAX_MISTAKES: usize = 15;

pub(crate) async fn page(visit: &Visit) -> Answer {
    let mut usage = visit.console.usage.lock().await;
    usage.catch_up(visit).await?;
    let filter = haft_store::AuditFilter {
        until: Some(id::now_ms() - DAYS * DAY_MS),
        config: visit.config(),
        ..Default::default()
    };
    // A younger log can't show that anything has gone unused for so long.
    let is_old = !visit.store().recent_audit(&filter, 1).await?.is_empty();
    let registry = &visit.registry;
    let trouble = visit.dispatcher().trouble().await;
    let content = html! {
        @if let Some(trouble) = trouble { (notice("bad", trouble)) }
        @for broken in &registry.broken { (notice("bad", &format!("The plugin `{}` is left out: {}.", broken.name, broken.reason))) }
        @if registry.plugins.is_empty() { (empty("No plugin is loaded. Add one with `haft add`.")) }
        @for plugin in &registry.plugins {
            .card.grants {
                h3 { (plugin.name) " " span.dim { (text::one_line(&plugin.manifest.version)) } }
                p.dim { (text::one_line(&plugin.manifest.description)) }
                @for warning in &plugin.warnings { (notice("warn", warning)) }
                @if plugin.manifest.slots.is_empty() { p { "It asks for no handle." } } @else {
                    (table(&["Asked for", "Granted", "Used in 30 days"], html! { @for slot in &plugin.manifest.slots { (grant(plugin, slot, &usage, is_old)) } }))
                }
            }
        }
        h2 { "Roles" }
        (roles(visit))
        (health(visit, &usage))
    };
    layout::page(visit, "Plugins and permissions", content)
}

fn grant(plugin: &Plugin, slot: &Slot, usage: &Usage, is_old: bool) -> Markup {
    let grants = plugin.grants.get(&slot.name).map_or(&[][..], Vec::as_slice);
    let mut used: Vec<_> = usage
        .used
        .iter()
        .filter(|([name, of, _], _)| *name == plugin.name && *of == slot.name)
        .map(|([.., right], at)| (right, *at))
        .collect();
    used.sort();
    html! {
        tr {
            td { code { (slot.name) } " (" (text::one_line(&slot.rights.join(", "))) ")" br; span.dim { (text::one_line(&slot.reason)) } }
            td { @for grant in grants { div { (grant.summary()) } } @if grants.is_empty() { span.dim { "Nothing" } } }
            td {
                @for (right, at) in &used { div { (right) " " span.dim { (layout::time(*at)) } } }
                @if used.is_empty() && !grants.is_empty() {
                    @if is_old { (tag("warn", "unused: consider removing it")) }
                    @else { span.dim { "Not yet" } }
                }
            }
        }
    }
}

fn roles(visit: &Visit) -> Markup {
    let names = [None].into_iter().chain(visit.registry.roles.keys().cloned().map(Some));
    let cell = |ids: &[String]| {
        html! {
            td { @if ids.is_empty() { span.dim { "0" } } @else { details { summary { (ids.len()) } @for id in ids { div { code { (id) } } } } } }
        }
    };
    let rows = html! {
        @for powers in names.map(|name| Powers::of(&visit.registry, name)) {
            tr {
                td { (powers.name.as_deref().unwrap_or("(no role)")) @if powers.can_leak() { " " (tag("bad", "could leak data")) } }
                @for ids in [&powers.reads, &powers.writes, &powers.needs_approval, &powers.reads_private_data, &powers.reads_outside_content, &powers.sends_outward] { (cell(ids)) }
                td { (powers.restrictions.trim_start_matches("; ")) }
            }
        }
    };
    table(
        &[
            "Role",
            "Only read",
            "Write",
            "Need approval",
            "Read private data",
            "Read outside content",
            "Send with no approval",
            "Scope and masks",
        ],
        rows,
    )
}

fn health(visit: &Visit, usage: &Usage) -> Markup {
    let tools: Vec<_> = usage
        .tools
        .iter()
        .map(|(id, calls)| (id, calls.total(), calls.latest))
        .filter(|(_, total, _)| total.calls > 0)
        .collect();
    let mut mistakes: Vec<_> = tools
        .iter()
        .flat_map(|(id, total, _)| {
            total.wrong_arguments.iter().map(move |(name, calls)| (*id, name, *calls))
        })
        .collect();
    mistakes.sort_by_key(|(.., calls)| Reverse(*calls));
    let rows = html! {
        @for (id, total, (at, was_refused)) in &tools {
            tr {
                td { a href={ "/console/calls?tool=" (id) } { (id) } }
                td { (total.calls) }
                td { @if total.failures > 0 { a href={ "/console/calls?outcome=error&tool=" (id) } { (total.failures) } } @else { span.dim { "0" } } }
                @for fraction in [0.5, 0.95] { td { (time::duration(total.percentile(fraction))) } }
                td {
                    @if visit.registry.get(id).is_some_and(|tool| tool.is_paused()) { (tag("bad", "open")) }
                    @else if *was_refused { (tag("warn", "open at its last call")) " " (layout::time(*at)) }
                    @else { span.dim { "closed" } }
                }
            }
        }
    };
    html! {
        h2 { "Tools, in the last 30 days" }
        @if tools.is_empty() { (empty("No tool has been called.")) } @else { (table(&["Tool", "Calls", "Errors", "Median", "95th percentile", "Breaker"], rows)) }
        h2 { "Arguments that callers get wrong" }
        @if mistakes.is_empty() { (empty("No call had wrong arguments.")) } @else {
            (table(&["Tool", "Argument", "Calls"], html! {
                @for (id, name, calls) in mistakes.iter().take(MAX_MISTAKES) {
                    tr {
                        td { (id) }
                        td { @if name.is_empty() { span.dim { "The tool's own check" } } @else { code { (name) } } }
                        td { a href={ "/console/calls?outcome=invalid_arguments&tool=" (id) } { (calls) } }
                    }
                }
            }))
        }
    }
}
