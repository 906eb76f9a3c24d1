//! Durations and sizes as people write them: `"10s"`, `"128MiB"`.

use std::{borrow::Cow, fmt, str::FromStr, time::Duration};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

const TIME: &[(&str, u64)] =
    &[("d", 86_400_000), ("h", 3_600_000), ("m", 60_000), ("s", 1000), ("ms", 1)];
const TIME_ALIASES: &[(&str, u64)] = &[("w", 604_800_000), ("min", 60_000), ("sec", 1000)];
const SIZE: &[(&str, u64)] = &[("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10), ("B", 1)];
const SIZE_ALIASES: &[(&str, u64)] = &[("GB", 1_000_000_000), ("MB", 1_000_000), ("kB", 1000)];

fn parse(text: &str, units: [&[(&str, u64)]; 2]) -> Option<u64> {
    let (number, unit) = text.trim().split_at(text.trim().find(char::is_alphabetic)?);
    let number: f64 = number.trim().replace('_', "").parse().ok()?;
    let (_, scale) =
        units.concat().into_iter().find(|(name, _)| name.eq_ignore_ascii_case(unit))?;
    let value = (number * scale as f64).round();
    // The upper bound keeps sums of these, and deadlines, far from overflow.
    (1.0..1e13).contains(&value).then_some(value as u64)
}

fn show(f: &mut fmt::Formatter<'_>, value: u64, units: &[(&str, u64)]) -> fmt::Result {
    let (name, scale) =
        units.iter().find(|(_, scale)| value >= *scale).unwrap_or(&units[units.len() - 1]);
    if value.is_multiple_of(*scale) {
        f.pad(&format!("{}{name}", value / scale))
    } else {
        f.pad(&format!("{:.1}{name}", value as f64 / *scale as f64))
    }
}

/// A value in the largest unit that loses nothing of it.
fn exact(value: u64, units: &[(&str, u64)]) -> String {
    let whole = units.iter().find(|(_, scale)| value.is_multiple_of(*scale));
    let (name, scale) = whole.unwrap_or(&units[units.len() - 1]);
    format!("{}{name}", value / scale)
}

/// A positive length of time.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Span(pub Duration);

impl Span {
    /// A regex for the units that a duration may have.
    pub const UNITS: &str = "([Mm][Ss]|[SsMmHhDdWw]|[Ss][Ee][Cc]|[Mm][Ii][Nn])";

    pub const fn seconds(seconds: u64) -> Self {
        Self(Duration::from_secs(seconds))
    }

    pub fn as_ms(self) -> i64 {
        self.0.as_millis() as i64
    }
}

impl FromStr for Span {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        parse(text, [TIME, TIME_ALIASES]).map(|ms| Self(Duration::from_millis(ms))).ok_or_else(
            || {
                format!(
                    "`{text}` is not a duration. Write one above zero with its unit, such as \
                     \"500ms\", \"10s\", \"5m\", \"2h\" or \"90d\""
                )
            },
        )
    }
}

impl fmt::Display for Span {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        show(f, self.as_ms() as u64, TIME)
    }
}

impl<'de> Deserialize<'de> for Span {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Written(
            "a duration with its unit, such as \"10s\"",
            "",
            Self::from_str,
        ))
    }
}

impl Serialize for Span {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(&exact(self.as_ms() as u64, TIME))
    }
}

impl JsonSchema for Span {
    fn schema_name() -> Cow<'static, str> {
        "duration".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let pattern = format!(r"^\s*\+?[0-9_.]+\s*{}\s*$", Self::UNITS);
        json_schema!({ "type": "string", "pattern": pattern })
    }
}

/// A positive number of bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ByteSize(pub u64);

impl ByteSize {
    pub const fn kib(count: u64) -> Self {
        Self(count << 10)
    }

    pub const fn mib(count: u64) -> Self {
        Self(count << 20)
    }

    pub fn as_usize(self) -> usize {
        usize::try_from(self.0).unwrap_or(usize::MAX)
    }
}

impl FromStr for ByteSize {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        parse(text, [SIZE, SIZE_ALIASES]).map(Self).ok_or_else(|| {
            format!(
                "`{text}` is not a size. Write one above zero with its unit, such as \"512KiB\", \
                 \"128MiB\" or \"1GiB\""
            )
        })
    }
}

impl fmt::Display for ByteSize {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        show(f, self.0, SIZE)
    }
}

impl<'de> Deserialize<'de> for ByteSize {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Written("a size, such as \"128MiB\"", "B", Self::from_str))
    }
}

impl Serialize for ByteSize {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        to.serialize_str(&exact(self.0, SIZE))
    }
}

impl JsonSchema for ByteSize {
    fn schema_name() -> Cow<'static, str> {
        "size".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let pattern = r"^\s*\+?[0-9_.]+\s*([KkMmGg][Ii]?)?[Bb]\s*$";
        json_schema!({ "type": ["string", "integer"], "pattern": pattern, "minimum": 1 })
    }
}

/// Reads a quantity: what is expected, the unit of a bare number, and the parser.
struct Written<T>(&'static str, &'static str, fn(&str) -> Result<T, String>);

impl<T> de::Visitor<'_> for Written<T> {
    type Value = T;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<T, E> {
        self.2(text).map_err(E::custom)
    }

    fn visit_i64<E: de::Error>(self, number: i64) -> Result<T, E> {
        self.2(&format!("{number}{}", self.1)).map_err(E::custom)
    }

    fn visit_u64<E: de::Error>(self, number: u64) -> Result<T, E> {
        self.visit_i64(number.try_into().unwrap_or(i64::MAX))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantities_are_read_as_people_write_them() {
        assert_eq!("1.5 s".parse(), Ok(Span(Duration::from_millis(1500))));
        assert_eq!("90d".parse(), Ok(Span::seconds(90 * 86_400)));
        assert_eq!("128mib".parse(), Ok(ByteSize::mib(128)));
        assert_eq!("2 MB".parse(), Ok(ByteSize(2_000_000)));
    }

    #[test]
    fn a_missing_unit_zero_and_overflow_are_refused() {
        for text in ["10", "0s", "-1s", "1e30s", "s", "", "99999999999d"] {
            assert!(text.parse::<Span>().is_err(), "{text}");
        }
    }

    #[test]
    fn quantities_are_serialized_exactly() {
        assert_eq!(serde_json::json!(Span::seconds(100)), "100s");
        assert_eq!(serde_json::json!(Span::seconds(120)), "2m");
        assert_eq!(serde_json::json!(ByteSize::kib(1537)), "1537KiB");
    }

    #[test]
    fn quantities_print_in_their_largest_unit() {
        assert_eq!(Span::seconds(30).to_string(), "30s");
        assert_eq!(ByteSize::kib(1536).to_string(), "1.5MiB");
        assert_eq!(ByteSize(0).to_string(), "0B");
    }
}
