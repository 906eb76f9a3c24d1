//! How a file's text is stored: its encoding, its mark and its line ends, if it is text at all.

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};
use haft_sdk::{Error, Result};
use haft_text::{detect, is_odd_control};

#[derive(Clone, Copy)]
pub struct Format {
    /// `None` while all that was seen is ASCII.
    pub encoding: Option<&'static Encoding>,
    /// Whether the encoding rests on statistics.
    pub guessed: bool,
    pub bom_bytes: usize,
    pub binary: bool,
    /// A line feed, unless lines end in a carriage return alone.
    pub newline: u8,
}

impl Format {
    /// `start` is the start of a file, or all of it. `label` is the caller's word on its encoding.
    pub fn of(start: &[u8], is_all: bool, label: Option<&str>) -> Result<Self> {
        let mut format =
            Self { encoding: None, guessed: false, bom_bytes: 0, binary: false, newline: b'\n' };
        if let Some((encoding, length)) = Encoding::for_bom(start) {
            // UTF-32's mark begins with UTF-16's.
            format.binary = start.starts_with(b"\xff\xfe\0\0");
            format.encoding = Some(encoding);
            format.bom_bytes = length;
        } else if let Some(label) = label {
            format.encoding = Some(by_label(label)?);
        } else if memchr::memchr(0, start).is_some() {
            format.encoding = Some(detect(start, is_all));
            format.binary = !format.is_utf16();
            format.guessed = true;
        } else {
            format.settle(start, is_all);
            format.binary = format.guessed
                && start.iter().filter(|byte| is_odd_control(char::from(**byte))).count() * 20
                    > start.len();
        }
        if memchr::memchr(b'\n', start).is_none() && format.has_unit(start, b'\r') {
            format.newline = b'\r';
        }
        Ok(format)
    }

    fn has_unit(&self, bytes: &[u8], unit: u8) -> bool {
        // A final one may be the first half of a CRLF that the sample cut.
        Self { newline: unit, ..*self }.line_ends(bytes).next().is_some_and(|end| end < bytes.len())
    }

    /// Decides the encoding at the first bytes that aren't ASCII.
    /// Unless they are `whole`, they may end inside a character.
    pub fn settle(&mut self, bytes: &[u8], whole: bool) {
        if self.encoding.is_none() && !is_ascii(bytes) {
            let encoding = detect(bytes, whole);
            self.encoding = Some(encoding);
            self.guessed = encoding != UTF_8;
        }
    }

    pub fn encoding(&self) -> &'static Encoding {
        self.encoding.unwrap_or(UTF_8)
    }

    pub fn decode<'a>(&self, bytes: &'a [u8]) -> Cow<'a, str> {
        // encoding_rs has no vector instructions for WebAssembly.
        match self.encoding() {
            encoding
                if encoding == UTF_8
                    && let Ok(text) = simdutf8::basic::from_utf8(bytes) =>
            {
                text.into()
            }
            encoding => encoding.decode_without_bom_handling(bytes).0,
        }
    }

    pub fn is_utf16(&self) -> bool {
        self.encoding() == UTF_16LE || self.encoding() == UTF_16BE
    }

    /// Where each line in `bytes` ends, after its line break. `bytes` starts at a character.
    pub fn line_ends<'a>(
        &self,
        bytes: &'a [u8],
    ) -> impl DoubleEndedIterator<Item = usize> + use<'a> {
        let utf16 = self.is_utf16();
        let low_byte = usize::from(self.encoding() == UTF_16BE);
        memchr::memchr_iter(self.newline, bytes).filter_map(move |at| match utf16 {
            false => Some(at + 1),
            true => (at % 2 == low_byte && bytes.get(at ^ 1) == Some(&0)).then_some((at | 1) + 1),
        })
    }

    /// For a summary, when it isn't plain UTF-8.
    pub fn name(&self) -> Option<String> {
        (self.encoding() != UTF_8).then(|| {
            format!("{}{}", self.encoding().name(), if self.guessed { " (a guess)" } else { "" })
        })
    }
}

/// The standard library's takes four bytes at a time in WebAssembly. This becomes vector instructions.
fn is_ascii(bytes: &[u8]) -> bool {
    let (chunks, rest) = bytes.as_chunks::<256>();
    rest.is_ascii() && chunks.iter().all(|chunk| chunk.iter().fold(0, |all, it| all | it) < 0x80)
}

fn by_label(label: &str) -> Result<&'static Encoding> {
    Encoding::for_label_no_replacement(label.as_bytes())
        .filter(|encoding| *encoding != encoding_rs::ISO_2022_JP)
        .ok_or_else(|| {
            Error::invalid_arguments(
                "`encoding` is not one that can be read. Use a name such as utf-8, utf-16le, gbk, \
                 big5, shift_jis, euc-kr or windows-1252.",
            )
        })
}

#[cfg(test)]
mod tests {
    use encoding_rs::{BIG5, EUC_KR, GBK, SHIFT_JIS, WINDOWS_1251, WINDOWS_1252};

    use super::*;

    fn read(bytes: &[u8]) -> Option<String> {
        let format = Format::of(bytes, true, None).unwrap();
        (!format.binary).then(|| {
            format.encoding().decode_without_bom_handling(&bytes[format.bom_bytes..]).0.into_owned()
        })
    }

    #[test]
    fn legacy_encodings_are_recognised_even_in_a_few_words() {
        let samples = [
            (GBK, "中文"),
            (GBK, "你好，世界\n"),
            (GBK, "x = 1  # 测试\n"),
            (GBK, "第一行\r\n第二行\r\n"),
            (GBK, "姓名,金额\n张三,100\n"),
            (BIG5, "這是一個繁體中文的測試文件。"),
            (SHIFT_JIS, "こんにちは、世界"),
            (EUC_KR, "안녕하세요. 한국어 문서입니다."),
            (WINDOWS_1251, "Привет, мир"),
            (WINDOWS_1252, "café"),
            (WINDOWS_1252, "Größe und Maße für Müller\n"),
            (UTF_8, "naïve 日本語 😀"),
        ];
        for (encoding, text) in samples {
            assert_eq!(
                read(&encoding.encode(text).0).as_deref(),
                Some(text),
                "{}",
                encoding.name()
            );
        }
    }

    #[test]
    fn utf16_is_recognised_without_its_mark() {
        for text in ["plain text", "第一行\n第二行\n"] {
            let little: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
            let big: Vec<u8> = text.encode_utf16().flat_map(u16::to_be_bytes).collect();
            assert_eq!([read(&little), read(&big)], [Some(text.into()), Some(text.into())]);
        }
    }

    #[test]
    fn binary_data_is_not_taken_for_text() {
        let counting: Vec<u8> = (0..=255).collect();
        for bytes in [
            &counting[..],
            b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR",
            b"abc\0defg",
            b"hello worl\0\nline two!\n",
            b"\0\0\0\0",
            b"\xff\xfe\0\0a\0\0\0",
        ] {
            assert_eq!(read(bytes), None, "{bytes:?}");
        }
    }
}
