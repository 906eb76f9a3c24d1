//! Sessions of the 2025 lifecycle: whose each is, and how many there may be.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant},
};

use haft_types::Caller;
use rmcp::transport::streamable_http_server::session::{SessionId, SessionManager};
use tokio::sync::Mutex;

use super::resumable::Manager;

/// Clients often leave without ending theirs.
const IDLE: Duration = Duration::from_secs(30 * 60);
const MAX_LOCAL: usize = 1024;
const MAX_IN_ALL: usize = 8192;
const MAX_EACH: usize = 256;

pub(super) struct Sessions {
    pub manager: Arc<Manager>,
    /// With when each was last used.
    owners: Mutex<HashMap<SessionId, (Arc<Caller>, Instant)>>,
}

impl Sessions {
    pub(super) fn new() -> Self {
        let mut manager = Manager::default();
        manager.local.session_config.keep_alive = Some(IDLE);
        Self { manager: manager.into(), owners: Mutex::default() }
    }

    /// A session keeps the rights that it was opened with, so it is only for a token with the same.
    pub(super) async fn is_open_to(&self, id: &str, caller: &Caller) -> bool {
        let mut owners = self.owners.lock().await;
        let entry = owners.get_mut(id).filter(|(owner, _)| **owner == *caller);
        entry.map(|(_, used)| *used = Instant::now()).is_some()
    }

    /// The limit, if there is no room for another.
    pub(super) async fn full_for(&self, caller: &Caller) -> Option<usize> {
        let most = if caller.is_local() { MAX_LOCAL } else { MAX_IN_ALL };
        (self.manager.local.sessions.read().await.len() >= most).then_some(most)
    }

    /// A caller with too many loses the one that it has left alone the longest.
    pub(super) async fn opened(&self, id: &str, caller: Arc<Caller>) {
        let stalest = {
            let mut owners = self.owners.lock().await;
            let open = self.manager.local.sessions.read().await;
            owners.retain(|id, _| open.contains_key(id));
            let own = || {
                owners.iter().filter(|(_, (owner, _))| {
                    owner.issuer == caller.issuer && owner.subject == caller.subject
                })
            };
            let is_over = !caller.is_local() && own().count() >= MAX_EACH;
            let stalest = own()
                .min_by_key(|(_, (_, used))| *used)
                .filter(|_| is_over)
                .map(|(id, _)| id.clone());
            owners.insert(id.into(), (caller, Instant::now()));
            stalest
        };
        if let Some(id) = stalest {
            let _ = self.manager.close_session(&id).await;
        }
    }
}
