//! `serialize`: calls take turns, in every process that shares the state.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, Weak},
    time::{Duration, Instant},
};

use haft_store::{Store, bounded};
use haft_types::{Expiry, ToolError, id};
use tokio::sync::OwnedMutexGuard;
use tokio_util::{
    sync::{CancellationToken, DropGuard},
    task::TaskTracker,
};

use super::{Call, lock};
use crate::TurnTaking;

const LOOK_EVERY: Duration = Duration::from_millis(20);

/// A process's calls line up here first, so that only one of them asks the store.
#[derive(Default)]
pub(crate) struct Turns(Mutex<HashMap<String, Weak<tokio::sync::Mutex<()>>>>);

/// Dropping it passes the turn on.
pub(crate) struct Turn {
    _ended: DropGuard,
    /// Cancelled when the call is, or when the turn can't be kept.
    pub cancel: CancellationToken,
    pub expiry: Expiry,
}

pub(crate) async fn take(call: &Call<'_>) -> Result<Turn, ToolError> {
    let value = match &call.tool.serialize {
        TurnTaking::By(argument) => call.arguments.get(argument).cloned().unwrap_or_default(),
        _ => Default::default(),
    };
    let host = call.host;
    let queue = super::fingerprint(serde_json::json!([host.deployment.realm, call.tool.id, value]));
    let line = {
        let mut lines = lock(&host.turns.0);
        lines.retain(|_, line| line.strong_count() > 0);
        let line = lines.get(&queue).and_then(Weak::upgrade).unwrap_or_default();
        lines.insert(queue.clone(), Arc::downgrade(&line));
        line
    };
    let ticket = id::new();
    let ended = CancellationToken::new();
    let first_here = line.lock_owned().await;
    let turn = Turn {
        _ended: ended.clone().drop_guard(),
        cancel: call.request.cancel.child_token(),
        expiry: haft_store::lease_expiry(Instant::now()),
    };
    let holder = Holder {
        _first_here: first_here,
        expiry: turn.expiry.clone(),
        store: host.store.clone(),
        ticket: ticket.clone(),
        ended,
        lost: turn.cancel.clone(),
    };
    holder.join(&host.background, queue.clone()).await?;
    while !host.store.has_turn(&queue, &ticket).await? {
        turn.cancel.run_until_cancelled(tokio::time::sleep(LOOK_EVERY)).await.ok_or_else(lost)?;
    }
    Ok(turn)
}

fn lost() -> ToolError {
    ToolError::unavailable(
        "the call lost its place in line, as Haft's state couldn't be reached, and was not run. \
         Try again.",
    )
}

/// Keeps a ticket alive. It is a task, so that the ticket is given up however its call ends.
struct Holder {
    _first_here: OwnedMutexGuard<()>,
    store: Store,
    ticket: String,
    ended: CancellationToken,
    lost: CancellationToken,
    expiry: Expiry,
}

impl Holder {
    async fn join(self, background: &TaskTracker, queue: String) -> Result<(), ToolError> {
        let (joined, answer) = tokio::sync::oneshot::channel();
        background.spawn(async move {
            let _ = joined.send(bounded(self.store.join_queue(&queue, &self.ticket)).await);
            if self
                .ended
                .run_until_cancelled(haft_store::keep_renewing(&self.expiry, || {
                    self.store.renew_ticket(&self.ticket)
                }))
                .await
                .is_some()
            {
                self.lost.cancel();
                self.ended.cancelled().await;
            }
            // If this fails, it lapses.
            let _ = bounded(self.store.leave_queue(&self.ticket)).await;
            drop(self);
        });
        Ok(answer.await.map_err(|_| lost())??)
    }
}
