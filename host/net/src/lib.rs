//! Verified TLS, for every capability that reaches a server, and for Haft's own [`server`].
//!
//! A [`Trust`] says whose certificates to believe, and makes clients that believe only those.
//! There is no way to turn verification off. [`Reachable`] says where a name may lead, and [`Hosts`]
//! which names a container may reach.
//!
//! ```no_run
//! # fn example() -> Result<(), String> {
//! let agent = haft_net::Trust::default().http(std::time::Duration::from_secs(10))?;
//! # Ok(()) }
//! ```

mod hosts;
mod network;
mod server;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use haft_types::{
    SecretText, SharedFences,
    config::{ConfigError, Node, resolve_path},
};
pub use hosts::{Greeting, Hosts, has_one_owner};
pub use network::{Network, Reachable, Resolver, system_resolver};
use rustls::{
    ClientConfig, RootCertStore,
    crypto::CryptoProvider,
    pki_types::{CertificateDer, pem::PemObject},
};
use rustls_platform_verifier::BuilderVerifierExt;
pub use server::server;
pub use ureq::Agent;
use ureq::{
    config::ConfigBuilder,
    http::{HeaderName, Uri},
    tls::{Certificate, RootCerts, TlsConfig},
    typestate::AgentScope,
};

/// The system's certificate authorities, or only those in one file.
#[derive(Clone, Default)]
pub struct Trust {
    ca_file: Option<PathBuf>,
}

impl Trust {
    /// From a config's `ca_file`, which no tool may then change.
    pub fn new(ca_file: Option<PathBuf>, base: &Path, fences: &SharedFences) -> Self {
        let ca_file = ca_file.map(|path| resolve_path(base, path));
        fences.change(|fences| ca_file.iter().for_each(|path| fences.own.freeze(path)));
        Self { ca_file }
    }

    pub fn tls(&self) -> Result<Arc<ClientConfig>, String> {
        let builder = ClientConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .map_err(|error| error.to_string())?;
        let builder = match self.authorities()? {
            Some(certificates) => {
                let mut roots = RootCertStore::empty();
                roots.add_parsable_certificates(certificates);
                builder.with_root_certificates(roots)
            }
            None => builder.with_platform_verifier().map_err(|error| {
                format!("the system's certificates can't be read ({error}). Set `ca_file`")
            })?,
        };
        Ok(Arc::new(builder.with_no_client_auth()))
    }

    /// A blocking client. It follows no redirect, which would lead where the operator didn't say.
    pub fn http(&self, timeout: Duration) -> Result<Agent, String> {
        Ok(self.http_config()?.timeout_global(Some(timeout)).build().into())
    }

    pub fn http_config(&self) -> Result<ConfigBuilder<AgentScope>, String> {
        let roots = self.authorities()?.map_or(RootCerts::PlatformVerifier, |certificates| {
            let owned = certificates.iter().map(|der| Certificate::from_der(der).to_owned());
            RootCerts::Specific(Arc::new(owned.collect()))
        });
        let tls = TlsConfig::builder()
            .root_certs(roots)
            .unversioned_rustls_crypto_provider(provider())
            .build();
        Ok(Agent::config_builder()
            .tls_config(tls)
            .max_redirects(0)
            .http_status_as_error(false)
            .user_agent("haft"))
    }

    fn authorities(&self) -> Result<Option<Vec<CertificateDer<'static>>>, String> {
        self.ca_file.as_deref().map(|path| certificates(path, "ca_file")).transpose()
    }
}

/// `key` is the config's key for the file.
fn certificates(path: &Path, key: &str) -> Result<Vec<CertificateDer<'static>>, String> {
    let bytes = read(path, key)?;
    let certificates: Vec<_> = match haft_types::text::decode(&bytes) {
        Some(pem) => CertificateDer::pem_slice_iter(pem.as_bytes()).flatten().collect(),
        // Windows exports DER, which starts with a sequence.
        None if bytes.starts_with(&[0x30]) => vec![bytes.into()],
        None => Vec::new(),
    };
    if certificates.is_empty() {
        return Err(format!("{} holds no certificate. Check `{key}`", path.display()));
    }
    Ok(certificates)
}

fn read(path: &Path, key: &str) -> Result<Vec<u8>, String> {
    std::fs::read(path)
        .map_err(|error| format!("can't read {}: {error}. Check `{key}`", path.display()))
}

#[expect(
    deprecated,
    reason = "ring has no post-quantum key exchange, but builds in a fraction of aws-lc's time"
)]
fn provider() -> Arc<CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

/// Refuses a URL that would give a secret away: by holding it, or by sending it in the clear.
pub fn check_url(url: &str) -> Result<(), String> {
    let uri: Uri = url.parse().map_err(|error| format!("this is not a URL: {error}"))?;
    if uri.authority().is_some_and(|authority| authority.as_str().contains('@')) {
        return Err("a URL can't hold a name or a password. Give them their own keys".into());
    }
    match (uri.scheme_str(), uri.host()) {
        (Some("https"), _) | (Some("http"), Some("localhost" | "127.0.0.1" | "[::1]")) => Ok(()),
        (Some("http"), _) => Err("http:// would send secrets in the clear. Use https://".into()),
        _ => Err("the URL must start with https://".into()),
    }
}

/// Reads a table's `headers`.
pub fn headers(table: &Node<'_>) -> Result<Vec<(HeaderName, SecretText)>, ConfigError> {
    let mut headers = Vec::new();
    for (name, node) in table.get("headers").map(|all| all.entries()).unwrap_or_default() {
        let name: HeaderName =
            name.parse().map_err(|_| node.error("this can't be the name of a header"))?;
        let value = SecretText::parse(&node)?;
        let words = ["auth", "key", "token", "secret", "cookie"];
        if value.secret.is_none() && words.iter().any(|word| name.as_str().contains(word)) {
            return Err(node.error(
                "this looks like a secret, which the config never holds. Write { env = \"NAME\", \
                 prefix = \"Bearer \" }",
            ));
        }
        headers.push((name, value));
    }
    Ok(headers)
}

/// Checks a table's `proxy`.
pub fn proxy(url: &str) -> Result<ureq::Proxy, &'static str> {
    let is_plain = url.starts_with("http") && !url.contains('@');
    ureq::Proxy::new(url).ok().filter(|_| is_plain).ok_or(
        "this is an http:// or https:// URL with no password, such as \
         \"http://proxy.example:3128\"",
    )
}
