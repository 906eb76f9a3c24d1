//! Lines of bounded length.

use tokio::io::{AsyncBufReadExt, AsyncRead, BufReader};

use crate::screen::MAX_MESSAGE_BYTES;

/// Of a line that is too long, this much of each end is kept.
const END_BYTES: usize = 1024;

const BUFFER_BYTES: usize = 64 << 10;

pub(crate) enum Line {
    Whole(Vec<u8>),
    TooLong { start: Vec<u8>, end: Vec<u8> },
}

pub(crate) struct Lines<R> {
    reader: BufReader<R>,
    line: Vec<u8>,
    /// Once this is set, `line` holds only the latest bytes.
    start_of_long_line: Option<Vec<u8>>,
}

impl<R: AsyncRead + Unpin> Lines<R> {
    pub(crate) fn new(reader: R) -> Self {
        Self {
            reader: BufReader::with_capacity(BUFFER_BYTES, reader),
            line: Vec::new(),
            start_of_long_line: None,
        }
    }

    /// `None` at the end of input. Cancelling this loses nothing.
    pub(crate) async fn next(&mut self) -> Option<Line> {
        loop {
            let available = self.reader.fill_buf().await.ok()?;
            if available.is_empty() && self.line.is_empty() {
                return None;
            }
            let newline = memchr::memchr(b'\n', available);
            let ended = newline.is_some() || available.is_empty();
            let length = newline.unwrap_or(available.len());
            self.line.extend_from_slice(&available[..length]);
            self.reader.consume(length + usize::from(newline.is_some()));

            if self.line.len() > MAX_MESSAGE_BYTES {
                self.start_of_long_line = Some(self.line[..END_BYTES].to_vec());
            }
            if self.start_of_long_line.is_some() {
                self.line = self.line[self.line.len().saturating_sub(END_BYTES)..].to_vec();
            }
            if ended {
                let line = std::mem::take(&mut self.line);
                return Some(match self.start_of_long_line.take() {
                    Some(start) => Line::TooLong { start, end: line },
                    None => Line::Whole(line),
                });
            }
        }
    }
}
