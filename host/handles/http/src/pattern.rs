//! The URLs that a grant covers.

use std::fmt;

use percent_encoding::percent_decode_str;
use url::Url;

pub(crate) enum Pattern {
    /// `*`: any host and port.
    Any,
    /// An origin and the paths under one. With `subdomains`, the hosts under its host instead.
    Under { base: Url, subdomains: bool },
}

/// Whether `path` is `start`, or goes on from it after a slash.
pub(crate) fn is_under(path: &str, start: &str) -> bool {
    path.strip_prefix(start.trim_end_matches('/'))
        .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

/// Whether some server would read a `..` in it, which the parser here hasn't: `..%2f`, `..;` or `%252e%252e`.
pub(crate) fn may_climb(path: &str) -> bool {
    let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
    decode(&decode(path))
        .split(['/', '\\', ';'])
        .any(|segment| segment.trim_end_matches([' ', '\0']) == "..")
}

impl Pattern {
    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        if text == "*" {
            return Ok(Self::Any);
        }
        let (base, subdomains) =
            (Url::parse(&text.replacen("://*.", "://", 1)), text.contains("://*."));
        let base = base
            .ok()
            .filter(|base| {
                matches!(base.scheme(), "http" | "https") && !base.as_str().contains('*')
            })
            .ok_or(
                "this is a base URL such as \"https://api.example/v1\", or \"https://*.example\" \
                 for its subdomains, or \"*\" for any public one",
            )?;
        if base.query().or(base.fragment()).or(base.password()).is_some()
            || !base.username().is_empty()
        {
            return Err("a base URL has no query, name or password. Put a key in `headers`, or \
                        the whole URL in the secret `url`"
                .into());
        }
        Ok(Self::Under { base, subdomains })
    }

    /// If it names one host.
    pub(crate) fn exact(&self) -> Option<&Url> {
        match self {
            Self::Under { base, subdomains: false } => Some(base),
            _ => None,
        }
    }

    /// The rest of the path, if it covers the URL.
    pub(crate) fn rest<'a>(&self, url: &'a Url) -> Option<&'a str> {
        let Self::Under { base, subdomains } = self else { return Some(url.path()) };
        let (host, granted, start) =
            (url.host_str()?, base.host_str()?, base.path().trim_end_matches('/'));
        let is_host = match subdomains {
            true => url
                .domain()?
                .strip_suffix(granted)
                .is_some_and(|rest| rest.len() > 1 && rest.ends_with('.')),
            false => host == granted,
        };
        let is_origin = is_host && url.scheme() == base.scheme() && url.port() == base.port();
        let is_inside = is_under(url.path(), start) && (start.is_empty() || !may_climb(url.path()));
        (is_origin && is_inside).then(|| &url.path()[start.len()..])
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self::Under { base, subdomains } = self else { return f.write_str("*") };
        f.write_str(&base.as_str().trim_end_matches('/').replacen(
            "://",
            if *subdomains { "://*." } else { "://" },
            1,
        ))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_is_covered_only_at_its_origin_and_under_its_path() {
        let covers = |pattern, url| {
            Pattern::parse(pattern).unwrap().rest(&Url::parse(url).unwrap()).is_some()
        };
        for url in [
            "https://API.test:443/v1",
            "https://api.test/v1/a%2Fb?x=../..",
            "https://api.test/v2/../v1/a",
        ] {
            assert!(covers("https://api.test/v1/", url), "{url}");
        }
        for url in [
            "http://api.test/v1",
            "https://api.test:8443/v1",
            "https://api.test.other.test/v1",
            "https://api.test@other.test/v1",
            "https://api.test/v10",
            "https://api.test/v1/%2e%2e/admin",
            "https://api.test/v1/..%2fadmin",
            "https://api.test/v1/..;/admin",
            "https://api.test/v1/%252e%252e/admin",
            "https://api.test/v1\\..\\admin",
        ] {
            assert!(!covers("https://api.test/v1", url), "{url}");
        }
        assert!(covers("https://*.corp.test", "https://a.b.corp.test/x"));
        assert!(
            !covers("https://*.corp.test", "https://corp.test/")
                && !covers("https://*.corp.test", "https://mycorp.test/")
        );
    }
}
