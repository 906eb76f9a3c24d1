//! The `[http]` table.

use std::path::{Path, PathBuf};

use axum::http::Uri;
use haft_types::{OwnFiles, SecretRef, config::resolve_path};
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de::Error};

use super::tls::Tls;
use crate::ServeError;

#[derive(Clone, Debug, Default, Deserialize, PartialEq, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(rename = "http")]
pub struct HttpOptions {
    /// Where clients reach /mcp. It is tokens' audience, and needs `[auth]`.
    #[serde(deserialize_with = "url")]
    pub url: Option<String>,
    /// A proxy in front of Haft does the TLS. This needs `[auth]`.
    pub proxy: bool,
    /// The files with which Haft does the TLS itself.
    pub(super) tls: Option<TlsFiles>,
    /// Whether 2025 clients get sessions. The default is true on SQLite, and false on PostgreSQL.
    ///
    /// Only one process knows of a session.
    pub sessions: Option<bool>,
    /// Serve the console at /console.
    pub console: bool,
    /// The bearer token that /metrics wants.
    pub(super) metrics_token: Option<SecretRef>,
    /// Where relative paths start.
    #[serde(skip)]
    pub base: PathBuf,
}

#[derive(Clone, Debug, Deserialize, PartialEq, JsonSchema)]
#[serde(deny_unknown_fields)]
#[schemars(rename = "tls")]
pub(super) struct TlsFiles {
    /// A PEM file with the server's certificate chain.
    pub certificate: PathBuf,
    /// A PEM file with its private key.
    pub key: PathBuf,
    /// A PEM file of authorities. Each client then needs a certificate from one of them.
    pub client_ca: Option<PathBuf>,
}

fn url<'de, D: Deserializer<'de>>(from: D) -> Result<Option<String>, D::Error> {
    let url = String::deserialize(from)?;
    haft_net::check_url(&url).map_err(D::Error::custom)?;
    if url.contains(['?', '#', '"', '\\']) || !url.is_ascii() {
        return Err(D::Error::custom("this is a plain URL, such as \"https://haft.example/mcp\""));
    }
    Ok(Some(url))
}

/// A URL's scheme and authority, and its path.
pub(super) fn split(url: &str) -> (String, String) {
    let uri: Uri = url.parse().unwrap_or_default();
    let authority = uri.authority().map_or("", |authority| authority.as_str());
    (
        format!("{}://{authority}", uri.scheme_str().unwrap_or_default()),
        uri.path().trim_end_matches('/').into(),
    )
}

impl HttpOptions {
    /// The scheme and authority of its `url`.
    pub fn origin(&self) -> Option<String> {
        self.url.as_deref().map(|url| split(url).0)
    }

    /// Keeps tools from reading the secrets that it names, or changing whom it trusts.
    pub fn protect(&self, own: &mut OwnFiles) {
        self.metrics_token.iter().for_each(|token| token.protect(&self.base, own));
        if let Some(TlsFiles { certificate, key, client_ca }) = self.tls_files() {
            own.hide(&key);
            [certificate].iter().chain(&client_ca).for_each(|path| own.freeze(path));
        }
    }

    /// What is wrong with its certificate, its key or its token.
    pub async fn check(&self) -> Result<(), String> {
        if let Some(token) = &self.metrics_token {
            token
                .read(&self.base)
                .await
                .map_err(|why| format!("`http.metrics_token` can't be read: {why}"))?;
        }
        self.tls().map(drop).map_err(|error| error.to_string())
    }

    pub(super) fn tls(&self) -> Result<Option<Tls>, ServeError> {
        self.tls_files().map(Tls::new).transpose().map_err(ServeError::Tls)
    }

    fn tls_files(&self) -> Option<TlsFiles> {
        let files = self.tls.as_ref()?;
        let whole = |path: &Path| resolve_path(&self.base, path);
        Some(TlsFiles {
            certificate: whole(&files.certificate),
            key: whole(&files.key),
            client_ca: files.client_ca.as_deref().map(whole),
        })
    }
}
