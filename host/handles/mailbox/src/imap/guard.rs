//! Bounds on what an IMAP server sends, before it is parsed.
//!
//! The parser recurses once for each level of a message's MIME structure, which its sender chooses.

use std::io;

const MAX_DEPTH: u32 = 32;

/// For the answer to one command.
const MAX_BYTES: usize = 96 << 20;

#[derive(Default)]
pub(crate) struct AnswerLimit {
    bytes: usize,
    depth: u32,
    quoted: bool,
    escaped: bool,
    /// The number in braces, while it may be the last thing on its line.
    announced: Option<usize>,
    /// What remains of a literal, whose bytes mean nothing.
    literal: usize,
    pub too_deep: bool,
}

impl AnswerLimit {
    pub(super) fn begin_command(&mut self) {
        self.bytes = 0;
    }

    pub(crate) fn inspect(&mut self, mut rest: &[u8]) -> io::Result<()> {
        self.bytes += rest.len();
        loop {
            let skipped = self.literal.min(rest.len());
            self.literal -= skipped;
            let Some((&byte, after)) = rest[skipped..].split_first() else { break };
            self.step(byte);
            self.too_deep |= self.depth > MAX_DEPTH;
            rest = after;
        }
        match () {
            () if self.too_deep => Err(io::Error::other("its answer is nested too deeply")),
            () if self.bytes.saturating_add(self.literal) > MAX_BYTES => {
                Err(io::Error::other("its answer is larger than 96MiB"))
            }
            () => Ok(()),
        }
    }

    fn step(&mut self, byte: u8) {
        let announced = self.announced.take();
        match byte {
            b'\n' => {
                self.literal = announced.unwrap_or(0);
                self.depth = if announced.is_some() { self.depth } else { 0 };
                self.quoted = false;
                self.escaped = false;
            }
            _ if self.escaped => self.escaped = false,
            b'"' => self.quoted = !self.quoted,
            _ if self.quoted => self.escaped = byte == b'\\',
            b'(' => self.depth += 1,
            b')' => self.depth = self.depth.saturating_sub(1),
            b'{' => self.announced = Some(0),
            b'0'..=b'9' => {
                self.announced = announced
                    .map(|size| size.saturating_mul(10).saturating_add(usize::from(byte - b'0')))
            }
            b'}' | b'\r' => self.announced = announced,
            _ => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn passes(answer: &str) -> bool {
        let mut guard = AnswerLimit::default();
        answer.as_bytes().chunks(7).all(|chunk| guard.inspect(chunk).is_ok())
    }

    #[test]
    fn only_parentheses_that_the_parser_would_follow_count() {
        let many = "(".repeat(40);
        assert!(passes(&format!("* 1 FETCH (A \"\\\"{many}\" B {{40}}\r\n{many})\r\n")));
        assert!(passes(&"* OK :-(\r\n".repeat(40)));
        assert!(!passes(&format!("* 1 FETCH (BODYSTRUCTURE {many}")));
        assert!(!passes(&"({1}\r\n)".repeat(40)));
        assert!(!passes("* 1 FETCH (BODY[] {99999999999999999999999}\r\n"));
    }

    #[test]
    fn mutated_answers_are_judged_the_same_however_they_arrive() {
        let deep = format!("* 1 FETCH (A \"\\\"((\" B {{3}}\r\n((( {})\r\n", "(".repeat(30));
        haft_random::fuzz(3000, &[deep.as_bytes()], |answer| {
            let verdicts = [1, 7, usize::MAX].map(|size| {
                let mut guard = AnswerLimit::default();
                answer.chunks(size).all(|chunk| guard.inspect(chunk).is_ok())
            });
            assert_eq!(verdicts, [verdicts[0]; 3]);
        });
    }
}
