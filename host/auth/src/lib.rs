//! Turns a bearer token into a [`Caller`].
//!
//! An [`Authenticator`] knows two kinds. Those that [`issue`] makes are random, and are looked up
//! in the state, so they can be revoked. An outside issuer's are JWTs, verified with its published
//! keys, whose claims the config maps to a role and a scope.
//!
//! ```no_run
//! # async fn example(auth: haft_auth::Authenticator, token: &str) {
//! match auth.identify(token).await {
//!     Ok(caller) => println!("{} as {:?}", caller.subject, caller.role),
//!     Err(refusal) => println!("{refusal}"),
//! }
//! # }
//! ```

mod claims;
mod config;
mod issuer;
mod keys;
mod own;
mod signatures;

use std::{
    collections::HashMap,
    path::Path,
    sync::{Arc, Mutex, MutexGuard},
    time::{Duration, Instant},
};

pub use config::{AuthTable, IssuerTable};
use haft_store::Store;
use haft_types::{Caller, id};
use issuer::Issuer;
pub use own::{check_subject, issue};
use tokio::sync::Semaphore;

const MAX_TOKEN_BYTES: usize = 32 << 10;
const MAX_KNOWN: usize = 10_000;

/// A token is checked again after this, so a revocation takes no longer.
const FRESH_FOR: Duration = Duration::from_secs(1);

/// While it can't be checked again, a token that was good stays so for this long.
const GRACE: Duration = Duration::from_secs(300);
const RECHECK_PATIENCE: Duration = Duration::from_secs(1);

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    /// HTTP's 401: another token may do.
    #[error("{0}")]
    Invalid(String),
    /// 403: it is genuine, and gives no rights here.
    #[error("{0}")]
    Forbidden(String),
    /// 503: it can't be checked now.
    #[error("{0}")]
    Unavailable(String),
}

/// A token's caller, and its expiry in milliseconds since 1970.
type Verified = (Caller, i64);

#[derive(Clone)]
struct Known {
    caller: Arc<Caller>,
    expires_at: i64,
    verified: Instant,
    tried: Instant,
}

pub struct Authenticator {
    store: Store,
    audience: String,
    issuers: Vec<Issuer>,
    /// By digest.
    known: Mutex<HashMap<String, Known>>,
    /// Strangers' guesses mustn't take all of the store's connections.
    lookups: Semaphore,
}

impl Authenticator {
    /// `audience` is what Haft's own tokens must have been issued for. `url` is where clients reach Haft.
    pub fn new(
        table: &AuthTable,
        base: &Path,
        url: Option<&str>,
        audience: String,
        store: Store,
    ) -> Self {
        signatures::install();
        let issuer = |table| Issuer::new(table, url, base);
        let issuers = table.issuers.values().map(issuer).collect();
        Self { store, audience, issuers, known: Mutex::default(), lookups: Semaphore::new(2) }
    }

    /// Takes over what `old` knows and this would find too, so that a reload during an outage locks nobody out.
    pub fn inherit(&mut self, old: &Self) {
        for Issuer { table, keys, .. } in &mut self.issuers {
            let is_same = |other: &&Issuer| {
                (&other.table.url, &other.table.jwks, &other.table.ca_file)
                    == (&table.url, &table.jwks, &table.ca_file)
            };
            if let Some(same) = old.issuers.iter().find(is_same) {
                *keys = same.keys.clone();
            }
        }
        let mut known = old.known().clone();
        known.retain(|_, known| known.caller.issuer == Caller::HAFT);
        *self.known() = known;
    }

    pub fn issuers(&self) -> impl Iterator<Item = &IssuerTable> {
        self.issuers.iter().map(|issuer| &issuer.table)
    }

    /// Fetches each issuer's keys. Returns its URL, with their number or why there are none.
    pub async fn probe(&self) -> Vec<(&str, Result<usize, String>)> {
        let mut findings = Vec::new();
        for issuer in &self.issuers {
            findings.push((&*issuer.table.url, issuer.keys.fetch().await.map(|keys| keys.len())));
        }
        findings
    }

    pub async fn identify(&self, token: &str) -> Result<Arc<Caller>, Refusal> {
        if token.len() > MAX_TOKEN_BYTES {
            return Err(Refusal::Invalid("the token is longer than 32KiB".into()));
        }
        let digest = id::digest([token.as_bytes()]);
        let now = Instant::now();
        let known = {
            let mut all = self.known();
            let is_good = |known: &&mut Known| {
                known.expires_at > id::now_ms() && now - known.verified < GRACE
            };
            match all.get_mut(&digest).filter(is_good) {
                Some(known)
                    if now - known.verified < FRESH_FOR || now - known.tried < FRESH_FOR =>
                {
                    return Ok(known.caller.clone());
                }
                known => known.map(|known| known.caller.clone()),
            }
        };
        let verified = match known {
            None => self.verify(token, &digest, false).await,
            Some(caller) => {
                match tokio::time::timeout(RECHECK_PATIENCE, self.verify(token, &digest, true))
                    .await
                {
                    Ok(Err(Refusal::Unavailable(_))) | Err(_) => {
                        self.known().entry(digest).and_modify(|known| known.tried = Instant::now());
                        return Ok(caller);
                    }
                    Ok(verified) => verified,
                }
            }
        };
        let mut all = self.known();
        all.remove(&digest);
        let (caller, expires_at) = verified?;
        if all.len() >= MAX_KNOWN {
            all.clear();
        }
        let caller = Arc::new(caller);
        all.insert(digest, Known { caller: caller.clone(), expires_at, verified: now, tried: now });
        Ok(caller)
    }

    async fn verify(&self, token: &str, digest: &str, was_good: bool) -> Result<Verified, Refusal> {
        if !token.starts_with(own::PREFIX) {
            return issuer::verify(&self.issuers, token, was_good).await;
        }
        let lookup = async {
            let _turn = if was_good { None } else { self.lookups.acquire().await.ok() };
            self.store.token(digest).await.ok()
        };
        let found = tokio::time::timeout(own::LOOKUP_PATIENCE, lookup).await.ok().flatten();
        let found = found.ok_or_else(|| {
            Refusal::Unavailable("Haft's state can't be reached to check the token".into())
        })?;
        own::verify(found, &self.audience)
    }

    fn known(&self) -> MutexGuard<'_, HashMap<String, Known>> {
        haft_types::lock(&self.known)
    }
}
