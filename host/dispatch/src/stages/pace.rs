//! Keeps one caller from crowding out the rest: its rate, and its calls under way.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use haft_types::{Caller, ToolError};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::{lock, roughly};
use crate::Rate;

/// A quarter of all that may be under way. The local caller has no rival, and may have them all.
const MAX_IN_FLIGHT: usize = 1024;

/// Of the sandboxes, so that a quarter are always left for others.
const MAX_RUNNING: usize = haft_sandbox::MAX_RUNNING as usize / 4 * 3;

#[derive(Default)]
pub(crate) struct CallerLimits(Mutex<HashMap<String, CallerLoad>>);

struct CallerLoad {
    /// When its allowance will be whole again.
    rested_at: Instant,
    in_flight: usize,
    share: Arc<Semaphore>,
}

pub(crate) struct Admitted<'a>(&'a CallerLimits, String, Arc<Semaphore>);

impl Admitted<'_> {
    pub(crate) async fn share(&self) -> Option<OwnedSemaphorePermit> {
        self.2.clone().acquire_owned().await.ok()
    }
}

impl CallerLimits {
    /// `is_new` is false for a call that one of the caller's running calls makes.
    pub(crate) fn admit(
        &self,
        caller: &Caller,
        rate: Option<Rate>,
        is_new: bool,
    ) -> Result<Option<Admitted<'_>>, ToolError> {
        if caller.is_local() && rate.is_none() {
            return Ok(None);
        }
        let mut all = lock(&self.0);
        let who = caller.identity();
        let now = Instant::now();
        let pace = all.entry(who.clone()).or_insert_with(|| CallerLoad {
            rested_at: now,
            in_flight: 0,
            share: Semaphore::new(MAX_RUNNING).into(),
        });
        if is_new && !caller.is_local() && pace.in_flight >= MAX_IN_FLIGHT {
            return Err(ToolError::unavailable(format!(
                "you already have {MAX_IN_FLIGHT} calls under way, so this one was not run. Try \
                 again when some have finished."
            )));
        }
        if let Some(rate) = rate {
            let rested_at = pace.rested_at.max(now) + rate.period / rate.calls;
            let early = (rested_at - now).saturating_sub(rate.period);
            if early > Duration::ZERO {
                return Err(ToolError::unavailable(format!(
                    "you are past your limit of {rate}, so the call was not run. Try again in {}.",
                    roughly(early)
                )));
            }
            pace.rested_at = rested_at;
        }
        pace.in_flight += 1;
        Ok(Some(Admitted(self, who, pace.share.clone())))
    }

    pub(crate) fn forget_the_idle(&self) {
        lock(&self.0).retain(|_, pace| pace.in_flight > 0 || pace.rested_at > Instant::now());
    }
}

impl Drop for Admitted<'_> {
    fn drop(&mut self) {
        if let Some(pace) = lock(&self.0.0).get_mut(&self.1) {
            pace.in_flight -= 1;
        }
    }
}
