//! All that a server sends beside its answers: progress, logs, questions and noise.
//!
//! Each goes to the call that it belongs to, in order. A server that sends too much of it is stopped.

use std::{
    sync::{
        Arc, Mutex, OnceLock,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
    time::Duration,
};

use haft_capability::confine::Sink;
use haft_types::{lock, redact, text};
use rmcp::model::{RequestId, ServerNotification};
use serde_json::{Value, json};
use tokio::sync::{Semaphore, mpsc, oneshot};
use tokio_util::sync::CancellationToken;

/// Since Haft last sent a request. Answers count as messages, but their bytes don't.
const MAX_MESSAGES: usize = 100_000;
const MAX_BYTES: usize = 64 << 20;

/// Of what it printed last.
const PRINTED_BYTES: usize = 1500;

/// That no call has been given yet.
const MAX_QUESTIONS: usize = 16;

/// What a server tells one call.
pub(super) enum Event {
    /// The params of a notification.
    Progress(Value),
    Log(Value),
    /// A request, and where its answer goes.
    Question(Value, oneshot::Sender<Value>),
}

/// Travels with a request, so that the call is known before the server can say anything of it.
#[derive(Clone)]
pub(super) struct Listener {
    pub owner: String,
    pub events: mpsc::Sender<Event>,
}

struct Call {
    id: RequestId,
    progress_token: Value,
    listener: Listener,
    is_asking: bool,
}

pub(super) struct Inbox {
    pub broken: CancellationToken,
    pub has_new_list: AtomicBool,
    abilities: Vec<String>,
    /// Completes "the server".
    ending: OnceLock<&'static str>,
    calls: Mutex<Vec<Call>>,
    room_for_questions: Semaphore,
    printed: Mutex<Vec<u8>>,
    messages: AtomicUsize,
    bytes: AtomicUsize,
}

impl Inbox {
    pub(super) fn new(abilities: Vec<String>) -> Self {
        Self {
            broken: CancellationToken::new(),
            has_new_list: AtomicBool::new(false),
            abilities,
            ending: OnceLock::new(),
            calls: Mutex::default(),
            room_for_questions: Semaphore::new(MAX_QUESTIONS),
            printed: Mutex::default(),
            messages: AtomicUsize::new(0),
            bytes: AtomicUsize::new(0),
        }
    }

    /// Ends the session. `why` completes "the server".
    pub(super) fn break_off(&self, why: &'static str) {
        self.ending.get_or_init(|| why);
        self.broken.cancel();
    }

    pub(super) fn ending(&self) -> String {
        self.ending.get().copied().unwrap_or("ended").into()
    }

    fn count(&self, counter: &AtomicUsize, more: usize, most: usize) {
        if counter.fetch_add(more, Ordering::Relaxed) + more > most {
            self.break_off("was stopped for flooding Haft with output");
        }
    }

    pub(super) fn count_bytes(&self, bytes: usize) {
        self.count(&self.bytes, bytes, MAX_BYTES);
    }

    pub(super) fn count_message(&self) {
        self.count(&self.messages, 1, MAX_MESSAGES);
    }

    pub(super) fn note_garbage(&self, line: &[u8]) {
        self.count_message();
        self.keep_printed(line);
        self.keep_printed(b"\n");
    }

    pub(super) fn stderr(self: &Arc<Self>) -> Sink {
        let inbox = self.clone();
        Arc::new(move |bytes| {
            inbox.count_bytes(bytes.len());
            inbox.keep_printed(bytes);
        })
    }

    fn keep_printed(&self, bytes: &[u8]) {
        let mut printed = lock(&self.printed);
        printed.extend(&bytes[bytes.len().saturating_sub(PRINTED_BYTES)..]);
        let excess = printed.len().saturating_sub(PRINTED_BYTES);
        printed.drain(..excess);
    }

    /// A sentence, after a space, with the end of its stderr and of the garbage on its stdout.
    pub(super) fn printed(&self) -> String {
        let printed = redact::tail(&String::from_utf8_lossy(&lock(&self.printed)));
        match printed.trim() {
            "" => String::new(),
            printed => format!(" It printed: {}", text::printable(printed)),
        }
    }

    /// Those that are still wanted, and have no answer yet.
    fn calls(&self) -> std::sync::MutexGuard<'_, Vec<Call>> {
        let mut calls = lock(&self.calls);
        calls.retain(|call| !call.listener.events.is_closed());
        calls
    }

    /// Whether the server is working on a request.
    pub(super) fn has_running_calls(&self) -> bool {
        self.calls().iter().any(|call| !call.is_asking)
    }

    pub(super) fn has_call(&self, id: &RequestId) -> bool {
        self.calls().iter().any(|call| call.id == *id)
    }

    /// Gives the server a new allowance of output. Only a request for a call has a `listener`.
    pub(super) fn note_request(
        &self,
        id: RequestId,
        progress_token: Value,
        listener: Option<Listener>,
    ) {
        self.messages.store(0, Ordering::Relaxed);
        self.bytes.store(0, Ordering::Relaxed);
        self.calls().extend(listener.map(|listener| Call {
            id,
            progress_token,
            listener,
            is_asking: false,
        }));
    }

    pub(super) fn note_answer(&self, id: Option<&RequestId>) {
        self.calls().retain(|call| Some(&call.id) != id);
    }

    pub(super) fn deliver(&self, notification: &ServerNotification) {
        let params = || json!(notification)["params"].take();
        let calls = self.calls();
        let (call, event) = match notification {
            ServerNotification::ProgressNotification(_) => {
                let params = params();
                let is_its = |call: &&Call| call.progress_token == params["progressToken"];
                (calls.iter().find(is_its), Event::Progress(params))
            }
            // It names no request, so it is passed on only where there is no doubt whose it is.
            ServerNotification::LoggingMessageNotification(_) => {
                (calls.first().filter(|_| calls.len() == 1), Event::Log(params()))
            }
            ServerNotification::ToolListChangedNotification(_)
            | ServerNotification::PromptListChangedNotification(_) => {
                return self.has_new_list.store(true, Ordering::Relaxed);
            }
            _ => return,
        };
        // The last place is kept for a question.
        if let Some(call) = call.filter(|call| call.listener.events.capacity() > 1) {
            let _ = call.listener.events.try_send(event);
        }
    }

    /// Gives a question to its call, and waits for the answer.
    pub(super) async fn ask(
        &self,
        question: Value,
        origin: Option<&RequestId>,
    ) -> Result<Value, &'static str> {
        let waiting = self.room_for_questions.try_acquire().map_err(|_| "too many questions")?;
        let (id, events) = loop {
            if let Some(found) = self.asker(origin)? {
                break found;
            }
            tokio::time::sleep(Duration::from_millis(20)).await;
        };
        drop(waiting);
        let (reply, answer) = oneshot::channel();
        let _ = events.try_send(Event::Question(question, reply));
        let answer = answer.await;
        if let Some(call) = self.calls().iter_mut().find(|call| call.id == id) {
            call.is_asking = false;
        }
        answer.map_err(|_| "the client can't answer this question")
    }

    /// The call that a question is for, once that is certain enough.
    ///
    /// On stdio a question names no request. It waits until there are as many questions as running
    /// calls, so that it never holds up a call that isn't itself waiting for an answer.
    fn asker(
        &self,
        origin: Option<&RequestId>,
    ) -> Result<Option<(RequestId, mpsc::Sender<Event>)>, &'static str> {
        let mut calls = self.calls();
        let mut possible: Vec<_> =
            calls.iter_mut().filter(|call| origin.is_none_or(|id| *id == call.id)).collect();
        let first = possible.first().ok_or("a question can be asked only during a request")?;
        if possible.iter().any(|call| call.listener.owner != first.listener.owner) {
            return Err(
                "several callers have requests running, and the question doesn't say whose it is",
            );
        }
        possible.retain(|call| !call.is_asking);
        let questions = MAX_QUESTIONS - self.room_for_questions.available_permits();
        let is_certain = possible.len() <= questions;
        Ok(possible.pop().filter(|_| is_certain).map(|call| {
            call.is_asking = true;
            (call.id.clone(), call.listener.events.clone())
        }))
    }

    pub(super) fn can(&self, right: &str) -> bool {
        self.abilities.iter().any(|held| held == right)
    }
}
