//! Small helpers for messages.

use std::borrow::Cow;

/// The first `chars` characters.
pub fn prefix(text: &str, chars: usize) -> &str {
    if text.len() <= chars {
        return text;
    }
    text.char_indices().nth(chars).map_or(text, |(end, _)| &text[..end])
}

/// At most `chars` characters, ending in `…` if any were cut. It never keeps just the start of a
/// secret, which could no longer be found and redacted.
pub fn clip(text: &str, chars: usize) -> Cow<'_, str> {
    if prefix(text, chars).len() == text.len() {
        return text.into();
    }
    format!("{}…", crate::redact::cut(text, chars.saturating_sub(1))).into()
}

/// Escapes what a terminal or a database would act on, and what can hide text from a reader. Newlines and tabs stay.
pub fn printable(text: &str) -> Cow<'_, str> {
    let acts = |c: char| {
        (c.is_control() && c != '\n' && c != '\t')
            || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
            || matches!(c, '\u{200b}' | '\u{2060}'..='\u{2064}' | '\u{e0000}'..='\u{e007f}')
    };
    if !text.contains(acts) {
        return text.into();
    }
    let mut out = String::with_capacity(text.len());
    for c in text.chars() {
        if acts(c) { out.extend(c.escape_default()) } else { out.push(c) }
    }
    out.into()
}

/// `printable`, with line breaks and tabs escaped too.
pub fn one_line(text: &str) -> String {
    printable(text).replace('\n', "\\n").replace('\t', "\\t")
}

/// Text as editors and shells save it: UTF-8, with or without a BOM, or UTF-16 with one.
pub fn decode(bytes: &[u8]) -> Option<String> {
    let utf16 = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        let (pairs, odd) = rest.as_chunks();
        char::decode_utf16(pairs.iter().copied().map(unit))
            .map(Result::ok)
            .collect::<Option<_>>()
            .filter(|_| odd.is_empty())
    };
    match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [0xef, 0xbb, 0xbf, rest @ ..] | rest => String::from_utf8(rest.to_vec()).ok(),
    }
}

/// The candidate that `word` is most likely a slip for.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word = prefix(word, 128).to_lowercase();
    candidates
        .into_iter()
        .map(|candidate| {
            let lower = candidate.to_lowercase();
            let likeness = strsim::normalized_damerau_levenshtein(&word, &lower);
            let contained = word.len() > 2 && (lower.contains(&word) || word.contains(&lower));
            (likeness + if contained { 0.4 } else { 0.0 }, candidate)
        })
        .filter(|(score, _)| *score >= 0.5)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, candidate)| candidate)
}

/// A sentence that names the nearest candidate or, when none is near, lists them.
pub fn suggest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    let candidates: Vec<&str> = candidates.into_iter().collect();
    match nearest(word, candidates.iter().copied()) {
        Some(near) => format!("Did you mean `{near}`?"),
        None if candidates.is_empty() => "There are none to choose from.".into(),
        None => format!("Use one of: {}.", clip(&candidates.join(", "), 600)),
    }
}

/// Only `*` is special, as there are names with brackets, such as `[Old]/Sent`.
pub fn wildcard(pattern: &str, text: &str) -> bool {
    let Some((start, rest)) = pattern.split_once('*') else { return pattern == text };
    let (middle, end) = rest.rsplit_once('*').unwrap_or(("", rest));
    let between = text.strip_prefix(start).and_then(|text| text.strip_suffix(end));
    between
        .and_then(|text| {
            middle.split('*').try_fold(text, |text, piece| Some(text.split_once(piece)?.1))
        })
        .is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn clipping_counts_characters_and_never_splits_one() {
        assert_eq!(clip("日本語です", 5), "日本語です");
        assert_eq!(clip("日本語です", 3), "日本…");
    }

    #[test]
    fn terminal_escapes_become_text() {
        assert_eq!(printable("a\x1b[2J\0\nb"), "a\\u{1b}[2J\\u{0}\nb");
    }

    #[test]
    fn a_slip_gets_the_nearest_name_and_a_stranger_gets_the_list() {
        assert_eq!(suggest("dry_run", ["path", "dryRun"]), "Did you mean `dryRun`?");
        assert_eq!(suggest("zzz", ["path", "dryRun"]), "Use one of: path, dryRun.");
    }
}
