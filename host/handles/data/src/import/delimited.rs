//! CSV and its relatives.

use std::io::{self, Read};

use encoding_rs::Encoding;

use super::cell::{Cell, Sink};
use crate::moment::Moment;

pub(super) const MAX_ROW_BYTES: usize = 4 << 20;

/// In order of preference. A comma is last, as it also turns up inside numbers.
const DELIMITERS: [u8; 4] = *b"\t;|,";

fn reader<R: Read>(text: R, delimiter: u8) -> csv::Reader<R> {
    csv::ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .delimiter(delimiter)
        .from_reader(text)
}

/// The one that gives the most rows of one width.
pub(super) fn sniff(sample: &[u8]) -> u8 {
    if let [b's', b'e', b'p', b'=', delimiter, ..] = sample {
        return *delimiter;
    }
    // Alipay and JD put a tab beside each long id, so that a spreadsheet takes it for text.
    let is_padding = |at: usize| {
        let neighbours = [sample.get(at.wrapping_sub(1)), sample.get(at + 1)];
        let is_in_quotes = sample[at..].starts_with(b"\t\",") || sample[..at].ends_with(b",\"");
        sample[at] == b'\t'
            && (is_in_quotes || neighbours.iter().any(|byte| matches!(byte, Some(b',' | b';'))))
    };
    let sample: Vec<_> =
        (0..sample.len()).filter(|at| !is_padding(*at)).map(|at| sample[at]).collect();
    let score = |delimiter: &u8| {
        let widths: Vec<_> = reader(&sample[..], *delimiter)
            .byte_records()
            .take(200)
            .flatten()
            .filter(|row| {
                row.iter().filter(|cell| !matches!(cell.trim_ascii(), b"" | b"\"")).count() > 1
            })
            .map(|row| row.len())
            .collect();
        let rows = widths
            .iter()
            .map(|width| widths.iter().filter(|other| *other == width).count())
            .max()
            .unwrap_or(0);
        // A title or two mustn't decide it.
        if *delimiter == b',' { rows * 9 } else { rows * 10 }
    };
    DELIMITERS.into_iter().rev().max_by_key(score).unwrap_or(b',')
}

/// Ends a row that never does, before it fills the memory.
struct Bounded<'a, R>(R, &'a std::cell::Cell<usize>);

impl<R: Read> Read for Bounded<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(buffer)?;
        if self.1.replace(self.1.get() + count) > MAX_ROW_BYTES {
            return Err(io::Error::other(
                "a row is longer than 4MiB, which usually means that a quote isn't closed",
            ));
        }
        Ok(count)
    }
}

/// Whether a further line of a cell has a date where this row has one, as the next row would.
fn swallows_a_row(row: &csv::StringRecord, delimiter: u8) -> bool {
    let is_date = |text: &str| Moment::readings(text.trim()) != [None; 2];
    let lines = row.iter().flat_map(|cell| cell.lines().skip(1));
    lines.filter(|line| line.contains(delimiter as char)).any(|line| {
        line.split(delimiter as char).zip(row).any(|(inner, own)| is_date(inner) && is_date(own))
    })
}

pub(super) fn read(
    text: impl Read,
    delimiter: u8,
    encoding: &'static Encoding,
    sink: Sink<'_>,
) -> Result<(), String> {
    let since_last_row = std::cell::Cell::new(0);
    let mut rows = reader(Bounded(text, &since_last_row), delimiter);
    let mut row = csv::StringRecord::new();
    let mut count = 0;
    while rows.read_record(&mut row).map_err(|error| format!("after row {count}, {error}"))? {
        since_last_row.set(0);
        // Old Macs end lines in a way that the reader doesn't count.
        count = row.position().map_or(0, |at| at.line()).max(count + 1);
        if row.as_slice().contains('\u{fffd}') {
            return Err(format!(
                "row {count} has bytes that aren't {}. Save it as UTF-8, or give the table an \
                 `encoding`",
                encoding.name()
            ));
        }
        if row.as_slice().contains('\n') && swallows_a_row(&row, delimiter) {
            return Err(format!(
                "row {count} opens a quote that takes in the rows after it. Close it, or write a \
                 quote in a value twice"
            ));
        }
        sink(count, &row.iter().map(Cell::text).collect::<Vec<_>>())?;
    }
    Ok(())
}
