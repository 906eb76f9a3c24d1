//! A mail part's body, without its transfer encoding. mail-parser does the decoding.

use mail_parser::{decoders::base64::base64_decode_stream, parsers::MessageStream};

use crate::header::Fields;

/// Decodes `body` by the `Content-Transfer-Encoding` in `fields`.
pub fn decode(fields: &Fields, body: &[u8]) -> Vec<u8> {
    match fields.token("content-transfer-encoding").as_deref() {
        // RFC 2045 has a reader pass over what isn't base64.
        Some("base64") => {
            let digits = body.iter().filter(|c| c.is_ascii_alphanumeric() || b"+/=".contains(c));
            base64_decode_stream(digits, body.len(), u8::MAX).unwrap_or_default()
        }
        // Line by line, so that a line which was never encoded, such as `=====`, costs no other.
        Some("quoted-printable") => {
            let mut decoded = Vec::with_capacity(body.len());
            for line in body.split_inclusive(|byte| *byte == b'\n') {
                match MessageStream::new(line).decode_quoted_printable_mime(b"") {
                    (usize::MAX, _) => decoded.extend(line),
                    (_, bytes) => decoded.extend(&*bytes),
                }
            }
            decoded
        }
        _ => body.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn decoded(encoding: &str, body: &[u8]) -> Vec<u8> {
        decode(&Fields::parse(format!("Content-Transfer-Encoding: {encoding}").as_bytes()), body)
    }

    #[test]
    fn damage_is_passed_over() {
        assert_eq!(decoded("base64", b"aGVs\r\n bG8=IHdv*cmxk"), b"hello world");
        assert_eq!(
            decoded("Quoted-Printable", b"a=3Db c=\r\nd=e9= \n\n===\nid=x7"),
            b"a=b cd\xe9\n===\nid=x7"
        );
    }
}
