//! The lines of a file that fit in one result.

use std::{fmt, str::FromStr};

use haft_sdk::{Error, Result};

use super::TextFile;
use crate::page::{bad_cursor, cost};

/// No character takes more bytes in any encoding.
const MAX_CHAR_BYTES: usize = 4;

/// Where to read, and how many lines are wanted. Written out, it is a cursor.
#[derive(Clone, Copy)]
pub enum Position {
    /// `line` is the number of the line at `offset`, or 0 if that isn't known.
    From {
        offset: u64,
        line: u64,
        lines: u64,
    },
    Before {
        offset: u64,
        lines: u64,
    },
    /// In a tail, the rest of a line too long to show at once, and then the `lines` before its `start`.
    Within {
        offset: u64,
        start: u64,
        lines: u64,
    },
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::From { offset, line, lines: u64::MAX } => write!(f, "{offset}.{line}"),
            Self::From { offset, line, lines } => write!(f, "{offset}.{line}.{lines}"),
            Self::Before { offset, lines } => write!(f, "-{offset}.{lines}"),
            Self::Within { offset, start, lines } => write!(f, "-{offset}.{start}.{lines}"),
        }
    }
}

impl FromStr for Position {
    type Err = Error;

    fn from_str(cursor: &str) -> Result<Self> {
        let numbers: Option<Vec<u64>> =
            cursor.trim_start_matches('-').split('.').map(|number| number.parse().ok()).collect();
        match (cursor.starts_with('-'), numbers.as_deref()) {
            (false, Some(&[offset, line])) => Ok(Self::From { offset, line, lines: u64::MAX }),
            (false, Some(&[offset, line, lines])) => Ok(Self::From { offset, line, lines }),
            (true, Some(&[offset, lines])) => Ok(Self::Before { offset, lines }),
            (true, Some(&[offset, start, lines])) => Ok(Self::Within { offset, start, lines }),
            _ => Err(bad_cursor()),
        }
    }
}

#[derive(Default)]
pub struct Window {
    pub text: String,
    /// Counting one that is shown only in part.
    pub lines: u64,
    pub first_line: Option<u64>,
    pub is_tail: bool,
    pub reaches_end: bool,
    pub ends_inside_line: bool,
    /// What was asked for and didn't fit.
    pub rest: Option<Position>,
}

impl TextFile {
    /// `room` is in characters of JSON.
    pub fn window(&mut self, position: Position, room: usize) -> Result<Window> {
        let (Position::From { offset, .. }
        | Position::Before { offset, .. }
        | Position::Within { offset, .. }) = position;
        if offset > self.size {
            return Err(Error::conflict(
                "the file is now shorter than when `cursor` was given. Read it again from the \
                 start.",
            ));
        }
        let room = room.max(16);
        match position {
            Position::From { .. } if self.is_binary() => Err(self.not_text()),
            Position::From { offset, line, lines } => self.window_from(offset, line, lines, room),
            Position::Before { offset, lines } => self.window_before(offset, lines, room),
            Position::Within { offset, start, lines } => {
                self.window_within(offset, start, lines, room)
            }
        }
    }

    fn window_within(
        &mut self,
        offset: u64,
        start: u64,
        lines: u64,
        room: usize,
    ) -> Result<Window> {
        let mut window = self.window_from(offset, 0, 1, room)?;
        window.rest = match window.rest {
            Some(Position::From { offset, .. }) => Some(Position::Within { offset, start, lines }),
            _ => (lines > 0 && start > self.text_start())
                .then_some(Position::Before { offset: start, lines }),
        };
        Ok(window)
    }

    fn window_from(&mut self, offset: u64, line: u64, wanted: u64, room: usize) -> Result<Window> {
        let mut format = self.format;
        let bytes = self.bytes(offset, (room + 1) * MAX_CHAR_BYTES)?;
        format.settle(&bytes, offset + bytes.len() as u64 == self.size);
        let decode = |bytes| format.encoding().decode_without_bom_handling(bytes).0;
        let mut window =
            Window { first_line: Some(line).filter(|line| *line > 0), ..Window::default() };

        let mut used = 0;
        let mut left = room;
        let unterminated = (offset + bytes.len() as u64 == self.size).then_some(bytes.len());
        for end in format.line_ends(&bytes).chain(unterminated) {
            if window.lines == wanted || end == used {
                break;
            }
            let text = decode(&bytes[used..end]);
            let Some(rest) = left.checked_sub(cost(&text)) else { break };
            window.text.push_str(&text);
            used = end;
            left = rest;
            window.lines += 1;
        }
        let whole_lines = window.lines;
        if used == 0 && wanted > 0 && !bytes.is_empty() {
            // Not even one line fits. Take what does, back to where a character ends.
            let mut fits = 1;
            let mut too_long = bytes.len();
            while too_long - fits > 1 {
                let middle = fits.midpoint(too_long);
                if cost(&decode(&bytes[..middle])) <= room {
                    fits = middle
                } else {
                    too_long = middle
                }
            }
            used = (1..=fits)
                .rev()
                .take(MAX_CHAR_BYTES)
                .find(|end| !decode(&bytes[..*end]).ends_with('\u{fffd}'))
                .unwrap_or(fits);
            window.text = decode(&bytes[..used]).into_owned();
            window.lines = 1;
            window.ends_inside_line = true;
        }

        let offset = offset + used as u64;
        window.reaches_end = offset == self.size || bytes.is_empty();
        if whole_lines < wanted && !window.reaches_end {
            let lines = if wanted == u64::MAX { wanted } else { wanted - whole_lines };
            window.rest = Some(Position::From {
                offset,
                line: window.first_line.map_or(0, |line| line.saturating_add(whole_lines)),
                lines,
            });
        }
        self.format = format;
        Ok(window)
    }

    fn window_before(&mut self, offset: u64, wanted: u64, room: usize) -> Result<Window> {
        let mut format = self.format;
        let from =
            self.align(offset.saturating_sub(((room + 1) * MAX_CHAR_BYTES) as u64)).min(offset);
        let bytes = self.bytes(from, (offset - from) as usize)?;
        // A log that was truncated while in use starts with NULs, so judge it by the lines asked for.
        let hole = bytes.iter().take_while(|byte| format.binary && **byte == 0).count();
        let first = (from == self.text_start() || hole > 0).then_some(hole);
        let starts = || {
            first.into_iter().chain(format.line_ends(&bytes)).filter(|start| *start < bytes.len())
        };
        let starts: Vec<usize> = starts().rev().take(wanted.min(room as u64) as usize).collect();
        let candidate = &bytes[starts.last().copied().unwrap_or(bytes.len())..];
        if format.binary
            && (candidate.is_empty()
                || candidate.contains(&0)
                || str::from_utf8(candidate).is_err())
        {
            return Err(self.not_text());
        }
        format.settle(candidate, true);
        let decode = |bytes| format.encoding().decode_without_bom_handling(bytes).0;

        let mut start = bytes.len();
        let mut left = room;
        let mut lines = 0;
        for earlier in starts {
            let Some(rest) = left.checked_sub(cost(&decode(&bytes[earlier..start]))) else { break };
            start = earlier;
            left = rest;
            lines += 1;
        }
        let text = decode(&bytes[start..]).into_owned();
        let offset_shown = from + start as u64;
        let is_all = Some(start) == first;
        self.format = format;
        if lines == 0 && wanted > 0 && !is_all {
            // The line is too long to show at once, and only its start is sure to be a character's.
            let start = self.start_of_line_before(offset)?;
            return self.window_within(start, start, wanted - 1, room);
        }
        Ok(Window {
            text,
            lines,
            first_line: (is_all && hole == 0).then_some(1),
            is_tail: true,
            reaches_end: offset == self.size,
            ends_inside_line: false,
            rest: (lines < wanted && !is_all)
                .then(|| Position::Before { offset: offset_shown, lines: wanted - lines }),
        })
    }
}
