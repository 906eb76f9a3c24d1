//! Which encoding some bytes are in. `chardetng`, the detector of Firefox, works it out.

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use charset::Charset;
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

/// Statistics gain nothing from more.
const SAMPLE_BYTES: usize = 16 << 10;

/// With more than this outside ASCII, statistics tell Asian encodings apart better than a label.
const ENOUGH_BYTES: usize = 40;

/// The text of `bytes`. `label` is believed unless the bytes speak clearly against it.
pub fn decode(bytes: &[u8], label: Option<&str>) -> String {
    // UTF-7 is all ASCII, so only its label can tell. Exchange writes `unicode-1-1-utf-7`.
    if label.is_some_and(|label| label.to_ascii_lowercase().ends_with("utf-7"))
        && let Some(utf7) = Charset::for_label(b"utf-7").filter(|_| bytes.is_ascii())
    {
        return utf7.decode(bytes).0.into_owned();
    }
    choose(bytes, label).decode(bytes).0.into_owned()
}

/// Whether [`decode`] has to guess from too little, or from a text that is partly in UTF-8.
pub fn is_doubtful(bytes: &[u8], label: Option<&str>) -> bool {
    if str::from_utf8(bytes).is_ok() {
        return false;
    }
    let chosen = choose(bytes, label);
    let labelled = label.and_then(|label| Encoding::for_label(label.as_bytes()));
    let is_utf8 = |line: &[u8]| !line.is_ascii() && str::from_utf8(line).is_ok();
    chosen.is_ascii_compatible()
        && labelled != Some(chosen)
        && (is_short(bytes) || labelled == Some(UTF_8) && bytes.split(|c| *c == b'\n').any(is_utf8))
}

fn is_short(bytes: &[u8]) -> bool {
    bytes.iter().filter(|byte| !byte.is_ascii()).nth(ENOUGH_BYTES).is_none()
}

fn choose(bytes: &[u8], label: Option<&str>) -> &'static Encoding {
    let found = detect(bytes, true);
    let labelled = label.and_then(|label| Encoding::for_label_no_replacement(label.as_bytes()));
    let believed = labelled.filter(|label| match found {
        _ if found.is_single_byte() => *label != UTF_8,
        _ if found == UTF_8 || !found.is_ascii_compatible() => false,
        // Windows-1252 is what a mailer writes when it doesn't know.
        _ => {
            is_short(bytes)
                && *label != WINDOWS_1252
                && !label.decode(bytes).0.contains(is_no_letter)
        }
    });
    believed.unwrap_or(found)
}

/// Whether `label` names a charset that [`decode`] doesn't have, such as ISO-2022-KR, HZ or EBCDIC,
/// while `bytes` are more than plain UTF-8. Its text is then a guess.
pub fn is_unsupported(bytes: &[u8], label: &str) -> bool {
    let shifts = |text: &str| text.contains(['\u{1b}', '\u{e}', '\0']) || text.contains("~{");
    Charset::for_label_no_replacement(label.as_bytes()).is_none()
        && str::from_utf8(bytes).map_or(true, shifts)
}

/// What stands for an error, or is for private use.
fn is_no_letter(c: char) -> bool {
    matches!(c, '\u{fffd}' | '\u{e000}'..='\u{f8ff}')
}

/// The encoding of a text that starts with `bytes`, or that `is_all` there.
pub fn detect(bytes: &[u8], is_all: bool) -> &'static Encoding {
    if let Some(unicode) = Encoding::for_bom(bytes).map(|found| found.0).or_else(|| utf16(bytes)) {
        return unicode;
    }
    let end = bytes.len().min(Encoding::ascii_valid_up_to(bytes) + SAMPLE_BYTES);
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Allow);
    detector.feed(&bytes[..end], is_all && end == bytes.len());
    detector.guess(None, Utf8Detection::Allow)
}

/// The detector leaves out UTF-16, in which half of each ASCII character is a zero byte.
fn utf16(bytes: &[u8]) -> Option<&'static Encoding> {
    let start = &bytes[..bytes.len().min(4096)];
    [UTF_16LE, UTF_16BE].into_iter().filter(|_| start.contains(&0)).find(|encoding| {
        let text = encoding.decode_without_bom_handling(start).0;
        let is_mostly_ascii = text.chars().filter(char::is_ascii).count() * 4 > start.len();
        !text.contains(is_odd_control)
            && (is_mostly_ascii || text.contains('\n') && !start.is_ascii())
    })
}

/// A control character that text has no use for.
pub fn is_odd_control(c: char) -> bool {
    c < ' ' && !matches!(c, '\t' | '\n' | '\r' | '\u{c}' | '\u{1b}')
}

#[cfg(test)]
mod tests {
    use encoding_rs::{BIG5, GBK, ISO_2022_JP, SHIFT_JIS, WINDOWS_1251};

    use super::*;

    #[test]
    fn a_missing_or_wrong_label_gives_the_same_text() {
        let samples = [
            (GBK, "请查收本月的发票，金额为人民币一千二百元整，谢谢您的合作。"),
            (BIG5, "請查收本月的發票，金額為新台幣一千二百元整，謝謝您的合作。"),
            (SHIFT_JIS, "今月の請求書をお送りしますので、ご確認のほどよろしくお願いします。"),
            (ISO_2022_JP, "請求書をお送りします"),
            (UTF_8, "发票 für Müller"),
            (WINDOWS_1252, "Die Größe für Müller, s'il vous plaît"),
        ];
        for (encoding, text) in samples {
            for label in [None, Some("utf-8"), Some("us-ascii"), Some("x-unknown")] {
                let read = decode(&encoding.encode(text).0, label);
                assert_eq!(read, text, "{} labelled {label:?}", encoding.name());
            }
        }
    }

    #[test]
    fn a_right_label_settles_what_is_too_short_to_guess() {
        for (encoding, text) in
            [(GBK, "发票"), (BIG5, "你好"), (WINDOWS_1251, "Да"), (WINDOWS_1252, "£15")]
        {
            assert_eq!(decode(&encoding.encode(text).0, Some(encoding.name())), text);
        }
    }

    #[test]
    fn a_seven_bit_charset_is_read_or_known_to_be_unsupported() {
        assert_eq!(decode(b"+ZeVnLIqe- 1+-1", Some("unicode-1-1-UTF-7")), "日本語 1+1");
        assert!(is_unsupported(b"\x1b$)C\x0eC;18\x0f", "iso-2022-kr"));
        assert!(is_unsupported(b"~{7\"F1~}", "hz-gb-2312"));
        assert!(!is_unsupported(b"Plain words", "hz-gb-2312"));
        assert!(!is_unsupported(b"\x1b$B@A5a\x1b(B", "iso-2022-jp"));
    }

    #[test]
    fn one_damaged_character_does_not_cost_the_rest() {
        let text = "请查收本月的发票，金额为人民币一千二百元整，谢谢您的合作。";
        let damaged = [&GBK.encode(text).0[..], b"\xff!"].concat();
        assert_eq!(decode(&damaged, Some("gbk")), format!("{text}\u{fffd}!"));
    }
}
