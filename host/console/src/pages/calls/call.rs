//! One call's record.

use haft_dispatch::KeptArguments;
use haft_store::{AuditFilter, Kind, Stored};
use haft_types::{ByteSize, Caller, time};
use haft_workflow::{report::number, store::RunStore};
use maud::{Markup, html};
use serde_json::Value;

use crate::{
    layout::{self, empty, fact, listed, notice, plain, prose, raw, table, words},
    visit::{Answer, Problem, Visit, each},
};

/// The operator also finds the calls of other configs, such as this one's before it was moved.
async fn find(visit: &Visit, trace: &str) -> Result<Option<Stored>, Problem> {
    let config = visit.config().filter(|_| !visit.person.is_operator());
    let filter = AuditFilter { trace: Some(trace.into()), config, ..AuditFilter::default() };
    Ok(visit.store().recent_audit(&filter, 1).await?.pop())
}

/// A link to the run or the script that made the call.
async fn parent(visit: &Visit, stored: &Stored, detail: &Value) -> Result<Markup, Problem> {
    let Some(id) = detail["traceparent"].as_str().and_then(|parent| parent.split('-').nth(1))
    else {
        return Ok(html! {});
    };
    if visit.store().run(visit.realm(), id).await?.is_some() {
        return Ok(html! { dt { "Run" } dd { a href={ "/console/runs/" (id) } { (id) } } });
    }
    // Any client can name any parent.
    let outer = find(visit, id).await?.filter(|it| it.record.subject == stored.record.subject);
    Ok(html! {
        @if let Some(outer) = outer { dt { "Made by" } dd { a href={ "/console/calls/" (id) } { (outer.record.tool) } } }
    })
}

fn inner_calls(stored: &Stored, count: &Value) -> Markup {
    let began = stored.at - stored.record.duration_us / 1000 - 1000;
    let query = url::form_urlencoded::Serializer::new(String::new())
        .append_pair("parent", &stored.record.trace)
        .append_pair("caller", &stored.record.subject)
        .append_pair("since", &time::with_zone(began))
        .append_pair("until", &time::with_zone(stored.at))
        .finish();
    html! { dt { "Its calls" } dd { a href={ "/console/calls?" (query) } { (words(count)) } } }
}

pub(crate) async fn page(visit: &Visit, trace: &str) -> Answer {
    let stored = find(visit, trace).await?.ok_or_else(|| Problem::missing("call"))?;
    let record = &stored.record;
    let detail = stored.detail();
    let role = Some(record.role.clone()).filter(|role| !role.is_empty());
    let producer = Caller {
        scope: serde_json::from_value(detail["scope"].clone()).unwrap_or_default(),
        ..Caller::new(&record.issuer, &record.subject, role)
    };
    let content = html! {
        .card {
            dl {
                dt { "Outcome" } dd { (super::outcome(&stored)) @if record.kind == Kind::INTENT { " It is still running, or Haft stopped before it ended." } }
                dt { "Time" } dd { (layout::time(stored.at)) }
                (fact("Caller", &format!("{}, from {}", record.subject, record.issuer)))
                (fact("Role", &record.role))
                (fact("Project", &stored.project))
                (fact("Writes", &words(&detail["writes"])))
                (fact("Flow marks", &listed(&detail["marks"])))
                @if record.kind != Kind::INTENT {
                    (fact("Took", &time::duration(record.duration_us)))
                    (fact("Fuel", &number(record.fuel as f64)))
                    (fact("Memory", &ByteSize(record.peak_memory.unsigned_abs()).to_string()))
                }
                (fact("Retries", &words(&detail["retries"])))
                (fact("Cached", &words(&detail["cached"])))
                (fact("Trace", &record.trace))
                (fact("Plugin", &words(&detail["plugin_digest"])))
                @if let Some(id) = detail["approval"].as_str() { dt { "Approval" } dd { a href={ "/console/approvals/" (id) } { "What was approved" } } }
                (parent(visit, &stored, &detail).await?)
                @if let Some(count) = detail.get("inner_calls") { (inner_calls(&stored, count)) }
            }
        }
        @if visit.person.covers(visit.registry.visibility_of_call(&producer, &record.tool).as_ref()) { (contents(&record.trace, &detail)) }
        @else { (notice("quiet", "Its arguments, handles and logs are closed to you, as its caller could see more than your role can.")) }
    };
    layout::page(visit, &record.tool, content)
}

fn command(command: &Value) -> [Markup; 2] {
    let end = match command["exit_code"].as_i64() {
        _ if command["running"] == true => "Still running when the call ended".into(),
        _ if command["timed_out"] == true => "Timed out".into(),
        _ if command["oom_killed"] == true => "Ran out of memory".into(),
        Some(code) => format!("Exit code {code}"),
        None => "Failed, with no exit code".to_owned(),
    };
    [plain(end), html! { code { (words(&command["log"])) } }]
}

fn contents(trace: &str, detail: &Value) -> Markup {
    let handles = &detail["handles"];
    let cell = |value: &Value| plain(listed(value));
    let is_whole = detail["whole_arguments"] == true;
    html! {
        @if let Some(error) = detail["error"].as_str() { (notice("bad", error)) }
        @if detail["commands"].is_array() {
            h2 { "Commands" }
            (table(["End", "Log"], 0, each(&detail["commands"]).map(command)))
        }
        h2 { @if is_whole { "Arguments" } @else { "Arguments, in short" } }
        (raw(&detail["arguments"]))
        @if is_whole {
            @let secrets = if KeptArguments::of(detail).changed.is_empty() { "" } else { " Give it the redacted ones as JSON." };
            p.dim { (prose(&format!("`haft call --again {trace}` makes this call again.{secrets}"))) }
        }
        h2 { "Handles" }
        @if handles["used"][0].is_null() { (empty("It used no handle.")) } @else {
            (table(["Slot", "Right", "Times", "On"], 3, each(&handles["used"]).map(|used| ["slot", "right", "count", "targets"].map(|key| cell(&used[key])))))
        }
        @if !handles["denied"][0].is_null() {
            h2 { "Denials" }
            (table(["Slot", "Right", "Why"], 2, each(&handles["denied"]).map(|denial| ["slot", "right", "reason"].map(|key| cell(&denial[key])))))
            @if let Some(more) = handles["more_denied"].as_u64() { p.dim { "And " (more) " more." } }
        }
        @for stream in ["stdout", "stderr"] {
            @if detail["printed"][stream].is_string() { h2 { "Its " (stream) } pre tabindex="0" { (words(&detail["printed"][stream])) } }
        }
    }
}
