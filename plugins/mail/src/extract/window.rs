//! One page of a text that is written from its start.

use haft_sdk::{Result, fit};

pub struct Window {
    /// The byte at which this page starts.
    start: usize,
    passed: usize,
    room: usize,
    /// Somewhat more than fits, so that the cut can fall between lines.
    text: String,
}

impl Window {
    pub fn new(cursor: Option<&str>, room: usize) -> Result<Self> {
        Ok(Self { start: fit::skip(cursor)?, passed: 0, room: room.max(100), text: String::new() })
    }

    pub fn push(&mut self, text: &str) {
        let skipped = text.ceil_char_boundary(self.start.saturating_sub(self.passed));
        self.passed += text.len();
        if !self.is_full() {
            let rest = &text[skipped..];
            self.text += &rest[..rest.ceil_char_boundary(self.room * 4 + 4)];
        }
    }

    /// Whether nothing has been written, on this page or before it.
    pub fn is_empty(&self) -> bool {
        self.passed == 0
    }

    /// Once it is, the writer can stop.
    pub fn is_full(&self) -> bool {
        self.text.len() > self.room * 4
    }

    /// The page, and where the next one starts.
    pub fn finish(self) -> (String, Option<usize>) {
        let page = fit::start(&self.text, self.room);
        (page.into(), (page.len() < self.text.len()).then_some(self.start + page.len()))
    }
}
