//! What the host puts into a request, and keeps out of the response.

use std::{
    path::{Path, PathBuf},
    time::Instant,
};

use haft_types::{
    SecretRef, SecretText, SharedFences, ToolError,
    config::{ConfigError, Node},
    redact::{MARK, is_distinct, is_words},
};
use tokio::sync::Mutex;
use ureq::http::{HeaderName, HeaderValue};
use url::Url;

/// A shorter part of a secret URL, such as `api`, is too likely to be ordinary text.
const SHORTEST_PART: usize = 12;

/// From this length, a part of a secret URL is no ordinary word, even if it is written like one.
const NO_WORD_FROM: usize = 20;

pub(crate) struct Secrets {
    headers: Vec<(HeaderName, SecretText)>,
    /// The URL that the grant's own is an alias for.
    url: Option<SecretRef>,
    base: PathBuf,
    latest: Mutex<Option<(Instant, Revealed)>>,
}

#[derive(Clone, Default)]
pub(crate) struct Revealed {
    pub headers: Vec<(HeaderName, HeaderValue)>,
    pub url: Option<Url>,
    /// Longest first.
    needles: Vec<String>,
    weak: Vec<WeakKey>,
}

/// A key that honest text could hold too, such as `none` or `1234`. It is struck only where it stands as a key.
#[derive(Clone)]
struct WeakKey {
    key: String,
    /// What comes before it in the request, in lower case: its scheme, or else its header's name.
    lead: String,
}

impl Secrets {
    pub(crate) fn parse(
        table: &Node<'_>,
        base: &Path,
        fences: &SharedFences,
    ) -> Result<Self, ConfigError> {
        let headers = haft_net::headers(table)?;
        let url: Option<SecretRef> = table
            .get("url")
            .map(|url| {
                url.parse().map_err(|_| {
                    url.error(
                        "`url` is a secret, such as { env = \"WEBHOOK_URL\" }, for which `http` \
                         is an alias",
                    )
                })
            })
            .transpose()?;
        let all = headers.iter().flat_map(|(_, value)| &value.secret).chain(&url);
        fences.change(|fences| all.for_each(|secret| secret.protect(base, &mut fences.own)));
        Ok(Self { headers, url, base: base.into(), latest: Mutex::default() })
    }

    pub(crate) fn is_alias(&self) -> bool {
        self.url.is_some()
    }

    pub(crate) fn has_secret_header(&self) -> bool {
        self.headers.iter().any(|(_, value)| value.secret.is_some())
    }

    pub(crate) async fn read(&self) -> Result<Revealed, ToolError> {
        let mut latest = self.latest.lock().await;
        let sources = || self.headers.iter().flat_map(|(_, value)| &value.secret).chain(&self.url);
        let is_fresh = |at: &Instant| sources().all(|source| at.elapsed() < source.fresh_for());
        if let Some((_, revealed)) = latest.as_ref().filter(|(at, _)| is_fresh(at)) {
            return Ok(revealed.clone());
        }
        let unusable = |what: &str, why: &str| {
            ToolError::unavailable(format!(
                "the grant's {what} can't be used: {why}. Ask the operator."
            ))
        };
        let mut revealed = Revealed::default();
        let mut secrets = Vec::new();
        for (name, SecretText { prefix, secret: source }) in &self.headers {
            let what = format!("header {name}");
            let mut value = prefix.clone();
            if let Some(source) = source {
                let secret = source.read(&self.base).await.map_err(|why| unusable(&what, &why))?;
                value += secret.trim();
                // It may hold its own scheme: `Bearer abc`.
                let key = secret.split_whitespace().last().unwrap_or_default();
                if is_distinct(key) {
                    secrets.push(key.into());
                } else if !key.is_empty() {
                    let scheme =
                        value.strip_suffix(key).unwrap_or_default().trim_end_matches(is_filler);
                    let lead = if scheme.is_empty() { name.as_str() } else { scheme };
                    revealed
                        .weak
                        .push(WeakKey { key: key.into(), lead: lead.to_ascii_lowercase() });
                }
            }
            revealed.headers.push((
                name.clone(),
                value
                    .parse()
                    .map_err(|_| unusable(&what, "it has a character that no header can"))?,
            ));
        }
        if let Some(source) = &self.url {
            let text = source.read(&self.base).await.map_err(|why| unusable("`url`", &why))?;
            haft_net::check_url(text.trim()).map_err(|why| unusable("`url`", &why))?;
            let url = Url::parse(text.trim()).map_err(|_| unusable("`url`", "it is not a URL"))?;
            secrets.extend(secret_parts(&url).into_iter().map(String::from));
            revealed.url = Some(url);
        }
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        revealed.needles = secrets;
        Ok(latest.insert((Instant::now(), revealed)).1.clone())
    }
}

impl Revealed {
    pub(crate) fn has_secrets(&self) -> bool {
        !self.needles.is_empty() || !self.weak.is_empty()
    }

    /// Servers repeat a key in error messages and in links. `is_refusal` says that `bytes` are a
    /// server's reason for refusing the key, where even a weak one can mean nothing else.
    pub(crate) fn scrub(&self, mut bytes: Vec<u8>, is_refusal: bool) -> Vec<u8> {
        for needle in &self.needles {
            bytes = strike(bytes, needle, |_, _| true);
        }
        for WeakKey { key, lead } in &self.weak {
            bytes = strike(bytes, key, |before, after| {
                let gap =
                    before.iter().rev().take(8).take_while(|c| is_filler(char::from(**c))).count();
                let start = (before.len() - gap).saturating_sub(lead.len());
                let follows_lead =
                    before[start..before.len() - gap].eq_ignore_ascii_case(lead.as_bytes());
                let starts_word = !before.last().is_some_and(u8::is_ascii_alphanumeric);
                (follows_lead || (is_refusal && starts_word))
                    && !after.first().is_some_and(u8::is_ascii_alphanumeric)
            });
        }
        bytes
    }

    /// A header whose whole value is a weak key repeats it, unless the header is one that HTTP itself uses.
    pub(crate) fn scrub_header(&self, name: &HeaderName, value: &[u8]) -> Vec<u8> {
        let is_custom =
            name.as_str().starts_with("x-") || self.headers.iter().any(|(sent, _)| sent == name);
        match is_custom && self.weak.iter().any(|weak| weak.key.as_bytes() == value) {
            true => MARK.into(),
            false => self.scrub(value.into(), false),
        }
    }

    pub(crate) fn scrub_text(&self, text: &str) -> String {
        String::from_utf8_lossy(&self.scrub(text.into(), false)).into()
    }
}

/// What to strike of a secret URL: the whole, its path, its query, and each part that may be its key.
fn secret_parts(url: &Url) -> Vec<&str> {
    let query = url.query().unwrap_or_default();
    let path: Vec<_> = url.path().split('/').filter(|part| !part.is_empty()).collect();
    let pairs = query.split('&').map(|pair| pair.split_once('=').unwrap_or(("", pair)));
    let (names, values): (Vec<_>, Vec<_>) = pairs.unzip();
    let mut parts = [&path[..], &names, &values].concat();

    // Many a webhook's URL has a word such as `notifications`, which an honest answer may have too.
    // It is spared if another part is clearly a key, unless it stands where keys usually do.
    let looks_like_word = |part: &str| part.len() < NO_WORD_FROM && is_words(part);
    if parts.iter().any(|part| part.len() >= SHORTEST_PART && !looks_like_word(part)) {
        let last = path.last().filter(|_| query.is_empty());
        parts.retain(|part| !looks_like_word(part) || values.contains(part) || last == Some(part));
    }
    // A server may repeat only a piece of a part, such as a key without base64's padding.
    let signs = ['/', '?', '&', '='];
    let pieces =
        parts.iter().filter(|part| part.contains(signs)).flat_map(|part| part.split(signs));
    let mut secrets: Vec<_> = pieces.chain(parts.iter().copied()).collect();
    secrets.extend([url.path(), url.as_str()]);
    secrets.retain(|part| part.len() >= SHORTEST_PART);
    secrets.extend(Some(query).filter(|query| query.len() >= 8));
    secrets
}

/// What stands between a header's name or scheme and its key, when a server repeats them.
fn is_filler(c: char) -> bool {
    " :=\"'\\[".contains(c)
}

/// Replaces `secret` wherever `is_it` holds for the bytes before and after it.
fn strike(bytes: Vec<u8>, secret: &str, is_it: impl Fn(&[u8], &[u8]) -> bool) -> Vec<u8> {
    let mut clean = Vec::new();
    let mut done = 0;
    for at in memchr::memchr3_iter(secret.as_bytes()[0], b'%', b'\\', &bytes) {
        if at >= done
            && let Some(length) = spelled(&bytes[at..], secret.as_bytes())
            && is_it(&bytes[..at], &bytes[at + length..])
        {
            clean.extend([&bytes[done..at], MARK.as_bytes()].concat());
            done = at + length;
        }
    }
    if done == 0 { bytes } else { [&clean, &bytes[done..]].concat() }
}

/// The length of `secret` at the start of `text`, with any of its bytes escaped for a URL or for JSON.
fn spelled(text: &[u8], secret: &[u8]) -> Option<usize> {
    let mut at = 0;
    for byte in secret {
        let rest = &text[at..];
        let escaped = |start: &[u8]| {
            let digits = str::from_utf8(rest.strip_prefix(start)?.get(..2)?).ok()?;
            (u8::from_str_radix(digits, 16) == Ok(*byte)).then_some(start.len() + 2)
        };
        at += escaped(b"%")
            .or_else(|| escaped(br"\u00"))
            .or_else(|| rest.starts_with(&[b'\\', *byte]).then_some(2))
            .or_else(|| rest.starts_with(&[*byte]).then_some(1))?;
    }
    Some(at)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_found_however_a_server_escapes_it() {
        let revealed = Revealed { needles: vec!["ab/cd+ef==".into()], ..Revealed::default() };
        for spelling in
            ["ab/cd+ef==", "ab/cd%2Bef%3d%3D", r"ab\/cd\u002Bef\u003d\u003d", "%61b%2Fcd+ef=="]
        {
            assert_eq!(revealed.scrub_text(&format!("a {spelling}%")), "a [secret]%");
        }
        assert_eq!(revealed.scrub_text("ab/cd+ef="), "ab/cd+ef=");
    }

    #[test]
    fn whatever_may_be_a_url_s_key_is_struck_but_a_word_beside_a_clear_key_is_not() {
        for (rest, part, is_struck) in [
            ("/hooks/aBcDeFgHiJkLmN/send", "aBcDeFgHiJkLmN", true),
            ("/aBcDeFgHiJkLmN/T0123456789abcdef", "aBcDeFgHiJkLmN", true),
            ("/hooks/qwertzuiopasdf/send", "qwertzuiopasdf", true),
            ("/hooks/qwertzuiopasdf?wait=true", "qwertzuiopasdf", true),
            ("/T0123456789abcdef/my-secret-topic", "my-secret-topic", true),
            ("/T0123456789abcdef?key=qwertzuiopasdf&a=1", "qwertzuiopasdf", true),
            ("/hook?key=c2VjcmV0LWtleTE=&a=1", "c2VjcmV0LWtleTE", true),
            ("/hook?to=team/T0123456789abcdef", "T0123456789abcdef", true),
            ("/hook&T0123456789abcdef", "T0123456789abcdef", true),
            ("/notifications/T0123456789abcdef", "notifications", false),
            ("/notifications?access_token=0123456789abcdef", "notifications", false),
            ("/notifications?access_token=0123456789abcdef", "access_token", false),
        ] {
            let url = Url::parse(&format!("https://chat.test{rest}")).unwrap();
            assert_eq!(secret_parts(&url).contains(&part), is_struck, "{part} in {rest}");
        }
    }

    #[test]
    fn a_key_that_is_a_word_is_struck_only_where_it_stands_as_a_key() {
        let weak = |lead: &str| WeakKey { key: "none".into(), lead: lead.into() };
        let revealed =
            Revealed { weak: vec![weak("bearer"), weak("x-key")], ..Revealed::default() };
        assert_eq!(
            revealed.scrub_text(
                r#"none of them: {"X-Key": "none", "a": "Bearer none"} bearer nonetheless"#
            ),
            r#"none of them: {"X-Key": "[secret]", "a": "Bearer [secret]"} bearer nonetheless"#
        );
        assert_eq!(revealed.scrub("Wrong key: none".into(), true), b"Wrong key: [secret]");
    }
}
