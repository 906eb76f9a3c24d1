//! CSV and its relatives, in any encoding.

use std::{
    fs::File,
    io::{self, Read, Seek},
};

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::{
    TableSpec,
    rows::{Cell, Sink},
};
use crate::moment::Moment;

const SAMPLE_BYTES: u64 = 64 << 10;
const MAX_ROW_BYTES: usize = 4 << 20;

/// In order of preference. A comma is last, as it also turns up inside numbers.
const DELIMITERS: [u8; 4] = *b"\t;|,";

/// From the first stretch that isn't plain ASCII, wherever that is.
fn encoding(mut file: &File) -> io::Result<&'static Encoding> {
    let mut chunk = Vec::new();
    loop {
        chunk.clear();
        if file.take(SAMPLE_BYTES).read_to_end(&mut chunk)? == 0 {
            return Ok(UTF_8);
        }
        if !chunk.is_ascii() || chunk.contains(&0) {
            let seen = chunk.len();
            file.by_ref().take(SAMPLE_BYTES).read_to_end(&mut chunk)?;
            let whole_lines = chunk
                .iter()
                .rposition(|byte| *byte == b'\n')
                .filter(|end| *end >= seen)
                .map_or(chunk.len(), |end| end & !1);
            return Ok(haft_text::detect(&chunk[..whole_lines], None));
        }
    }
}

fn reader<R: Read>(text: R, delimiter: u8) -> csv::Reader<R> {
    csv::ReaderBuilder::new()
        .has_headers(false)
        .flexible(true)
        .delimiter(delimiter)
        .from_reader(text)
}

/// The one that gives the most rows of one width.
fn sniff(sample: &[u8]) -> u8 {
    if let [b's', b'e', b'p', b'=', delimiter, ..] = sample {
        return *delimiter;
    }
    let score = |delimiter: &u8| {
        let widths: Vec<_> = reader(sample, *delimiter)
            .byte_records()
            .take(200)
            .flatten()
            .map(|row| row.len())
            .filter(|width| *width > 1)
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

/// Returns the delimiter.
pub(super) fn read(mut file: File, spec: &TableSpec, sink: Sink<'_>) -> Result<u8, String> {
    let given = spec.encoding.as_ref().and_then(|label| Encoding::for_label(label.as_bytes()));
    let encoding = given
        .map_or_else(|| encoding(&file), Ok)
        .and_then(|found| file.rewind().map(|()| found))
        .map_err(|error| error.to_string())?;
    let mut text = DecodeReaderBytesBuilder::new()
        .encoding(Some(encoding))
        .bom_override(true)
        .strip_bom(true)
        .build(file);
    let mut sample = Vec::new();
    text.by_ref().take(SAMPLE_BYTES).read_to_end(&mut sample).map_err(|error| error.to_string())?;
    if sample.iter().filter(|byte| **byte == 0).count() * 100 > sample.len() {
        return Err("it is not text. Save it as CSV or xlsx".into());
    }
    let delimiter = spec.delimiter.map_or_else(|| sniff(&sample), |delimiter| delimiter as u8);

    let since_last_row = std::cell::Cell::new(0);
    let (mut rows, mut row) =
        (reader(Bounded(sample.chain(text), &since_last_row), delimiter), csv::StringRecord::new());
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
    Ok(delimiter)
}
