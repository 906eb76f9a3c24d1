//! Which encoding some bytes are in.

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, GB18030, GBK, ISO_2022_JP, UTF_8, UTF_16BE, UTF_16LE, WINDOWS_1252};

/// Statistics gain nothing from more.
const SAMPLE_BYTES: usize = 16 << 10;

/// From this many bytes outside ASCII, statistics count for more than a label.
const PLENTY: usize = 40;

/// The text of `bytes`. `label` is believed unless the bytes speak clearly against it.
pub fn decode(bytes: &[u8], label: Option<&str>) -> String {
    detect(bytes, label).decode(bytes).0.into_owned()
}

/// The encoding that [`decode`] would use.
pub fn detect(bytes: &[u8], label: Option<&str>) -> &'static Encoding {
    Encoding::for_bom(bytes)
        .map_or_else(|| choose(bytes, label.and_then(by_label)), |(encoding, _)| encoding)
}

fn by_label(label: &str) -> Option<&'static Encoding> {
    let label = label.trim_matches([' ', '"', '\'']).to_ascii_lowercase();
    let standard = match label.as_str() {
        "cp936" | "ms936" | "euc-cn" => "gbk",
        "cp950" => "big5",
        "cp932" => "shift_jis",
        "cp949" => "euc-kr",
        other => other,
    };
    Encoding::for_label_no_replacement(standard.as_bytes())
        .map(|encoding| if encoding == GB18030 { GBK } else { encoding })
}

fn choose(bytes: &[u8], label: Option<&'static Encoding>) -> &'static Encoding {
    if bytes.contains(&0)
        && let Some(utf16) = utf16_without_bom(bytes).or(label.filter(|label| is_utf16(label)))
    {
        return utf16;
    }
    let Some(first) = bytes.iter().position(|byte| !byte.is_ascii()) else {
        let shifts = bytes.windows(3).any(|three| matches!(three, b"\x1b$B" | b"\x1b$@"));
        return if shifts { ISO_2022_JP } else { UTF_8 };
    };
    // The words before the first accent say which language it is.
    let sample = &bytes[first.saturating_sub(64)..bytes.len().min(first + SAMPLE_BYTES)];
    let high = sample.iter().filter(|byte| !byte.is_ascii()).count();
    let label = label.filter(|label| label.is_ascii_compatible());
    let multi_byte = label.filter(|label| *label != UTF_8 && !label.is_single_byte());

    if is_utf8(&bytes[first..]) {
        // A word or two of GBK can be valid UTF-8 by chance, and then reads as Cyrillic or Greek.
        let odd = |c: char| ('\u{250}'..'\u{800}').contains(&c);
        let by_chance = high <= 12 && String::from_utf8_lossy(sample).contains(odd);
        return multi_byte.filter(|label| by_chance && fits(label, sample)).unwrap_or(UTF_8);
    }
    let guessed = guess(sample);
    match label {
        Some(label) if multi_byte.is_some() => {
            let outvoted = high >= PLENTY && !guessed.is_single_byte() && fits(guessed, sample);
            let usable = fits(label, sample)
                || (high >= PLENTY && guessed.is_single_byte() && mostly_fits(label, sample));
            // Accented letters stand alone, and the bytes of everyday GBK come in pairs.
            let western = label == GBK
                && guessed == WINDOWS_1252
                && sample.split(u8::is_ascii).filter(|run| run.len() == 1).count() * 2 >= high;
            if usable && !outvoted && !western { label } else { guessed }
        }
        // It is what mailers write when they don't know, so it counts for little.
        Some(label) if label == WINDOWS_1252 => {
            let in_runs = sample.windows(4).any(|four| four.iter().all(|byte| !byte.is_ascii()));
            if in_runs || high >= PLENTY { guessed } else { label }
        }
        Some(label) if label != UTF_8 => label,
        _ => guessed,
    }
}

fn is_utf16(encoding: &Encoding) -> bool {
    encoding == UTF_16LE || encoding == UTF_16BE
}

/// How many characters don't exist in the encoding, and how many there are outside ASCII.
fn misfits(encoding: &'static Encoding, sample: &[u8]) -> (usize, usize) {
    let text = encoding.decode_without_bom_handling(sample).0;
    // A sample may end inside a character.
    let text = if sample.len() < SAMPLE_BYTES { &text } else { text.trim_end_matches('\u{fffd}') };
    let bad = text.chars().filter(|c| matches!(c, '\u{fffd}' | '\u{e000}'..='\u{f8ff}')).count();
    (bad, text.chars().filter(|c| !c.is_ascii()).count())
}

fn fits(encoding: &'static Encoding, sample: &[u8]) -> bool {
    misfits(encoding, sample).0 == 0
}

fn mostly_fits(encoding: &'static Encoding, sample: &[u8]) -> bool {
    let (bad, all) = misfits(encoding, sample);
    bad * 10 <= all
}

/// A control character that text has no use for.
pub fn is_odd_control(c: char) -> bool {
    c < ' ' && !matches!(c, '\t' | '\n' | '\r' | '\u{c}' | '\u{1b}')
}

/// Allows a few stray bytes, as a log may hold.
pub fn is_utf8(bytes: &[u8]) -> bool {
    if Encoding::utf8_valid_up_to(bytes) == bytes.len() {
        return true;
    }
    let (mut good, mut bad) = (0, 0);
    for chunk in bytes.utf8_chunks() {
        good += chunk.valid().bytes().filter(|byte| *byte >= 0xc0).count();
        bad += usize::from(!chunk.invalid().is_empty());
    }
    good >= bad * 2
        || (bad == 1
            && good > 0
            && str::from_utf8(bytes).is_err_and(|error| error.error_len().is_none()))
}

/// The likeliest legacy encoding of bytes that aren't UTF-8.
pub fn guess(sample: &[u8]) -> &'static Encoding {
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(sample, false);
    let guess = detector.guess(None, Utf8Detection::Deny);
    // A few characters are too few for statistics. GB2312's commonest are a narrow target to hit by chance.
    let high: Vec<u8> = sample.iter().copied().filter(|byte| !byte.is_ascii()).take(41).collect();
    let in_pairs = sample.split(u8::is_ascii).all(|run| run.len().is_multiple_of(2));
    let common = |pair: &[u8]| matches!(pair, [0xa1 | 0xa3 | 0xb0..=0xd7, 0xa1..=0xfe]);
    let clearly_korean = guess == encoding_rs::EUC_KR && high.len() >= 10;
    if high.len() <= 40 && in_pairs && high.chunks(2).all(common) && !clearly_korean {
        GBK
    } else {
        guess
    }
}

pub fn utf16_without_bom(start: &[u8]) -> Option<&'static Encoding> {
    let sample = &start[..start.len().min(4096)];
    let score = |encoding: &'static Encoding| {
        let text = encoding.decode_without_bom_handling(sample).0;
        let text =
            if sample.len() < start.len() { text.trim_end_matches('\u{fffd}') } else { &text };
        let ascii = text.chars().filter(char::is_ascii).count();
        let clean = !text.contains(|c| is_odd_control(c) || c == '\u{fffd}');
        // Chinese has few ASCII characters, but so does ASCII with a stray NUL when it is read this way.
        let has_lines = text.contains('\n')
            && sample.utf8_chunks().filter(|chunk| !chunk.invalid().is_empty()).count() * 20
                > sample.len();
        (clean && (ascii * 6 >= sample.len() || has_lines)).then_some((ascii, encoding))
    };
    [UTF_16BE, UTF_16LE]
        .into_iter()
        .filter_map(score)
        .max_by_key(|(ascii, _)| *ascii)
        .map(|(_, encoding)| encoding)
}

#[cfg(test)]
mod tests {
    use encoding_rs::{BIG5, SHIFT_JIS, WINDOWS_1251};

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
            for label in [None, Some("utf-8"), Some("us-ascii"), Some("gb2312"), Some("x-unknown")]
            {
                let read = decode(&encoding.encode(text).0, label);
                assert_eq!(read, text, "{} labelled {label:?}", encoding.name());
            }
        }
    }

    #[test]
    fn a_right_label_settles_what_is_too_short_to_guess() {
        for (encoding, text) in
            [(GBK, "学习"), (BIG5, "你好"), (WINDOWS_1251, "Да"), (WINDOWS_1252, "ÄÖ")]
        {
            assert_eq!(decode(&encoding.encode(text).0, Some(encoding.name())), text);
        }
    }

    #[test]
    fn one_damaged_character_does_not_cost_the_rest() {
        let text = "请查收本月的发票，金额为人民币一千二百元整，谢谢您的合作。";
        let damaged = [&GBK.encode(text).0[..], b"\xff!"].concat();
        assert_eq!(decode(&damaged, Some("gbk")), format!("{text}\u{fffd}!"));
    }
}
