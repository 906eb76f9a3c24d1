//! Follows one run of a monitor as it goes: notes what it finds, and says whether it may tell people.

use std::{
    collections::HashSet,
    sync::{
        OnceLock,
        atomic::{AtomicBool, Ordering},
    },
};

use haft_store::{Store, StoreError};
use haft_types::json::Object;

use super::{ONLY_JUDGES, Progress, Standing, Telling, noting, stuck};
use crate::{Definition, Flag, Plan, Record, Run, store::RunRow};

pub(crate) struct Monitoring<'a> {
    row: RunRow,
    definition: &'a Definition,
    /// These run even if the run only judges.
    judging: HashSet<&'a str>,
    /// Set once the run has judged. A flag says why it only judges.
    only_judges: OnceLock<Option<Flag>>,
    was_rejected: AtomicBool,
    /// The result that was last noted.
    noted: tokio::sync::Mutex<Object>,
}

impl<'a> Monitoring<'a> {
    pub(crate) fn of(run: &Run, plan: &'a Plan) -> Option<Self> {
        (!run.row.workflow.is_empty() && plan.definition.is_monitor()).then(|| Self {
            row: run.row.clone(),
            definition: &plan.definition,
            judging: plan.judging_steps(),
            only_judges: OnceLock::new(),
            was_rejected: AtomicBool::new(false),
            noted: Default::default(),
        })
    }

    /// The flag for a step that writes, if it is to be skipped.
    pub(crate) fn holds_back(&self, record: &Record) -> Option<Flag> {
        self.only_judges.get()?.clone().filter(|_| !self.judging.contains(&*record.step))
    }

    /// A person has rejected what one of the run's steps waited for.
    pub(crate) fn note_rejection(&self) {
        self.was_rejected.store(true, Ordering::Relaxed);
    }

    /// Notes what the run has found so far, if that is news.
    pub(crate) async fn note(
        &self,
        store: &Store,
        result_so_far: impl Fn() -> Object,
        progress: &Progress<'_>,
    ) -> Result<(), StoreError> {
        let mut noted = self.noted.lock().await;
        let result = result_so_far();
        let standing = Standing::of(self.definition, &result);
        if matches!(progress, Progress::Sound) && (result == *noted || standing.is_none()) {
            return Ok(());
        }
        if let Some(standing) = standing.filter(|_| self.only_judges.get().is_none()) {
            let _ = self.only_judges.set(self.reason_to_be_silent(store, standing).await?);
        }
        let telling = match self.only_judges.get() {
            Some(Some(_)) => Telling::HeldBack,
            _ if self.was_rejected.load(Ordering::Relaxed) => Telling::Rejected,
            _ => Telling::Free,
        };
        let mut transaction = store.begin_write().await?;
        let Self { row, definition, .. } = self;
        noting::note(store, &mut transaction, row, definition, &result, progress, telling).await?;
        transaction.commit().await?;
        *noted = result;
        Ok(())
    }

    async fn reason_to_be_silent(
        &self,
        store: &Store,
        standing: Standing,
    ) -> Result<Option<Flag>, StoreError> {
        if self.row.caller.issuer != "trigger" {
            return Ok(None);
        }
        let in_the_way = stuck::take_over(store, &self.row, standing).await?;
        if in_the_way.is_none() && noting::is_rejected(store, &self.row, standing).await? {
            let note = "It only judges, as a person has rejected this incident's notification.";
            return Ok(Some(Flag::new(ONLY_JUDGES, note)));
        }
        Ok(in_the_way)
    }
}
