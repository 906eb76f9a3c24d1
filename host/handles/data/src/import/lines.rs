//! JSON Lines: an object on each line. The keys of a nested object become `outer_inner`.

use std::{
    collections::HashMap,
    io::{BufRead, Read},
};

use serde_json::{Map, Value};

use super::{
    cell::{Cell, ENOUGH, Sink},
    delimited::MAX_ROW_BYTES,
    frame::{Frame, MAX_COLUMNS, too_wide},
};
use crate::sql::plain_name;

#[derive(Default)]
struct Columns {
    names: Vec<String>,
    /// By key, as it is written.
    places: HashMap<String, usize>,
}

impl Columns {
    fn fill(
        &mut self,
        row: &mut Vec<Cell<'static>>,
        prefix: &str,
        object: Map<String, Value>,
    ) -> Result<(), String> {
        for (key, value) in object {
            let key = format!("{prefix}{key}");
            let cell = match value {
                Value::Object(inner) => {
                    self.fill(row, &format!("{key}."), inner)?;
                    continue;
                }
                Value::Null => Cell::EMPTY,
                Value::String(text) => Cell::text(&text).into_owned(),
                // One that has more digits than a number keeps is an id.
                Value::Number(number)
                    if let Some(real) =
                        number.as_f64().filter(|real| number.is_f64() || real.abs() < 1e15) =>
                {
                    Cell::Number(real)
                }
                other => Cell::Text(other.to_string().into()),
            };
            let place = self.place(key)?;
            row.resize(row.len().max(place + 1), Cell::EMPTY);
            if !std::mem::replace(&mut row[place], cell).is_empty() {
                return Err(format!(
                    "two of its keys are named `{}`. Rename one",
                    self.names[place]
                ));
            }
        }
        Ok(())
    }

    fn place(&mut self, key: String) -> Result<usize, String> {
        if let Some(place) = self.places.get(&key) {
            return Ok(*place);
        }
        if self.places.len() == MAX_COLUMNS {
            return Err(too_wide());
        }
        let name = Some(plain_name(&key)).filter(|name| !name.is_empty());
        let name = name.unwrap_or_else(|| format!("column_{}", self.names.len() + 1));
        let place = self.names.iter().position(|known| *known == name).unwrap_or_else(|| {
            self.names.push(name);
            self.names.len() - 1
        });
        self.places.insert(key, place);
        Ok(place)
    }
}

/// Any line may have a new key, so it reads to the end even when `sink` has had enough.
pub(super) fn read(mut text: impl BufRead, sink: Sink<'_>) -> Result<Frame, String> {
    let mut columns = Columns::default();
    let mut line = String::new();
    for number in 1.. {
        line.clear();
        let mut bounded = text.by_ref().take(MAX_ROW_BYTES as u64);
        if bounded.read_line(&mut line).map_err(|error| format!("in line {number}, {error}"))? == 0
        {
            break;
        }
        if line.trim().is_empty() {
            continue;
        }
        let object = serde_json::from_str(&line).ok().filter(|_| !line.contains('\u{fffd}')).ok_or_else(|| {
            format!(
                "line {number} is not one JSON object of at most 4MiB, in UTF-8. Save it as JSON \
                 Lines, with a whole object on each line"
            )
        })?;
        let mut row = Vec::new();
        columns.fill(&mut row, "", object)?;
        sink(number, &row).or_else(|why| if why == ENOUGH { Ok(()) } else { Err(why) })?;
    }
    Ok(Frame { columns: columns.names, skipped: 0 })
}
