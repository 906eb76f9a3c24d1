//! Requests that came on stdio while the client was behind, and that haven't been started.
//!
//! Haft goes on reading stdin meanwhile, since a cancellation or the answer to a question may follow.

use std::collections::{HashSet, VecDeque};

use rmcp::model::RequestId;

const MAX_BYTES: usize = 16 << 20;

/// What an entry takes beside its line.
const ENTRY_BYTES: usize = 128;

/// How many may be under way at once. All together they could overflow a tool's queue, and be refused.
const MAX_STARTED: usize = 256;

#[derive(Default)]
pub(crate) struct Deferred {
    /// Each is kept as its line, which is far smaller than its parsed form.
    waiting: VecDeque<(RequestId, Vec<u8>)>,
    bytes: usize,
    /// Those that have been started, and are neither answered nor cancelled.
    started: HashSet<RequestId>,
}

impl Deferred {
    pub(crate) fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    pub(crate) fn is_full(&self) -> bool {
        self.bytes >= MAX_BYTES
    }

    pub(crate) fn push(&mut self, id: RequestId, line: Vec<u8>) {
        self.bytes += line.len() + ENTRY_BYTES;
        self.waiting.push_back((id, line));
    }

    pub(crate) fn can_start(&self) -> bool {
        !self.is_empty() && self.started.len() < MAX_STARTED
    }

    /// Takes the line of the oldest request, which then counts as started.
    pub(crate) fn start(&mut self) -> Option<Vec<u8>> {
        let (id, line) = self.waiting.pop_front()?;
        self.bytes -= line.len() + ENTRY_BYTES;
        self.started.insert(id);
        Some(line)
    }

    pub(crate) fn answered(&mut self, id: &RequestId) {
        self.started.remove(id);
    }

    pub(crate) fn cancel(&mut self, id: &RequestId) {
        self.started.remove(id);
        if let Some(at) = self.waiting.iter().position(|(waiting, _)| waiting == id)
            && let Some((_, line)) = self.waiting.remove(at)
        {
            self.bytes -= line.len() + ENTRY_BYTES;
        }
    }
}
