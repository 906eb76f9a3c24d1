//! From what a run has found so far to its watch and its incidents. Noting the same twice changes nothing.

use haft_store::{Store, StoreError, Transaction};
use haft_types::json::Object;
use serde_json::Value;

use super::{Finding, Incident, Notice, ONLY_JUDGES, Standing, Watch};
use crate::{
    Definition, Flag,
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

pub(crate) async fn note(
    store: &Store,
    run: &RunRow,
    definition: &Definition,
    result: &Object,
    progress: &Progress<'_>,
) -> Result<(), StoreError> {
    let mut transaction = store.begin_write().await?;
    note_in(store, &mut transaction, run, definition, result, progress).await?;
    Ok(transaction.commit().await?)
}

pub(super) async fn note_in(
    store: &Store,
    transaction: &mut Transaction,
    run: &RunRow,
    definition: &Definition,
    result: &Object,
    progress: &Progress<'_>,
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

    let flags: Vec<Flag> = serde_json::from_str(&run.flags).unwrap_or_default();
    let may_tell = flags.iter().all(|flag| flag.kind != ONLY_JUDGES);
    for (kind, key) in KINDS {
        let stored = rows.incident(kind, &run.id).await?;
        let Some(mut incident) = update(stored.clone(), kind, &finding, is_latest) else {
            continue;
        };
        if may_tell && definition.has_result(key) {
            note_telling(&mut incident, &finding, result.get(key), progress);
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
) {
    let run = &finding.run;
    let is_sent = told == Some(&Value::Bool(true));
    let notice = match &incident.end {
        _ if finding.standing == incident.first.standing => &mut incident.notice,
        // A later run tells of the end if that one couldn't.
        Some(end) if end.run == *run || (is_sent && end.run < *run) => &mut incident.end_notice,
        _ => return,
    };
    if notice.as_ref().is_some_and(|notice| notice.is_sent) {
        return;
    }
    let is_own = notice.as_ref().is_none_or(|notice| notice.run == *run);
    let new = |trouble: &str| Some(Notice { run: run.clone(), is_sent, trouble: trouble.into() });
    match (told, progress) {
        (Some(_), _) if is_sent => *notice = new(""),
        // It had nothing to say.
        (Some(_), _) if is_own => *notice = None,
        (Some(_), _) => {}
        (None, Progress::Failed(why)) => *notice = new(why),
        (None, Progress::Sound) => *notice = new(""),
    }
}
