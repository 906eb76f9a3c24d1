//! `haft login`: OAuth's authorization code flow, with PKCE and a redirect to loopback.

use std::sync::Arc;

use axum::{Router, http::Uri, routing::get};
use haft_types::text;
use rmcp::transport::auth::{
    AuthError, AuthorizationCallback, AuthorizationManager, OAuthClientConfig,
};
use tokio::{net::TcpListener, sync::mpsc};
use tokio_util::task::AbortOnDropHandle;
use url::Url;

use super::{Remote, tokens::Tokens};

/// A login that waits for the operator's browser.
pub struct Login {
    /// For the operator to open.
    pub url: String,
    manager: AuthorizationManager,
    redirects: mpsc::Receiver<String>,
    _listener: AbortOnDropHandle<std::io::Result<()>>,
}

fn failed(error: AuthError) -> String {
    let cause = text::one_line(&text::clip(&error.to_string(), 400));
    match error {
        AuthError::RegistrationFailed(_) => format!(
            "Haft can't register itself there ({cause}). Register an app by hand, and set \
             `oauth.client_id` and `oauth.port`."
        ),
        _ => format!("the login failed: {cause}."),
    }
}

fn parameter(url: &str, name: &str) -> Option<String> {
    Some(Url::parse(url.trim()).ok()?.query_pairs().find(|(key, _)| key == name)?.1.into())
}

impl Remote {
    async fn for_login(&self) -> Result<(Url, super::Client, Tokens), String> {
        let (url, client) = self.client().await.map_err(|error| error.message)?;
        let tokens = self.tokens(&url).ok_or_else(|| {
            format!(
                "`{}` has an Authorization header, which takes the place of a login.",
                self.name
            )
        })?;
        Ok((url, client, tokens))
    }

    pub(crate) async fn forget_login(&self) -> Result<bool, String> {
        self.for_login().await?.2.forget().await.map_err(failed)
    }

    pub(crate) async fn login(&self) -> Result<Login, String> {
        let (url, client, mut tokens) = self.for_login().await?;
        haft_net::check_url(url.as_str())?;
        let manager =
            AuthorizationManager::new_with_oauth_http_client(url.as_str(), Arc::new(client));
        let mut manager = manager.await.map_err(failed)?;
        let found = manager.resolve_metadata().await.map_err(failed)?;
        if !found.source.is_discovered() {
            return Err(format!(
                "the server `{}` offers no OAuth login. Check its `url`, or give it a key in \
                 `headers`.",
                self.name
            ));
        }
        manager.set_metadata(found.metadata);

        let port = self.oauth.port.unwrap_or(0);
        let unusable =
            |error| format!("can't listen on 127.0.0.1:{port} for the redirect: {error}.");
        let listener = TcpListener::bind(("127.0.0.1", port)).await.map_err(unusable)?;
        let redirect = format!("http://{}/callback", listener.local_addr().map_err(unusable)?);
        let scopes = match &self.oauth.scopes[..] {
            [] => manager.select_initial_scopes(&[]).await,
            scopes => scopes.to_vec(),
        };
        let scopes: Vec<_> = scopes.iter().map(String::as_str).collect();
        match &self.oauth.client_id {
            Some(id) => {
                let mut app = OAuthClientConfig::new(id, &redirect);
                app.client_secret =
                    self.configured_secret().await.map_err(|error| error.message)?;
                manager.configure_client(app).map_err(failed)?;
            }
            None => {
                let app = manager.register_client("Haft", &redirect, &scopes).await;
                tokens.client_secret = app.map_err(failed)?.client_secret;
            }
        }
        manager.set_credential_store(tokens);
        let url = manager.get_authorization_url(&scopes).await.map_err(failed)?;
        // The server chose it, and a browser is about to open it.
        haft_net::check_url(&url).map_err(|why| format!("its login page can't be used: {why}."))?;

        let (sender, redirects) = mpsc::channel(1);
        let state = parameter(&url, "state");
        let callback = async move |uri: Uri| {
            let url = format!("http://127.0.0.1{uri}");
            // Any page can make the browser come here.
            if parameter(&url, "state") != state {
                return "This is not the login that Haft is waiting for.";
            }
            let _ = sender.try_send(url);
            "Haft has the answer. You can close this page."
        };
        let serving = axum::serve(listener, Router::new().route("/callback", get(callback)));
        let listener = AbortOnDropHandle::new(tokio::spawn(serving.into_future()));
        Ok(Login { url, manager, redirects, _listener: listener })
    }
}

impl Login {
    /// Waits for the address that the browser is sent back to.
    pub async fn redirect(&mut self) -> Option<String> {
        self.redirects.recv().await
    }

    /// Trades the code in that address for tokens, and keeps those in the state.
    pub async fn finish(self, redirect: &str) -> Result<(), String> {
        if let Some(error) = parameter(redirect, "error") {
            let why = parameter(redirect, "error_description").unwrap_or(error);
            return Err(format!(
                "the server refused the login: {}.",
                text::one_line(&text::clip(&why, 300))
            ));
        }
        let AuthorizationCallback { code, csrf_token, issuer, .. } =
            AuthorizationCallback::from_redirect_url(redirect.trim()).map_err(failed)?;
        let exchange =
            self.manager.exchange_code_for_token_with_issuer(&code, &csrf_token, issuer.as_deref());
        exchange.await.map(drop).map_err(failed)
    }
}
