//! A validation error as a sentence that names the place and the fix.

use haft_types::text::{clip, suggest};
use jsonschema::{ValidationError, error::ValidationErrorKind as Kind};
use serde_json::Value;

pub(super) fn explain(mistake: &ValidationError<'_>, schema: &Value) -> String {
    let place = mistake.instance_path().as_str().trim_start_matches('/').replace('/', ".");
    let field =
        |name: &str| clip(format!("{place}.{name}").trim_start_matches('.'), 120).into_owned();
    let subject =
        if place.is_empty() { "the object".into() } else { format!("`{}`", clip(&place, 120)) };
    match mistake.kind() {
        Kind::Required { property } => {
            format!("`{}` is required.", field(property.as_str().unwrap_or_default()))
        }
        Kind::AdditionalProperties { unexpected } => {
            let unknown = unexpected.first().map_or("", String::as_str);
            let beside =
                mistake.schema_path().as_str().replace("/additionalProperties", "/properties");
            let known = schema
                .pointer(&beside)
                .and_then(Value::as_object)
                .into_iter()
                .flatten()
                .map(|(name, _)| name.as_str());
            format!("`{}` is not known. {}", field(unknown), suggest(unknown, known))
        }
        Kind::Enum { options } => {
            format!("{subject} must be one of {}.", clip(&options.to_string(), 400))
        }
        // An optional value is a choice between its type and null, and the mistake is in the first.
        Kind::AnyOf { context }
            if let [first, _] = &context[..]
                && let Some(inner) = first.first()
                && is_optional(mistake, schema) =>
        {
            explain(inner, schema)
        }
        // Of a variant's cases, the one with the caller's tag is the one that was meant.
        Kind::AnyOf { context } if mistake.instance().get("tag").is_some() => {
            let tag = format!("{}/tag", mistake.instance_path());
            let is_tag = |inner: &ValidationError<'_>| inner.instance_path().as_str() == tag;
            match context.iter().find(|case| !case.iter().any(is_tag)).and_then(|case| case.first())
            {
                Some(inner) => explain(inner, schema),
                None => {
                    let cases =
                        schema.pointer(mistake.schema_path().as_str()).and_then(Value::as_array);
                    let tags = cases
                        .into_iter()
                        .flatten()
                        .filter_map(|case| case.pointer("/properties/tag/enum/0"));
                    format!(
                        "`{}` must be one of {}.",
                        field("tag"),
                        clip(&Value::from_iter(tags.cloned()).to_string(), 400)
                    )
                }
            }
        }
        _ => format!("{}.", clip(&mistake.masked_with(subject).to_string(), 400)),
    }
}

/// The top-level argument that a mistake is in, or about.
pub(super) fn argument(mistake: &ValidationError<'_>) -> Option<String> {
    let name = match (mistake.instance_path().as_str().split('/').nth(1), mistake.kind()) {
        (Some(name), _) => name,
        (None, Kind::Required { property }) => property.as_str()?,
        (None, Kind::AdditionalProperties { unexpected }) => unexpected.first()?,
        _ => return None,
    };
    Some(clip(name, 64).into())
}

fn is_optional(mistake: &ValidationError<'_>, schema: &Value) -> bool {
    schema.pointer(&format!("{}/1/type", mistake.schema_path())).is_some_and(|kind| kind == "null")
}
