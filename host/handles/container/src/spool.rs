//! The start and the end of a stream, in bounded memory.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};

#[derive(Clone, Default, Deserialize, Serialize)]
pub(crate) struct Output {
    pub bytes: u64,
    pub head: String,
    pub omitted: u64,
    pub tail: String,
}

pub(crate) struct Spool {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    /// For each end.
    room: usize,
    bytes: u64,
}

fn is_continuation(byte: &u8) -> bool {
    byte & 0xc0 == 0x80
}

/// Takes out colour codes and the like, line by line so that a broken one can't swallow what follows.
fn plain(text: &str) -> String {
    text.split('\n').map(console::strip_ansi_codes).collect::<Vec<_>>().join("\n")
}

impl Spool {
    pub(crate) fn new(limit: usize) -> Self {
        Self { head: Vec::new(), tail: VecDeque::new(), room: limit / 2, bytes: 0 }
    }

    pub(crate) fn push(&mut self, bytes: &[u8]) {
        self.bytes += bytes.len() as u64;
        let (head, rest) = bytes.split_at(bytes.len().min(self.room - self.head.len()));
        self.head.extend_from_slice(head);
        let rest = &rest[rest.len().saturating_sub(self.room)..];
        self.tail.drain(..(self.tail.len() + rest.len()).saturating_sub(self.room));
        self.tail.extend(rest);
    }

    /// Also says whether some bytes weren't UTF-8.
    pub(crate) fn output(&self) -> (Output, bool) {
        let (front, back) = self.tail.as_slices();
        let mut head = self.head.clone();
        let mut tail = [front, back].concat();
        if (head.len() + tail.len()) as u64 == self.bytes {
            head.append(&mut tail);
        } else {
            // Leave out the halves of characters at the gap.
            let last = head
                .iter()
                .rposition(|byte| !is_continuation(byte))
                .filter(|at| head.len() - at < 4);
            head.truncate(
                last.filter(|at| str::from_utf8(&head[*at..]).is_err()).unwrap_or(head.len()),
            );
            tail.drain(..tail.iter().take(3).take_while(|byte| is_continuation(byte)).count());
        }
        let invalid = str::from_utf8(&head).is_err() || str::from_utf8(&tail).is_err();
        let omitted = self.bytes - (head.len() + tail.len()) as u64;
        let [mut head, mut tail] =
            [head, tail].map(|bytes| plain(&String::from_utf8_lossy(&bytes)));
        if omitted > 0 {
            // A secret that the gap goes through would no longer be known for one.
            head = haft_types::redact::head(&head);
            tail = haft_types::redact::tail(&tail);
        }
        (Output { bytes: self.bytes, head, omitted, tail }, invalid)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_character_is_split_and_every_byte_is_accounted_for() {
        let text = "aé語😀".repeat(20);
        for (limit, chunk) in (8..220).flat_map(|limit| [1, 7, 500].map(|chunk| (limit, chunk))) {
            let mut spool = Spool::new(limit);
            text.as_bytes().chunks(chunk).for_each(|bytes| spool.push(bytes));
            let (output, invalid) = spool.output();
            assert!(!invalid && text.starts_with(&output.head) && text.ends_with(&output.tail));
            assert!(output.head.len() + output.tail.len() <= limit);
            assert_eq!(output.head.len() + output.omitted as usize + output.tail.len(), text.len());
        }
    }
}
