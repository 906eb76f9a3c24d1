//! Each monitored metric: how it stands, what is expected of it, and its incidents.

mod expected;
mod incidents;

use expected::Expected;
use haft_workflow::{
    Entry, Record,
    monitor::{self, Finding, Standing, Watch},
    report::{Chart, number},
    store::{MonitorStore, StepStore},
};
use maud::{Markup, html};
use serde_json::Value;

use super::runs::may_see;
use crate::{
    layout::{self, PAGE, badge, chart, empty, fact, listed, notice, words},
    visit::{Answer, Problem, Visit},
};

/// On a watch's card. Its own page has the rest.
const LATEST_INCIDENTS: u32 = 5;

/// Of one monitor's watches that runs by hand have made.
const MAX_BY_HAND: usize = 20;

fn is_open(visit: &Visit, finding: &Finding) -> bool {
    may_see(visit, &finding.sight, &finding.starter())
}

/// `None` for a monitor with no trigger.
fn is_trigger_s(visit: &Visit, name: &str, entry: &Entry, watch: &Watch) -> Option<bool> {
    entry.trigger.as_ref()?;
    let restrictions = |sight: &Value| sight["restrictions"].clone();
    let own = serde_json::json!(visit.registry.visibility_of(&entry.caller(name)));
    let theirs = serde_json::from_str(&watch.finding.sight).unwrap_or_default();
    Some(entry.is_configured(watch) && restrictions(&own) == restrictions(&theirs))
}

async fn watches(visit: &Visit, name: &str) -> Result<Vec<Watch>, Problem> {
    monitor::catch_up(visit.store(), visit.realm(), name).await?;
    let mut all = visit.store().watches(visit.realm(), name).await?;
    all.retain(|watch| is_open(visit, &watch.finding));
    Ok(all)
}

pub(crate) async fn page(visit: &Visit) -> Answer {
    let catalog = visit.console.engine.catalog();
    let mut cards = Vec::new();
    let mut others = Vec::new();
    for (name, entry) in catalog.entries.iter().filter(|(_, it)| it.plan.definition.is_monitor()) {
        let (own, by_hand): (Vec<_>, Vec<_>) =
            watches(visit, name).await?.into_iter().partition(|watch| {
                is_trigger_s(visit, name, entry, watch)
                    .unwrap_or_else(|| entry.is_configured(watch))
            });
        if own.is_empty() {
            cards.push(html! { .card { h3 { (name) } (empty("With the config's inputs, it has no run yet that you may see.")) } });
        }
        for watch in &own {
            cards.push(card(visit, name, entry, watch, LATEST_INCIDENTS).await?);
        }
        for watch in by_hand.iter().take(MAX_BY_HAND) {
            others.push(card(visit, name, entry, watch, LATEST_INCIDENTS).await?);
        }
        if by_hand.len() > MAX_BY_HAND {
            others.push(html! { p { a href={ "/console/runs?workflow=" (name) } { "Earlier runs of " (name) " with other inputs" } } });
        }
    }
    let warnings =
        haft_workflow::triggers::warnings(visit.store(), visit.realm(), &catalog).await?;
    let content = html! {
        @for warning in &warnings { (notice("warn", &format!("{warning}."))) }
        @if cards.is_empty() { (empty("No metric is monitored. Add a workflow with `source = \"builtin:monitor\"` and a `cron` to the config.")) }
        @for card in cards { (card) }
        @if !others.is_empty() {
            h2 #by-hand { "With other inputs" }
            p.dim { "These were run by hand, or before the config changed. Nothing watches them, so each stands as its last run left it." }
            @for card in others { (card) }
        }
    };
    layout::page(visit, "Monitors", content)
}

/// One watch, with all its incidents a page at a time.
pub(crate) async fn history(visit: &Visit, name: &str, id: &str) -> Answer {
    let catalog = visit.console.engine.catalog();
    let entry = catalog.entries.get(name).ok_or_else(|| Problem::missing("monitor"))?;
    let watch = watches(visit, name).await?.into_iter().find(|watch| watch.id == id);
    let watch = watch.ok_or_else(|| Problem::missing("monitor"))?;
    layout::page(
        visit,
        &format!("Incidents of {name}"),
        card(visit, name, entry, &watch, PAGE).await?,
    )
}

/// The output of a run's first step that gave a series of periods.
async fn series_of(visit: &Visit, run: &str, entry: &Entry) -> Result<Value, Problem> {
    for step in entry.plan.outline() {
        if let Some(row) = visit.store().step(run, step.name, -1).await? {
            let output = Record::from(row).evidence.output;
            if output["rows"][0]["period"].is_string() {
                return Ok(output);
            }
        }
    }
    Ok(Value::Null)
}

/// Such as `region: north, south; plan: basic`.
fn pairs(table: &Value) -> String {
    let Some(table) = table.as_object() else { return listed(table) };
    let each = table.iter().map(|(name, values)| format!("{name}: {}", listed(values)));
    words(&each.collect::<Vec<_>>().join("; ").into())
}

async fn card(
    visit: &Visit,
    name: &str,
    entry: &Entry,
    watch: &Watch,
    incidents: u32,
) -> Result<Markup, Problem> {
    let Finding { run, at, standing, summary, verdict, sight, .. } = &watch.finding;
    let expected = Expected::of(verdict);
    let label = if watch.metric.is_empty() { name } else { &watch.metric };
    let series = Chart::of(&series_of(visit, run, entry).await?, label);
    let figure = |key: &str| verdict[key].as_f64().map(number).unwrap_or_default();
    let sight: Value = serde_json::from_str(sight).unwrap_or_default();
    let inputs = watch.inputs.as_object().into_iter().flatten();
    let inputs = inputs.filter(|(key, _)| !matches!(key.as_str(), "metric" | "filters"));
    let runs = match (&entry.trigger, is_trigger_s(visit, name, entry, watch)) {
        (Some(trigger), Some(true)) => trigger.to_string(),
        _ => "only when it is started".into(),
    };
    Ok(html! {
        .card.monitor {
            h3 {
                (name) " " (badge(standing.as_str()))
                @if watch.is_firing && *standing != Standing::Firing { " " (layout::tag("bad", "firing when it was last judged")) }
            }
            p { (words(&summary.as_str().into())) }
            .columns {
                dl {
                    (fact("Metric", &words(&watch.metric.as_str().into())))
                    (fact("Filter", Some(pairs(&watch.inputs["filters"])).filter(|it| !it.is_empty()).as_deref().unwrap_or("none")))
                    (fact("Scope", &pairs(&sight["restrictions"]["scope"])))
                    (fact("Period", &words(&verdict["period"])))
                    (fact("Value", &figure("value")))
                    (fact("Expected", &expected.to_string()))
                    (fact("Baseline", &figure("reference")))
                    @for (key, value) in inputs { (fact(&capital(key), &pairs(value))) }
                    (fact("Runs", &runs))
                    dt { "Last run" } dd { a href={ "/console/runs/" (run) } { (layout::time(*at)) } }
                }
                div { (chart(series.map(|series| series.expecting(expected.range())))) }
            }
            (incidents::list(visit, name, watch, incidents).await?)
        }
    })
}

/// An input's name, as a label. The built-in monitor's `baseline` is a number of periods.
fn capital(name: &str) -> String {
    let mut label =
        if name == "baseline" { "periods compared".into() } else { name.replace('_', " ") };
    if let Some(first) = label.get_mut(..1) {
        first.make_ascii_uppercase();
    }
    label
}
