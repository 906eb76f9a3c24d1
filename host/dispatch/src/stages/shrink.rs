//! Makes JSON fit a number of characters. Every value that is left keeps its type and its place.

use serde_json::Value;

/// Fields up to this long, such as a summary, a count or a cursor, are kept before larger ones.
const SMALL: usize = 300;

/// Large fields share what is left, this many at a time.
const SHARES: usize = 3;

fn escaped_chars(c: char) -> usize {
    match c {
        '"' | '\\' | '\n' | '\r' | '\t' | '\u{8}' | '\u{c}' => 2,
        '\0'..='\u{1f}' => 6,
        _ => 1,
    }
}

fn string_chars(text: &str) -> usize {
    2 + text.chars().map(escaped_chars).sum::<usize>()
}

/// The length of a value as compact JSON.
pub(crate) fn json_chars(value: &Value) -> usize {
    match value {
        Value::String(text) => string_chars(text),
        Value::Array(items) => 1 + items.len().max(1) + items.iter().map(json_chars).sum::<usize>(),
        Value::Object(fields) => {
            1 + fields.len().max(1)
                + fields
                    .iter()
                    .map(|(key, value)| string_chars(key) + 1 + json_chars(value))
                    .sum::<usize>()
        }
        scalar => scalar.to_string().len(),
    }
}

/// The longest start of `text` that takes at most `room` characters inside a JSON string.
pub(crate) fn escaped_prefix(text: &str, room: usize) -> &str {
    let mut used = 0;
    let over = text.char_indices().find(|(_, c)| {
        used += escaped_chars(*c);
        used > room
    });
    over.map_or(text, |(end, _)| &text[..end])
}

/// `None` when nothing useful fits.
pub(crate) fn shrink(value: &Value, room: usize) -> Option<Value> {
    if json_chars(value) <= room {
        return Some(value.clone());
    }
    let mut left = room.checked_sub(3).filter(|left| *left >= 8)?;
    match value {
        Value::String(text) => Some(format!("{}…", escaped_prefix(text, left)).into()),
        Value::Array(items) => {
            let whole = items.iter().take_while(|item| {
                left.checked_sub(json_chars(item) + 1).map(|rest| left = rest).is_some()
            });
            let mut kept: Vec<Value> = whole.cloned().collect();
            if kept.is_empty() {
                kept.extend(shrink(items.first()?, left));
            }
            Some(kept.into())
        }
        Value::Object(fields) => {
            let overhead = |key: &str| string_chars(key) + 2;
            let mut kept: Vec<Option<Value>> = vec![None; fields.len()];
            for (slot, (key, value)) in kept.iter_mut().zip(fields) {
                let cost = overhead(key) + json_chars(value);
                if cost <= SMALL.min(left) {
                    *slot = Some(value.clone());
                    left -= cost;
                }
            }
            let mut large = kept.iter().filter(|slot| slot.is_none()).count();
            for (slot, (key, value)) in
                kept.iter_mut().zip(fields).filter(|(slot, _)| slot.is_none())
            {
                *slot = (left / large.min(SHARES))
                    .checked_sub(overhead(key))
                    .and_then(|share| shrink(value, share));
                left -= slot.as_ref().map_or(0, |value| overhead(key) + json_chars(value));
                large -= 1;
            }
            Some(Value::Object(
                fields
                    .keys()
                    .zip(kept)
                    .filter_map(|(key, value)| Some((key.clone(), value?)))
                    .collect(),
            ))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn sample() -> Value {
        let rows: Vec<_> = (0..200).map(|n| json!({ "n": n, "text": "é\"\n\u{1}😀".repeat(n % 17), "none": null, "empty": [] })).collect();
        json!({ "summary": "200 rows", "body": "日本\\".repeat(3000), "rows": rows, "cursor": "next" })
    }

    #[test]
    fn the_measure_is_the_length_of_the_json() {
        assert_eq!(json_chars(&sample()), sample().to_string().chars().count());
    }

    #[test]
    fn a_shrunk_value_fits_any_room() {
        let sample = sample();
        for room in (11..400).chain((400..20_000).step_by(397)) {
            let length = shrink(&sample, room).unwrap().to_string().chars().count();
            assert!(length <= room, "{length} characters in a room of {room}");
        }
    }

    #[test]
    fn small_fields_survive_and_large_ones_share() {
        let shrunk = shrink(&sample(), 1000).unwrap();
        assert_eq!(
            shrunk.as_object().unwrap().keys().collect::<Vec<_>>(),
            ["summary", "body", "rows", "cursor"]
        );
        assert_eq!(shrunk["cursor"], "next");
        assert_eq!(shrunk["rows"][1], sample()["rows"][1]);
        assert!(shrunk["body"].as_str().unwrap().ends_with('…'));
    }

    fn is_part(cut: &Value, whole: &Value) -> bool {
        match (cut, whole) {
            (Value::String(cut), Value::String(whole)) => {
                whole.starts_with(cut.trim_end_matches('…'))
            }
            (Value::Array(cut), Value::Array(whole)) => {
                cut.len() <= whole.len()
                    && cut.iter().zip(whole).all(|(cut, whole)| is_part(cut, whole))
            }
            (Value::Object(cut), Value::Object(whole)) => {
                cut.iter().all(|(key, cut)| whole.get(key).is_some_and(|whole| is_part(cut, whole)))
            }
            _ => cut == whole,
        }
    }

    #[test]
    fn random_values_shrink_to_a_part_of_themselves_that_fits() {
        haft_random::cases(2000, |random| {
            let whole = json!({ "a": random.json(200), "b": random.json(200) });
            let room = 11 + random.index(json_chars(&whole));
            let cut = shrink(&whole, room).unwrap();
            assert!(
                cut.to_string().chars().count() <= room && is_part(&cut, &whole),
                "{cut} of {whole}"
            );
        });
    }
}
