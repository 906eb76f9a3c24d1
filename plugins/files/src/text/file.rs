//! An open text file, read in pieces so that its size doesn't matter.

use std::borrow::Cow;

use haft_sdk::{
    Dir, Error, Result,
    dir::{CanRead, File},
};

use super::format::Format;
use crate::paths::{clip, size};

const START_BYTES: usize = 64 << 10;
const CHUNK_BYTES: usize = 1 << 20;

/// A longer line is searched in pieces.
const MAX_LINE_BYTES: usize = 16 << 20;

pub struct TextFile {
    pub size: u64,
    pub format: Format,
    path: String,
    file: File,
    start: Vec<u8>,
}

impl TextFile {
    pub fn open<R: CanRead>(
        workspace: &Dir<R>,
        path: &str,
        encoding: Option<&str>,
    ) -> Result<Self> {
        let file = workspace.open(path)?;
        let start = file.read_at(0, START_BYTES)?;
        let size = if start.len() < START_BYTES {
            start.len() as u64
        } else {
            file.size().max(START_BYTES as u64)
        };
        let mut format = Format::of(&start, size == start.len() as u64, encoding)?;
        // A log may open with a long progress bar, and end its lines as usual after that.
        if format.newline == b'\r'
            && file.read_at(size.saturating_sub(START_BYTES as u64), START_BYTES)?.contains(&b'\n')
        {
            format.newline = b'\n';
        }
        Ok(Self { size, format, path: path.into(), file, start })
    }

    pub fn is_binary(&self) -> bool {
        self.format.binary
    }

    pub fn require_text(self) -> Result<Self> {
        if self.is_binary() { Err(self.not_text()) } else { Ok(self) }
    }

    pub fn not_text(&self) -> Error {
        let path = clip(&self.path, 200);
        let size = size(self.size);
        Error::invalid_arguments(format!(
            "`{path}` is a binary file ({size}), not text. Use read_media_file for its bytes, or \
             get_file_info."
        ))
    }

    /// Nothing past the size at opening, so that a growing log gives a steady answer.
    pub fn bytes(&self, offset: u64, length: usize) -> Result<Cow<'_, [u8]>> {
        let end = offset.saturating_add(length as u64).min(self.size).max(offset);
        if end <= self.start.len() as u64 {
            return Ok(self.start[offset as usize..end as usize].into());
        }
        Ok(self.file.read_at(offset, (end - offset) as usize)?.into())
    }

    pub fn text_start(&self) -> u64 {
        self.format.bom_bytes as u64
    }

    /// Where line `number` starts, counting from 1, or else how many lines there are.
    pub fn find_line(&self, number: u64) -> Result<std::result::Result<u64, u64>> {
        let mut offset = self.text_start();
        let mut line = 1;
        let mut line_start = self.text_start();
        while line < number && offset < self.size {
            let chunk = self.bytes(offset, CHUNK_BYTES)?;
            for end in
                self.format.line_ends(&chunk).take((number - line).min(CHUNK_BYTES as u64) as usize)
            {
                line += 1;
                line_start = offset + end as u64;
            }
            offset += CHUNK_BYTES as u64;
        }
        let is_line = line_start < self.size;
        Ok(if line >= number && (is_line || line == 1) {
            Ok(line_start)
        } else {
            Err(line - 1 + u64::from(is_line))
        })
    }

    /// Where the line that ends at `end` starts.
    pub fn start_of_line_before(&self, end: u64) -> Result<u64> {
        let mut until = end;
        while until > self.text_start() {
            let from = self.align(until.saturating_sub(CHUNK_BYTES as u64));
            let chunk = self.bytes(from, (until - from) as usize)?;
            if let Some(start) =
                self.format.line_ends(&chunk).map(|at| from + at as u64).rfind(|start| *start < end)
            {
                return Ok(start);
            }
            until = from;
        }
        Ok(self.text_start())
    }

    /// The nearest offset at or before `offset` where a UTF-16 unit could start, inside the text.
    pub fn align(&self, offset: u64) -> u64 {
        (offset & !u64::from(self.format.is_utf16())).max(self.text_start())
    }

    /// Passes on the text in blocks of whole lines, each with its first line's number, while `visit` returns true.
    pub fn for_each_block(&mut self, mut visit: impl FnMut(&str, u64) -> bool) -> Result<()> {
        let mut offset = self.text_start();
        let mut line = 1;
        let mut length = CHUNK_BYTES;
        let mut format = self.format;
        while offset < self.size {
            let chunk = self.bytes(offset, length)?;
            let is_last = chunk.len() < length || offset + length as u64 == self.size;
            let end = match format.line_ends(&chunk).next_back() {
                Some(end) if !is_last => end,
                None if !is_last && length < MAX_LINE_BYTES => {
                    length *= 4;
                    continue;
                }
                _ => chunk.len(),
            };
            format.settle(&chunk[..end], is_last);
            let text = format.decode(&chunk[..end]);
            let text = if format.newline == b'\r' { text.replace('\r', "\n").into() } else { text };
            if !visit(&text, line) || is_last {
                break;
            }
            line += memchr::memchr_iter(b'\n', text.as_bytes()).count() as u64;
            offset += end as u64;
        }
        self.format = format;
        Ok(())
    }
}
