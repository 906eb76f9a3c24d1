//! A mail part's body, without its transfer encoding. mail-parser does the decoding.

use mail_parser::decoders::{
    base64::base64_decode_stream, quoted_printable::quoted_printable_decode,
};

use crate::header::Fields;

/// Decodes `body` by the `Content-Transfer-Encoding` in `fields`.
pub fn decode(fields: &Fields, body: &[u8]) -> Vec<u8> {
    match fields.token("content-transfer-encoding").as_deref() {
        // RFC 2045 has a reader pass over what isn't base64.
        Some("base64") => {
            let digits = body.iter().filter(|c| c.is_ascii_alphanumeric() || b"+/=".contains(c));
            base64_decode_stream(digits, body.len(), u8::MAX).unwrap_or_default()
        }
        Some("quoted-printable") => {
            // Line by line, so that each keeps its own ending.
            let escaped = escape_stray_signs(body);
            let lines = escaped.split_inclusive(|byte| *byte == b'\n');
            lines.filter_map(quoted_printable_decode).flatten().collect()
        }
        _ => body.into(),
    }
}

/// Some mailers leave a plain `=` as it is. mail-parser would read `total = 50` as `total P`, so this escapes each one.
fn escape_stray_signs(body: &[u8]) -> Vec<u8> {
    let mut escaped = Vec::with_capacity(body.len());
    for (at, byte) in body.iter().enumerate() {
        escaped.push(*byte);
        if *byte != b'=' {
            continue;
        }
        let rest = &body[at + 1..];
        let is_escape = rest.get(..2).is_some_and(|pair| pair.iter().all(u8::is_ascii_hexdigit));
        let ends_line = rest.iter().find(|c| !b" \t\r".contains(c)).is_none_or(|c| *c == b'\n');
        let is_soft_break = ends_line && !body[..at].ends_with(b"=");
        if !is_escape && !is_soft_break {
            escaped.extend(b"3D");
        }
    }
    escaped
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
        assert_eq!(
            decoded("quoted-printable", b"total = 50 =E2=82=AC, a==b=\r\nc, x=1"),
            "total = 50 €, a==bc, x=1".as_bytes()
        );
    }
}
