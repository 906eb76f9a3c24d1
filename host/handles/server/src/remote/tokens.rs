//! A server's login, in the state.

use std::time::{Duration, Instant};

use haft_store::{Layout, Store, StoreError, Tables, sqlx};
use haft_types::{id, redact};
use rmcp::transport::auth::{
    AuthError, CredentialRefreshGuard, CredentialStore, StoredCredentials,
};
use serde::{Deserialize, Serialize};
use tokio::sync::oneshot;

/// The table of logins.
pub(crate) struct LoginTables;

impl Tables for LoginTables {
    fn layout(&self) -> Layout {
        Layout {
            name: "servers",
            migrations: &[include_str!("../../migrations/0001_logins.sql")],
            // A backup is no place for tokens, and to use an outdated one can end the whole login.
            copied: &[],
        }
    }
}

/// As JSON this is a stored format.
#[derive(Deserialize, Serialize)]
pub(super) struct Kept {
    pub credentials: StoredCredentials,
    /// The one that the server gave when Haft registered itself.
    pub client_secret: Option<String>,
}

pub(super) struct Tokens {
    pub store: Store,
    pub key: String,
    pub client_secret: Option<String>,
}

fn failed(error: impl std::fmt::Display) -> AuthError {
    AuthError::InternalError(format!("Haft's state can't be used: {error}"))
}

impl Tokens {
    pub(super) async fn read(&self) -> Result<Option<Kept>, AuthError> {
        let query = sqlx::query_scalar("SELECT login FROM server_logins WHERE server = $1");
        let text: Option<String> =
            query.bind(&self.key).fetch_optional(self.store.pool()).await.map_err(failed)?;
        let Some(text) = text else { return Ok(None) };
        let kept: Kept = serde_json::from_str(&text).map_err(failed)?;
        kept.hide_tokens();
        Ok(Some(kept))
    }

    pub(super) async fn forget(&self) -> Result<bool, AuthError> {
        let query = sqlx::query("DELETE FROM server_logins WHERE server = $1").bind(&self.key);
        Ok(query.execute(self.store.pool()).await.map_err(failed)?.rows_affected() > 0)
    }
}

impl Kept {
    /// A server may repeat its token in a result.
    fn hide_tokens(&self) {
        let tokens = serde_json::json!(self.credentials.token_response);
        for token in ["access_token", "refresh_token"].iter().flat_map(|key| tokens[key].as_str()) {
            redact::remember(token);
        }
    }
}

#[async_trait::async_trait]
impl CredentialStore for Tokens {
    async fn load(&self) -> Result<Option<StoredCredentials>, AuthError> {
        Ok(self.read().await?.map(|kept| kept.credentials))
    }

    async fn save(&self, credentials: StoredCredentials) -> Result<(), AuthError> {
        let kept = Kept { credentials, client_secret: self.client_secret.clone() };
        kept.hide_tokens();
        let query = sqlx::query(
            "INSERT INTO server_logins (server, login) VALUES ($1, $2)
             ON CONFLICT (server) DO UPDATE SET login = excluded.login",
        );
        let query = query.bind(&self.key).bind(serde_json::to_string(&kept).map_err(failed)?);
        query.execute(self.store.pool()).await.map(drop).map_err(failed)
    }

    /// rmcp asks for this when a server names another issuer, which an outage can look like.
    async fn clear(&self) -> Result<(), AuthError> {
        Ok(())
    }

    /// A refresh token may be good for one use, so all processes take turns.
    async fn acquire_refresh_guard(&self) -> Result<Option<CredentialRefreshGuard>, AuthError> {
        let store = self.store.clone();
        let queue = format!("login {}", self.key);
        let (granted, is_granted) = oneshot::channel();
        let (guard, released) = oneshot::channel::<()>();
        tokio::spawn(async move {
            let ticket = id::new();
            let expiry = haft_store::lease_expiry(Instant::now());
            let hold = async {
                store.join_queue(&queue, &ticket).await?;
                while !store.has_turn(&queue, &ticket).await? {
                    tokio::time::sleep(Duration::from_millis(20)).await;
                }
                let _ = granted.send(());
                let _ = released.await;
                Ok::<_, StoreError>(())
            };
            tokio::select! {
                _ = hold => {}
                () = haft_store::keep_renewing(&expiry, || store.renew_ticket(&ticket)) => {}
            }
            let _ = store.leave_queue(&ticket).await;
        });
        is_granted.await.map_err(|_| failed("no turn to renew the login could be had"))?;
        Ok(Some(CredentialRefreshGuard::new(guard)))
    }
}
