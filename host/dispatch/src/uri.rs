//! A resource's URI, which may be a template.

use haft_types::json;
use regex::Regex;

const MAX_BYTES: usize = 8192;

pub struct Uri {
    pub text: String,
    /// With its variables' names.
    pattern: Option<(Regex, Vec<String>)>,
}

impl Uri {
    /// The error completes a sentence that starts with the URI.
    pub(crate) fn parse(text: String) -> Result<Self, &'static str> {
        let has_scheme = text.split_once(':').is_some_and(|(scheme, _)| {
            !scheme.is_empty()
                && scheme.bytes().all(|c| c.is_ascii_alphanumeric() || b"+.-".contains(&c))
        });
        if !has_scheme || text.len() > MAX_BYTES / 4 {
            return Err("must start with a scheme, such as notes://, and have at most 2,048 bytes");
        }
        let mut pattern = String::from("^");
        let mut names = Vec::new();
        let mut rest = &*text;
        while let Some((before, after)) = rest.split_once('{') {
            let (variable, after) = after.split_once('}').unwrap_or_default();
            let name = variable.strip_prefix('+').unwrap_or(variable);
            if name.is_empty() || !name.bytes().all(|c| c.is_ascii_alphanumeric() || c == b'_') {
                return Err("may have only the variables {name} and {+name}");
            }
            pattern +=
                &(regex::escape(before) + if name == variable { "([^/?#]+)" } else { "(.+)" });
            names.push(name.to_owned());
            rest = after;
        }
        let regex =
            (!names.is_empty()).then(|| Regex::new(&format!("{pattern}{}$", regex::escape(rest))));
        let pattern =
            regex.transpose().map_err(|_| "has too many variables")?.map(|regex| (regex, names));
        Ok(Self { text, pattern })
    }

    pub fn is_template(&self) -> bool {
        self.pattern.is_some()
    }

    /// Of two that match, the one with more is meant.
    pub(crate) fn fixed_bytes(&self) -> usize {
        self.text.find('{').unwrap_or(usize::MAX)
    }

    /// Its variables' values, if `uri` is one of its own.
    pub(crate) fn matches(&self, uri: &str) -> Option<json::Object> {
        let Some((regex, names)) = &self.pattern else {
            return (uri == self.text).then(json::Object::new);
        };
        let found = regex.captures(uri).filter(|_| uri.len() <= MAX_BYTES)?;
        let decode = |index: usize| {
            percent_encoding::percent_decode_str(&found[index]).decode_utf8_lossy().into()
        };
        Some(names.iter().zip(1..).map(|(name, index)| (name.clone(), decode(index))).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_variable_with_a_plus_takes_slashes() {
        let uri = Uri::parse("notes://{folder}/{+path}.md".into()).unwrap();
        let expected = serde_json::json!({ "folder": "a b", "path": "c/d" });
        assert_eq!(uri.matches("notes://a%20b/c/d.md").as_ref(), expected.as_object());
        assert!(uri.matches("notes://a/cxmd").is_none());
        assert!(Uri::parse("{+all}".into()).is_err() && Uri::parse("a:{?q}".into()).is_err());
    }

    #[test]
    fn mutated_templates_match_their_own_expansion() {
        haft_random::fuzz_text(500, &["notes://{folder}/{+path}.md", "a+b:(x)*{id}$"], |text| {
            let Ok(uri) = Uri::parse(text.into()) else { return };
            let mut pieces = text.split('{');
            let start = pieces.next().unwrap().to_owned();
            let expanded =
                pieces.fold(start, |all, piece| all + "v" + piece.split_once('}').unwrap().1);
            assert!(uri.matches(&expanded).is_some(), "{expanded}");
        });
    }
}
