//! Replacing text in a file's bytes, leaving all the others as they were.

use std::{borrow::Cow, ops::Range};

use encoding_rs::{GB18030, GBK, UTF_8, UTF_16BE};
use memchr::memmem;
use similar::{Algorithm, capture_diff_slices};

use crate::text::detect::Format;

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
        let (text, mut bytes) = (String::from_utf8_lossy(&self.text), self.bom.clone());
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

    /// Replaces the one occurrence of `old`. Line endings in `old` and `new` match any in the file.
    pub fn replace(&mut self, old: &str, new: &str) -> Result<(), Miss> {
        let lone_cr = self.format.newline == b'\r';
        let (old, new) = (unify(old.as_bytes(), lone_cr), unify(new.as_bytes(), lone_cr));
        let range = self.locate(&old, lone_cr)?;

        let mut after =
            self.text[range.end..].split_inclusive(|byte| *byte == self.format.newline).map(ending);
        let before = || {
            self.text[..range.start]
                .iter()
                .rposition(|byte| *byte == self.format.newline)
                .map(|at| ending(&self.text[..=at]))
        };
        let nearby =
            after.next().filter(|ending| !ending.is_empty()).or_else(before).unwrap_or(b"\n");
        let endings: Vec<_> = self.text[range.clone()]
            .split_inclusive(|byte| *byte == self.format.newline)
            .map(ending)
            .collect();
        let replacement = with_endings(&old, &new, &endings, nearby);
        self.text.splice(range, replacement);
        Ok(())
    }

    fn locate(&self, old: &[u8], lone_cr: bool) -> Result<Range<usize>, Miss> {
        let unified = unify(&self.text, lone_cr);
        let line_of = |at: usize| 1 + memchr::memchr_iter(b'\n', &unified[..at]).count();
        let finder = memmem::Finder::new(old);
        // Matches that overlap are just as ambiguous.
        let next = |after: &usize| finder.find(unified.get(after + 1..)?).map(|at| at + after + 1);
        let starts: Vec<usize> =
            std::iter::successors(finder.find(&unified), next).take(5).collect();
        match starts[..] {
            [] => Err(Miss::Absent(find_loosely(&unified, old).map(line_of))),
            [start] => Ok(self.original_offset(start)..self.original_offset(start + old.len())),
            _ => Err(Miss::Ambiguous(starts.into_iter().map(line_of).collect())),
        }
    }

    /// An offset at a line break maps to before its carriage return, so that a CRLF is never split.
    fn original_offset(&self, unified: usize) -> usize {
        unified
            + memmem::find_iter(&self.text, b"\r\n")
                .enumerate()
                .take_while(|(removed, at)| at - removed < unified)
                .count()
    }
}

/// With every line ending as a line feed.
fn unify(text: &[u8], lone_cr: bool) -> Cow<'_, [u8]> {
    if memchr::memchr(b'\r', text).is_none() {
        return text.into();
    }
    let (mut unified, mut from) = (Vec::with_capacity(text.len()), 0);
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

/// Gives each line of `new` the ending of the line of `old` that it stands for, or of a neighbour.
fn with_endings(
    old: &[u8],
    new: &[u8],
    endings: &[&'static [u8]],
    nearby: &'static [u8],
) -> Vec<u8> {
    let [old_lines, new_lines] =
        [old, new].map(|text| text.split(|byte| *byte == b'\n').collect::<Vec<_>>());
    let breaks = old_lines.len() - 1;
    // Past `old`'s last break lies the rest of its last line, or the start of the next.
    let past = if old.ends_with(b"\n") { endings[breaks - 1] } else { nearby };
    let of_old_line = |line: usize| if line < breaks { endings[line] } else { past };
    let mut chosen = vec![past; new_lines.len()];
    if (0..breaks).any(|line| endings[line] != past) {
        for step in capture_diff_slices(Algorithm::Patience, &old_lines, &new_lines) {
            let from = step.old_range();
            for (index, line) in step.new_range().enumerate() {
                chosen[line] = of_old_line((from.start + index).min(from.end.saturating_sub(1)));
            }
        }
    }
    chosen[new_lines.len() - 1] = b"";
    new_lines
        .into_iter()
        .zip(chosen)
        .flat_map(|(line, ending)| [line, ending])
        .collect::<Vec<_>>()
        .concat()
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
        file.replace(old, new).map(|()| file.encode().unwrap())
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
