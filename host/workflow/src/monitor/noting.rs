//! From what a run has found so far to its watch and its incidents. Noting the same twice changes nothing.

use haft_store::{Store, StoreError, Transaction};
use haft_types::json::Object;
use serde_json::Value;

use super::{Finding, Incident, Notice, Stage, Standing, Watch};
use crate::{
    Definition,
    store::{RunRow, WatchRows},
};

/// Each kind of incident, and the key of the result that says whether people were told of it.
const KINDS: [(Standing, &str); 3] = [
    (Standing::Firing, "notified"),
    (Standing::NoData, "notified_of_data"),
    (Standing::Failed, ""),
];

/// How a run stands.
pub(crate) enum Progress<'a> {
    /// It goes on, waits or is done.
    Sound,
    Failed(&'a str),
}

/// Whether a run may tell people.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Telling {
    Free,
    HeldBack,
    Rejected,
}

/// Whether a person has rejected the notification of the incident that goes on.
pub(super) async fn is_rejected(
    store: &Store,
    run: &RunRow,
    standing: Standing,
) -> Result<bool, StoreError> {
    let id = Watch::id_for(run, &serde_json::from_str(&run.inputs).unwrap_or_default());
    let transaction = &mut store.begin_write().await?;
    let mut rows =
        WatchRows { store, transaction, realm: &run.realm, workflow: &run.workflow, id: &id };
    let open = rows.incident(standing, &run.id).await?.filter(|incident| incident.end.is_none());
    Ok(open.and_then(|incident| incident.notice).is_some_and(|it| it.stage == Stage::Rejected))
}

pub(super) async fn note(
    store: &Store,
    transaction: &mut Transaction,
    run: &RunRow,
    definition: &Definition,
    result: &Object,
    progress: &Progress<'_>,
    telling: Telling,
) -> Result<(), StoreError> {
    let failed = matches!(progress, Progress::Failed(_)).then_some(Standing::Failed);
    let Some(standing) = Standing::of(definition, result).or(failed) else { return Ok(()) };
    let finding = Finding::new(run, standing, result, progress);
    let inputs: Value = serde_json::from_str(&run.inputs).unwrap_or_default();
    let id = Watch::id_for(run, &inputs);
    let mut rows =
        WatchRows { store, transaction, realm: &run.realm, workflow: &run.workflow, id: &id };

    // A run that has waited for a person comes back with old news.
    let earlier = rows.watch().await?;
    let is_latest = earlier.as_ref().is_none_or(|watch| watch.finding.run <= run.id);
    if is_latest {
        let was_firing = earlier.as_ref().is_some_and(|watch| watch.is_firing);
        let is_firing =
            standing == Standing::Firing || (was_firing && standing != Standing::Normal);
        let metric = result.get("metric").and_then(Value::as_str).map(String::from);
        let metric = metric.or(earlier.map(|watch| watch.metric)).unwrap_or_default();
        let finding = finding.clone();
        rows.put_watch(&Watch { id: id.clone(), metric, inputs, finding, is_firing }).await?;
    }

    for (kind, key) in KINDS {
        let stored = rows.incident(kind, &run.id).await?;
        let Some(mut incident) = update(stored.clone(), kind, &finding, is_latest) else {
            continue;
        };
        if telling != Telling::HeldBack && definition.has_result(key) {
            note_telling(&mut incident, &finding, result.get(key), progress, telling);
        }
        // One that is open must not expire.
        if stored.as_ref() != Some(&incident) || incident.end.is_none() {
            rows.put_incident(&incident).await?;
        }
    }
    Ok(())
}

/// What `finding` makes of the latest incident of a `kind`.
fn update(
    latest: Option<Incident>,
    kind: Standing,
    finding: &Finding,
    is_latest: bool,
) -> Option<Incident> {
    let is_open = latest.as_ref().is_some_and(|incident| incident.end.is_none());
    if finding.standing == kind && is_latest && !is_open {
        let last_run = finding.run.clone();
        let first = finding.clone();
        return Some(Incident { first, last_run, end: None, notice: None, end_notice: None });
    }
    let mut incident = latest?;
    if incident.first.run == finding.run {
        incident.first = finding.clone();
    } else if finding.standing == kind && is_latest {
        incident.last_run = finding.run.clone();
    } else if finding.standing.ends(kind) && is_latest && is_open {
        incident.end = Some(finding.clone());
    }
    Some(incident)
}

/// `told` is the result's word on that, or `None` while its step isn't through.
fn note_telling(
    incident: &mut Incident,
    finding: &Finding,
    told: Option<&Value>,
    progress: &Progress<'_>,
    telling: Telling,
) {
    let run = &finding.run;
    let is_sent = told == Some(&Value::Bool(true));
    let notice = match &incident.end {
        _ if finding.standing == incident.first.standing => &mut incident.notice,
        // A later run tells of the end if that one couldn't.
        Some(end) if end.run == *run || (is_sent && end.run < *run) => &mut incident.end_notice,
        _ => return,
    };
    if notice.as_ref().is_some_and(|notice| notice.stage == Stage::Sent) {
        return;
    }
    let is_own = notice.as_ref().is_none_or(|notice| notice.run == *run);
    let (stage, trouble) = match (told, progress) {
        _ if is_sent => (Stage::Sent, ""),
        (Some(_), _) if !is_own => return,
        (Some(Value::Bool(_)), _) => (Stage::Known, ""),
        (None, Progress::Failed(_)) if telling == Telling::Rejected => (Stage::Rejected, ""),
        (None, Progress::Failed(why)) => (Stage::Open, *why),
        // Each tick would otherwise show for a moment as being sent.
        (None, _) if notice.as_ref().is_some_and(|notice| notice.stage == Stage::Known) => return,
        _ => (Stage::Open, ""),
    };
    *notice = Some(Notice { run: run.clone(), stage, trouble: trouble.into() });
}
