//! git's smart HTTP.

use std::{
    fs::File,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use haft_types::{SecretRef, SharedFences, config::resolve_path};
use ureq::{
    Agent, Body, RequestBuilder,
    http::{Response, Uri},
    tls::{PemItem, RootCerts, TlsConfig},
};

use super::{Connection, Table, protocol};

pub(super) struct Server {
    url: String,
    username: String,
    token: Option<SecretRef>,
    ca_file: Option<PathBuf>,
    base: PathBuf,
}

impl Server {
    pub(super) fn check(table: Table, base: &Path, fences: &SharedFences) -> Result<Self, String> {
        let uri: Uri = table.url.parse().map_err(|error| format!("`url` is not valid: {error}"))?;
        if uri.authority().is_none_or(|authority| authority.as_str().contains('@')) {
            return Err("`url` can't hold a name or a password. Use `username`, and a secret for \
                        `token`"
                .into());
        }
        if uri.scheme_str() == Some("http")
            && !matches!(uri.host(), Some("localhost" | "127.0.0.1" | "[::1]"))
        {
            return Err(
                "http:// would send the code and the token in the clear. Use https://".into()
            );
        }
        let ca_file = table.ca_file.map(|path| resolve_path(base, path));
        fences.change(|fences| {
            ca_file.iter().for_each(|path| fences.own.freeze(path));
            table.token.iter().for_each(|token| token.protect(base, &mut fences.own));
        });
        let username = table.username.unwrap_or_else(|| "x-access-token".into());
        Ok(Self {
            url: table.url.trim_end_matches('/').into(),
            username,
            token: table.token,
            ca_file,
            base: base.into(),
        })
    }

    pub(super) async fn authorization(&self) -> Result<Option<String>, String> {
        let Some(token) = &self.token else { return Ok(None) };
        Ok(Some(format!(
            "Basic {}",
            BASE64_STANDARD.encode(format!("{}:{}", self.username, token.read(&self.base).await?))
        )))
    }

    pub(super) fn connect(
        &self,
        authorization: Option<String>,
        time: Duration,
    ) -> Result<Session, String> {
        let roots = match &self.ca_file {
            None => RootCerts::PlatformVerifier,
            Some(path) => {
                let pem = std::fs::read(path)
                    .map_err(|error| format!("can't read {}: {error}", path.display()))?;
                let certificates = ureq::tls::parse_pem(&pem).filter_map(|item| {
                    if let Ok(PemItem::Certificate(certificate)) = item {
                        Some(certificate)
                    } else {
                        None
                    }
                });
                RootCerts::Specific(Arc::new(certificates.collect()))
            }
        };
        #[expect(
            deprecated,
            reason = "ring has no post-quantum key exchange, but builds in a fraction of aws-lc's \
                      time"
        )]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let tls = TlsConfig::builder()
            .root_certs(roots)
            .unversioned_rustls_crypto_provider(provider)
            .build();
        // A redirect would send the push somewhere that the operator didn't name.
        let config = Agent::config_builder()
            .tls_config(tls)
            .max_redirects(0)
            .http_status_as_error(false)
            .timeout_global(Some(time))
            .user_agent("git/haft");
        Ok(Session { agent: config.build().into(), url: self.url.clone(), authorization })
    }
}

pub(super) struct Session {
    agent: Agent,
    url: String,
    authorization: Option<String>,
}

impl Session {
    fn authorize<B>(&self, request: RequestBuilder<B>) -> RequestBuilder<B> {
        self.authorization
            .iter()
            .fold(request, |request, value| request.header("Authorization", value))
    }
}

fn body(response: Result<Response<Body>, ureq::Error>) -> Result<impl std::io::Read, String> {
    let response = response.map_err(|error| error.to_string())?;
    match response.status().as_u16() {
        200 => Ok(response.into_body().into_reader()),
        status @ (401 | 403) => Err(format!("it refused the token (HTTP {status})")),
        status @ 300..=399 => Err(format!(
            "it redirects elsewhere (HTTP {status}), so `push.url` needs its final address, which \
             may end in .git"
        )),
        status => Err(format!("it answered with HTTP {status}")),
    }
}

impl Connection for Session {
    fn advertisement(&mut self) -> Result<protocol::Advertised, String> {
        let request = self.agent.get(format!("{}/info/refs?service=git-receive-pack", self.url));
        protocol::read_advertisement(&mut body(self.authorize(request).call())?)
    }

    fn send(&mut self, request: File) -> Result<Vec<String>, String> {
        let post = self
            .agent
            .post(format!("{}/git-receive-pack", self.url))
            .content_type("application/x-git-receive-pack-request");
        protocol::read_lines(&mut body(
            self.authorize(post)
                .header("Accept", "application/x-git-receive-pack-result")
                .send(request),
        )?)
    }
}
