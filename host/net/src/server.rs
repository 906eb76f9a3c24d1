//! TLS for Haft's own port.

use std::path::Path;

use rustls::{
    RootCertStore, ServerConfig,
    pki_types::{PrivateKeyDer, pem::PemObject},
    server::WebPkiClientVerifier,
};

use crate::{certificates, provider, read};

/// With `client_ca`, a client needs a certificate from one of the authorities in that file.
pub fn server(
    certificate: &Path,
    key: &Path,
    client_ca: Option<&Path>,
) -> Result<ServerConfig, String> {
    let chain = certificates(certificate, "certificate")?;
    let bytes = read(key, "key")?;
    let private = match haft_types::text::decode(&bytes) {
        Some(pem) => PrivateKeyDer::from_pem_slice(pem.as_bytes()).ok(),
        None => PrivateKeyDer::try_from(bytes).ok(),
    };
    let private = private.ok_or_else(|| {
        format!(
            "{} holds no private key, or only one with a passphrase. Check `key`",
            key.display()
        )
    })?;
    let clients = match client_ca {
        Some(path) => {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(certificates(path, "client_ca")?);
            let verifier =
                WebPkiClientVerifier::builder_with_provider(roots.into(), provider()).build();
            verifier.map_err(|error| {
                format!("{} can't be used: {error}. Check `client_ca`", path.display())
            })?
        }
        None => WebPkiClientVerifier::no_client_auth(),
    };
    ServerConfig::builder_with_provider(provider())
        .with_safe_default_protocol_versions()
        .and_then(|builder| {
            builder.with_client_cert_verifier(clients).with_single_cert(chain, private)
        })
        .map_err(|error| {
            format!(
                "{} is not the key of the first certificate in {} ({error})",
                key.display(),
                certificate.display()
            )
        })
}
