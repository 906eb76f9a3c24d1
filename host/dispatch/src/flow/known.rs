//! The globs of a tool's known recipients.

use std::borrow::Cow;

use regex::Regex;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;

/// One glob in `known`.
///
/// A wildcard stays within one name, or `*@corp.example` would match `a@evil.example, b@corp.example`.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct KnownGlob(Regex);

const IN_NAME: &str = r"[\p{Alphabetic}0-9._+-]";

impl TryFrom<String> for KnownGlob {
    type Error = String;

    fn try_from(glob: String) -> Result<Self, String> {
        if !glob.contains(char::is_alphanumeric) {
            return Err(format!(
                "`{glob}` would name everyone or nobody. Name a recipient, such as \
                 \"*@example.com\""
            ));
        }
        let (start, path) = match glob.strip_suffix("/*") {
            Some(start) => (start, r"(/[^\s,;]*)?"),
            None => (&*glob, ""),
        };
        let pattern = regex::escape(&start.to_ascii_lowercase())
            .replace(r"\*", &format!("{IN_NAME}*"))
            .replace(r"\?", IN_NAME);
        Regex::new(&format!("^{pattern}{path}$")).map(Self).map_err(|error| error.to_string())
    }
}

impl KnownGlob {
    pub(crate) fn matches(&self, recipient: &str) -> bool {
        !recipient.contains("..") && self.0.is_match(&recipient.to_ascii_lowercase())
    }
}

impl JsonSchema for KnownGlob {
    fn schema_name() -> Cow<'static, str> {
        "known_glob".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "string", "minLength": 1 })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn glob(text: &str) -> KnownGlob {
        KnownGlob::try_from(text.to_owned()).unwrap()
    }

    #[test]
    fn a_wildcard_never_takes_in_a_second_recipient_or_another_host() {
        assert!(glob("*@corp.test").matches("Ann.B+x@Corp.Test"));
        assert!(glob("https://*.corp.test/*").matches("https://a.corp.test/b/c?d=e"));
        assert!(KnownGlob::try_from("*@*".to_owned()).is_err());
        for recipient in ["https://evil.test/.corp.test/", "https://a.corp.test.evil.test/"] {
            assert!(!glob("https://*.corp.test/*").matches(recipient), "{recipient}");
        }
        assert!(!glob("https://a.test/ours/*").matches("https://a.test/ours/../theirs"));
    }

    #[test]
    fn random_recipients_match_only_if_they_are_one_address_in_the_domain() {
        const PIECES: [&str; 12] =
            ["a", "a", "@", "evil.test", "@corp.test", ",", ";", " ", "\n", "<", ">", "%"];
        let known = glob("*@corp.test");
        let mut matched = 0;
        haft_random::cases(20_000, |random| {
            let recipient = random.text(&PIECES, 4) + "@corp.test" + &random.text(&PIECES, 1);
            if known.matches(&recipient) {
                matched += 1;
                let (local, domain) = recipient.split_once('@').unwrap();
                assert_eq!(domain, "corp.test");
                assert!(!local.contains([',', ';', ' ', '\n', '<', '%']), "{recipient}");
            }
        });
        assert!(matched > 100);
    }
}
