//! One HTTP request and its answer, which is in the backlog from when it is made until it is written.

use std::{
    pin::Pin,
    sync::{
        Arc, Mutex, OnceLock,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    task::{Context, Poll},
};

use axum::{
    body::{Body, Bytes},
    http::request::Parts,
};
use haft_types::{Caller, lock};
use hyper::body::{Body as HttpBody, Frame, SizeHint};
use rmcp::model::Extensions;

use super::resumable::Resumable;
use crate::backlog::{Backlog, LARGE, Unread};

/// The request's handler and the response's body both hold it, so it ends when both have.
pub(crate) struct Exchange {
    backlog: Arc<Backlog>,
    caller: Arc<Caller>,
    /// A large answer that the body hasn't reached yet.
    made: Mutex<Option<Unread>>,
    /// The size of the largest message, if any was large.
    largest: AtomicUsize,
    /// In a session, rmcp's own copy of the answer.
    pub(super) resumable: OnceLock<Resumable>,
}

impl Exchange {
    /// Starts one, and puts it into the request for [`Exchange::of`] to find.
    pub(super) fn begin(
        backlog: Arc<Backlog>,
        caller: Arc<Caller>,
        parts: &mut Parts,
    ) -> Arc<Self> {
        let exchange = Arc::new(Self {
            backlog,
            caller,
            made: Mutex::default(),
            largest: AtomicUsize::default(),
            resumable: OnceLock::new(),
        });
        parts.extensions.insert(exchange.clone());
        exchange
    }

    /// The exchange of an MCP request, if that came by HTTP.
    pub(crate) fn of(extensions: &Extensions) -> Option<&Arc<Self>> {
        extensions.get::<Parts>()?.extensions.get()
    }

    /// Counts a large answer that is still on its way to the body.
    pub(crate) fn count_made(&self, bytes: usize) {
        *lock(&self.made) = Some(self.count(bytes));
    }

    fn count(&self, bytes: usize) -> Unread {
        self.largest.fetch_max(bytes, Relaxed);
        self.backlog.add(&self.caller, bytes)
    }

    /// Wraps the response's body, so that each large piece counts until hyper has written it.
    pub(super) fn count_body(self: Arc<Self>, body: Body) -> Body {
        if body.size_hint().upper().is_some_and(|bytes| bytes < LARGE as u64) {
            return body;
        }
        Body::new(CountedBody { body, exchange: self })
    }

    fn count_piece(&self, bytes: Bytes) -> Bytes {
        if bytes.len() < LARGE {
            return bytes;
        }
        let piece = CountedPiece { _unread: self.count(bytes.len()), bytes };
        *lock(&self.made) = None;
        Bytes::from_owner(piece)
    }
}

impl Drop for Exchange {
    fn drop(&mut self) {
        let bytes = *self.largest.get_mut();
        if let Some(resumable) = self.resumable.take().filter(|_| bytes > 0) {
            resumable.keep(bytes);
        }
    }
}

struct CountedPiece {
    bytes: Bytes,
    _unread: Unread,
}

impl AsRef<[u8]> for CountedPiece {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

struct CountedBody {
    body: Body,
    exchange: Arc<Exchange>,
}

impl HttpBody for CountedBody {
    type Data = Bytes;
    type Error = axum::Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, axum::Error>>> {
        let polled = Pin::new(&mut self.body).poll_frame(context);
        polled.map_ok(|frame| frame.map_data(|bytes| self.exchange.count_piece(bytes)))
    }

    fn is_end_stream(&self) -> bool {
        self.body.is_end_stream()
    }

    fn size_hint(&self) -> SizeHint {
        self.body.size_hint()
    }
}
