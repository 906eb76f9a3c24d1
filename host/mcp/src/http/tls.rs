//! The server's side of TLS. Its files are read again when they change, as certificates are renewed.

use std::{path::PathBuf, sync::Arc, time::SystemTime};

use tokio_rustls::TlsAcceptor;

use super::options::TlsFiles;

pub(super) struct Tls {
    files: TlsFiles,
    changed: Vec<Option<SystemTime>>,
    acceptor: TlsAcceptor,
}

fn changed(files: &TlsFiles) -> Vec<Option<SystemTime>> {
    let modified = |path: &PathBuf| path.metadata().and_then(|file| file.modified()).ok();
    [&files.certificate, &files.key].into_iter().chain(&files.client_ca).map(modified).collect()
}

fn load(files: &TlsFiles) -> Result<TlsAcceptor, String> {
    let config = haft_net::server(&files.certificate, &files.key, files.client_ca.as_deref())?;
    Ok(Arc::new(config).into())
}

impl Tls {
    pub(super) fn new(files: TlsFiles) -> Result<Self, String> {
        Ok(Self { changed: changed(&files), acceptor: load(&files)?, files })
    }

    pub(super) fn acceptor(&mut self) -> TlsAcceptor {
        let now = changed(&self.files);
        if now != self.changed {
            self.changed = now;
            match load(&self.files) {
                Ok(acceptor) => self.acceptor = acceptor,
                Err(why) => tracing::warn!("the earlier certificate stays in use, as {why}"),
            }
        }
        self.acceptor.clone()
    }
}
