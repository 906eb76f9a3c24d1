//! A guest's stdout and stderr: the start and the end are kept, for the trace.

use std::{
    io,
    pin::Pin,
    sync::{Arc, Mutex, MutexGuard},
    task::{Context, Poll},
};

use bytes::Bytes;
use haft_types::{ByteSize, redact};
use serde::Serialize;
use wasmtime_wasi::{
    cli::{IsTerminal, StdoutStream},
    p2::{OutputStream, Pollable, StreamError},
};

/// Bytes kept from each end of each stream.
const KEPT: usize = 4096;

/// What a plugin printed.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Printed {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub stdout: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub stderr: String,
}

impl Printed {
    pub fn is_empty(&self) -> bool {
        self.stdout.is_empty() && self.stderr.is_empty()
    }
}

#[derive(Debug, thiserror::Error)]
#[error("the output limit was reached")]
pub(crate) struct PrintedTooMuch;

#[derive(Clone)]
pub(crate) struct Capture(Arc<Mutex<Ends>>);

#[derive(Default)]
struct Ends {
    head: Vec<u8>,
    tail: Vec<u8>,
    total: u64,
    limit: u64,
    /// How long the head may be.
    room: usize,
}

impl Capture {
    pub(crate) fn new(limit: ByteSize) -> Self {
        Self(Arc::new(Mutex::new(Ends { limit: limit.0, room: KEPT, ..Ends::default() })))
    }

    fn ends(&self) -> MutexGuard<'_, Ends> {
        haft_types::lock(&self.0)
    }

    /// For output that is a result.
    pub(crate) fn keep_whole(&self) {
        self.ends().room = usize::MAX;
    }

    /// All that was kept whole. The trace is left without it.
    pub(crate) fn take(&self) -> String {
        String::from_utf8_lossy(&std::mem::take(&mut *self.ends()).head).into_owned()
    }

    pub(crate) fn push(&self, bytes: &[u8]) -> Result<(), PrintedTooMuch> {
        let mut ends = self.ends();
        ends.total += bytes.len() as u64;
        let (head, rest) = bytes.split_at(bytes.len().min(ends.room - ends.head.len()));
        ends.head.extend_from_slice(head);
        ends.tail.extend_from_slice(&rest[rest.len().saturating_sub(KEPT)..]);
        let excess = ends.tail.len().saturating_sub(KEPT);
        ends.tail.drain(..excess);
        if ends.total > ends.limit { Err(PrintedTooMuch) } else { Ok(()) }
    }

    /// Its start and its end, with no secret and no part of one.
    pub(crate) fn text(&self) -> String {
        let ends = self.ends();
        let head = &ends.head[..ends.head.len().min(KEPT)];
        let dropped = ends.total - (head.len() + ends.tail.len()) as u64;
        if dropped == 0 {
            return redact::text(&String::from_utf8_lossy(&[head, &ends.tail].concat())).into();
        }
        let head = String::from_utf8_lossy(head);
        let tail = String::from_utf8_lossy(&ends.tail);
        format!(
            "{}\n[… {dropped} bytes left out …]\n{}",
            redact::head(head.trim_end_matches(char::REPLACEMENT_CHARACTER)),
            redact::tail(tail.trim_start_matches(char::REPLACEMENT_CHARACTER)),
        )
    }
}

impl IsTerminal for Capture {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for Capture {
    fn async_stream(&self) -> Box<dyn tokio::io::AsyncWrite + Send + Sync> {
        Box::new(self.clone())
    }

    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }
}

#[async_trait::async_trait]
impl OutputStream for Capture {
    fn write(&mut self, bytes: Bytes) -> Result<(), StreamError> {
        self.push(&bytes).map_err(|error| StreamError::Trap(error.into()))
    }

    fn flush(&mut self) -> Result<(), StreamError> {
        Ok(())
    }

    fn check_write(&mut self) -> Result<usize, StreamError> {
        Ok(64 * 1024)
    }
}

#[async_trait::async_trait]
impl Pollable for Capture {
    async fn ready(&mut self) {}
}

impl tokio::io::AsyncWrite for Capture {
    fn poll_write(
        self: Pin<&mut Self>,
        _: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Poll::Ready(self.push(bytes).map(|()| bytes.len()).map_err(io::Error::other))
    }

    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
