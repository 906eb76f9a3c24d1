//! The audit log.

use haft_store::{AuditFilter, Kind, Position, Stored};
use haft_types::{ByteSize, Caller, Code, ToolError, text, time};
use haft_workflow::store::RunStore;
use maud::{Markup, html};
use serde_json::Value;

use crate::{
    layout::{self, PAGE, badge, empty, fact, listed, notice, older, page, raw, table, words},
    visit::{Answer, Problem, Visit, each},
};

fn filter(visit: &Visit) -> Result<AuditFilter, ToolError> {
    let fields = &visit.fields;
    let moment = |name| {
        fields.given(name).map(|text| time::parse(&text).map_err(ToolError::invalid)).transpose()
    };
    let position = |text: String| {
        let [at, chain, seq] = text.split('.').collect::<Vec<_>>()[..] else { return None };
        Some(Position { at: at.parse().ok()?, chain: chain.into(), seq: seq.parse().ok()? })
    };
    Ok(AuditFilter {
        subject: fields.given("caller"),
        tool: fields.given("tool"),
        outcome: fields.given("outcome"),
        since: moment("since")?,
        until: moment("until")?,
        before: fields.given("before").and_then(position),
        config: visit.config(),
        ..AuditFilter::default()
    })
}

fn search(visit: &Visit) -> Markup {
    let value = |name| visit.fields.text(name);
    html! {
        form.row role="search" {
            label { "Caller" input name="caller" value=(value("caller")); }
            label { "Tool" input name="tool" list="tools" placeholder="files.*" value=(value("tool")); }
            datalist #tools { @for tool in visit.registry.tools() { option value=(tool.id); } }
            label {
                "Outcome"
                select name="outcome" {
                    option value="" { "any" }
                    @for outcome in ["ok", "error", "started"].into_iter().chain(Code::ALL.map(Code::as_str)) {
                        option selected[outcome == value("outcome")] { (outcome) }
                    }
                }
            }
            label { "Since" input name="since" placeholder="2h" value=(value("since")); }
            label { "Until" input name="until" placeholder="2026-03-01" value=(value("until")); }
            button { "Filter" }
        }
    }
}

pub(crate) async fn list(visit: &Visit) -> Answer {
    let filter = match filter(visit) {
        Ok(filter) => filter,
        Err(error) => {
            return page(visit, "Calls", html! { (search(visit)) (notice("bad", &error.message)) });
        }
    };
    // An intent is listed only under the outcome `started`.
    let filter = AuditFilter { is_ended: filter.outcome.is_none(), ..filter };
    let mut records = visit.store().recent_audit(&filter, PAGE + 1).await?;
    records.reverse();
    let has_more = !records.split_off(records.len().min(PAGE as usize)).is_empty();
    let next = records
        .last()
        .filter(|_| has_more)
        .map(|last| format!("{}.{}.{}", last.at, last.chain, last.seq));
    let rows = html! {
        @for Stored { at, record, .. } in &records {
            tr {
                td { (layout::time(*at)) }
                td { a href={ "/console/calls/" (record.trace) } { (text::one_line(&record.tool)) } }
                td { (record.subject) " " span.dim { (record.role) } }
                td { (badge(&record.outcome)) }
                td { (time::duration(record.duration_us)) }
            }
        }
    };
    let content = html! {
        (search(visit))
        @if records.is_empty() { (empty("No call matches. Every call of a tool is recorded here, also one that was refused.")) }
        @else { (table(&["Time", "Tool", "Caller", "Outcome", "Took"], rows)) }
        (older(visit, next))
    };
    page(visit, "Calls", content)
}

pub(crate) async fn one(visit: &Visit, trace: &str) -> Answer {
    let filter =
        AuditFilter { trace: Some(trace.into()), config: visit.config(), ..AuditFilter::default() };
    let stored = visit
        .store()
        .recent_audit(&filter, 1)
        .await?
        .pop()
        .ok_or_else(|| Problem::missing("call"))?;
    let record = &stored.record;
    let detail = serde_json::from_str::<Value>(&stored.record.detail).unwrap_or_default();
    let producer = Caller {
        scope: serde_json::from_value(detail["scope"].clone()).unwrap_or_default(),
        ..Caller::new(
            &record.issuer,
            &record.subject,
            Some(record.role.clone()).filter(|role| !role.is_empty()),
        )
    };
    let run = match detail["traceparent"].as_str().and_then(|parent| parent.split('-').nth(1)) {
        Some(id) => visit.store().run(visit.realm(), id).await?,
        None => None,
    };
    let content = html! {
        .card {
            dl {
                dt { "Outcome" } dd { (badge(&record.outcome)) @if record.kind == Kind::INTENT { " It is still running, or Haft stopped before it ended." } }
                dt { "Time" } dd { (layout::time(stored.at)) }
                (fact("Caller", &format!("{}, from {}", record.subject, record.issuer)))
                (fact("Role", &record.role))
                (fact("Took", &time::duration(record.duration_us)))
                (fact("Fuel", &record.fuel.to_string()))
                (fact("Memory", &ByteSize(record.peak_memory.unsigned_abs()).to_string()))
                (fact("Retries", &words(&detail["retries"])))
                (fact("Cached", &words(&detail["cached"])))
                (fact("Trace", &record.trace))
                (fact("Plugin", &words(&detail["plugin_digest"])))
                @if let Some(run) = &run { dt { "Run" } dd { a href={ "/console/runs/" (run.id) } { (run.id) } } }
            }
        }
        @if visit.person.covers(visit.registry.visibility_of_call(&producer, &record.tool).as_ref()) { (contents(&detail)) }
        @else { (notice("quiet", "Its arguments, handles and logs are closed to you, as its caller could see more than your role can.")) }
    };
    page(visit, &record.tool, content)
}

fn contents(detail: &Value) -> Markup {
    let used = &detail["handles"]["used"];
    let denied = &detail["handles"]["denied"];
    html! {
        @if let Some(error) = detail["error"].as_str() { (notice("bad", error)) }
        h2 { "Arguments, in short" }
        (raw(&detail["arguments"]))
        h2 { "Handles" }
        @if each(used).next().is_none() { (empty("It used no handle.")) } @else {
            (table(&["Slot", "Right", "Times", "On"], html! {
                @for used in each(used) { tr { @for key in ["slot", "right", "count"] { td { (words(&used[key])) } } td { (listed(&used["targets"])) } } }
            }))
        }
        @if each(denied).next().is_some() {
            h2 { "Denials" }
            (table(&["Slot", "Right", "Why"], html! {
                @for denial in each(denied) { tr { @for key in ["slot", "right", "reason"] { td { (words(&denial[key])) } } } }
            }))
        }
        @for stream in ["stdout", "stderr"] {
            @if detail["printed"][stream].is_string() { h2 { "Its " (stream) } pre tabindex="0" { (words(&detail["printed"][stream])) } }
        }
    }
}
