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
        let base = Url::parse(&text.replacen("://*.", "://", 1));
        let subdomains = text.contains("://*.");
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
        let host = url.host_str()?;
        let granted = base.host_str()?;
        let start = base.path().trim_end_matches('/');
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

    /// The first name in a path, to a server that decodes it so many times and then follows its `..`.
    fn first_name(path: &str, decodings: usize, separators: &[char]) -> Option<String> {
        let decode = |text: String, _| percent_decode_str(&text).decode_utf8_lossy().into_owned();
        let path = (0..decodings).fold(path.to_owned(), decode);
        let mut names = Vec::new();
        for name in path.split(separators).filter_map(|name| name.split(';').next()) {
            match name {
                "" | "." => {}
                ".." => drop(names.pop()),
                name => names.push(name),
            }
        }
        names.first().map(|name| name.to_string())
    }

    #[test]
    fn random_urls_are_covered_only_where_any_server_would_stay_inside_the_grant() {
        const AROUND: [&str; 8] = ["", "", "", "a.", "evil", "api.test@", ".evil.test", ":8443"];
        const PATH: [&str; 14] =
            ["/", "/", "\\", "..", ".", "%2e", "%252e", "%2f", "%5c", ";", "0", "v1", "?", "\t"];
        let patterns = ["https://api.test/v1", "https://*.api.test/v1"]
            .map(|text| Pattern::parse(text).unwrap());
        let mut covered = [0; 2];
        haft_random::cases(20_000, |random| {
            let scheme = random.pick(&["https", "https", "HTTPS", "http"]);
            let before = random.pick(&AROUND);
            let after = random.pick(&AROUND);
            let text = format!("{scheme}://{before}api.test{after}/v1{}", random.text(&PATH, 6));
            let Ok(url) = Url::parse(&text) else { return };
            for which in (0..2).filter(|which| patterns[*which].rest(&url).is_some()) {
                covered[which] += 1;
                let origin = url.origin().ascii_serialization();
                let is_under = origin.starts_with("https://") && origin.ends_with(".api.test");
                assert!([origin == "https://api.test", is_under][which], "{text}");
                for (decodings, separators) in
                    (0..3).flat_map(|times| [(times, &['/'][..]), (times, &['/', '\\'])])
                {
                    assert_eq!(
                        first_name(url.path(), decodings, separators).as_deref(),
                        Some("v1"),
                        "{text}"
                    );
                }
            }
        });
        assert!(covered.iter().all(|count| *count > 100), "{covered:?}");
    }
}
