//! A program's bytes, and the ways from those to machine code.

use std::{
    borrow::Cow,
    io::Read,
    sync::mpsc::{self, RecvTimeoutError},
    time::{Duration, Instant},
};

use flate2::bufread::GzDecoder;
use haft_types::{ByteSize, id};
use wasmtime::{Engine, component::Component};

use crate::preview1;

const REPORT_EVERY: Duration = Duration::from_secs(4);

/// The bytes of a component, or of a WASI preview 1 command.
pub struct Wasm {
    pub bytes: Cow<'static, [u8]>,
    /// `sha256:…` of the bytes.
    pub digest: String,
    /// It is known to link, and to describe itself the same whenever it has the same grants and settings.
    pub is_built_in: bool,
    /// The machine code that Haft's build made from the bytes, in gzip, or nothing.
    native: &'static [u8],
}

impl Wasm {
    pub fn new(bytes: Vec<u8>) -> Self {
        let digest = id::digest([&bytes[..]]);
        Self { digest, bytes: bytes.into(), is_built_in: false, native: &[] }
    }

    /// One of Haft's own plugins.
    ///
    /// # Safety
    ///
    /// `native` is run as it is. So it must be empty, or be what wasmtime compiled from `bytes`, in gzip.
    #[expect(unsafe_code)]
    pub unsafe fn built_in(digest: &str, bytes: &'static [u8], native: &'static [u8]) -> Self {
        Self { digest: digest.into(), bytes: bytes.into(), is_built_in: true, native }
    }

    pub fn is_component(&self) -> bool {
        !self.bytes.starts_with(preview1::MODULE)
    }

    /// Unpacks the machine code that it came with.
    pub(crate) fn native(&self) -> Option<impl Read> {
        (!self.native.is_empty()).then(|| GzDecoder::new(self.native))
    }

    /// Loads that code from memory. `None` if there is none, or it doesn't suit this engine or this processor.
    pub(crate) fn load_native(&self, engine: &Engine) -> Option<Component> {
        let mut artifact = Vec::new();
        self.native()?.read_to_end(&mut artifact).ok()?;
        #[expect(unsafe_code)]
        // SAFETY: whoever called `built_in` has promised that wasmtime made it.
        let loaded = unsafe { Component::deserialize(engine, artifact) };
        loaded
            .inspect_err(|error| tracing::debug!("the built-in code is of no use: {error:#}"))
            .ok()
    }

    /// Runs the compiler, and says so while it takes long.
    pub(crate) fn compile<T>(
        &self,
        compiler: impl FnOnce(&[u8]) -> wasmtime::Result<T>,
    ) -> wasmtime::Result<T> {
        let size = ByteSize(self.bytes.len() as u64);
        tracing::info!("compiling a plugin of {size}; later starts will be quick");
        let (_running, finished) = mpsc::channel::<()>();
        std::thread::spawn(move || {
            let started = Instant::now();
            while finished.recv_timeout(REPORT_EVERY) == Err(RecvTimeoutError::Timeout) {
                tracing::info!(
                    "still compiling the plugin of {size}, after {}s",
                    started.elapsed().as_secs()
                );
            }
        });
        compiler(&preview1::as_component(&self.bytes)?)
    }
}
