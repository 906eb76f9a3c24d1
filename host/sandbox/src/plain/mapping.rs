//! WIT types as JSON. The schema and the conversion both come from [`Mapped`], so they agree.

use haft_types::json::Object;
use serde_json::{Value, json};
use wasmtime::component::{Type, Val};

/// A schema takes up to four levels of JSON for one of these.
const MAX_DEPTH: usize = 14;

/// Types can share their parts, so a small component could have a vast schema.
const MAX_PARTS: usize = 4000;

pub(super) enum Mapped {
    Bool,
    Integer {
        least: i64,
        most: u64,
        make: fn(i128) -> Val,
    },
    Float(fn(f64) -> Val),
    Char,
    String,
    List(Box<Mapped>),
    Tuple(Vec<Mapped>),
    Record(Vec<(String, Mapped)>),
    Option(Box<Mapped>),
    Enum(Vec<String>),
    Flags(Vec<String>),
    /// A `result` is one too, with the cases `ok` and `err`.
    Variant {
        cases: Vec<(String, Option<Mapped>)>,
        is_result: bool,
    },
}

impl Mapped {
    /// The error is the reason that it has no JSON form.
    pub(super) fn of(kind: &Type) -> Result<Self, String> {
        Self::within(kind, 0, &mut 0)
    }

    pub(super) fn record<'a>(
        fields: impl Iterator<Item = (&'a str, Type)>,
    ) -> Result<Self, String> {
        fields
            .map(|(name, kind)| Ok((name.into(), Self::of(&kind)?)))
            .collect::<Result<_, _>>()
            .map(Self::Record)
    }

    fn within(kind: &Type, depth: usize, parts: &mut usize) -> Result<Self, String> {
        *parts += 1;
        if depth > MAX_DEPTH || *parts > MAX_PARTS {
            return Err(format!(
                "a type is more than {MAX_DEPTH} deep, or has more than {MAX_PARTS} parts"
            ));
        }
        let mut inner = |kind: Type| Self::within(&kind, depth + 1, parts);
        macro_rules! integer {
            ($case:ident, $type:ty) => {
                Self::Integer {
                    least: <$type>::MIN as i64,
                    most: <$type>::MAX as u64,
                    make: |number| Val::$case(number as $type),
                }
            };
        }
        Ok(match kind {
            Type::Bool => Self::Bool,
            Type::S8 => integer!(S8, i8),
            Type::U8 => integer!(U8, u8),
            Type::S16 => integer!(S16, i16),
            Type::U16 => integer!(U16, u16),
            Type::S32 => integer!(S32, i32),
            Type::U32 => integer!(U32, u32),
            Type::S64 => integer!(S64, i64),
            Type::U64 => integer!(U64, u64),
            Type::Float32 => Self::Float(|number| Val::Float32(number as f32)),
            Type::Float64 => Self::Float(Val::Float64),
            Type::Char => Self::Char,
            Type::String => Self::String,
            Type::List(list) => Self::List(inner(list.ty())?.into()),
            Type::Tuple(tuple) => Self::Tuple(tuple.types().map(inner).collect::<Result<_, _>>()?),
            Type::Record(record) => {
                let fields = record.fields().map(|field| Ok((field.name.into(), inner(field.ty)?)));
                Self::Record(fields.collect::<Result<_, String>>()?)
            }
            Type::Option(option) => match inner(option.ty())? {
                Self::Option(_) => {
                    return Err("JSON can't tell the two empty values of an option of an option \
                                apart"
                        .into());
                }
                other => Self::Option(other.into()),
            },
            Type::Enum(cases) => Self::Enum(cases.names().map(String::from).collect()),
            Type::Flags(flags) => Self::Flags(flags.names().map(String::from).collect()),
            Type::Variant(_) | Type::Result(_) => {
                let cases = match kind {
                    Type::Result(result) => vec![("ok", result.ok()), ("err", result.err())],
                    _ => kind.unwrap_variant().cases().map(|case| (case.name, case.ty)).collect(),
                };
                let cases = cases
                    .into_iter()
                    .map(|(name, kind)| Ok((name.into(), kind.map(&mut inner).transpose()?)));
                Self::Variant {
                    cases: cases.collect::<Result<_, String>>()?,
                    is_result: matches!(kind, Type::Result(_)),
                }
            }
            Type::Own(_) | Type::Borrow(_) => {
                return Err("it takes or returns a resource, which can't outlast a call".into());
            }
            _ => return Err("it takes or returns a type from after WASI 0.2".into()),
        })
    }

    /// In an output, a float that isn't finite is null.
    pub(super) fn schema(&self, output: bool) -> Value {
        let object = |fields: Vec<(&str, Value, bool)>| {
            let required: Vec<_> =
                fields.iter().filter(|field| field.2).map(|field| field.0).collect();
            let properties: Object =
                fields.into_iter().map(|(name, schema, _)| (name.into(), schema)).collect();
            json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false })
        };
        let is_required = |kind: &Self| !matches!(kind, Self::Option(_));
        match self {
            Self::Bool => json!({ "type": "boolean" }),
            Self::Integer { least, most, .. } => {
                json!({ "type": "integer", "minimum": least, "maximum": most })
            }
            Self::Float(_) if output => json!({ "type": ["number", "null"] }),
            Self::Float(_) => json!({ "type": "number" }),
            Self::Char => json!({ "type": "string", "minLength": 1, "maxLength": 1 }),
            Self::String => json!({ "type": "string" }),
            Self::List(item) => json!({ "type": "array", "items": item.schema(output) }),
            Self::Tuple(items) => {
                let each: Vec<_> = items.iter().map(|item| item.schema(output)).collect();
                json!({ "type": "array", "prefixItems": each, "minItems": items.len(), "maxItems": items.len() })
            }
            Self::Record(fields) => object(
                fields
                    .iter()
                    .map(|(name, kind)| (&**name, kind.schema(output), is_required(kind)))
                    .collect(),
            ),
            Self::Option(some) => json!({ "anyOf": [some.schema(output), { "type": "null" }] }),
            Self::Enum(names) => json!({ "type": "string", "enum": names }),
            Self::Flags(names) => {
                json!({ "type": "array", "items": { "type": "string", "enum": names } })
            }
            Self::Variant { cases, .. } => {
                let each = cases.iter().map(|(name, payload)| {
                    let tag = ("tag", json!({ "type": "string", "enum": [name] }), true);
                    let val =
                        payload.iter().map(|kind| ("val", kind.schema(output), is_required(kind)));
                    object([tag].into_iter().chain(val).collect())
                });
                json!({ "anyOf": each.collect::<Value>() })
            }
        }
    }

    /// `None` if it doesn't fit.
    pub(super) fn to_val(&self, value: &Value) -> Option<Val> {
        let known =
            |names: &[String], value: &Value| names.iter().find(|name| value == *name).cloned();
        Some(match self {
            Self::Bool => Val::Bool(value.as_bool()?),
            Self::Integer { least, most, make } => {
                // JSON Schema takes `5.0` for an integer.
                let whole =
                    || value.as_f64().filter(|float| float.fract() == 0.0 && float.abs() < 9e15);
                let number =
                    value.as_number()?.as_i128().or_else(|| whole().map(|float| float as i128))?;
                make(
                    Some(number).filter(|number| {
                        (i128::from(*least)..=i128::from(*most)).contains(number)
                    })?,
                )
            }
            Self::Float(make) => make(value.as_f64()?),
            Self::Char => Val::Char(value.as_str()?.parse().ok()?),
            Self::String => Val::String(value.as_str()?.into()),
            Self::List(item) => Val::List(
                value.as_array()?.iter().map(|value| item.to_val(value)).collect::<Option<_>>()?,
            ),
            Self::Tuple(items) => {
                let values = value.as_array().filter(|values| values.len() == items.len())?;
                Val::Tuple(
                    items
                        .iter()
                        .zip(values)
                        .map(|(item, value)| item.to_val(value))
                        .collect::<Option<_>>()?,
                )
            }
            Self::Record(fields) => {
                let each = fields
                    .iter()
                    .map(|(name, kind)| Some((name.clone(), kind.to_val(&value[name])?)));
                Val::Record(each.collect::<Option<_>>()?)
            }
            Self::Option(_) if value.is_null() => Val::Option(None),
            Self::Option(some) => Val::Option(Some(some.to_val(value)?.into())),
            Self::Enum(names) => Val::Enum(known(names, value)?),
            Self::Flags(names) => Val::Flags(
                value.as_array()?.iter().map(|value| known(names, value)).collect::<Option<_>>()?,
            ),
            Self::Variant { cases, is_result } => {
                let (name, kind) = cases.iter().find(|(name, _)| value["tag"] == *name)?;
                let payload = match kind {
                    Some(kind) => Some(kind.to_val(&value["val"])?.into()),
                    None => None,
                };
                match is_result {
                    true => Val::Result(if name == "ok" { Ok(payload) } else { Err(payload) }),
                    false => Val::Variant(name.clone(), payload),
                }
            }
        })
    }
}

/// For a value of a type that is [`Mapped`].
pub(super) fn to_json(value: Val) -> Value {
    let case = |tag: &str, payload: Option<Box<Val>>| match payload {
        Some(payload) => json!({ "tag": tag, "val": to_json(*payload) }),
        None => json!({ "tag": tag }),
    };
    match value {
        Val::Bool(flag) => flag.into(),
        Val::S8(number) => number.into(),
        Val::U8(number) => number.into(),
        Val::S16(number) => number.into(),
        Val::U16(number) => number.into(),
        Val::S32(number) => number.into(),
        Val::U32(number) => number.into(),
        Val::S64(number) => number.into(),
        Val::U64(number) => number.into(),
        // By way of its digits, or 0.1 would be 0.10000000149.
        Val::Float32(number) => number.to_string().parse::<f64>().ok().into(),
        Val::Float64(number) => number.into(),
        Val::Char(letter) => letter.to_string().into(),
        Val::String(text) | Val::Enum(text) => text.into(),
        Val::List(items) | Val::Tuple(items) => items.into_iter().map(to_json).collect(),
        Val::Record(fields) => {
            fields.into_iter().map(|(name, value)| (name, to_json(value))).collect()
        }
        Val::Option(Some(value)) => to_json(*value),
        Val::Flags(names) => names.into(),
        Val::Variant(name, payload) => case(&name, payload),
        Val::Result(Ok(payload)) => case("ok", payload),
        Val::Result(Err(payload)) => case("err", payload),
        _ => Value::Null,
    }
}

#[cfg(test)]
mod tests {
    use haft_random::Random;

    use super::*;

    /// A type, and a value of it.
    fn typed(random: &mut Random, depth: u32) -> (Mapped, Value) {
        let names = || vec!["a".to_owned(), "b-c".to_owned()];
        let inner = |random: &mut Random| typed(random, depth + 1);
        match random.below(if depth < 3 { 13 } else { 7 }) {
            0 => (Mapped::Bool, random.one_in(2).into()),
            1 => {
                let all = [
                    (Type::S8, json!([i8::MIN, i8::MAX])),
                    (Type::U8, json!([0, u8::MAX])),
                    (Type::S16, json!([i16::MIN, i16::MAX])),
                    (Type::U16, json!([0, u16::MAX])),
                    (Type::S32, json!([i32::MIN, i32::MAX])),
                    (Type::U32, json!([0, u32::MAX])),
                    (Type::S64, json!([i64::MIN, i64::MAX])),
                    (Type::U64, json!([0, u64::MAX])),
                ];
                let (kind, edges) = &all[random.index(all.len())];
                (Mapped::of(kind).unwrap(), edges[random.index(2)].clone())
            }
            2 => {
                let kind = if random.one_in(2) { Type::Float32 } else { Type::Float64 };
                (Mapped::of(&kind).unwrap(), (random.below(100_000) as f64 / 100.0).into())
            }
            3 => (Mapped::Char, random.pick(&["a", "😀", "\0"]).into()),
            4 => (Mapped::String, random.text(&["a", "語", "\""], 3).into()),
            5 => (Mapped::Enum(names()), random.pick(&["a", "b-c"]).into()),
            6 => (Mapped::Flags(names()), names()[..random.index(3)].into()),
            7 => {
                let (kind, value) = inner(random);
                (Mapped::List(kind.into()), vec![value; random.index(3)].into())
            }
            8 => {
                let (kinds, values): (Vec<_>, Vec<_>) =
                    (0..=random.below(2)).map(|_| inner(random)).unzip();
                (Mapped::Tuple(kinds), values.into())
            }
            9 => {
                let fields = names().into_iter().map(|name| {
                    let (kind, value) = inner(random);
                    ((name.clone(), kind), (name, value))
                });
                let (kinds, values): (Vec<_>, Object) = fields.unzip();
                (Mapped::Record(kinds), values.into())
            }
            10 => match inner(random) {
                option @ (Mapped::Option(_), _) => option,
                (kind, value) => (
                    Mapped::Option(kind.into()),
                    if random.one_in(3) { Value::Null } else { value },
                ),
            },
            case => {
                let (kind, value) = inner(random);
                let is_result = case == 11;
                let [with, without] = if is_result { ["ok", "err"] } else { ["a", "b-c"] };
                let value = if random.one_in(3) {
                    json!({ "tag": without })
                } else {
                    json!({ "tag": with, "val": value })
                };
                (
                    Mapped::Variant {
                        cases: vec![(with.into(), Some(kind)), (without.into(), None)],
                        is_result,
                    },
                    value,
                )
            }
        }
    }

    fn spoil(random: &mut Random, value: &mut Value) {
        let mut inside: Vec<_> = match value {
            Value::Array(items) => items.iter_mut().collect(),
            Value::Object(fields) => fields.values_mut().collect(),
            _ => Vec::new(),
        };
        if inside.is_empty() || random.one_in(4) {
            *value = random.json(2);
        } else {
            let at = random.index(inside.len());
            spoil(random, inside[at]);
        }
    }

    #[test]
    fn random_values_come_back_as_they_went_and_the_schema_takes_only_those_that_would() {
        haft_random::cases(1500, |random| {
            let (kind, mut value) = typed(random, 0);
            let [input, output] = [false, true]
                .map(|output| jsonschema::validator_for(&kind.schema(output)).unwrap());
            assert!(input.is_valid(&value) && output.is_valid(&value), "{value}");
            assert_eq!(kind.to_val(&value).map(to_json).as_ref(), Some(&value));
            spoil(random, &mut value);
            if input.is_valid(&value) {
                let back =
                    to_json(kind.to_val(&value).unwrap_or_else(|| panic!("{value} is valid")));
                assert!(output.is_valid(&back), "{value} became {back}");
            }
        });
    }
}
