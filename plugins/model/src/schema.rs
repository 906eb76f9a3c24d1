//! The part of JSON Schema that models' APIs share. Any other keyword is refused, so that none is ignored.

use haft_sdk::fit;
use serde_json::Value;

const PLAIN: [&str; 12] = [
    "type",
    "enum",
    "const",
    "required",
    "minItems",
    "maxItems",
    "minLength",
    "maxLength",
    "minimum",
    "maximum",
    "description",
    "title",
];

pub fn check_supported(schema: &Value) -> Result<(), String> {
    let fields = schema.as_object().ok_or("each part of `schema` must be an object.")?;
    fields.iter().try_for_each(|(keyword, value)| match (keyword.as_str(), value) {
        ("properties", Value::Object(inner)) => inner.values().try_for_each(check_supported),
        ("anyOf", Value::Array(inner)) => inner.iter().try_for_each(check_supported),
        ("items", inner) => check_supported(inner),
        ("additionalProperties", Value::Bool(_)) => Ok(()),
        ("format", format) if format == "date" => Ok(()),
        (keyword, _) if PLAIN.contains(&keyword) => Ok(()),
        _ => Err(format!(
            "`schema` can't have that `{}`. It may have properties, items, anyOf, \
             additionalProperties as true or false, format as date, {}.",
            fit::clip(keyword, 60),
            PLAIN.join(", ")
        )),
    })
}

fn is_of(kind: &Value, value: &Value) -> bool {
    match (kind.as_str(), value) {
        (None, _) => {
            kind.as_array().is_none_or(|kinds| kinds.iter().any(|kind| is_of(kind, value)))
        }
        (Some("integer"), _) => value.as_f64().is_some_and(|number| number.fract() == 0.0),
        (Some("null"), Value::Null)
        | (Some("boolean"), Value::Bool(_))
        | (Some("number"), Value::Number(_))
        | (Some("string"), Value::String(_))
        | (Some("array"), Value::Array(_))
        | (Some("object"), Value::Object(_)) => true,
        _ => false,
    }
}

/// The error is worded for the model, which is asked to correct it.
pub fn validate(schema: &Value, value: &Value, at: &str) -> Result<(), String> {
    let require = |holds: bool, rule: &dyn Fn() -> String| {
        if holds { Ok(()) } else { Err(format!("`{at}` must {}", fit::clip(&rule(), 400))) }
    };
    let within = |size: f64, least: &str, most: &str, unit: &str| {
        require(schema[least].as_f64().is_none_or(|least| size >= least), &|| {
            format!("be at least {}{unit}", schema[least])
        })?;
        require(schema[most].as_f64().is_none_or(|most| size <= most), &|| {
            format!("be at most {}{unit}", schema[most])
        })
    };
    require(is_of(&schema["type"], value), &|| format!("be of the type {}", schema["type"]))?;
    require(schema["enum"].as_array().is_none_or(|all| all.contains(value)), &|| {
        format!("be one of {}", schema["enum"])
    })?;
    require(schema.get("const").is_none_or(|only| only == value), &|| {
        format!("be {}", schema["const"])
    })?;
    if let Some(choices) = schema["anyOf"].as_array() {
        let whys: Option<Vec<_>> =
            choices.iter().map(|choice| validate(choice, value, at).err()).collect();
        whys.map_or(Ok(()), |whys| Err(fit::clip(&whys.join(", or "), 800)))?;
    }
    match value {
        Value::Number(number) => {
            within(number.as_f64().unwrap_or_default(), "minimum", "maximum", "")
        }
        Value::String(text) => {
            let is_date = || text.len() == 10 && text.parse::<jiff::civil::Date>().is_ok();
            require(schema["format"] != "date" || is_date(), &|| {
                "be a date, as YYYY-MM-DD".into()
            })?;
            within(text.chars().count() as f64, "minLength", "maxLength", " characters long")
        }
        Value::Array(items) => {
            within(items.len() as f64, "minItems", "maxItems", " items long")?;
            items.iter().enumerate().try_for_each(|(index, item)| {
                validate(&schema["items"], item, &format!("{at}.{index}"))
            })
        }
        Value::Object(fields) => {
            for name in
                schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str)
            {
                require(fields.contains_key(name), &|| format!("have `{name}`"))?;
            }
            fields.iter().try_for_each(|(name, field)| match schema["properties"].get(name) {
                Some(inner) => validate(inner, field, &format!("{at}.{name}")),
                None => require(schema["additionalProperties"] != false, &|| {
                    format!("not have `{name}`")
                }),
            })
        }
        _ => Ok(()),
    }
}
