//! File names as text. A byte that isn't UTF-8 is written as U+FFFD and two hex digits, so that
//! every name that is listed can be opened.

use std::{
    ffi::{OsStr, OsString},
    os::unix::ffi::{OsStrExt, OsStringExt},
};

pub(crate) const MARK: char = char::REPLACEMENT_CHARACTER;

pub(crate) fn encode(name: &OsStr) -> String {
    let escape =
        |bytes: &[u8]| bytes.iter().map(|byte| format!("{MARK}{byte:02X}")).collect::<String>();
    match name.to_str().filter(|name| !name.contains(MARK)) {
        Some(name) => name.into(),
        None => {
            let mark = escape(MARK.to_string().as_bytes());
            name.as_bytes()
                .utf8_chunks()
                .map(|chunk| chunk.valid().replace(MARK, &mark) + &escape(chunk.invalid()))
                .collect()
        }
    }
}

pub(crate) fn decode(text: &str) -> OsString {
    let mut parts = text.split(MARK);
    let mut bytes = parts.next().unwrap_or_default().as_bytes().to_vec();
    for part in parts {
        // ASCII is never escaped, so an escape can't smuggle in a slash or a NUL.
        match part
            .get(..2)
            .and_then(|digits| u8::from_str_radix(digits, 16).ok())
            .filter(|byte| !byte.is_ascii())
        {
            Some(byte) => bytes.extend([byte].iter().chain(&part.as_bytes()[2..])),
            None => bytes.extend(format!("{MARK}{part}").bytes()),
        }
    }
    OsString::from_vec(bytes)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_name_comes_back_as_it_was() {
        for name in
            [b"plain.txt".as_slice(), b"caf\xe9.txt", b"\xd6\xd0\xce\xc4", "\u{fffd}E9".as_bytes()]
        {
            assert_eq!(decode(&encode(OsStr::from_bytes(name))).as_bytes(), name);
        }
        assert_eq!(decode("\u{fffd}2F"), "\u{fffd}2F");
    }
}
