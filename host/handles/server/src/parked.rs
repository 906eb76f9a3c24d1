//! Requests whose server waits for the answers to its questions.
//!
//! In Haft a question ends its call, and the call runs again with the answer. A server's request
//! must go on where it was instead, so it is kept here between the two. Each question's key starts
//! with its request's id, by which the next round finds it.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    time::Duration,
};

use haft_types::{ToolError, id, json, lock};
use serde_json::Value;
use tokio::sync::oneshot;
use tokio_util::task::AbortOnDropHandle;

use crate::session::Exchange;

/// As long as a client has to answer.
const PATIENCE: Duration = Duration::from_secs(3600);

/// For one server.
const MAX_PARKED: usize = 1024;

const KEY_PREFIX: &str = "server.";

/// How a request goes on.
pub(crate) enum Waiting {
    /// It is still open, and the server has sent a request of its own.
    Open(Box<Exchange>, oneshot::Sender<Value>),
    /// It has ended, and is to be made again with the answers and this `requestState`.
    Ended(Value),
}

pub(crate) struct Parked {
    pub waiting: Waiting,
    /// By the server's own keys.
    pub questions: json::Object,
    /// Names the caller and its request.
    request: String,
    _expiry: AbortOnDropHandle<()>,
}

#[derive(Default)]
pub(crate) struct Parking(Arc<Mutex<HashMap<String, Parked>>>);

/// The key under which the client is asked one of a parked request's questions.
pub(crate) fn key_for(id: &str, own: &str) -> String {
    format!("{KEY_PREFIX}{id}.{own}")
}

pub(crate) fn lapsed() -> ToolError {
    ToolError::conflict(
        "the server no longer waits for that answer: Haft has restarted or reloaded, or the answer \
         came to another replica. Check what the tool did, and call it again.",
    )
}

impl Parking {
    /// Returns the id under which it waits.
    pub(crate) fn park(
        &self,
        request: &str,
        questions: json::Object,
        waiting: Waiting,
    ) -> Result<String, ToolError> {
        let id = id::new();
        let mut all = lock(&self.0);
        if all.len() >= MAX_PARKED {
            return Err(ToolError::unavailable(format!(
                "{MAX_PARKED} of the server's questions already wait for an answer. Try again later."
            )));
        }
        let parking = Arc::downgrade(&self.0);
        let expiring = id.clone();
        let expiry = AbortOnDropHandle::new(tokio::spawn(async move {
            tokio::time::sleep(PATIENCE).await;
            parking.upgrade().map(|all| lock(&all).remove(&expiring));
        }));
        all.insert(
            id.clone(),
            Parked { waiting, questions, request: request.into(), _expiry: expiry },
        );
        Ok(id)
    }

    /// The id of what waits for `answers`. `None` if none of them is to a server's question.
    pub(crate) fn find(
        &self,
        request: &str,
        answers: &json::Object,
    ) -> Result<Option<String>, ToolError> {
        let ids = answers.keys().filter_map(|key| key.strip_prefix(KEY_PREFIX)?.split('.').next());
        let ids: Vec<_> = ids.collect();
        let all = lock(&self.0);
        match ids.iter().find(|id| all.get(**id).is_some_and(|it| it.request == request)) {
            Some(id) => Ok(Some(id.to_string())),
            None if ids.is_empty() => Ok(None),
            // To make the request anew could do its first part twice.
            None => Err(lapsed()),
        }
    }

    /// Its questions, as the client is to be asked them.
    pub(crate) fn questions(&self, id: &str) -> Result<Value, ToolError> {
        let all = lock(&self.0);
        let each = all.get(id).ok_or_else(lapsed)?.questions.iter();
        Ok(each.map(|(own, question)| (key_for(id, own), question.clone())).collect())
    }

    pub(crate) fn take(&self, id: &str) -> Result<Parked, ToolError> {
        lock(&self.0).remove(id).ok_or_else(lapsed)
    }

    pub(crate) fn clear(&self) {
        lock(&self.0).clear();
    }
}
