//! A server on Streamable HTTP.

mod client;
mod login;
mod tokens;

use std::{
    collections::HashMap,
    error::Error,
    fmt,
    path::{Path, PathBuf},
    sync::Arc,
};

use haft_capability::Context;
use haft_net::{Network, Trust};
use haft_store::Store;
use haft_types::{
    Code, SecretRef, SecretText, ToolError,
    config::{ConfigError, Node},
    id, redact, text,
};
use reqwest::header::{AUTHORIZATION, HeaderName, HeaderValue};
use rmcp::{
    RoleClient, ServiceError,
    service::ClientInitializeError,
    transport::{
        StreamableHttpClientTransport, Transport,
        auth::{AuthClient, AuthorizationManager, OAuthClientConfig},
        streamable_http_client::{StreamableHttpClientTransportConfig, StreamableHttpError},
    },
};
use schemars::JsonSchema;
use serde::Deserialize;
use url::Url;

pub use self::login::Login;
pub(crate) use self::tokens::LoginTables;
use self::{client::Client, tokens::Tokens};
use crate::table::Table;

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "server_oauth")]
pub(crate) struct OAuthTable {
    /// The id of an app that you registered. Without it, Haft registers itself.
    client_id: Option<String>,
    /// That app's secret, if it has one.
    client_secret: Option<SecretRef>,
    /// The scopes to ask for. The default is those that the server names.
    scopes: Vec<String>,
    /// The port in the redirect URL, `http://127.0.0.1:PORT/callback`. The default is any free one.
    #[schemars(range(min = 1))]
    port: Option<u16>,
}

pub(crate) struct Remote {
    name: String,
    url: SecretText,
    headers: Vec<(HeaderName, SecretText)>,
    trust: Trust,
    networks: Vec<Network>,
    proxy: Option<String>,
    oauth: OAuthTable,
    base: PathBuf,
    store: Option<Store>,
    realm: String,
}

impl Remote {
    pub(crate) fn parse(
        name: &str,
        url: &Node<'_>,
        node: &Node<'_>,
        table: &Table,
        base: &Path,
        context: &Context<'_>,
    ) -> Result<Self, ConfigError> {
        let remote = Self {
            name: name.into(),
            url: SecretText::parse(url)?,
            headers: haft_net::headers(node)?,
            trust: Trust::new(table.ca_file.clone(), base, &context.fences),
            networks: table.networks.clone(),
            proxy: table.proxy.clone(),
            oauth: table.oauth.clone(),
            base: base.into(),
            store: context.store.clone(),
            realm: context.realm.clone(),
        };
        if let Some(plain) = remote.url.plain() {
            remote.check_url(plain).map_err(|why| url.error(why))?;
        }
        if let Some(proxy) = &remote.proxy {
            haft_net::proxy(proxy).map_err(|why| node.error_at("proxy", why))?;
        }
        if remote.oauth.client_secret.is_some() && remote.oauth.client_id.is_none() {
            return Err(node.error_at("oauth", "`client_secret` needs its `client_id`"));
        }
        if remote.has_own_key() && node.get("oauth").is_some() {
            let why = "an Authorization header takes the place of a login. Remove one of the two";
            return Err(node.error_at("oauth", why));
        }
        context.fences.change(|fences| {
            for secret in remote.secrets().chain(&remote.oauth.client_secret) {
                secret.protect(base, &mut fences.own);
            }
        });
        Ok(remote)
    }

    /// Those that go with each request.
    fn secrets(&self) -> impl Iterator<Item = &SecretRef> {
        let values = self.headers.iter().map(|(_, value)| value);
        values.chain([&self.url]).flat_map(|value| &value.secret)
    }

    fn has_own_key(&self) -> bool {
        self.headers.iter().any(|(name, _)| name == AUTHORIZATION)
    }

    fn check_url(&self, text: &str) -> Result<Url, String> {
        let url =
            Url::parse(text.trim()).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or("this is a URL such as \"https://wiki.example/mcp\"")?;
        if url.authority().contains('@') {
            return Err("a URL can't hold a name or a password. Send them in \
                        `headers.Authorization`, as a secret with prefix = \"Basic \""
                .into());
        }
        if self.secrets().next().is_some() {
            haft_net::check_url(url.as_str())?;
        }
        Ok(url)
    }

    fn unusable(&self, what: &str, why: &str) -> ToolError {
        ToolError::unavailable(format!(
            "the {what} of the server `{}` can't be used: {}.",
            self.name,
            why.trim_end_matches('.')
        ))
    }

    /// Its URL, and a client that can reach that and its login's servers, and no private address else.
    async fn client(&self) -> Result<(Url, Client), ToolError> {
        let url = self.url.read(&self.base).await.and_then(|text| self.check_url(&text));
        let url = url.map_err(|why| self.unusable("`url`", &why))?;
        let mut networks = self.networks.clone();
        networks.extend(url.host().and_then(|host| Network::named_by(&host)));
        let client = Client::new(&self.trust, networks, self.proxy.as_deref())
            .map_err(|why| self.unusable("connection", &why))?;
        client.check(&url).await.map_err(|error| ToolError {
            code: error.code,
            ..self.unusable("`url`", &error.message)
        })?;
        Ok((url, client))
    }

    /// Where its login is kept. Another URL has another, so a token never goes to a server that didn't issue it.
    fn tokens(&self, url: &Url) -> Option<Tokens> {
        let key = id::digest([serde_json::json!([self.realm, self.name, url.as_str()])
            .to_string()
            .as_bytes()]);
        let store = self.store.clone().filter(|_| !self.has_own_key())?;
        Some(Tokens { store, key, client_secret: None })
    }

    async fn configured_secret(&self) -> Result<Option<String>, ToolError> {
        let Some(secret) = &self.oauth.client_secret else { return Ok(None) };
        let read = secret.read(&self.base).await;
        read.map(Some).map_err(|why| self.unusable("`oauth.client_secret`", &why))
    }

    /// What adds the login's token to requests and renews it, if there is a login.
    async fn manager(&self, url: &Url, client: &Client) -> Result<AuthorizationManager, ToolError> {
        let failed = |error: rmcp::transport::AuthError| self.unusable("login", &error.to_string());
        let http = Arc::new(client.clone());
        let mut manager = AuthorizationManager::new_with_oauth_http_client(url.as_str(), http)
            .await
            .map_err(failed)?;
        let Some(mut tokens) = self.tokens(url) else { return Ok(manager) };
        let Some(kept) = tokens.read().await.map_err(failed)? else { return Ok(manager) };
        tokens.client_secret = kept.client_secret.clone();
        manager.set_credential_store(tokens);
        if !manager.initialize_from_store().await.map_err(failed)? {
            let why = format!("the server has another issuer now. Run `haft login {}`", self.name);
            return Err(self.unusable("login", &why));
        }
        let mut app = OAuthClientConfig::new(kept.credentials.client_id, url.as_str());
        app.client_secret = self.configured_secret().await?.or(kept.client_secret);
        manager.configure_client(app).map_err(failed)?;
        Ok(manager)
    }

    pub(crate) async fn transport(&self) -> Result<impl Transport<RoleClient> + use<>, ToolError> {
        let (url, client) = self.client().await?;
        let mut headers = HashMap::new();
        for (name, value) in &self.headers {
            let unusable = |why: &str| self.unusable(&format!("header {name}"), why);
            let value = value.read(&self.base).await.map_err(|why| unusable(&why))?;
            let mut value = HeaderValue::from_str(value.trim())
                .map_err(|_| unusable("it has a character that no header can"))?;
            value.set_sensitive(true);
            headers.insert(name.clone(), value);
        }
        let manager = self.manager(&url, &client).await?;
        let config =
            StreamableHttpClientTransportConfig::with_uri(url.as_str()).custom_headers(headers);
        Ok(StreamableHttpClientTransport::with_client(
            AuthClient::new(client.http, manager),
            config,
        ))
    }

    /// The error for a request that failed on its way.
    pub(crate) fn explain(&self, error: &ServiceError) -> ToolError {
        let message = self.trouble(error);
        let was_not_sent = is_refusal(error)
            || http_errors(error).any(|error| {
                matches!(error, StreamableHttpError::Client(error) if error.is_connect())
                    || matches!(error, StreamableHttpError::Auth(_))
            });
        match was_not_sent {
            true => ToolError::unavailable(message),
            false => ToolError::lost_answer(Code::Unavailable, &message, ""),
        }
    }

    /// Says what went wrong, and what to do.
    pub(crate) fn trouble(&self, error: &(dyn Error + 'static)) -> String {
        let name = &self.name;
        if is_refusal(error) && self.has_own_key() {
            return format!(
                "the server `{name}` refused its key. The operator must check `headers`."
            );
        }
        if is_refusal(error) {
            return format!(
                "the server `{name}` needs a login. The operator must run `haft login {name}`."
            );
        }
        let cause = causes(error).last().unwrap_or(error).to_string();
        let cause = text::one_line(&text::clip(&redact::text(&cause), 300));
        format!("the request to the server `{name}` failed ({cause}).")
    }
}

/// An error, and each one that led to it.
fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |&error| {
        // These three don't give their causes as sources.
        match (error.downcast_ref(), error.downcast_ref()) {
            (Some(ClientInitializeError::LegacyFallbackFailed { fallback, .. }), _) => {
                Some(&**fallback)
            }
            (Some(ClientInitializeError::TransportError { error, .. }), _) => Some(&*error.error),
            (_, Some(StreamableHttpError::<reqwest::Error>::Client(error))) => Some(error),
            _ => error.source(),
        }
    })
}

fn http_errors<'a>(
    error: &'a (dyn Error + 'static),
) -> impl Iterator<Item = &'a StreamableHttpError<reqwest::Error>> {
    causes(error).filter_map(|error| error.downcast_ref())
}

/// Whether the server answered 401, or wants another scope.
pub(crate) fn is_refusal(error: &(dyn Error + 'static)) -> bool {
    http_errors(error).any(|error| match error {
        StreamableHttpError::UnexpectedServerResponse(what) => what.starts_with("HTTP 401"),
        error => error.auth_challenge().is_some(),
    })
}

impl fmt::Display for Remote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.url.fmt(f)
    }
}
