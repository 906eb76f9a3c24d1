//! A file's rows, whatever kind of file its first bytes say that it is.

use std::{
    fs::File,
    io::{self, BufReader, Read},
    path::Path,
};

use encoding_rs::Encoding;
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

use super::{
    TableSpec, Uses,
    cell::Sink,
    delimited,
    frame::{Frame, frame},
    lines,
    workbook::Book,
};

const SAMPLE_BYTES: u64 = 64 << 10;

/// Of a file, once it is unpacked.
const MAX_BYTES: u64 = 50 << 30;

pub(super) struct Layout {
    pub frame: Frame,
    /// `None` for a spreadsheet or JSON.
    pub delimiter: Option<u8>,
}

fn start(path: &Path) -> io::Result<Vec<u8>> {
    let mut start = Vec::new();
    File::open(path)?.take(4).read_to_end(&mut start).map(|_| start)
}

/// `None` for any other kind of file.
pub(super) fn book(path: &Path) -> Option<Result<Book, String>> {
    Book::open(File::open(path).ok()?, &start(path).ok()?)
}

fn unpacked(path: &Path) -> io::Result<io::Take<Box<dyn Read>>> {
    let file = File::open(path)?;
    let bytes: Box<dyn Read> = if start(path)?.starts_with(b"\x1f\x8b") {
        Box::new(MultiGzDecoder::new(file))
    } else {
        Box::new(file)
    };
    Ok(bytes.take(MAX_BYTES))
}

/// The first stretch that isn't plain ASCII, wherever that is, with the one after it.
fn sample(mut bytes: impl Read) -> io::Result<Vec<u8>> {
    let mut sample = Vec::new();
    while bytes.by_ref().take(SAMPLE_BYTES).read_to_end(&mut sample)? > 0 {
        if !sample.is_ascii() || sample.contains(&0) {
            bytes.take(SAMPLE_BYTES).read_to_end(&mut sample)?;
            break;
        }
        sample.clear();
    }
    Ok(sample)
}

/// Gives each row of data to `sink`.
pub(super) fn read<'a>(
    path: &Path,
    spec: &'a TableSpec,
    uses: &'a Uses,
    sink: Sink<'a>,
) -> Result<Layout, String> {
    let said = |error: io::Error| error.to_string();
    let mut bytes = unpacked(path).map_err(|error| format!("{error}. Check the table's path"))?;
    if let Some(book) = book(path) {
        let mut book = book?;
        let sheet = book.choose(spec, uses)?;
        return Ok(Layout {
            frame: frame((spec, uses), true, sink, |sink| book.read(&sheet, sink))?,
            delimiter: None,
        });
    }
    if spec.sheet.is_some() {
        return Err("it is not a workbook, so it has no `sheet`".into());
    }
    let encoding =
        match spec.encoding.as_ref().and_then(|label| Encoding::for_label(label.as_bytes())) {
            Some(given) => given,
            None => haft_text::detect(&unpacked(path).and_then(sample).map_err(said)?, true),
        };
    let mut builder = DecodeReaderBytesBuilder::new();
    let mut text =
        builder.encoding(Some(encoding)).bom_override(true).strip_bom(true).build(&mut bytes);
    let mut first = Vec::new();
    text.by_ref().take(SAMPLE_BYTES).read_to_end(&mut first).map_err(said)?;
    if first.iter().filter(|byte| **byte == 0).count() * 100 > first.len() {
        return Err("it is not text. Save it as CSV or xlsx".into());
    }
    let is_json = first
        .trim_ascii_start()
        .strip_prefix(b"{")
        .is_some_and(|rest| rest.trim_ascii_start().starts_with(b"\""));
    let delimiter = (!is_json)
        .then(|| spec.delimiter.map_or_else(|| delimited::sniff(&first), |given| given as u8));
    let text = BufReader::new(first.chain(text));
    let frame = match delimiter {
        Some(delimiter) => frame((spec, uses), false, sink, |sink| {
            delimited::read(text, delimiter, encoding, sink)
        })?,
        None => lines::read(text, sink)?,
    };
    if bytes.limit() == 0 {
        return Err("it is larger than 50GiB. Split it into several files".into());
    }
    Ok(Layout { frame, delimiter })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mutated_files_are_refused_or_give_rows_that_fit_their_header() {
        let utf16: Vec<u8> = "\u{feff}day\tn\r\n2026-01-25\t1\r\n"
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect();
        let examples: [&[u8]; 6] = [
            b"Report\n\nDay,Id,Amount\n1/25/2026,=\"007\",\"1,234.50\"\n2026-01-26,\"a\nb\",(12%)\nTotal,,5\n",
            "\u{feff}sep=;\r\nTag;Betrag\r\n25.01.2026 13:05;1.234,50 €\r\n46047;-1,5E+3\r\n".as_bytes(),
            b"\xc8\xd5\xc6\xda|\xb7\xa2\xc6\xb1\r1769346300|3\r",
            &utf16,
            b"PK\x03\x04",
            br#"{"at": "26-01-25", "a": {"b": [1], "c": "5 kr"}}"#,
        ];
        let file = tempfile::NamedTempFile::new().unwrap();
        let spec = TableSpec::default();
        let uses = Uses::default();
        haft_random::fuzz(3000, &examples, |bytes| {
            std::fs::write(&file, bytes).unwrap();
            let mut last = 0;
            let mut widest = 0;
            let layout = read(file.path(), &spec, &uses, &mut |number, row| {
                assert!(number > last);
                last = number;
                widest = widest.max(row.len());
                for cell in row {
                    super::super::column::Evidence::default().add(number, cell, cell.numbers());
                    assert!(cell.numbers().into_iter().flatten().all(f64::is_finite));
                }
                Ok(())
            });
            let Ok(Layout { frame: Frame { columns, .. }, .. }) = layout else { return };
            assert!(widest <= columns.len() && columns.iter().all(|name| !name.is_empty()));
        });
    }
}
