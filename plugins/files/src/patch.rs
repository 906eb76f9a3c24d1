//! Replacing text in a file's bytes, leaving all the others as they were.

use std::{borrow::Cow, cell::OnceCell};

use encoding_rs::{GB18030, GBK, UTF_8, UTF_16BE};
use memchr::memmem;
use similar::{Algorithm, capture_diff_slices};

use crate::text::format::Format;

/// The most that edits may make of a file, as UTF-8.
const MAX_RESULT_BYTES: u64 = 32 << 20;

/// A file's contents after its BOM, as UTF-8. A UTF-8 file's stray bytes are carried along.
pub struct Editable {
    pub text: Vec<u8>,
    bom: Vec<u8>,
    format: Format,
}

#[derive(Debug, PartialEq)]
pub enum Miss {
    /// With the line where it would match if whitespace were ignored.
    Absent(Option<usize>),
    /// With the first few lines where it matches.
    Ambiguous(Vec<usize>),
    TooLarge,
}

impl Editable {
    /// `None` when saving it again would change bytes that no edit touched.
    pub fn decode(bytes: &[u8], format: Format) -> Option<Self> {
        let (bom, body) = bytes.split_at(format.bom_bytes);
        if format.encoding() == UTF_8 {
            return Some(Self { text: body.into(), bom: bom.into(), format });
        }
        let text = format.encoding().decode_without_bom_handling_and_without_replacement(body)?;
        let mut file = Self { text: text.into_owned().into(), bom: bom.into(), format };
        // GB18030 is GBK with four-byte forms for the rest of Unicode, and is detected as GBK.
        if format.encoding() == GBK && !file.encodes_as(bytes) {
            file.format.encoding = Some(GB18030);
        }
        file.encodes_as(bytes).then_some(file)
    }

    fn encodes_as(&self, bytes: &[u8]) -> bool {
        self.encode().is_ok_and(|encoded| encoded == bytes)
    }

    /// Fails with the first character that the file's encoding doesn't have.
    pub fn encode(&self) -> Result<Vec<u8>, char> {
        let encoding = self.format.encoding();
        if encoding == UTF_8 {
            return Ok([&self.bom[..], &self.text].concat());
        }
        let text = String::from_utf8_lossy(&self.text);
        let mut bytes = self.bom.clone();
        if self.format.is_utf16() {
            bytes.extend(text.encode_utf16().flat_map(if encoding == UTF_16BE {
                u16::to_be_bytes
            } else {
                u16::to_le_bytes
            }));
            return Ok(bytes);
        }
        match encoding.encode(&text) {
            (encoded, _, false) => Ok([bytes, encoded.into_owned()].concat()),
            _ => Err(text
                .chars()
                .find(|c| encoding.encode(c.encode_utf8(&mut [0; 4])).2)
                .unwrap_or(char::REPLACEMENT_CHARACTER)),
        }
    }

    /// Replaces the one occurrence of `old`, or with `all` each of them, and returns how many.
    /// Line endings in `old` and `new` match any in the file.
    pub fn replace(&mut self, old: &str, new: &str, all: bool) -> Result<usize, Miss> {
        let newline = self.format.newline;
        let [old, new, unified] =
            [old.as_bytes(), new.as_bytes(), &self.text].map(|text| unify(text, newline == b'\r'));
        let count = count_matches(&unified, &old, all)?;
        let growth = new.len().saturating_sub(old.len()) as u64;
        let length = self.text.len() as u64 + count as u64 * growth;
        if growth > 0 && length > MAX_RESULT_BYTES {
            return Err(Miss::TooLarge);
        }

        // Each of these only moves forward, so that many matches cost one pass.
        let mut pairs = memmem::find_iter(&self.text, b"\r\n").enumerate().peekable();
        let mut removed = 0;
        // An offset at a line break maps to before its carriage return, so that a CRLF is never split.
        let mut original = |offset: usize| {
            while pairs.next_if(|(earlier, at)| at - earlier < offset).is_some() {
                removed += 1;
            }
            offset + removed
        };
        let mut breaks = memchr::memchr_iter(newline, &self.text).peekable();
        let last_break = memchr::memrchr(newline, &self.text);

        let replacement = Replacement::new(&old, &new);
        let mut text = Vec::with_capacity(length as usize);
        let mut endings = Vec::new();
        let mut copied = 0;
        for at in memmem::find_iter(&unified, &old) {
            let start = original(at);
            let end = original(at + old.len());
            endings.clear();
            while let Some(at) = breaks.next_if(|at| *at < end) {
                if at >= start {
                    endings.push(ending(&self.text[..=at]));
                }
            }
            let nearby = breaks.peek().copied().or(last_break);
            let nearby = nearby.map_or(b"\n".as_slice(), |at| ending(&self.text[..=at]));
            text.extend_from_slice(&self.text[copied..start]);
            replacement.write(&mut text, &endings, nearby);
            copied = end;
        }
        text.extend_from_slice(&self.text[copied..]);
        self.text = text;
        Ok(count)
    }
}

/// How many times `old` is to be replaced in `text`, which is at least once.
fn count_matches(text: &[u8], old: &[u8], all: bool) -> Result<usize, Miss> {
    let line_of = |at: usize| 1 + memchr::memchr_iter(b'\n', &text[..at]).count();
    let finder = memmem::Finder::new(old);
    // Matches that overlap are just as ambiguous.
    let next = |after: &usize| finder.find(text.get(after + 1..)?).map(|at| at + after + 1);
    let starts: Vec<usize> = std::iter::successors(finder.find(text), next).take(5).collect();
    match starts[..] {
        [] => Err(Miss::Absent(find_loosely(text, old).map(line_of))),
        [_] => Ok(1),
        _ if all => Ok(finder.find_iter(text).count()),
        _ => Err(Miss::Ambiguous(starts.into_iter().map(line_of).collect())),
    }
}

/// With every line ending as a line feed.
fn unify(text: &[u8], lone_cr: bool) -> Cow<'_, [u8]> {
    if memchr::memchr(b'\r', text).is_none() {
        return text.into();
    }
    let mut unified = Vec::with_capacity(text.len());
    let mut from = 0;
    for at in memchr::memchr_iter(b'\r', text) {
        unified.extend_from_slice(&text[from..at]);
        if text.get(at + 1) != Some(&b'\n') {
            unified.push(if lone_cr { b'\n' } else { b'\r' });
        }
        from = at + 1;
    }
    unified.extend_from_slice(&text[from..]);
    unified.into()
}

fn ending(line: &[u8]) -> &'static [u8] {
    [b"\r\n".as_slice(), b"\n", b"\r"]
        .into_iter()
        .find(|ending| line.ends_with(ending))
        .unwrap_or_default()
}

/// An edit's two texts, as lines.
struct Replacement<'a> {
    old_lines: Vec<&'a [u8]>,
    new_lines: Vec<&'a [u8]>,
    /// For each new line, the old line that it stands for. Only mixed endings need it.
    origins: OnceCell<Vec<usize>>,
}

impl<'a> Replacement<'a> {
    fn new(old: &'a [u8], new: &'a [u8]) -> Self {
        let [old_lines, new_lines] =
            [old, new].map(|text| text.split(|byte| *byte == b'\n').collect());
        Self { old_lines, new_lines, origins: OnceCell::new() }
    }

    /// Writes the new lines, each with the ending of the old line that it stands for, or of a neighbour.
    fn write(&self, text: &mut Vec<u8>, endings: &[&[u8]], nearby: &[u8]) {
        // Past the old text's last break lies the rest of its last line, or the start of the next.
        let ends_line = self.old_lines.last().is_some_and(|line| line.is_empty());
        let past = endings.last().filter(|_| ends_line).unwrap_or(&nearby);
        let origins = endings.iter().any(|ending| ending != past).then(|| self.origins());
        for (index, line) in self.new_lines.iter().enumerate() {
            text.extend_from_slice(line);
            if index + 1 < self.new_lines.len() {
                let own = origins.and_then(|origins| endings.get(origins[index]));
                text.extend_from_slice(own.unwrap_or(past));
            }
        }
    }

    fn origins(&self) -> &[usize] {
        self.origins.get_or_init(|| {
            let mut origins = vec![0; self.new_lines.len()];
            for step in capture_diff_slices(Algorithm::Patience, &self.old_lines, &self.new_lines) {
                let from = step.old_range();
                for (index, line) in step.new_range().enumerate() {
                    origins[line] = (from.start + index).min(from.end.saturating_sub(1));
                }
            }
            origins
        })
    }
}

fn find_loosely(text: &[u8], wanted: &[u8]) -> Option<usize> {
    let squeeze = |text: &[u8]| {
        text.iter().copied().filter(|byte| !byte.is_ascii_whitespace()).collect::<Vec<_>>()
    };
    let wanted = Some(squeeze(wanted)).filter(|wanted| !wanted.is_empty())?;
    let at = memmem::find(&squeeze(text), &wanted)?;
    text.iter()
        .enumerate()
        .filter(|(_, byte)| !byte.is_ascii_whitespace())
        .nth(at)
        .map(|(at, _)| at)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn edit(bytes: &[u8], old: &str, new: &str) -> Result<Vec<u8>, Miss> {
        let mut file = Editable::decode(bytes, Format::of(bytes, true, None).unwrap()).unwrap();
        file.replace(old, new, false).map(|_| file.encode().unwrap())
    }

    #[test]
    fn each_line_keeps_its_own_ending() {
        let cases = [
            ("a\r\nb\nc\r\nd\n", "a\nb\nc", "A\nB\nC", "A\r\nB\nC\r\nd\n"),
            ("a\r\nb\nc\r\n", "a\nb\nc\n", "new\na\nb\nc\n", "new\r\na\r\nb\nc\r\n"),
            ("a\r\nb\nc\r\n", "a\nb\nc\n", "b\nc\n", "b\nc\r\n"),
            ("a\nb\r\nc\n", "b", "b\nb2", "a\nb\r\nb2\r\nc\n"),
            ("a\r\nb\r\n", "\nb", "", "a\r\n"),
            ("a\r\nlast", "last", "last\nmore", "a\r\nlast\r\nmore"),
            ("a\nb\n", "a\r\nb", "x\r\ny", "x\ny\n"),
            ("a\rb\rc\r", "a\nb", "x\ny\nz", "x\ry\rz\rc\r"),
        ];
        for (before, old, new, after) in cases {
            assert_eq!(
                String::from_utf8(edit(before.as_bytes(), old, new).unwrap()).unwrap(),
                after,
                "{before:?}"
            );
        }
    }

    #[test]
    fn overlapping_matches_are_ambiguous() {
        assert_eq!(edit(b"x\naaa", "aa", "b"), Err(Miss::Ambiguous(vec![2, 2])));
    }

    #[test]
    fn a_match_but_for_indentation_is_pointed_out_and_not_made() {
        assert_eq!(
            edit(b"fn a() {\n\tone();\n\ttwo();\n}\n", "  one();\n  two();", ""),
            Err(Miss::Absent(Some(2)))
        );
    }

    #[test]
    fn stray_bytes_in_utf8_survive_an_edit() {
        let file = |word: &str| ["é ü ß ".as_bytes(), b"\xff ", word.as_bytes()].concat();
        assert_eq!(edit(&file("old"), "old", "new").unwrap(), file("new"));
    }

    #[test]
    fn gb18030_beyond_gbk_survives_an_edit() {
        let file = |word: &str| {
            GB18030
                .encode(&format!("这是一个简体中文的测试文件，含有表情😀。{word}"))
                .0
                .into_owned()
        };
        assert_eq!(edit(&file("旧"), "旧", "新").unwrap(), file("新"));
    }
}
