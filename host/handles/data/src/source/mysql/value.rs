//! One value of a MySQL row, as JSON.

use serde_json::Value;
use sqlx::{
    Row, TypeInfo, ValueRef,
    mysql::{MySqlRow, types::MySqlTime},
};

use crate::source::decimal;

pub(super) fn json(row: &MySqlRow, index: usize) -> sqlx::Result<Value> {
    let raw = row.try_get_raw(index)?;
    let kind = raw.type_info().name().to_owned();
    let bytes = || row.try_get_unchecked::<&[u8], _>(index);
    Ok(match kind.as_str() {
        _ if raw.is_null() && !["DATE", "DATETIME", "TIMESTAMP"].contains(&kind.as_str()) => {
            Value::Null
        }
        "DATE" | "DATETIME" | "TIMESTAMP" => {
            bytes().map_or(Value::Null, |bytes| time(bytes, kind == "DATE"))
        }
        "TIME" => row.try_get_unchecked::<MySqlTime, _>(index)?.to_string().into(),
        "FLOAT" => decimal(row.try_get_unchecked::<f32, _>(index)?.to_string()),
        "DOUBLE" => row.try_get_unchecked::<f64, _>(index)?.into(),
        "DECIMAL" => decimal(String::from_utf8_lossy(bytes()?).into()),
        _ if kind.ends_with("UNSIGNED") || kind == "YEAR" || kind == "BIT" => {
            decimal(row.try_get_unchecked::<u64, _>(index)?.to_string())
        }
        _ if kind.ends_with("INT") || kind == "BOOLEAN" => {
            decimal(row.try_get_unchecked::<i64, _>(index)?.to_string())
        }
        _ => match str::from_utf8(bytes()?) {
            Ok(text) => text.into(),
            Err(_) => format!("({} bytes)", bytes()?.len()).into(),
        },
    })
}

/// It is sent as a length, the year in two bytes, and a byte for each further part until the rest is zero.
fn time(bytes: &[u8], is_date: bool) -> Value {
    let [_, low, high, month, day, hour, minute, second] =
        std::array::from_fn(|at| bytes.get(at).copied().unwrap_or(0));
    let date = format!("{:04}-{month:02}-{day:02}", u16::from_le_bytes([low, high]));
    if is_date { date } else { format!("{date} {hour:02}:{minute:02}:{second:02}") }.into()
}
