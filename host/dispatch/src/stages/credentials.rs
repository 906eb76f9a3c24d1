//! Finds what looks like a credential in a call's arguments. It is the caller's, so Haft knows it only by its place.

use haft_types::json::Object;

pub(super) const REDACTED: &str = "[redacted]";

const SECRET_WORDS: [&str; 11] = [
    "password",
    "passwd",
    "passphrase",
    "secret",
    "token",
    "apikey",
    "privatekey",
    "accesskey",
    "authorization",
    "credential",
    "cookie",
];

fn is_secret_name(name: &str) -> bool {
    if name.len() > 100 {
        return false;
    }
    let letters = name.to_ascii_lowercase().replace(['_', '-'], "");
    SECRET_WORDS.iter().any(|word| letters.contains(word))
}

/// Whether all text under this key of `fields` is secret, as under `password`, or under the `value`
/// of a header whose `name` is `Authorization`.
pub(super) fn is_secret(fields: &Object, key: &str) -> bool {
    let names_one =
        |key| fields.get(key).and_then(|name| name.as_str()).is_some_and(is_secret_name);
    is_secret_name(key) || (key == "value" && (names_one("name") || names_one("key")))
}

/// Whether a text is a bearer token, or a URL with a password or a key in it.
pub(super) fn holds_one(text: &str) -> bool {
    if let Some(token) = text.strip_prefix("Bearer ") {
        return !token.contains(' ');
    }
    let start = haft_types::text::prefix(text, 16);
    let Some(scheme) = start.find("://").filter(|_| !text.contains(char::is_whitespace)) else {
        return false;
    };
    let rest = &text[scheme + 3..];
    let authority = rest.split(['/', '?', '#']).next().unwrap_or_default();
    let mut parameters = rest.split(['?', '&', '#']).skip(1).filter_map(|it| it.split_once('='));
    authority.rsplit_once('@').is_some_and(|(login, _)| login.contains(':'))
        || parameters.any(|(name, _)| is_secret_name(name) || matches!(name, "key" | "sig"))
}
