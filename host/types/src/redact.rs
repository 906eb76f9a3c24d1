//! Every secret that this process has read, so that none gets into a result, a record or a log.

use std::{
    borrow::Cow,
    collections::VecDeque,
    sync::{RwLock, RwLockReadGuard},
};

use serde_json::Value;

/// What stands in a secret's place.
pub const MARK: &str = "[secret]";

/// Tokens rotate. The one that was read longest ago is forgotten.
const MAX_KNOWN: usize = 256;

static KNOWN: RwLock<VecDeque<String>> = RwLock::new(VecDeque::new());

fn known() -> RwLockReadGuard<'static, VecDeque<String>> {
    crate::read_lock(&KNOWN)
}

/// Whether honest text can't be expected to hold `secret`, so that it can be struck wherever it stands.
///
/// Words and numbers, such as `postgres`, `Password`, `not-needed` and `12345678`, need more characters than a mixture.
pub fn is_distinct(secret: &str) -> bool {
    secret.chars().count() >= if is_words(secret) || is_number(secret) { 12 } else { 8 }
}

/// What stands between the words of a phrase, or the groups of a number.
const SEPARATORS: [char; 4] = [' ', '-', '_', '.'];

/// Whether `text` is written as words are: only letters, and no capital after a small letter.
pub fn is_words(text: &str) -> bool {
    let is_word = |piece: &str| {
        let tail = piece.get(1..).unwrap_or_default();
        piece.chars().all(char::is_alphabetic)
            && (!tail.contains(char::is_uppercase) || !piece.contains(char::is_lowercase))
    };
    text.split(SEPARATORS).all(is_word)
}

fn is_number(text: &str) -> bool {
    text.chars().all(|c| c.is_ascii_digit() || SEPARATORS.contains(&c))
}

pub fn remember(secret: &str) {
    let secret = secret.trim();
    let in_url = secret
        .split_once("://")
        .and_then(|(_, rest)| rest.rsplit_once('@')?.0.split_once(':'))
        .map(|(_, password)| password);
    // As it stands inside JSON, which much text is.
    let quoted = Value::from(secret).to_string();
    let forms =
        [in_url, secret.strip_prefix("Bearer "), Some(secret), Some(&quoted[1..quoted.len() - 1])];
    let mut known = crate::write_lock(&KNOWN);
    for form in forms.into_iter().flatten().filter(|form| is_distinct(form)) {
        known.retain(|other| other != form);
        known.push_front(form.into());
    }
    known.truncate(MAX_KNOWN);
}

pub fn is_needed() -> bool {
    !known().is_empty()
}

pub fn text(text: &str) -> Cow<'_, str> {
    let known = known();
    let mut found: Vec<_> = known.iter().filter(|secret| text.contains(*secret)).collect();
    found.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
    found
        .into_iter()
        .fold(text.into(), |text: Cow<'_, str>, secret| text.replace(secret, MARK).into())
}

/// The first `chars` characters of `text`, or fewer if that would cut through a secret.
pub fn cut(text: &str, chars: usize) -> &str {
    let mut end = crate::text::prefix(text, chars).len();
    let known = known();
    // Going back to the start of one secret may land inside another.
    while let Some(start) = known.iter().find_map(|secret| start_across(text, end, secret)) {
        end = start;
    }
    &text[..end]
}

/// Where `secret` starts, if it stands on both sides of `end`.
fn start_across(text: &str, end: usize, secret: &str) -> Option<usize> {
    let from = text.ceil_char_boundary((end + 1).saturating_sub(secret.len()));
    let to = text.floor_char_boundary(end + secret.len() - 1);
    Some(from + text.get(from..to)?.find(secret)?)
}

/// Redacts the start of a text whose rest is gone, and drops an ending that may have begun a secret.
pub fn head(kept: &str) -> String {
    let clean = text(kept);
    let known = known();
    let begins_one = |at: &usize| known.iter().any(|secret| secret.starts_with(&clean[*at..]));
    let end = clean.char_indices().map(|(at, _)| at).find(begins_one);
    clean[..end.unwrap_or(clean.len())].into()
}

/// Redacts the end of a text whose start is gone, and drops a beginning that may have ended a secret.
pub fn tail(kept: &str) -> String {
    let clean = text(kept);
    let known = known();
    let ends_one = |at: &usize| known.iter().any(|secret| secret.ends_with(&clean[..*at]));
    let start = clean.char_indices().map(|(at, c)| at + c.len_utf8()).rfind(ends_one);
    clean[start.unwrap_or(0)..].into()
}

pub fn in_place(string: &mut String) {
    if let Cow::Owned(clean) = text(string) {
        *string = clean;
    }
}

/// Its strings and its keys.
pub fn json(value: &mut Value) {
    match value {
        Value::String(string) => in_place(string),
        Value::Array(items) => items.iter_mut().for_each(json),
        Value::Object(fields) => {
            if fields.keys().any(|key| matches!(text(key), Cow::Owned(_))) {
                let renamed = std::mem::take(fields).into_iter();
                *fields = renamed.map(|(key, value)| (text(&key).into_owned(), value)).collect();
            }
            fields.values_mut().for_each(json);
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_cut_leaves_a_part_of_a_secret() {
        let secret = "Zq7-ключ-Xk29Vb";
        remember(secret);
        let whole = format!("...{secret}{secret}...{secret}");
        let is_clean = |text: &str| text.replace(MARK, "").chars().all(|c| ".…".contains(c));
        for (chars, (at, _)) in whole.char_indices().enumerate() {
            let clipped = crate::text::clip(&whole, chars);
            for kept in [text(&clipped).into_owned(), head(&whole[..at]), tail(&whole[at..])] {
                assert!(is_clean(&kept), "{kept} at {chars}");
            }
        }
        assert_eq!(head("... and so on."), "... and so on.");
    }

    #[test]
    fn a_url_s_password_is_struck_too_but_a_plain_word_is_not() {
        remember("postgres://app:Tr0ub4dor@db.test/app\n");
        remember("postgres");
        assert_eq!(text("postgres said Tr0ub4dor"), "postgres said [secret]");
        for plain in ["none", "EMPTY", "Password", "not-needed", "12345678", "2026-12-30"] {
            assert!(!is_distinct(plain), "{plain}");
        }
        for distinct in ["hunter22", "aBcDeFgH", "abcdefghijkl", "pa$sword"] {
            assert!(is_distinct(distinct), "{distinct}");
        }
        assert_eq!(text("at postgres://app:Tr0ub4dor@db.test/app."), "at [secret].");
    }
}
