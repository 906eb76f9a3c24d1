//! What an account signs in with. None of it reaches a plugin.

use std::time::{Duration, Instant};

use haft_types::{
    SecretRef, ToolError,
    config::{ConfigError, Node},
    id, text,
};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::sync::Mutex;

use super::{Account, Provider};
use crate::{Setup, store::NoteStore};

const ISSUER_TIMEOUT: Duration = Duration::from_secs(20);

/// A token is renewed this long before it expires.
const MARGIN: Duration = Duration::from_secs(60);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "oauth")]
pub(super) struct OAuth {
    /// The issuer's token endpoint. The default is the provider's.
    token_url: Option<String>,
    /// For Microsoft: the organisation's id or domain, which an app for one organisation needs.
    tenant: Option<String>,
    /// The OAuth client's id.
    client_id: String,
    /// Its secret, if it has one.
    client_secret: Option<SecretRef>,
    /// The refresh token. If the issuer replaces it, the new one is kept in the state.
    refresh_token: SecretRef,
    /// The OAuth scopes to ask for, with spaces between them.
    scope: Option<String>,
}

impl OAuth {
    /// Where tokens are renewed.
    fn url(&self, provider: Option<&Provider>) -> Result<String, &'static str> {
        let tenant = self.tenant.as_deref();
        let is_plain = |c: char| c.is_ascii_alphanumeric() || c == '-' || c == '.';
        if tenant.is_some_and(|tenant| {
            !tenant.starts_with(char::is_alphanumeric) || !tenant.chars().all(is_plain)
        }) {
            return Err(
                "`tenant` is the organisation's id or its domain, such as \"corp.example\"",
            );
        }
        let preset = provider.and_then(|provider| provider.token_url(tenant));
        match (self.token_url.clone(), preset, tenant) {
            (Some(url), _, None) | (None, Some(url), _) => Ok(url),
            (None, None, None) => Err("missing key `token_url`"),
            (.., Some(_)) => Err("`tenant` is for provider = \"outlook\", in place of `token_url`"),
        }
    }
}

enum Method {
    Password(SecretRef),
    Token(SecretRef),
    Refresh { oauth: Box<OAuth>, url: String, current: Mutex<Option<(String, Instant)>> },
}

pub(crate) struct Login {
    pub username: String,
    method: Method,
    hint: Option<&'static str>,
}

pub(crate) struct Credential {
    pub secret: String,
    pub is_token: bool,
}

impl Credential {
    /// The SASL mechanism, and its first response.
    pub(crate) fn sasl(&self, username: &str) -> (&'static str, String) {
        use base64::prelude::*;
        let (mechanism, response) = match self.is_token {
            true => ("XOAUTH2", format!("user={username}\x01auth=Bearer {}\x01\x01", self.secret)),
            false => ("PLAIN", format!("\0{username}\0{}", self.secret)),
        };
        (mechanism, BASE64_STANDARD.encode(response))
    }
}

impl Login {
    pub(super) fn check(
        node: &Node<'_>,
        username: String,
        token: Option<SecretRef>,
        oauth: Option<OAuth>,
        provider: Option<&Provider>,
        setup: &Setup,
    ) -> Result<Self, ConfigError> {
        // Parsed apart, as serde's message would repeat a password that was written out.
        let password = node.get("password").map(|password| {
            password.parse::<SecretRef>().map_err(|_| ConfigError {
                message: "a mailbox's `password` is never written in the config. Write { env = \
                          \"NAME\" }, { file = \"PATH\" } or { command = [\"…\"] }"
                    .into(),
                span: None,
            })
        });
        let method = match (password.transpose()?, token, oauth) {
            (Some(password), None, None) => Method::Password(password),
            (None, Some(token), None) => Method::Token(token),
            (None, None, Some(oauth)) => {
                let url = oauth.url(provider).map_err(|why| node.error_at("oauth", why))?;
                haft_net::check_url(&url).map_err(|why| node.error_at("oauth", why))?;
                Method::Refresh { oauth: oauth.into(), url, current: Mutex::default() }
            }
            _ => {
                return Err(node.error(
                    "a mailbox has exactly one of `password`, `token` and `oauth`. For example: \
                     password = { env = \"MAIL_PASSWORD\" }",
                ));
            }
        };
        let secrets = match &method {
            Method::Password(secret) | Method::Token(secret) => vec![secret],
            Method::Refresh { oauth, .. } => {
                oauth.client_secret.iter().chain([&oauth.refresh_token]).collect()
            }
        };
        setup.fences.change(|fences| {
            secrets.iter().for_each(|secret| secret.protect(&setup.base, &mut fences.own))
        });
        Ok(Self { username, method, hint: provider.map(|provider| provider.sign_in) })
    }
}

impl Account {
    /// Read afresh for each connection, so that a changed password is picked up.
    pub(crate) async fn credential(&self) -> Result<Credential, ToolError> {
        let (what, secret) = match &self.login.method {
            Method::Password(secret) => ("password", secret.read(&self.setup.base).await),
            Method::Token(secret) => ("token", secret.read(&self.setup.base).await),
            Method::Refresh { oauth, url, current } => {
                let mut current = current.lock().await;
                let token = match current.clone().filter(|(_, until)| Instant::now() < *until) {
                    Some(valid) => Ok(valid),
                    None => self.renew(oauth, url).await,
                };
                *current = token.clone().ok();
                ("token", token.map(|(token, _)| token))
            }
        };
        let secret = secret.and_then(|secret| match secret.contains(['\r', '\n', '\0']) {
            true => Err("it has more than one line".into()),
            false => Ok(secret),
        });
        let secret = secret.map_err(|why| {
            ToolError::unavailable(format!(
                "there is no {what} for the mailbox `{}`: {why}.",
                self.name
            ))
        })?;
        Ok(Credential { secret, is_token: what == "token" })
    }

    /// For a server that refused the credential. A token that the host keeps is dropped, and the next try gets a new one.
    pub(crate) async fn refused(
        &self,
        credential: &Credential,
        protocol: &str,
        said: &str,
    ) -> ToolError {
        if let Method::Refresh { current, .. } = &self.login.method {
            *current.lock().await = None;
        }
        let what = if credential.is_token { "token" } else { "password" };
        ToolError::unavailable(format!(
            "the {protocol} server refused the {what} for {} ({}). The operator must check it; \
             `haft mail test` shows more.{}",
            self.login.username,
            text::clip(&said.replace(&credential.secret, "…"), 200),
            self.login.hint.map(|hint| format!(" {hint}")).unwrap_or_default()
        ))
    }

    /// Whether a refused sign-in is worth one more try.
    pub(crate) async fn has_cached_token(&self) -> bool {
        matches!(&self.login.method, Method::Refresh { current, .. } if current.lock().await.is_some())
    }

    /// Some issuers replace the refresh token at each use, so the latest is kept in the state.
    async fn renew(&self, oauth: &OAuth, url: &str) -> Result<(String, Instant), String> {
        let configured = oauth.refresh_token.read(&self.setup.base).await?;
        let store = self.setup.store.as_ref();
        let key = id::digest([url.as_bytes(), configured.as_bytes()]);
        let renewed = match store {
            Some(store) => store.renewed_token(&key).await.map_err(|error| error.to_string())?,
            None => None,
        };
        let mut issued = Err(String::new());
        for refresh_token in renewed.into_iter().chain([configured]) {
            issued = self.ask_issuer(oauth, url, refresh_token).await;
            if issued.is_ok() {
                break;
            }
        }
        let issued = issued?;
        if let Some((store, token)) = store.zip(issued.refresh_token) {
            store.keep_renewed_token(&key, &token).await.map_err(|error| error.to_string())?;
        }
        // Some issuers write the number as a string.
        let seconds =
            issued.expires_in.as_u64().or_else(|| issued.expires_in.as_str()?.parse().ok());
        let lasts = Duration::from_secs(seconds.unwrap_or(600).min(86_400));
        haft_types::redact::remember(&issued.access_token);
        Ok((issued.access_token, Instant::now() + lasts.saturating_sub(MARGIN)))
    }

    async fn ask_issuer(
        &self,
        oauth: &OAuth,
        url: &str,
        refresh_token: String,
    ) -> Result<Issued, String> {
        let mut form = vec![
            ("grant_type", "refresh_token".into()),
            ("client_id", oauth.client_id.clone()),
            ("refresh_token", refresh_token.clone()),
        ];
        form.extend(oauth.scope.clone().map(|scope| ("scope", scope)));
        if let Some(secret) = &oauth.client_secret {
            form.push(("client_secret", secret.read(&self.setup.base).await?));
        }
        let agent = self.trust.http(ISSUER_TIMEOUT)?;
        let address = url.to_owned();
        let post = move || {
            agent
                .post(address)
                .send_form(form)?
                .into_body()
                .into_with_config()
                .limit(1 << 20)
                .read_to_string()
        };
        let body = tokio::task::spawn_blocking(post).await.map_err(|error| error.to_string())?;
        let body = body.map_err(|error| format!("{url} can't be reached: {error}"))?;
        serde_json::from_str(&body).map_err(|_| {
            let answer: serde_json::Value = serde_json::from_str(&body).unwrap_or_default();
            let error = text::clip(answer["error"].as_str().unwrap_or("no token"), 60);
            let said = answer["error_description"].as_str().unwrap_or_default();
            let next = match said.contains("AADSTS50194") {
                true => "The app is for one organisation, so the operator must name that as `oauth.tenant`",
                false => "The operator must check `oauth`, and may need a new refresh token",
            };
            // A token that the issuer handed out is no secret that Haft has read.
            let said = text::one_line(&said.replace(&refresh_token, "…"));
            let said = if said.is_empty() { said } else { format!(" ({})", text::clip(&said, 300)) };
            format!("{url} answered with {error}{said}. {next}")
        })
    }
}

#[derive(Deserialize)]
struct Issued {
    access_token: String,
    #[serde(default)]
    expires_in: serde_json::Value,
    refresh_token: Option<String>,
}
