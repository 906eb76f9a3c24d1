//! Arguments as the audit log keeps them: enough to see what was asked, and never large.

use haft_types::text::{clip, prefix};
use serde_json::Value;

const STRING_CHARS: usize = 160;
const SEARCHED_CHARS: usize = 8192;
const ITEMS: usize = 8;
const FIELDS: usize = 16;

/// Values in all, however they are nested.
const VALUES: usize = 48;

const SECRET_WORDS: [&str; 7] =
    ["password", "passwd", "secret", "token", "apikey", "api_key", "authorization"];

pub(crate) fn summarize(arguments: &Value) -> Value {
    summary(arguments, &mut { VALUES })
}

fn summary(value: &Value, left: &mut usize) -> Value {
    if *left == 0 {
        return "…".into();
    }
    *left -= 1;
    match value {
        Value::String(whole) => {
            // A secret that the cut went through would no longer be known for one.
            let text = haft_types::redact::text(haft_types::redact::cut(whole, SEARCHED_CHARS));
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
            items.iter().take(ITEMS).map(|item| summary(item, left)).chain(more).collect()
        }
        Value::Object(fields) => {
            let more = (fields.len() > FIELDS)
                .then(|| ("…".to_owned(), format!("{} fields", fields.len()).into()));
            let shown = fields.iter().take(FIELDS).map(|(key, value)| {
                let key = clip(key, 64).into_owned();
                let lower = key.to_ascii_lowercase();
                let secret =
                    value.is_string() && SECRET_WORDS.iter().any(|word| lower.contains(word));
                (key, if secret { "[redacted]".into() } else { summary(value, left) })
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
    fn nesting_does_not_multiply_the_size() {
        let wide = (0..5).fold(json!("x".repeat(500)), |inner, _| json!(vec![inner; 8]));
        assert!(summarize(&wide).to_string().len() < 12_000);
    }
}
