//! Mail's transfer encodings, read leniently: one bad byte doesn't cost the rest.

use base64::{
    Engine, alphabet,
    engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig},
};

use crate::header::Fields;

const LENIENT: GeneralPurpose = GeneralPurpose::new(
    &alphabet::STANDARD,
    GeneralPurposeConfig::new()
        .with_decode_allow_trailing_bits(true)
        .with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

/// A part's body, by its `Content-Transfer-Encoding`.
pub fn decode(fields: &Fields, body: &[u8]) -> Vec<u8> {
    match fields.token("content-transfer-encoding").as_deref() {
        Some("base64") => base64(body),
        Some("quoted-printable") => quoted_printable(body),
        _ => body.into(),
    }
}

/// Skips what isn't a digit. Padding may also come in the middle, where pieces were joined.
pub fn base64(encoded: &[u8]) -> Vec<u8> {
    let (mut decoded, mut digits) = (Vec::with_capacity(encoded.len() / 4 * 3), Vec::new());
    for piece in encoded.split(|byte| *byte == b'=') {
        digits.clear();
        digits.extend(piece.iter().filter(|c| c.is_ascii_alphanumeric() || b"+/".contains(c)));
        let whole = digits.len() - usize::from(digits.len() % 4 == 1);
        let _ = LENIENT.decode_vec(&digits[..whole], &mut decoded);
    }
    decoded
}

pub fn quoted_printable(encoded: &[u8]) -> Vec<u8> {
    let mut decoded = Vec::with_capacity(encoded.len());
    for line in encoded.split_inclusive(|byte| *byte == b'\n') {
        decoded.extend(unescape(line.trim_ascii_end().strip_suffix(b"=").unwrap_or(line), b'='));
    }
    decoded
}

/// Replaces `mark` and two hex digits with that byte.
pub fn unescape(mut rest: &[u8], mark: u8) -> Vec<u8> {
    let digit = |at: &[u8], index: usize| char::from(*at.get(index)?).to_digit(16);
    let mut decoded = Vec::with_capacity(rest.len());
    while let Some((&first, after)) = rest.split_first() {
        rest = after;
        match (first == mark).then(|| digit(after, 0).zip(digit(after, 1))).flatten() {
            Some((high, low)) => {
                decoded.push((high * 16 + low) as u8);
                rest = &after[2..];
            }
            None => decoded.push(first),
        }
    }
    decoded
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn damage_is_passed_over() {
        assert_eq!(base64(b"aGVs\r\n bG8=IHdv*cmxk"), b"hello world");
        assert_eq!(quoted_printable(b"a=3Db = c=\r\nd=e9= \n"), b"a=b = cd\xe9");
    }
}
