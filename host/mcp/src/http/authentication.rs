//! Who is calling, and MCP's answers for those who may not: RFC 6750 and RFC 9728.

use std::sync::{Arc, RwLock};

use axum::{
    http::{HeaderMap, HeaderValue, StatusCode, header, uri::Authority},
    response::{IntoResponse, Response},
};
use haft_auth::{Authenticator, Refusal};
use haft_dispatch::Dispatcher;
use haft_types::Caller;
use serde_json::json;

use super::{Listener, options};

pub(super) const METADATA: &str = "/.well-known/oauth-protected-resource";

pub enum Authentication {
    /// Everyone is this caller.
    Open(Arc<Caller>),
    /// A reload replaces it.
    Guarded(RwLock<Arc<Authenticator>>),
}

/// How clients address this server.
pub(super) struct Origin {
    url: Option<String>,
    scheme: &'static str,
}

impl Origin {
    pub(super) fn of(Listener { options, tls, .. }: &Listener) -> Self {
        Self {
            url: options.url.clone(),
            scheme: if tls.is_some() || options.proxy { "https" } else { "http" },
        }
    }

    fn url(&self, headers: &HeaderMap) -> String {
        self.url.clone().unwrap_or_else(|| {
            format!(
                "{}://{}/mcp",
                self.scheme,
                host(headers).as_ref().map_or("localhost", Authority::as_str)
            )
        })
    }
}

pub(super) fn host(headers: &HeaderMap) -> Option<Authority> {
    Authority::try_from(headers.get(header::HOST)?.as_bytes()).ok()
}

pub(super) fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

fn oauth_scopes(auth: &Authenticator) -> Vec<&str> {
    auth.issuers().flat_map(|issuer| &issuer.oauth_scopes).map(String::as_str).collect()
}

impl Authentication {
    pub fn guarded(auth: Authenticator) -> Self {
        Self::Guarded(RwLock::new(auth.into()))
    }

    pub fn replace(&self, mut auth: Authenticator) {
        if let Self::Guarded(current) = self {
            let mut current = haft_types::write_lock(current);
            auth.inherit(&current);
            *current = auth.into();
        }
    }

    /// Returns once the token no longer stands for `caller`.
    pub(super) async fn lapse(self: Arc<Self>, token: String, caller: Arc<Caller>) {
        loop {
            tokio::time::sleep(std::time::Duration::from_secs(1)).await;
            if let Ok(auth) = self.auth()
                && !auth.identify(&token).await.is_ok_and(|now| now == caller)
            {
                return;
            }
        }
    }

    fn auth(&self) -> Result<Arc<Authenticator>, Arc<Caller>> {
        match self {
            Self::Open(caller) => Err(caller.clone()),
            Self::Guarded(auth) => Ok(haft_types::read_lock(auth).clone()),
        }
    }

    pub(super) async fn admit(
        &self,
        headers: &HeaderMap,
        origin: &Origin,
        dispatcher: &Dispatcher,
    ) -> Result<Arc<Caller>, Response> {
        let auth = match self.auth() {
            Ok(auth) => auth,
            Err(caller) => return Ok(caller),
        };
        let refuse =
            |status, code, why: &str| refusal(&auth, &origin.url(headers), status, code, why);
        let Some(token) = bearer(headers) else {
            return Err(refuse(
                StatusCode::UNAUTHORIZED,
                None,
                "send a token, as `Authorization: Bearer TOKEN`",
            ));
        };
        let has_role = |caller: &Caller| {
            caller.role.as_ref().is_some_and(|role| dispatcher.registry().roles.contains_key(role))
        };
        let forbid = |why: &str| refuse(StatusCode::FORBIDDEN, Some("insufficient_scope"), why);
        match auth.identify(token).await {
            Ok(caller) if has_role(&caller) => Ok(caller),
            Ok(_) => Err(forbid("the token's role no longer exists. Ask the operator for another")),
            Err(Refusal::Forbidden(why)) => Err(forbid(&why)),
            Err(Refusal::Invalid(why)) => {
                Err(refuse(StatusCode::UNAUTHORIZED, Some("invalid_token"), &why))
            }
            Err(Refusal::Unavailable(why)) => Err((
                StatusCode::SERVICE_UNAVAILABLE,
                [(header::RETRY_AFTER, "5")],
                format!("Try again: {why}.\n"),
            )
                .into_response()),
        }
    }

    pub(super) fn metadata(&self, headers: &HeaderMap, origin: &Origin) -> Response {
        let Ok(auth) = self.auth() else {
            return (StatusCode::NOT_FOUND, "This server needs no token.\n").into_response();
        };
        let mut metadata = json!({ "resource": origin.url(headers), "resource_name": "Haft", "bearer_methods_supported": ["header"] });
        let servers = auth.issuers().map(|issuer| &*issuer.url).collect();
        // The RFC has an empty list left out.
        for (key, list) in
            [("authorization_servers", servers), ("scopes_supported", oauth_scopes(&auth))]
        {
            if !list.is_empty() {
                metadata[key] = list.into();
            }
        }
        (
            [
                (header::CONTENT_TYPE, "application/json"),
                (header::ACCESS_CONTROL_ALLOW_ORIGIN, "*"),
            ],
            metadata.to_string(),
        )
            .into_response()
    }
}

/// A request with no token gets no error code.
fn refusal(
    auth: &Authenticator,
    url: &str,
    status: StatusCode,
    code: Option<&str>,
    why: &str,
) -> Response {
    tracing::debug!("a request was refused: {why}");
    let (origin, path) = options::split(url);
    let scopes = oauth_scopes(auth).join(" ");
    let parameters = [
        ("error", code.map(String::from)),
        (
            "error_description",
            code.map(|_| {
                why.replace(|c: char| !matches!(c, ' '..='~') || matches!(c, '"' | '\\'), "?")
            }),
        ),
        ("scope", Some(scopes).filter(|scopes| !scopes.is_empty())),
        ("resource_metadata", Some(format!("{origin}{METADATA}{path}"))),
    ];
    let each =
        parameters.into_iter().filter_map(|(name, value)| Some(format!("{name}=\"{}\"", value?)));
    let challenge =
        HeaderValue::try_from(format!("Bearer {}", each.collect::<Vec<_>>().join(", ")));
    let headers = [
        (header::WWW_AUTHENTICATE, challenge.unwrap_or(HeaderValue::from_static("Bearer"))),
        (header::CONTENT_TYPE, HeaderValue::from_static("application/json")),
    ];
    (
        status,
        headers,
        json!({ "error": code.unwrap_or("unauthorized"), "error_description": why }).to_string(),
    )
        .into_response()
}
