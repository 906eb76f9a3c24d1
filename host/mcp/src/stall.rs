//! Gives up on a client that has stopped reading.

use std::{
    io::{self, IoSlice},
    pin::Pin,
    task::{Context, Poll, ready},
    time::Duration,
};

use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    time::{Instant, Sleep},
};

/// How many seconds a client may read nothing while there is something for it to read.
const STALL_SECONDS: u32 = 30;
const SECOND: Duration = Duration::from_secs(1);

/// The most in one plain write. A blocking stdout shows no progress until all of a write is read.
const PIECE: usize = 64 << 10;

/// A stream whose writes fail with `TimedOut` once none has made progress for [`STALL_SECONDS`].
pub(crate) struct StallLimit<S> {
    stream: S,
    /// Only while a write is blocked, so that other writes cost no timer.
    stall: Option<Stall>,
}

/// Seconds are counted one by one, so that time in which Haft itself was suspended doesn't count.
struct Stall {
    next_second: Pin<Box<Sleep>>,
    seconds: u32,
}

impl<S> StallLimit<S> {
    pub(crate) fn new(stream: S) -> Self {
        Self { stream, stall: None }
    }

    /// Passes on what a write returned, unless it has been blocked for too long.
    fn limit<T>(
        &mut self,
        context: &mut Context<'_>,
        polled: Poll<io::Result<T>>,
    ) -> Poll<io::Result<T>> {
        if polled.is_ready() {
            self.stall = None;
            return polled;
        }
        let stall = self.stall.get_or_insert_with(|| Stall {
            next_second: Box::pin(tokio::time::sleep(SECOND)),
            seconds: 0,
        });
        while stall.seconds < STALL_SECONDS {
            ready!(stall.next_second.as_mut().poll(context));
            stall.seconds += 1;
            stall.next_second.as_mut().reset(Instant::now() + SECOND);
        }
        let why = format!("the client read none of its answers for {STALL_SECONDS}s");
        Poll::Ready(Err(io::Error::new(io::ErrorKind::TimedOut, why)))
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for StallLimit<S> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        let piece = &bytes[..bytes.len().min(PIECE)];
        let polled = Pin::new(&mut self.stream).poll_write(context, piece);
        self.limit(context, polled)
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        slices: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        let polled = Pin::new(&mut self.stream).poll_write_vectored(context, slices);
        self.limit(context, polled)
    }

    fn is_write_vectored(&self) -> bool {
        self.stream.is_write_vectored()
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        match Pin::new(&mut self.stream).poll_flush(context) {
            Poll::Pending => self.limit(context, Poll::Pending),
            // A socket's flush does nothing, so it is no sign of progress.
            flushed => flushed,
        }
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_shutdown(context)
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for StallLimit<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.stream).poll_read(context, buffer)
    }
}
