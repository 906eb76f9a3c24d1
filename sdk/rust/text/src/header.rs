//! Mail headers as they really arrive: folded, in encoded words, or in raw legacy bytes.

use std::collections::BTreeMap;

use base64::{Engine, prelude::BASE64_STANDARD};
use mail_parser::{decoders::base64::base64_decode, parsers::MessageStream};
use percent_encoding::percent_decode;

use crate::decode;

/// The fields of a header block, in order, unfolded, with their names in lower case.
pub struct Fields(Vec<(String, Vec<u8>)>);

impl Fields {
    /// Reads up to the first empty line.
    pub fn parse(block: &[u8]) -> Self {
        let mut fields: Vec<(String, Vec<u8>)> = Vec::new();
        for line in block.split(|byte| *byte == b'\n') {
            let line = line.strip_suffix(b"\r").unwrap_or(line);
            match (line.first(), line.iter().position(|byte| *byte == b':')) {
                (None, _) => break,
                (Some(b' ' | b'\t'), _) => {
                    if let Some((_, value)) = fields.last_mut() {
                        value.extend(line);
                    }
                }
                (_, Some(colon)) => fields.push((
                    String::from_utf8_lossy(line[..colon].trim_ascii()).to_ascii_lowercase(),
                    line[colon + 1..].to_vec(),
                )),
                (_, None) => {}
            }
        }
        Self(fields)
    }

    pub fn all<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a [u8]> {
        self.0.iter().filter(move |(known, _)| known == name).map(|(_, value)| value.trim_ascii())
    }

    pub fn get(&self, name: &str) -> Option<&[u8]> {
        self.all(name).next()
    }

    /// A field as one line of text. Raw bytes in it are taken to be in the body's charset.
    pub fn text(&self, name: &str) -> Option<String> {
        Some(text(self.get(name)?, self.charset().as_deref()))
    }

    pub fn charset(&self) -> Option<String> {
        parameter(self.get("content-type")?, "charset", None)
    }

    /// A field's value without its parameters, in lower case.
    pub fn token(&self, name: &str) -> Option<String> {
        let value = self.get(name)?.split(|byte| b";(".contains(byte)).next()?;
        Some(String::from_utf8_lossy(value.trim_ascii()).to_ascii_lowercase())
    }
}

/// A value as one line of text. `charset` is a hint for bytes that come without one.
pub fn text(value: &[u8], charset: Option<&str>) -> String {
    one_line(&pieces(value, charset).into_iter().map(|piece| piece.text).collect::<String>())
}

/// A value for a parser of addresses. Encoded words stay encoded, so that a comma or an `@` in a
/// name stays part of the name, but each is now whole and in UTF-8.
pub fn normalize(value: &[u8], charset: Option<&str>) -> String {
    let each = pieces(value, charset).into_iter().map(|piece| match piece.encoded {
        true => format!("=?utf-8?B?{}?=", BASE64_STANDARD.encode(piece.text)),
        false => piece.text,
    });
    each.collect()
}

/// Turns each run of spaces, line breaks and other controls into one space, and drops what is invisible.
pub fn one_line(text: &str) -> String {
    let breaks = |c: char| c.is_control() || matches!(c, ' ' | '\u{2028}' | '\u{2029}');
    let words: Vec<_> = text.split(breaks).filter(|word| !word.is_empty()).collect();
    words.join(" ").replace(is_invisible, "")
}

/// Characters that a person doesn't see and a model does, or that reorder what a person sees.
pub fn is_invisible(c: char) -> bool {
    matches!(c, '\u{ad}' | '\u{34f}' | '\u{200b}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{feff}' | '\u{e0000}'..='\u{e007f}')
}

struct Piece {
    text: String,
    encoded: bool,
}

/// Cuts a value into plain text and encoded words. mail-parser gives each word's bytes. Those of
/// neighbouring words are joined before they become text, as mailers split characters over them.
fn pieces(value: &[u8], hint: Option<&str>) -> Vec<Piece> {
    let mut runs: Vec<(Option<String>, Vec<u8>)> = Vec::new();
    let mut plain = 0;
    let mut at = 0;
    while at < value.len() {
        let Some((charset, bytes, length)) = encoded_word(&value[at..]) else {
            at += 1;
            continue;
        };
        let between = &value[plain..at];
        if !between.is_empty() && (runs.is_empty() || !between.trim_ascii().is_empty()) {
            runs.push((None, between.to_vec()));
        }
        match runs.last_mut() {
            Some((Some(last), joined)) if *last == charset => {
                // ISO-2022-JP takes two shifts in a row for an error.
                if bytes.starts_with(b"\x1b") && joined.ends_with(b"\x1b(B") {
                    joined.truncate(joined.len() - 3);
                }
                joined.extend(bytes);
            }
            _ => runs.push((Some(charset), bytes)),
        }
        at += length;
        plain = at;
    }
    runs.push((None, value[plain..].to_vec()));
    let piece = |(charset, bytes): (Option<String>, Vec<u8>)| Piece {
        text: decode(&bytes, charset.as_deref().or(hint)),
        encoded: charset.is_some(),
    };
    runs.into_iter().map(piece).collect()
}

/// The charset, the bytes and the length of the encoded word that `rest` starts with.
fn encoded_word(rest: &[u8]) -> Option<(String, Vec<u8>, usize)> {
    let mut parts = rest.strip_prefix(b"=?")?.splitn(4, |byte| *byte == b'?');
    let charset = parts.next()?;
    let kind = parts.next()?;
    let data = parts.next()?;
    let length = charset.len() + data.len() + 7;
    let closed = rest.get(charset.len() + 5..length).filter(|closed| closed.ends_with(b"?="))?;
    let bytes = match kind {
        b"B" | b"b" => base64_decode(data)?,
        b"Q" | b"q" => MessageStream::new(closed).decode_quoted_printable_word()?,
        _ => return None,
    };
    let name = String::from_utf8_lossy(charset.split(|byte| *byte == b'*').next()?);
    Some((name.to_ascii_lowercase(), bytes, length))
}

/// One parameter of a value such as `attachment; filename*0*=utf-8''a; filename*1=b` (RFC 2231).
pub fn parameter(value: &[u8], name: &str, hint: Option<&str>) -> Option<String> {
    let mut plain = None;
    let mut numbered = BTreeMap::new();
    for (key, bytes) in parameters(value) {
        match key.strip_prefix(name).map(|rest| rest.strip_prefix('*').ok_or(rest)) {
            Some(Err("")) => plain = plain.or(Some(bytes)),
            Some(Ok(rest)) => {
                let number: u32 = rest.trim_end_matches('*').parse().unwrap_or(0);
                numbered.insert(number, (rest.is_empty() || rest.ends_with('*'), bytes));
            }
            _ => {}
        }
    }
    if numbered.is_empty() {
        return Some(text(&plain?, hint));
    }
    let mut charset = None;
    let mut joined = Vec::new();
    for (index, (escaped, bytes)) in numbered.into_values().enumerate() {
        let parts: Vec<_> = bytes.splitn(3, |byte| *byte == b'\'').collect();
        match parts[..] {
            _ if !escaped => joined.extend(&bytes),
            [label, _, data] if index == 0 => {
                charset = Some(String::from_utf8_lossy(label).into_owned());
                joined.extend(percent_decode(data));
            }
            _ => joined.extend(percent_decode(&bytes)),
        }
    }
    Some(text(&joined, charset.as_deref().or(hint)))
}

fn parameters(value: &[u8]) -> Vec<(String, Vec<u8>)> {
    let mut found = Vec::new();
    let mut current = Vec::new();
    let mut quoted = false;
    let mut bytes = value.iter().copied().peekable();
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => quoted = !quoted,
            // Windows paths and Big5 have backslashes that escape nothing.
            b'\\' if quoted && current.last().is_some_and(u8::is_ascii) => {
                current.push(bytes.next_if(|next| b"\"\\".contains(next)).unwrap_or(byte))
            }
            b';' if !quoted => found.push(std::mem::take(&mut current)),
            _ => current.push(byte),
        }
    }
    let split = |both: Vec<u8>| {
        let equals = both.iter().position(|byte| *byte == b'=')?;
        let key = String::from_utf8_lossy(both[..equals].trim_ascii()).to_ascii_lowercase();
        Some((key, both[equals + 1..].to_vec()))
    };
    found.into_iter().chain([current]).filter_map(split).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_character_split_over_encoded_words_is_whole() {
        assert_eq!(text(b"Re: =?UTF-8?B?5Y+R5w==?=\r\n =?utf-8?B?pag=?= 7", None), "Re: 发票 7");
        assert_eq!(text(b"=?utf-8?B?5Y+R56WoNw?=", None), "发票7");
        assert_eq!(text(b"=?gbk?Q?=B7=A2=C6?= =?GBK?Q?=B1_a?=", None), "发票 a");
        let word = "=?ISO-2022-JP?B?GyRCQEE1YRsoQg==?=";
        assert_eq!(text(format!("{word} {word}").as_bytes(), None), "請求請求");
    }

    #[test]
    fn what_only_looks_like_an_encoded_word_stays() {
        for value in ["=?", "a =?b?c", "=?utf-8?X?abc?=", "2+2=?"] {
            assert_eq!(text(value.as_bytes(), None), value);
        }
    }

    #[test]
    fn an_encoded_line_break_becomes_a_space() {
        assert_eq!(text(b"=?utf-8?Q?Hi=0D=0ABcc:_x?=", None), "Hi Bcc: x");
    }

    #[test]
    fn file_names_come_in_many_spellings() {
        for value in [
            &b"attachment; filename*=UTF-8''%E5%8F%91%E7%A5%A8%3B.pdf"[..],
            b"attachment; filename*1*=%A5%A8; filename*0*=utf-8'zh'%E5%8F%91%E7; filename*2=\";.pdf\"",
            b"attachment; filename=\"x.pdf\"; filename*=gbk''%B7%A2%C6%B1%3B.pdf",
            b"attachment; FileName=\"=?gb2312?B?t6LGsQ==?=;.pdf\"",
        ] {
            assert_eq!(parameter(value, "filename", None).unwrap(), "发票;.pdf");
        }
        let stray = b"attachment; filename*=utf-8''%E5%8F%91%E7%A5%A8%20100%.pdf";
        assert_eq!(parameter(stray, "filename", None).unwrap(), "发票 100%.pdf");
        let raw = b"attachment; filename = \"\xb7\xa2\xc6\xb1;.pdf\"; size=3";
        assert_eq!(parameter(raw, "filename", Some("gbk")).unwrap(), "发票;.pdf");
    }
}
