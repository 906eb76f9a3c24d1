//! The audit log.

mod call;

pub(crate) use call::page as one;
use haft_store::{AuditFilter, Position, Stored};
use haft_types::{text, time};
use maud::{Markup, html};

use crate::{
    layout::{
        self, PAGE, badge, empty, filter_box, filter_choice, notice, older, page, plain, table, tag,
    },
    visit::{Answer, Problem, Visit, each},
};

/// Stands for the tool's own check, where an argument's name would.
pub(crate) const OWN_CHECK: &str = "(own check)";

/// One view looks this far back for a wrong argument, and then offers older calls.
const BATCH: u32 = 500;
const MAX_BATCHES: usize = 100;

fn filter(visit: &Visit) -> Result<AuditFilter, String> {
    let fields = &visit.fields;
    let position = |text: String| {
        let [at, chain, seq] = text.split('.').collect::<Vec<_>>()[..] else { return None };
        Some(Position { at: at.parse().ok()?, chain: chain.into(), seq: seq.parse().ok()? })
    };
    let [since, until] = fields.range()?;
    let outcome = fields.given("outcome").map(|it| AuditFilter::parse_outcome(&it)).transpose()?;
    let mut filter = AuditFilter {
        who: fields.given("caller"),
        role: fields.given("role"),
        trace: fields.given("trace"),
        parent: fields.given("parent"),
        since,
        until,
        before: fields.given("before").and_then(position),
        config: visit.config(),
        // An intent is listed only under the outcome `started`.
        is_ended: outcome.as_deref() != Some("started"),
        is_by_agents: fields.given("agents").is_some(),
        outcome,
        ..AuditFilter::default()
    };
    if let Some(typed) = fields.given("tool") {
        let tools = visit.registry.tools().iter();
        let named = tools.filter(|tool| text::wildcard(&typed, &tool.name));
        filter.more_tools = named.map(|tool| tool.id.clone()).collect();
        filter.tool = Some(visit.registry.get(&typed).map_or(typed, |tool| tool.id.clone()));
    }
    Ok(filter)
}

fn search(visit: &Visit, outcome: Option<&str>) -> Markup {
    html! {
        form.row role="search" {
            (filter_box(visit, "Caller or role", "caller", ""))
            (filter_box(visit, "Tool", "tool", "files.*"))
            datalist #tool { @for tool in visit.registry.tools() { option value=(tool.id); } }
            (filter_choice("Outcome", "outcome", outcome, AuditFilter::outcomes().map(|it| it as &str)))
            (filter_box(visit, "Since", "since", "2h"))
            (filter_box(visit, "Until", "until", "2026-03-01"))
            (filter_box(visit, "Trace", "trace", ""))
            // A link may have brought these.
            @for (label, name) in [("Role", "role"), ("Wrong argument", "argument"), ("Made by the call", "parent")] {
                @if visit.fields.given(name).is_some() { (filter_box(visit, label, name, "")) }
            }
            button { "Filter" }
            label.check {
                input type="checkbox" name="agents" value="1" checked[visit.fields.given("agents").is_some()];
                " Leave out people's decisions and the console's own calls"
            }
        }
    }
}

fn has_wrong(stored: &Stored, argument: &str) -> bool {
    let detail = stored.detail();
    match argument {
        OWN_CHECK => {
            detail["wrong_arguments"].is_null() && stored.record.outcome == "invalid_arguments"
        }
        name => each(&detail["wrong_arguments"]).any(|wrong| wrong == name),
    }
}

/// A page of records, newest first, and where the next begins.
async fn read(
    visit: &Visit,
    mut filter: AuditFilter,
) -> Result<(Vec<Stored>, Option<Position>), Problem> {
    let argument = visit.fields.given("argument");
    let limit = if argument.is_some() { BATCH } else { PAGE + 1 };
    let mut found = Vec::new();
    for _ in 0..MAX_BATCHES {
        let batch = visit.store().recent_audit(&filter, limit).await?;
        let is_last = batch.len() < limit as usize;
        for stored in batch.into_iter().rev() {
            let is_wanted = argument.as_ref().is_none_or(|name| has_wrong(&stored, name));
            if is_wanted && found.len() == PAGE as usize {
                return Ok((found, filter.before));
            }
            filter.before =
                Some(Position { at: stored.at, chain: stored.chain.clone(), seq: stored.seq });
            found.extend(is_wanted.then_some(stored));
        }
        if is_last {
            return Ok((found, None));
        }
    }
    Ok((found, filter.before))
}

/// A call's outcome, and what went wrong inside it. It is green only if nothing did.
fn outcome(stored: &Stored) -> Markup {
    let record = &stored.record;
    let failure = stored.command_failure();
    let had_denial = !matches!(&*record.outcome, "denied" | "approval_required")
        && record.detail.contains("\"denied\":[{")
        && stored.detail()["handles"]["denied"][0].is_object();
    html! {
        @if record.outcome == "ok" && (had_denial || failure.is_some()) { (tag("quiet", "ok")) }
        @else { (badge(&record.outcome)) }
        @if let Some(failure) = failure { " " (tag("bad", &failure)) }
        @if had_denial { " " (tag("warn", "had a denial")) }
    }
}

pub(crate) async fn list(visit: &Visit) -> Answer {
    let filter = match filter(visit) {
        Ok(filter) => filter,
        Err(why) => {
            let outcome = visit.fields.given("outcome");
            return page(
                visit,
                "Calls",
                html! { (search(visit, outcome.as_deref())) (notice("bad", &why)) },
            );
        }
    };
    let form = search(visit, filter.outcome.as_deref());
    let (records, next) = read(visit, filter).await?;
    let rows = records.iter().map(|stored| {
        let record = &stored.record;
        [
            layout::time(stored.at),
            html! { a href={ "/console/calls/" (record.trace) } { (text::one_line(&record.tool)) } },
            html! { (record.subject) @if !record.role.is_empty() { " " span.dim { "(" (record.role) ")" } } },
            outcome(stored),
            plain(time::duration(record.duration_us)),
        ]
    });
    let content = html! {
        (form)
        @if !records.is_empty() { (table(["Time", "Tool", "Caller", "Outcome", "Took"], 1, rows)) }
        @else if next.is_some() { (empty("None of the latest calls matches. There are older ones.")) }
        @else { (empty("No call matches. Every call of a tool is recorded here, also one that was refused.")) }
        (older(visit, next.map(|Position { at, chain, seq }| format!("{at}.{chain}.{seq}"))))
    };
    page(visit, "Calls", content)
}
