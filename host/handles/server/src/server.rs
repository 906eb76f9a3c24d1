//! One server, and its sessions: one for each caller, opened at first use.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use haft_types::{ToolError, lock};
use tokio_util::{sync::CancellationToken, task::TaskTracker};

use crate::{
    catalog::{Catalog, Survey, is_among},
    parked::Parking,
    session::{NotStarted, Session, Use},
    table::{Definition, Place},
};

/// For one server, at once.
const MAX_SESSIONS: usize = 64;

/// A caller's session, if it has one. It is locked while that is checked or opened.
type Seat = Arc<tokio::sync::Mutex<Option<Arc<Session>>>>;

pub(crate) struct Server {
    pub definition: Definition,
    pub catalog: Catalog,
    /// The rights of the `client` capability that it may ask for.
    pub abilities: Vec<String>,
    pub parking: Parking,
    /// Every task that has a process to end.
    pub tasks: TaskTracker,
    pub closing: CancellationToken,
    seats: Mutex<HashMap<String, Seat>>,
}

impl Server {
    pub(crate) fn new(definition: Definition, catalog: Catalog, abilities: Vec<String>) -> Self {
        Self {
            definition,
            catalog,
            abilities,
            parking: Parking::default(),
            tasks: TaskTracker::new(),
            closing: CancellationToken::new(),
            seats: Mutex::default(),
        }
    }

    /// A session for a caller, in which the catalog has been checked against what the server lists.
    pub(crate) async fn session_for(self: &Arc<Self>, owner: &str) -> Result<Use, NotStarted> {
        let tenant = if self.definition.is_shared { "" } else { owner };
        let mut seat = self.seat(tenant)?.lock_owned().await;
        if let Some(session) = &*seat {
            if let Some(entered) = session.enter()
                && session.is_fit(&self.catalog).await?
            {
                return Ok(entered);
            }
            session.retire().await;
        }
        let server = self.clone();
        let tenant = tenant.to_owned();
        // A slow start goes on when its call gives up, and so serves the next.
        let opening = self.tasks.spawn(async move {
            let (entered, survey) = Session::open(&server, &tenant, false).await?;
            server.catalog.note(&survey);
            *seat = Some(entered.session().clone());
            Ok(entered)
        });
        opening.await.unwrap_or_else(|_| Err(ToolError::own_fault().into()))
    }

    fn seat(&self, tenant: &str) -> Result<Seat, ToolError> {
        let mut seats = lock(&self.seats);
        if let Some(seat) = seats.get(tenant) {
            return Ok(seat.clone());
        }
        seats.retain(|_, seat| {
            Arc::strong_count(seat) > 1
                || seat.try_lock().is_ok_and(|seat| seat.as_ref().is_some_and(|it| it.is_open()))
        });
        if seats.len() >= MAX_SESSIONS {
            return Err(ToolError::unavailable(format!(
                "{MAX_SESSIONS} callers are already using the server `{}`. Try again later, or \
                 have the operator lower its `idle` or set `shared`.",
                self.definition.name
            )));
        }
        Ok(seats.entry(tenant.into()).or_default().clone())
    }

    /// Installs it, and lists all that it offers, in a session that no caller has.
    pub(crate) async fn survey(self: &Arc<Self>, afresh: bool) -> Result<Survey, ToolError> {
        if let Place::Local(local) = &self.definition.place {
            local.install(afresh).await?;
        }
        let (entered, mut survey) =
            Session::open(self, "survey", true).await.map_err(|failure| failure.error)?;
        let session = entered.session().clone();
        drop(entered);
        session.retire().await;
        survey.hints.retain(|tool, _| !is_among(&self.definition.reads, tool));
        Ok(survey)
    }

    /// Ends every session, and waits until their processes are gone.
    pub(crate) async fn shut_down(&self) {
        self.parking.clear();
        self.closing.cancel();
        self.tasks.close();
        self.tasks.wait().await;
    }
}
