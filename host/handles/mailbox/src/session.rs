//! Connections for reading, and the pool that keeps them between calls.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use haft_types::ToolError;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::{
    account::{Account, Protocol},
    folder::Folder,
    header::Header,
    imap::{Criteria, Imap},
    pop3::{self, Pop3},
};

/// Providers allow 10 to 20 for a mailbox, and people's own mail clients need some.
const IMAP_CONNECTIONS: usize = 4;

/// A kept connection that takes longer than this to answer is replaced.
const SIGN_OF_LIFE: Duration = Duration::from_secs(5);

pub(crate) enum Session {
    Imap(Box<Imap>),
    Pop3(Box<Pop3>),
}

impl Session {
    pub(crate) fn folders(&self) -> Vec<Folder> {
        match self {
            Self::Imap(imap) => imap.folders.clone(),
            Self::Pop3(_) => vec![Folder::inbox()],
        }
    }

    /// Makes it the folder that the other methods read. Returns its UIDVALIDITY.
    pub(crate) async fn open(&mut self, folder: &Folder) -> Result<u32, ToolError> {
        match self {
            Self::Imap(imap) => Ok(imap.open(folder).await?.0),
            Self::Pop3(_) => Ok(0),
        }
    }

    pub(crate) async fn headers(&mut self, uids: &[u64]) -> Result<Vec<Header>, ToolError> {
        match self {
            Self::Imap(imap) => imap.headers(uids).await,
            Self::Pop3(pop3) => pop3.headers(uids).await,
        }
    }

    /// Up to `count` UIDs that may match and arrived before `before`, newest first, and where to go on from.
    ///
    /// It searches back from the newest in growing steps, so the cost follows the answer and not the
    /// folder. It may return early with somewhere to go on from.
    pub(crate) async fn newest(
        &mut self,
        folder: &Folder,
        criteria: &Criteria,
        before: Option<u64>,
        count: usize,
    ) -> Result<(Vec<u64>, Option<u64>), ToolError> {
        let mut uids = Vec::new();
        let mut rest = None;
        match self {
            Self::Imap(imap) => {
                let (_, next) = imap.open(folder).await?;
                let mut high = before.unwrap_or(next).min(next);
                let mut step = count as u64 + 1;
                let started = std::time::Instant::now();
                while high > 1
                    && uids.len() <= count
                    && started.elapsed() < crate::reading::SEARCH_TIME
                {
                    let low = high.saturating_sub(step).max(1);
                    uids.extend(imap.matching(criteria, low, high).await?.into_iter().rev());
                    high = low;
                    step *= 4;
                }
                rest = Some(high).filter(|high| *high > 1);
            }
            Self::Pop3(pop3) => {
                let end = before.map_or(Some(pop3.uids.len()), |before| {
                    pop3.uids.iter().position(|uid| *uid == before)
                });
                let end = end.ok_or_else(|| {
                    ToolError::conflict(
                        "the message that this cursor points to is gone. List again without \
                         `cursor`.",
                    )
                })?;
                uids.extend(pop3.uids[..end].iter().rev().take(count + 1));
            }
        }
        if uids.len() > count {
            uids.truncate(count);
            rest = uids.last().copied();
        }
        Ok((uids, rest))
    }

    pub(crate) fn is_in_step(&self) -> bool {
        match self {
            Self::Imap(imap) => imap.in_step,
            Self::Pop3(pop3) => pop3.in_step,
        }
    }
}

pub(crate) struct Pool {
    seats: Arc<Semaphore>,
    idle: Mutex<Vec<Imap>>,
    headers: pop3::Cache,
}

impl Pool {
    pub(crate) fn new(protocol: Protocol) -> Self {
        // A POP3 session locks the mailbox, and sees no mail that arrives after it began. So there is one, and it isn't kept.
        let seats = if protocol == Protocol::Pop3 { 1 } else { IMAP_CONNECTIONS };
        Self {
            seats: Arc::new(Semaphore::new(seats)),
            idle: Mutex::default(),
            headers: Arc::default(),
        }
    }

    /// The best for reading `wanted`. A lone one that has another large folder open is left to it.
    fn take_idle(&self, wanted: Option<&str>) -> Option<Imap> {
        let mut idle = haft_types::lock(&self.idle);
        let has_it = |imap: &Imap| {
            imap.holds()
                .zip(wanted)
                .is_some_and(|(open, name)| open.name == name || open.has_role_named(name))
        };
        let best = idle
            .iter()
            .position(has_it)
            .or_else(|| idle.iter().position(|imap| imap.holds().is_none()));
        let at = best.or((idle.len() > usize::from(wanted.is_some())).then_some(0))?;
        Some(idle.remove(at))
    }
}

/// One of an account's connections, made when it is first used and given back on drop.
pub(crate) struct Lease {
    pub account: Arc<Account>,
    /// The folder that is about to be read, if that is known.
    pub folder: Option<String>,
    session: Option<Session>,
    seat: Option<OwnedSemaphorePermit>,
}

impl Lease {
    pub(crate) fn new(account: Arc<Account>) -> Self {
        Self { account, folder: None, session: None, seat: None }
    }

    pub(crate) async fn session(&mut self) -> Result<&mut Session, ToolError> {
        self.take_seat().await;
        let session = match self.session.take().filter(Session::is_in_step) {
            Some(session) => session,
            None => match self.reuse().await {
                Some(imap) => Session::Imap(imap.into()),
                None => self.connect().await?,
            },
        };
        Ok(self.session.insert(session))
    }

    /// A new connection. A used one may give old figures for the folder that it has open.
    pub(crate) async fn fresh(&mut self) -> Result<&mut Session, ToolError> {
        self.take_seat().await;
        if self.session.take().is_none() {
            self.account.pool.take_idle(None);
        }
        let session = self.connect().await?;
        Ok(self.session.insert(session))
    }

    /// Whether the connection broke in the middle of something, so that a new one may do better.
    pub(crate) fn broke(&self) -> bool {
        self.session.as_ref().is_some_and(|session| !session.is_in_step())
    }

    /// Gives the connection back, for work that makes its own.
    pub(crate) fn released(self) -> Self {
        Self::new(self.account.clone())
    }

    pub(crate) async fn take_seat(&mut self) {
        if self.seat.is_none() {
            self.seat = self.account.pool.seats.clone().acquire_owned().await.ok();
        }
    }

    async fn reuse(&self) -> Option<Imap> {
        let mut imap = self.account.pool.take_idle(self.folder.as_deref())?;
        let alive = tokio::time::timeout(SIGN_OF_LIFE, imap.refresh(&self.account)).await;
        matches!(alive, Ok(Ok(()))).then_some(imap)
    }

    async fn connect(&self) -> Result<Session, ToolError> {
        let account = &*self.account;
        let mut retries = u8::from(account.has_cached_token().await);
        loop {
            let session = match account.is_pop3() {
                true => Pop3::connect(account, account.pool.headers.clone())
                    .await
                    .map(|pop3| Session::Pop3(pop3.into())),
                false => Imap::connect(account).await.map(|imap| Session::Imap(imap.into())),
            };
            if session.is_ok() || std::mem::take(&mut retries) == 0 {
                return session;
            }
        }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let Some(Session::Imap(imap)) = self.session.take().filter(Session::is_in_step) {
            haft_types::lock(&self.account.pool.idle).push(*imap);
        }
    }
}
