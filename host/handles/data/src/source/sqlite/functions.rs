//! The functions that the host's own SQL calls in SQLite.

use rusqlite::{
    Connection, Error, Result,
    functions::{Context, FunctionFlags},
    types::{ToSqlOutput, Value, ValueRef},
};

use crate::{import::is_written_number, mask::Cover, moment::Moment};

pub(super) const NO_NUMBER: &str = "text that is no number";

pub(super) fn moment(value: ValueRef<'_>) -> Option<Moment> {
    match value {
        ValueRef::Integer(whole) => Moment::from_number(whole as f64),
        ValueRef::Real(number) => Moment::from_number(number),
        ValueRef::Text(text) => Moment::parse(str::from_utf8(text).ok()?),
        _ => None,
    }
}

fn truth(text: &[u8]) -> Option<i64> {
    let place = [&b"false"[..], b"true"].iter().position(|word| text.eq_ignore_ascii_case(word));
    place.map(|place| place as i64)
}

/// `None` for what is no number at all. Empty text, NaN and the infinities are NULL.
pub(super) fn number(value: ValueRef<'_>) -> Option<Value> {
    let real = match value {
        ValueRef::Null => return Some(Value::Null),
        ValueRef::Integer(whole) => return Some(Value::Integer(whole)),
        ValueRef::Real(real) => real,
        ValueRef::Text(text) => match str::from_utf8(text).ok()?.trim() {
            "" => return Some(Value::Null),
            text if let Some(whole) = text.parse().ok().or(truth(text.as_bytes())) => {
                return Some(Value::Integer(whole));
            }
            text => text.parse().ok()?,
        },
        ValueRef::Blob(_) => return None,
    };
    Some(if real.is_finite() { Value::Real(real) } else { Value::Null })
}

/// A mask for `"*"` leaves numbers as they are, so that they can be computed with.
fn mask(value: ValueRef<'_>, cover: &Cover) -> Option<String> {
    match value {
        ValueRef::Text(text) => cover.apply(&String::from_utf8_lossy(text)),
        ValueRef::Integer(whole) if cover.named => cover.apply(&whole.to_string()),
        ValueRef::Real(real) if cover.named => cover.apply(&real.to_string()),
        ValueRef::Blob(bytes) => cover.apply(&String::from_utf8_lossy(bytes)),
        _ => None,
    }
}

pub(crate) fn add_functions(connection: &Connection) -> Result<()> {
    /// `None` leaves the first argument as it is.
    type Function = fn(&Context<'_>) -> Result<Option<Value>>;
    fn refusal() -> Error {
        Error::UserFunctionError(NO_NUMBER.into())
    }
    let functions: [(&str, i32, Function); 6] = [
        ("haft_number", 1, |call| number(call.get_raw(0)).map(Some).ok_or_else(refusal)),
        ("haft_number_or_null", 1, |call| Ok(number(call.get_raw(0)).or(Some(Value::Null)))),
        ("haft_truth", 1, |call| {
            Ok(call.get_raw(0).as_bytes().ok().and_then(truth).map(Value::Integer))
        }),
        // A CAST may be meant to take the 12 of `12 kg`, but never the 1 of `1,200`.
        ("haft_castable", 1, |call| match (number(call.get_raw(0)), call.get_raw(0).as_str()) {
            (None, Ok(text)) if is_written_number(text) => Err(refusal()),
            (number, _) => Ok(number),
        }),
        ("haft_mask", 2, |call| {
            Ok(mask(call.get_raw(0), &Cover::from_code(call.get(1)?)).map(Value::Text))
        }),
        // What an import's times are indexed by.
        ("haft_day", 1, |call| {
            let day = moment(call.get_raw(0)).and_then(Moment::day_number);
            Ok(Some(day.map_or(Value::Null, Value::Integer)))
        }),
    ];
    // For codes such as 1.10, which are kept as text.
    connection.create_collation("haft_numbers", |one, other| {
        let [first, second] = [one, other].map(|text| text.parse::<f64>().unwrap_or(f64::INFINITY));
        first.total_cmp(&second).then(one.cmp(other))
    })?;
    let flags = FunctionFlags::SQLITE_UTF8
        | FunctionFlags::SQLITE_DETERMINISTIC
        | FunctionFlags::SQLITE_INNOCUOUS;
    for (name, arguments, function) in functions {
        connection.create_scalar_function(name, arguments, flags, move |call| {
            Ok(function(call)?.map_or(ToSqlOutput::Arg(0), ToSqlOutput::Owned))
        })?;
    }
    Ok(())
}
