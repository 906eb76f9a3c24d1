//! The backlog: answers that have been made, and that their clients haven't read yet.
//!
//! A caller whose backlog is at its limit is *behind*, and the dispatcher starts none of its calls.
//! Calls that are already running still end, so a backlog can pass its limit by their answers.

use std::{
    collections::HashMap,
    pin::pin,
    sync::{
        Arc, Mutex,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
};

use futures::{FutureExt, future::BoxFuture};
use haft_dispatch::{Content, Output, Reader};
use haft_types::{Caller, lock};
use rmcp::{RoleServer, service::RequestContext};
use serde_json::Value;
use tokio::sync::Notify;

use crate::{Server, http::Exchange};

const MAX_EACH: usize = 64 << 20;

/// For all callers together. Each counts for at most [`MAX_EACH`], so that one can't stop the rest.
const MAX_IN_ALL: usize = 256 << 20;

/// An answer below this is counted only where the number of answers has no other bound.
pub(crate) const LARGE: usize = 16 << 10;

#[derive(Default)]
pub(crate) struct Backlog {
    total: AtomicUsize,
    /// Each caller's bytes, where there are many callers. Only large answers take this lock.
    callers: Option<Mutex<HashMap<String, usize>>>,
    shrunk: Notify,
}

/// Bytes that count in a backlog until this is dropped.
pub(crate) struct Unread {
    backlog: Arc<Backlog>,
    /// The caller's identity, where there are many callers.
    who: String,
    bytes: usize,
}

impl Backlog {
    pub(crate) fn of_many_callers() -> Self {
        Self { callers: Some(Mutex::default()), ..Self::default() }
    }

    pub(crate) fn add(self: &Arc<Self>, caller: &Caller, bytes: usize) -> Unread {
        let mut unread = Unread { backlog: self.clone(), who: String::new(), bytes };
        let Some(callers) = &self.callers else {
            self.total.fetch_add(bytes, SeqCst);
            return unread;
        };
        unread.who = caller.identity();
        let mut callers = lock(callers);
        let own = callers.entry(unread.who.clone()).or_default();
        self.total.fetch_add((*own + bytes).min(MAX_EACH) - MAX_EACH.min(*own), SeqCst);
        *own += bytes;
        unread
    }

    fn remove(&self, who: &str, bytes: usize) {
        let Some(callers) = &self.callers else {
            let before = self.total.fetch_sub(bytes, SeqCst);
            if before >= MAX_EACH && before - bytes < MAX_EACH {
                self.shrunk.notify_waiters();
            }
            return;
        };
        let mut callers = lock(callers);
        let Some(own) = callers.get_mut(who) else { return };
        let freed = MAX_EACH.min(*own) - (*own - bytes).min(MAX_EACH);
        *own -= bytes;
        if *own == 0 {
            callers.remove(who);
        }
        let before = self.total.fetch_sub(freed, SeqCst);
        drop(callers);
        if freed > 0 && before >= MAX_EACH {
            self.shrunk.notify_waiters();
        }
    }

    pub(crate) fn is_behind(&self, caller: &Caller) -> bool {
        let total = self.total.load(SeqCst);
        match &self.callers {
            Some(callers) if (MAX_EACH..MAX_IN_ALL).contains(&total) => {
                lock(callers).get(&caller.identity()).is_some_and(|own| *own >= MAX_EACH)
            }
            _ => total >= MAX_EACH,
        }
    }

    /// Ends once `caller` isn't behind.
    pub(crate) async fn caught_up(&self, caller: &Caller) {
        while self.is_behind(caller) {
            // This hears of any change from now on, so none is missed between the look and the wait.
            let shrunk = pin!(self.shrunk.notified());
            if self.is_behind(caller) {
                shrunk.await;
            }
        }
    }
}

impl Drop for Unread {
    fn drop(&mut self) {
        self.backlog.remove(&self.who, self.bytes);
    }
}

impl Reader for Server {
    fn is_behind(&self) -> bool {
        self.backlog.is_behind(&self.caller)
    }

    fn caught_up(&self) -> BoxFuture<'_, ()> {
        self.backlog.caught_up(&self.caller).boxed()
    }
}

impl Server {
    /// Counts a call's answer from the moment that it is made, until the transport counts its bytes.
    ///
    /// In between it is in rmcp's queues, and many more calls could start.
    pub(crate) fn count_answer(&self, output: &Output, context: &RequestContext<RoleServer>) {
        let content: usize = output.content.iter().map(content_bytes).sum();
        let bytes = content + output.structured.as_ref().map_or(0, json_bytes);
        if bytes < LARGE {
            return;
        }
        if let Some(exchange) = Exchange::of(&context.extensions) {
            return exchange.count_made(bytes);
        }
        let unread = self.backlog.add(&self.caller, bytes);
        // rmcp cancels a request's token as it hands the answer to the transport, or discards it.
        let handed_over = context.ct.clone();
        tokio::spawn(async move {
            handed_over.cancelled().await;
            drop(unread);
        });
    }
}

fn content_bytes(content: &Content) -> usize {
    content.text().or_else(|| content.base64()).map_or(0, str::len)
}

/// Roughly the memory that `value` takes.
fn json_bytes(value: &Value) -> usize {
    let inside = match value {
        Value::String(text) => text.len(),
        Value::Array(items) => items.iter().map(json_bytes).sum(),
        Value::Object(fields) => fields.iter().map(|(key, it)| key.len() + json_bytes(it)).sum(),
        _ => 0,
    };
    size_of::<Value>() + inside
}
