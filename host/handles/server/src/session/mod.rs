//! One running process of a server, or one connection to it, through rmcp's client.

mod exchange;
mod handler;
mod handshake;
mod inbox;
mod lines;
mod listing;
mod screen;

use std::{
    sync::{Arc, Mutex, atomic::Ordering},
    time::{Duration, Instant},
};

use haft_capability::confine::{Control, Refusal};
use haft_types::{ToolError, lock};
use rmcp::{Peer, RoleClient};
use tokio_util::sync::CancellationToken;

pub(crate) use self::{
    exchange::{Exchange, Report, Step},
    handshake::NotStarted,
};
use self::{handshake::Connected, inbox::Inbox};
use crate::{
    catalog::{Catalog, Survey},
    server::Server,
    table::Place,
};

/// How long a server's list is believed, unless it says sooner that it has changed.
const LIST_LASTS: Duration = Duration::from_secs(60);

/// For a server to show that it is alive, after it has left a request unanswered.
const SIGN_OF_LIFE: Duration = Duration::from_secs(3);

/// How often an open session looks at whether it is idle.
const TICK: Duration = Duration::from_millis(250);

pub(crate) struct Session {
    server: std::sync::Weak<Server>,
    peer: Peer<RoleClient>,
    inbox: Arc<Inbox>,
    /// A remote server has none.
    control: Option<Box<dyn Control>>,
    usage: Mutex<Usage>,
    ended: CancellationToken,
    runtime: tokio::runtime::Handle,
}

struct Usage {
    users: usize,
    last_used: Instant,
    listed_at: Instant,
    /// Whether a request was given up, so that the server may be stuck.
    is_suspect: bool,
    /// Whether it takes no new user, and ends with its last.
    is_retired: bool,
}

/// Keeps a session from ending as idle or retired.
pub(crate) struct Use(Arc<Session>);

impl Use {
    pub(crate) fn session(&self) -> &Arc<Session> {
        &self.0
    }
}

impl Drop for Use {
    fn drop(&mut self) {
        let mut usage = lock(&self.0.usage);
        usage.users -= 1;
        usage.last_used = Instant::now();
    }
}

impl Session {
    /// Starts or reaches the server, and lists its tools and prompts. `with_resources` lists those too.
    pub(crate) async fn open(
        server: &Arc<Server>,
        tenant: &str,
        with_resources: bool,
    ) -> Result<(Use, Survey), NotStarted> {
        let connecting = handshake::connect(server, tenant, with_resources);
        let stopping =
            || Err(ToolError::unavailable("Haft is stopping, or reloading. Try again.").into());
        let Connected { mut service, inbox, control, survey } =
            server.closing.run_until_cancelled(connecting).await.unwrap_or_else(stopping)?;
        let now = Instant::now();
        let usage = Usage {
            users: 1,
            last_used: now,
            listed_at: now,
            is_suspect: false,
            is_retired: false,
        };
        let session = Arc::new(Self {
            server: Arc::downgrade(server),
            peer: service.peer().clone(),
            inbox,
            control,
            usage: Mutex::new(usage),
            ended: CancellationToken::new(),
            runtime: tokio::runtime::Handle::current(),
        });
        let entered = Use(session.clone());
        let closing = server.closing.clone();
        let idle = server.definition.idle.0;
        server.tasks.spawn(async move {
            let _ended = session.ended.drop_guard_ref();
            tokio::select! {
                () = closing.cancelled() => {}
                () = session.inbox.broken.cancelled() => {}
                () = session.fall_idle(idle) => {}
            }
            lock(&session.usage).is_retired = true;
            let _ = service.close_with_timeout(2 * lines::GRACE).await;
            if let Some(control) = &session.control {
                control.stop().await;
            }
        });
        Ok((entered, survey))
    }

    async fn fall_idle(&self, idle: Duration) {
        loop {
            tokio::time::sleep(TICK).await;
            let mut usage = lock(&self.usage);
            if usage.users == 0 && (usage.is_retired || usage.last_used.elapsed() >= idle) {
                usage.is_retired = true;
                return;
            }
        }
    }

    pub(crate) fn is_open(&self) -> bool {
        !lock(&self.usage).is_retired && !self.inbox.broken.is_cancelled()
    }

    /// `None` if it has ended, or is about to.
    pub(crate) fn enter(self: &Arc<Self>) -> Option<Use> {
        let mut usage = lock(&self.usage);
        if usage.is_retired || self.inbox.broken.is_cancelled() {
            return None;
        }
        usage.users += 1;
        Some(Use(self.clone()))
    }

    /// Lets nobody else in. If nobody is using it, this waits until it has ended.
    pub(crate) async fn retire(&self) {
        let is_unused = {
            let mut usage = lock(&self.usage);
            usage.is_retired = true;
            usage.users == 0
        };
        if is_unused {
            self.inbox.break_off("was stopped");
            self.ended.cancelled().await;
        }
    }

    /// Whether it can take another request. On the way, its mounts and the catalog are brought up to date.
    pub(crate) async fn is_fit(&self, catalog: &Catalog) -> Result<bool, ToolError> {
        if let Some(control) = &self.control
            && !control.refresh().await?
        {
            return Ok(false);
        }
        let is_suspect = lock(&self.usage).is_suspect;
        let is_outdated = self.inbox.has_new_list.swap(false, Ordering::Relaxed)
            || lock(&self.usage).listed_at.elapsed() >= LIST_LASTS;
        if !is_suspect && !is_outdated {
            return Ok(true);
        }
        // If this call gives up meanwhile, the next must ask too, and needn't wait as long.
        lock(&self.usage).is_suspect = true;
        let mut listing = std::pin::pin!(listing::survey(&self.peer, false));
        let listed = loop {
            match tokio::time::timeout(SIGN_OF_LIFE, &mut listing).await {
                Ok(listed) => break listed,
                // It may only be busy with another call.
                Err(_) if !is_suspect || self.inbox.has_running_calls() => {}
                Err(_) => return Ok(false),
            }
        };
        let Ok(survey) = listed else { return Ok(false) };
        catalog.note(&survey);
        let mut usage = lock(&self.usage);
        usage.listed_at = Instant::now();
        usage.is_suspect = false;
        Ok(true)
    }

    /// The hosts that it was refused since this was last asked.
    pub(crate) fn take_refusals(&self) -> Vec<Refusal> {
        self.control.as_ref().map(|control| control.take_refusals()).unwrap_or_default()
    }

    /// Carries what it has written into its mounts, and says what was dropped.
    pub(crate) async fn carry_changes(&self) -> Vec<String> {
        match &self.control {
            Some(control) => control.carry_changes().await,
            None => Vec::new(),
        }
    }

    /// Puts a failure of the transport into words, and lets no more requests use this session.
    fn failure(&self, error: &rmcp::ServiceError) -> ToolError {
        lock(&self.usage).is_retired = true;
        let Some(server) = self.server.upgrade() else { return ToolError::own_fault() };
        let name = &server.definition.name;
        if let Place::Remote(remote) = &server.definition.place {
            return remote.explain(error);
        }
        // What one caller's requests made it print isn't for another.
        let printed =
            if server.definition.is_shared { String::new() } else { self.inbox.printed() };
        let what = format!("the server `{name}` {} before it answered.", self.inbox.ending());
        let next = format!("The next call starts it again.{printed}");
        ToolError::lost_answer(haft_types::Code::Unavailable, &what, &next)
    }
}
