//! A plugin's `source`, and its bytes.

use std::path::{Path, PathBuf};

use haft_packages::{CHANGED, Downloads, Lock, MAX_WASM, Pin, Remote};
use haft_sandbox::Wasm;
use haft_types::{config::resolve_path, text};

use crate::builtin;

pub struct Origin<'a> {
    pub source: &'a str,
    /// Where a relative path starts.
    pub base: &'a Path,
}

impl Origin<'_> {
    pub fn is_builtin(&self) -> bool {
        self.source.starts_with("builtin:")
    }

    pub fn is_remote(&self) -> bool {
        self.source.contains("://")
    }

    pub fn file(&self) -> Option<PathBuf> {
        (!self.is_builtin() && !self.is_remote()).then(|| resolve_path(self.base, self.source))
    }

    pub fn pin<'a>(&self, name: &str, lock: &'a Lock) -> Option<&'a Pin> {
        let real =
            |origin: &Origin<'_>| origin.file().map(|file| file.canonicalize().unwrap_or(file));
        let file = real(self);
        lock.pin_for(name, |source| {
            source == self.source || (file.is_some() && real(&Origin { source, ..*self }) == file)
        })
    }

    /// What is there now, whatever the lock says.
    pub async fn latest(&self) -> Result<Wasm, String> {
        if let Some(name) = self.source.strip_prefix("builtin:") {
            return builtin::get(name).unwrap_or_else(|| {
                Err(format!(
                    "there is no built-in plugin `{name}`. {}",
                    text::suggest(name, builtin::names())
                ))
            });
        }
        let Some(file) = self.file() else { return self.fetch(None).await };
        let unreadable = |error| match builtin::get(self.source) {
            Some(_) => format!(
                "can't read {}: {error}. Did you mean `builtin:{}`?",
                file.display(),
                self.source
            ),
            None => format!("can't read {}: {error}. Check `source`", file.display()),
        };
        let metadata = file.metadata().map_err(unreadable)?;
        if !metadata.is_file() || metadata.len() > MAX_WASM.0 {
            return Err(format!(
                "{} is not a file of at most {MAX_WASM}. Check `source`",
                file.display()
            ));
        }
        std::fs::read(&file).map(Wasm::new).map_err(unreadable)
    }

    /// What may be loaded for the plugin `name`.
    pub async fn accepted(
        &self,
        name: &str,
        lock: &Lock,
        downloads: &Downloads,
    ) -> Result<Wasm, String> {
        let pin = self.pin(name, lock);
        if !self.is_remote() {
            let wasm = self.latest().await?;
            return if pin.is_some_and(|pin| pin.digest != wasm.digest) {
                Err(CHANGED.into())
            } else {
                Ok(wasm)
            };
        }
        Remote::parse(self.source)?;
        let pin = pin.ok_or_else(|| {
            format!(
                "haft.lock doesn't pin {}. To look at it and accept it, run `haft update {name}`",
                self.source
            )
        })?;
        if let Some(wasm) =
            downloads.get(&pin.digest).map(Wasm::new).filter(|wasm| wasm.digest == pin.digest)
        {
            return Ok(wasm);
        }
        let wasm = self.fetch(Some(pin.digest.clone())).await?;
        downloads.put(&wasm.bytes).unwrap_or_else(|why| tracing::warn!("{why}"));
        Ok(wasm)
    }

    async fn fetch(&self, digest: Option<String>) -> Result<Wasm, String> {
        let remote = Remote::parse(self.source)?;
        tracing::info!("fetching {}", self.source);
        let fetched = tokio::task::spawn_blocking(move || remote.fetch(digest.as_deref())).await;
        fetched.map_err(|error| error.to_string())?.map(Wasm::new)
    }
}
