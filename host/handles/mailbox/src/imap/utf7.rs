//! Modified UTF-7, in which IMAP spells folder names (RFC 3501, 5.1.3).

use base64::{
    Engine,
    alphabet::IMAP_MUTF7,
    engine::{GeneralPurpose, general_purpose::NO_PAD},
};

const BASE64: GeneralPurpose = GeneralPurpose::new(&IMAP_MUTF7, NO_PAD);

pub(super) fn encode(name: &str) -> String {
    let is_plain = |c: &char| (' '..='~').contains(c);
    let chars: Vec<char> = name.chars().collect();
    let runs = chars.chunk_by(|a, b| is_plain(a) == is_plain(b)).map(|run| {
        let text: String = run.iter().collect();
        if is_plain(&run[0]) {
            return text.replace('&', "&-");
        }
        let bytes: Vec<u8> = text.encode_utf16().flat_map(u16::to_be_bytes).collect();
        format!("&{}-", BASE64.encode(bytes))
    });
    runs.collect()
}

/// `None` for a name that isn't in this form, as some servers send UTF-8 or a bare `&`.
pub(super) fn decode(raw: &str) -> Option<String> {
    let mut pieces = raw.split('&');
    let mut name = pieces.next()?.to_owned();
    for piece in pieces {
        let (digits, plain) = piece.split_once('-')?;
        let bytes = BASE64.decode(digits).ok()?;
        let units: Vec<u16> = bytes.as_chunks().0.iter().copied().map(u16::from_be_bytes).collect();
        name += &if digits.is_empty() { "&".into() } else { String::from_utf16(&units).ok()? };
        name += plain;
    }
    // Two spellings of one name would make two folders look like one.
    (encode(&name) == raw).then_some(name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_survive_the_round_trip() {
        for (name, raw) in [
            ("已发送", "&XfJT0ZAB-"),
            ("R&D/台北/a", "R&-D/&U,BTFw-/a"),
            ("📬", "&2D3c7A-"),
            ("", ""),
        ] {
            assert_eq!((encode(name), decode(raw)), (raw.into(), Some(name.into())));
        }
        assert!(["R&D", "&AEk-NBOX", "&2D0-", "已发送"].iter().all(|raw| decode(raw).is_none()));
    }

    #[test]
    fn mutated_names_have_one_printable_spelling() {
        haft_random::fuzz_text(
            5000,
            &["R&-D/&U,BTFw-/a", "&2D3c7A-", "R&D/台北\r\n📬"],
            |text| {
                let raw = encode(text);
                assert!(raw.bytes().all(|byte| (b' '..=b'~').contains(&byte)), "{raw}");
                assert_eq!(decode(&raw).as_deref(), Some(text));
                assert!(decode(text).is_none_or(|name| encode(&name) == text));
            },
        );
    }
}
