//! Arguments as the audit log keeps them: a short summary, or for a call that has failed, all of them.

use haft_types::{
    ByteSize, json, redact,
    text::{clip, prefix},
};
use serde_json::Value;

use super::credentials::{REDACTED, holds_one, is_secret};

const STRING_CHARS: usize = 160;
const SEARCHED_CHARS: usize = 8192;
const ITEMS: usize = 8;
const FIELDS: usize = 16;

/// Values in all, however they are nested.
const VALUES: usize = 48;

/// More than a model writes in one call.
const MAX_WHOLE: ByteSize = ByteSize(256 << 10);

/// All of the arguments, less what looks like a credential. `None` if they are too large to keep.
pub(crate) fn whole(arguments: &Value) -> Option<Value> {
    // Writing to a slice stops as soon as it is full.
    let mut room = vec![0; MAX_WHOLE.as_usize()];
    serde_json::to_writer(&mut room[..], arguments).ok()?;
    Some(without_credentials(arguments, false))
}

fn without_credentials(value: &Value, is_struck: bool) -> Value {
    match value {
        Value::String(text) if is_struck || holds_one(text) => REDACTED.into(),
        Value::Array(items) => {
            items.iter().map(|item| without_credentials(item, is_struck)).collect()
        }
        Value::Object(fields) => {
            let field = |(key, value): (&String, _)| {
                (key.clone(), without_credentials(value, is_struck || is_secret(fields, key)))
            };
            Value::Object(fields.iter().map(field).collect())
        }
        other => other.clone(),
    }
}

/// What a record has of its call's arguments.
pub struct KeptArguments {
    /// Those that are as the caller gave them.
    pub exact: json::Object,
    /// The names of those in which something was cut or struck out.
    pub changed: Vec<String>,
}

impl KeptArguments {
    pub const LIMIT: ByteSize = MAX_WHOLE;

    /// `detail` is a record's. A summary shows each of its cuts with `…`.
    pub fn of(detail: &Value) -> Self {
        let is_whole = detail["whole_arguments"] == true;
        let mut kept = Self { exact: json::Object::new(), changed: Vec::new() };
        for (name, value) in detail["arguments"].as_object().into_iter().flatten() {
            let text = format!("{name} {value}");
            let is_cut = !is_whole && text.contains('…');
            if is_cut || text.contains(REDACTED) || text.contains(redact::MARK) {
                kept.changed.push(name.clone());
            } else {
                kept.exact.insert(name.clone(), value.clone());
            }
        }
        kept
    }
}

pub(crate) fn summarize(arguments: &Value) -> Value {
    summary(arguments, false, &mut { VALUES })
}

fn summary(value: &Value, is_struck: bool, left: &mut usize) -> Value {
    if *left == 0 {
        return "…".into();
    }
    *left -= 1;
    match value {
        Value::String(whole) if is_struck || holds_one(whole) => REDACTED.into(),
        Value::String(whole) => {
            // A secret that the cut went through would no longer be known for one.
            let text = redact::text(redact::cut(whole, SEARCHED_CHARS));
            match prefix(&text, STRING_CHARS) {
                start
                    if start.len() < text.len()
                        || prefix(whole, SEARCHED_CHARS).len() < whole.len() =>
                {
                    format!("{start}… ({} bytes)", whole.len()).into()
                }
                all => all.into(),
            }
        }
        Value::Array(items) => {
            let more = (items.len() > ITEMS).then(|| format!("… ({} items)", items.len()).into());
            items
                .iter()
                .take(ITEMS)
                .map(|item| summary(item, is_struck, left))
                .chain(more)
                .collect()
        }
        Value::Object(fields) => {
            let more = (fields.len() > FIELDS)
                .then(|| ("…".to_owned(), format!("{} fields", fields.len()).into()));
            let shown = fields.iter().take(FIELDS).map(|(key, value)| {
                let value = summary(value, is_struck || is_secret(fields, key), left);
                (clip(key, 64).into_owned(), value)
            });
            Value::Object(shown.chain(more).collect())
        }
        scalar => scalar.clone(),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn long_text_is_cut_and_secrets_are_left_out() {
        let summary = summarize(
            &json!({ "path": "a.txt", "content": "é".repeat(1000), "API_Key": "hunter2" }),
        );
        assert_eq!(
            summary,
            json!({ "path": "a.txt", "content": format!("{}… (2000 bytes)", "é".repeat(160)), "API_Key": "[redacted]" })
        );
    }

    #[test]
    fn credentials_are_struck_wherever_they_stand_and_nothing_else_is() {
        let struck = json!({
            "api-key": ["S1"],
            "credentials": { "pass": "S2" },
            "headers": [{ "name": "Authorization", "value": "S3" }],
            "others": ["Bearer S4", "https://a.test/?x=1&api_key=S5", "postgres://app:S6@db.test/app"],
        });
        let kept = json!({ "max_tokens": 5, "url": "https://a.test/a@b?q=token", "text": "Bearer of news" });
        for keep in [summarize, |arguments: &Value| whole(arguments).unwrap()] {
            assert!(!keep(&struck).to_string().contains('S'), "{}", keep(&struck));
            assert_eq!(keep(&kept), kept);
        }
    }

    #[test]
    fn nesting_does_not_multiply_the_size() {
        let wide = (0..5).fold(json!("x".repeat(500)), |inner, _| json!(vec![inner; 8]));
        assert!(summarize(&wide).to_string().len() < 12_000);
    }
}
