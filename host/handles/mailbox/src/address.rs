//! Addresses that mail may go to, and the patterns that allow them.

use std::fmt;

use haft_types::text::{clip, one_line, wildcard};
use serde::{Deserialize, Serialize};

/// `local@domain` in plain ASCII, with nothing that a server could take for a route or a second address.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(transparent)]
pub struct Address(String);

impl Address {
    /// Takes `Name <address>` too, and drops the name.
    pub fn parse(text: &str) -> Result<Self, String> {
        let wrong = |why: &str| format!("`{}` {why}", one_line(&clip(text, 100)));
        let not_one =
            || wrong("is not one mail address. Write each on its own, as name@example.com");
        let bare = match text.trim().strip_suffix('>').and_then(|rest| rest.split_once('<')) {
            Some((name, bare)) if !name.contains('@') || name.trim_matches([' ', '"']) == bare => {
                bare
            }
            _ => text.trim(),
        };
        let (local, host) = bare
            .split_once('@')
            .filter(|_| !text.trim().contains(char::is_control))
            .ok_or_else(not_one)?;
        if !local.is_ascii() {
            return Err(wrong("has letters outside ASCII before the @, which Haft can't send to"));
        }
        // `%` and `!` are legal, but some servers relay by them.
        let plain = |c: char| c.is_ascii_alphanumeric() || "#$&'*+-/=?^_`{|}~".contains(c);
        let atoms = local.split('.').all(|atom| !atom.is_empty() && atom.chars().all(plain));
        let host = domain(host).filter(|_| atoms && local.len() <= 64 && !local.contains("=?"));
        Ok(Self(format!("{local}@{}", host.ok_or_else(not_one)?)))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn domain(&self) -> &str {
        domain_of(&self.0)
    }

    pub(crate) fn is(&self, other: &str) -> bool {
        self.0.eq_ignore_ascii_case(other)
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// A domain in lower-case ASCII, in which a look-alike letter shows as `xn--`.
pub(crate) fn domain(text: &str) -> Option<String> {
    let ascii = idna::domain_to_ascii(text).ok()?;
    let label = |label: &str| {
        (1..=63).contains(&label.len())
            && label.bytes().all(|c| c.is_ascii_alphanumeric() || c == b'-')
    };
    (ascii.len() <= 253 && ascii.split('.').all(label)).then_some(ascii)
}

pub(crate) fn domain_of(address: &str) -> &str {
    address.rsplit('@').next().unwrap_or_default()
}

/// Whether `domain` is `parent` or lies under it.
pub(crate) fn is_within(domain: &str, parent: &str) -> bool {
    domain.strip_suffix(parent).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
}

/// `*`, `*@corp.example`, `*@*.corp.example`, `billing-*@corp.example` or one address.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Pattern {
    local: String,
    /// `None` is any.
    domain: Option<String>,
    subdomains: bool,
}

impl Pattern {
    pub(crate) fn parse(text: &str) -> Result<Self, String> {
        let wrong = || {
            format!(
                "`{text}` is not a pattern. Write an address, \"*@example.com\", \
                 \"*@*.example.com\" for its subdomains, or \"*\""
            )
        };
        let (local, host) =
            if text == "*" { ("*", "*") } else { text.trim().split_once('@').ok_or_else(wrong)? };
        let parent = host.strip_prefix("*.");
        let domain =
            (host != "*").then(|| domain(parent.unwrap_or(host)).ok_or_else(wrong)).transpose()?;
        Address::parse(&format!("{local}@example.com")).map_err(|_| wrong())?;
        Ok(Self { local: local.to_ascii_lowercase(), domain, subdomains: parent.is_some() })
    }

    pub(crate) fn matches(&self, address: &Address) -> bool {
        let (local, host) = address.0.split_once('@').unwrap_or_default();
        let host_fits = self
            .domain
            .as_ref()
            .is_none_or(|domain| is_within(host, domain) && self.subdomains == (host != domain));
        host_fits && wildcard(&self.local, &local.to_ascii_lowercase())
    }

    pub(crate) fn domain(&self) -> Option<&str> {
        self.domain.as_deref()
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let under = if self.subdomains { "*." } else { "" };
        write!(f, "{}@{under}{}", self.local, self.domain().unwrap_or("*"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_one_plain_address_is_an_address() {
        for (text, bare) in [
            (" Ann.B+x@Corp.Test ", "Ann.B+x@corp.test"),
            ("\"B, Ann\" <a@b.test>", "a@b.test"),
            ("a@münchen.test", "a@xn--mnchen-3ya.test"),
        ] {
            assert_eq!(Address::parse(text).unwrap().as_str(), bare);
        }
        for text in [
            "a@b.test, c@d.test",
            "a@b.test <c@d.test>",
            "A <a@b.test>, C <c@d.test>",
            "a@evil.test@b.test",
            "\"a@evil.test\"@b.test",
            "a%evil.test@b.test",
            "evil.test!a@b.test",
            "@evil.test:a@b.test",
            "a@b.test\r\nBcc: c",
            "A\nBcc: x <a@b.test>",
            "a@[127.0.0.1]",
            "a@b.test.",
            "a",
            "@b.test",
            "=?utf-8?q?a=40evil?=@b.test",
        ] {
            assert!(Address::parse(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_pattern_covers_no_more_than_it_says() {
        let allows = |pattern, address| {
            Pattern::parse(pattern).unwrap().matches(&Address::parse(address).unwrap())
        };
        assert!(allows("*@corp.test", "A@CORP.test") && allows("*@*.corp.test", "a@eu.corp.test"));
        assert!(allows("pay-*@corp.test", "Pay-eu@corp.test") && allows("*", "a@b.test"));
        for address in
            ["a@evilcorp.test", "a@corp.test.evil.test", "a@eu.corp.test", "a@c\u{43e}rp.test"]
        {
            assert!(!allows("*@corp.test", address), "{address}");
        }
        assert!(
            !allows("*@*.corp.test", "a@corp.test") && !allows("ab*ba@corp.test", "aba@corp.test")
        );
        assert!(
            ["corp.test", "*@*corp.test", "*@corp.*", "@corp.test"]
                .iter()
                .all(|text| Pattern::parse(text).is_err())
        );
    }

    #[test]
    fn random_recipients_pass_only_if_a_mail_library_would_send_inside_the_grant() {
        const LOCAL: [&str; 14] = [
            "a",
            "a",
            "pay-",
            "PAY-",
            ".",
            "@",
            "evil.test",
            "%",
            "!",
            "\"",
            ",",
            " ",
            "\r\n",
            "<",
        ];
        const HOST: [&str; 10] = [
            "corp.test",
            "CORP.test",
            "c\u{43e}rp.test",
            "evil",
            "eu.",
            ".",
            "\u{3002}",
            "@",
            ">",
            ",",
        ];
        let patterns =
            ["*@corp.test", "pay-*@*.corp.test"].map(|text| Pattern::parse(text).unwrap());
        let mut passed = [0; 2];
        haft_random::cases(20_000, |random| {
            let bare = format!("{}@{}", random.text(&LOCAL, 3), random.text(&HOST, 2));
            let text = if random.one_in(3) {
                format!("{} <{bare}>", random.text(&LOCAL, 2))
            } else {
                bare
            };
            let Ok(address) = Address::parse(&text) else { return };
            let sent: lettre::Address = address.as_str().parse().unwrap();
            assert!(!sent.user().contains(['@', '%', '!', '"', ',', ' ', '\n']), "{text}");
            let is_payment = sent.user().to_lowercase().starts_with("pay-");
            let granted =
                [sent.domain() == "corp.test", is_payment && sent.domain().ends_with(".corp.test")];
            for (which, pattern) in patterns.iter().enumerate() {
                assert_eq!(pattern.matches(&address), granted[which], "{pattern} and {text}");
                passed[which] += u32::from(granted[which]);
            }
        });
        assert!(passed.iter().all(|count| *count > 0), "{passed:?}");
    }
}
