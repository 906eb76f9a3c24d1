//! What the host puts into a request, and keeps out of the response.

use std::{
    path::{Path, PathBuf},
    time::Instant,
};

use haft_types::{
    SecretRef, SharedFences, ToolError,
    config::{ConfigError, Node},
};
use serde::Deserialize;
use tokio::sync::Mutex;
use ureq::http::{HeaderName, HeaderValue};
use url::Url;

/// A shorter part of a secret URL, such as `api`, is too likely to be ordinary text.
const SHORTEST_PART: usize = 12;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct SecretHeader {
    env: Option<String>,
    file: Option<PathBuf>,
    command: Option<Vec<String>>,
    #[serde(default)]
    prefix: String,
}

pub(crate) struct Secrets {
    /// Each is some text, and then perhaps a secret.
    headers: Vec<(HeaderName, String, Option<SecretRef>)>,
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
}

impl Secrets {
    pub(crate) fn parse(
        table: &Node<'_>,
        base: &Path,
        fences: &SharedFences,
    ) -> Result<Self, ConfigError> {
        let mut headers = Vec::new();
        for (name, value) in
            table.get("headers").map(|headers| headers.entries()).unwrap_or_default()
        {
            let name: HeaderName =
                name.parse().map_err(|_| value.error("this can't be the name of a header"))?;
            headers.push(match value.parse::<String>() {
                Ok(_)
                    if ["auth", "key", "token", "secret", "cookie"]
                        .iter()
                        .any(|word| name.as_str().contains(word)) =>
                {
                    return Err(value.error(
                        "this looks like a secret, which the config never holds. Write { env = \
                         \"NAME\", prefix = \"Bearer \" }",
                    ));
                }
                Ok(text) => (name, text, None),
                Err(_) => {
                    let SecretHeader { env, file, command, prefix } = value.parse()?;
                    (
                        name,
                        prefix,
                        Some(
                            SecretRef::one_of(env, file, command)
                                .map_err(|why| value.error(why))?,
                        ),
                    )
                }
            });
        }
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
        let all = headers.iter().flat_map(|header| &header.2).chain(&url);
        fences.change(|fences| all.for_each(|secret| secret.protect(base, &mut fences.own)));
        Ok(Self { headers, url, base: base.into(), latest: Mutex::default() })
    }

    pub(crate) fn is_alias(&self) -> bool {
        self.url.is_some()
    }

    pub(crate) fn has_secret_header(&self) -> bool {
        self.headers.iter().any(|header| header.2.is_some())
    }

    pub(crate) async fn read(&self) -> Result<Revealed, ToolError> {
        let mut latest = self.latest.lock().await;
        let sources = || self.headers.iter().flat_map(|(.., source)| source).chain(&self.url);
        let is_fresh = |at: &Instant| sources().all(|source| at.elapsed() < source.fresh_for());
        if let Some((_, revealed)) = latest.as_ref().filter(|(at, _)| is_fresh(at)) {
            return Ok(revealed.clone());
        }
        let unusable = |what: &str, why: &str| {
            ToolError::unavailable(format!(
                "the grant's {what} can't be used: {why}. Ask the operator."
            ))
        };
        let (mut revealed, mut secrets) = (Revealed::default(), Vec::new());
        for (name, prefix, source) in &self.headers {
            let (what, mut value) = (format!("header {name}"), prefix.clone());
            if let Some(source) = source {
                let secret = source.read(&self.base).await.map_err(|why| unusable(&what, &why))?;
                value += secret.trim();
                // It may hold its own scheme: `Bearer abc`.
                secrets.extend(secret.split_whitespace().last().map(String::from));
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
            let parts =
                url.as_str().split(['/', '?', '&', '=']).skip(3).chain([url.path(), url.as_str()]);
            secrets.extend(parts.filter(|part| part.len() >= SHORTEST_PART).map(String::from));
            secrets.extend(url.query().filter(|query| query.len() >= 8).map(String::from));
            revealed.url = Some(url);
        }
        secrets.sort_by_key(|secret| std::cmp::Reverse(secret.len()));
        revealed.needles = secrets;
        Ok(latest.insert((Instant::now(), revealed)).1.clone())
    }
}

impl Revealed {
    pub(crate) fn has_secrets(&self) -> bool {
        !self.needles.is_empty()
    }

    /// Servers repeat a key in error messages and in links.
    pub(crate) fn scrub(&self, mut bytes: Vec<u8>) -> Vec<u8> {
        for needle in &self.needles {
            let (mut clean, mut done) = (Vec::new(), 0);
            for at in memchr::memchr3_iter(needle.as_bytes()[0], b'%', b'\\', &bytes) {
                if at >= done
                    && let Some(length) = spelled(&bytes[at..], needle.as_bytes())
                {
                    clean.extend([&bytes[done..at], b"[secret]"].concat());
                    done = at + length;
                }
            }
            if done > 0 {
                bytes = [&clean, &bytes[done..]].concat();
            }
        }
        bytes
    }

    pub(crate) fn scrub_text(&self, text: &str) -> String {
        String::from_utf8_lossy(&self.scrub(text.into())).into()
    }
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
}
