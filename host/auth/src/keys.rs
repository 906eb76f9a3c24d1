//! An issuer's public keys, fetched again as they rotate.

use std::{
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use haft_net::{Agent, Trust};
use jsonwebtoken::{AlgorithmFamily, DecodingKey, Header, jwk::Jwk};
use serde_json::Value;

use crate::{IssuerTable, Refusal};

const TIMEOUT: Duration = Duration::from_secs(5);
const MAX_BYTES: u64 = 1 << 20;
const MAX_KEYS: usize = 100;

/// After this they are fetched again, so a key that was withdrawn stops working.
const FRESH_FOR: Duration = Duration::from_secs(300);

/// How long they go on being used while the issuer is down.
const USABLE_FOR: Duration = Duration::from_secs(86_400);

/// Anyone can send a token with an unknown key, and mustn't have Haft flood the issuer.
const AT_MOST_EVERY: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub(crate) struct Key {
    id: Option<String>,
    key: DecodingKey,
}

#[derive(Clone)]
pub(crate) struct Keys(Arc<Shared>);

struct Shared {
    issuer: String,
    jwks: Option<String>,
    trust: Trust,
    latest: Mutex<Option<(Instant, Vec<Key>)>>,
    /// Held during a fetch. It has when the last one began, and whether it succeeded.
    fetching: tokio::sync::Mutex<Option<(Instant, bool)>>,
}

impl Keys {
    pub(crate) fn new(table: &IssuerTable, trust: Trust) -> Self {
        let issuer = table.url.clone();
        let jwks = table.jwks.clone();
        Self(Arc::new(Shared {
            issuer,
            jwks,
            trust,
            latest: Mutex::default(),
            fetching: Default::default(),
        }))
    }

    /// Those that could have signed a token with this header. If it `was_good`, a key that is missing now
    /// was withdrawn, and is not waited for.
    pub(crate) async fn candidates(
        &self,
        header: &Header,
        was_good: bool,
    ) -> Result<Vec<DecodingKey>, Refusal> {
        let matching = |age| {
            let latest = haft_types::lock(&self.0.latest);
            let (_, keys) = latest.as_ref().filter(|(at, _)| at.elapsed() < age)?;
            let fits = |key: &&Key| {
                key.key.family() == header.alg.family()
                    && (header.kid.is_none() || key.id == header.kid)
            };
            Some(keys.iter().filter(fits).map(|key| key.key.clone()).collect::<Vec<_>>())
        };
        let is_hopeless = header.alg.family() == AlgorithmFamily::Hmac;
        if let Some(keys) = matching(FRESH_FOR)
            .filter(|keys| was_good || !keys.is_empty())
            .or(is_hopeless.then(Vec::new))
        {
            return Ok(keys);
        }
        // As a task, so that a caller who gives up doesn't undo it.
        let is_current = tokio::spawn(self.clone().refresh(Instant::now())).await.unwrap_or(false);
        matching(USABLE_FOR).filter(|keys| is_current || !keys.is_empty()).ok_or_else(|| {
            Refusal::Unavailable("the issuer's keys can't be fetched to check the token".into())
        })
    }

    /// Waits for a fetch that began after `asked`, and returns whether it succeeded.
    async fn refresh(self, asked: Instant) -> bool {
        let mut last = self.0.fetching.lock().await;
        match *last {
            Some((began, succeeded)) if began >= asked => return succeeded,
            Some((began, _)) => tokio::time::sleep_until((began + AT_MOST_EVERY).into()).await,
            None => {}
        }
        let began = Instant::now();
        let fetched = self.fetch().await;
        *last = Some((began, fetched.is_ok()));
        match fetched {
            Ok(keys) => *haft_types::lock(&self.0.latest) = Some((began, keys)),
            Err(why) => tracing::warn!("can't fetch the keys of {}: {why}", self.0.issuer),
        }
        last.is_some_and(|(_, succeeded)| succeeded)
    }

    pub(crate) async fn fetch(&self) -> Result<Vec<Key>, String> {
        let shared = self.0.clone();
        let fetch = move || {
            let agent = shared.trust.http(TIMEOUT)?;
            let url = shared.jwks.clone().map_or_else(|| discover(&agent, &shared.issuer), Ok)?;
            let set = get(&agent, &url)?;
            let keys: Vec<_> = set["keys"]
                .as_array()
                .into_iter()
                .flatten()
                .filter_map(usable)
                .take(MAX_KEYS)
                .collect();
            if set["keys"].is_array() {
                Ok(keys)
            } else {
                Err(format!("{url} is not a set of keys"))
            }
        };
        tokio::task::spawn_blocking(fetch).await.map_err(|error| error.to_string())?
    }
}

/// A shared secret in a public set would let anyone sign.
fn usable(key: &Value) -> Option<Key> {
    let jwk: Jwk = serde_json::from_value(key.clone()).ok().filter(|_| key["use"] != "enc")?;
    let key =
        DecodingKey::from_jwk(&jwk).ok().filter(|key| key.family() != AlgorithmFamily::Hmac)?;
    Some(Key { id: jwk.common.key_id, key })
}

/// OpenID Connect puts its well-known path after the issuer's own, and RFC 8414 before it.
fn discover(agent: &Agent, issuer: &str) -> Result<String, String> {
    let base = issuer.trim_end_matches('/');
    let (origin, path) =
        base.split_at(base.match_indices('/').nth(2).map_or(base.len(), |(at, _)| at));
    let metadata =
        get(agent, &format!("{base}/.well-known/openid-configuration")).or_else(|first| {
            get(agent, &format!("{origin}/.well-known/oauth-authorization-server{path}"))
                .map_err(|_| first)
        })?;
    if metadata["issuer"] != issuer {
        return Err(format!("it calls itself {}. Set `url` to exactly that", metadata["issuer"]));
    }
    let url = metadata["jwks_uri"].as_str().ok_or("its metadata has no `jwks_uri`. Set `jwks`")?;
    haft_net::check_url(url).map(|()| url.into())
}

fn get(agent: &Agent, url: &str) -> Result<Value, String> {
    let mut response = agent.get(url).call().map_err(|error| format!("{url}: {error}"))?;
    if !response.status().is_success() {
        return Err(format!("{url} answered {}", response.status()));
    }
    let body = response.body_mut().with_config().limit(MAX_BYTES).read_to_vec();
    serde_json::from_slice(&body.map_err(|error| format!("{url}: {error}"))?)
        .map_err(|_| format!("{url} is not JSON"))
}
