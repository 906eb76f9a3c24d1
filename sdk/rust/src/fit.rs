//! Measuring, cutting and paging by the characters that things take in a JSON result.

use crate::{Error, Result};

fn escaped_chars(c: char) -> usize {
    match c {
        '"' | '\\' | '\n' | '\r' | '\t' | '\u{8}' | '\u{c}' => 2,
        '\0'..='\u{1f}' => 6,
        _ => 1,
    }
}

/// The characters that `text` takes inside a JSON string.
pub fn cost(text: &str) -> usize {
    text.chars().map(escaped_chars).sum()
}

/// How many of `items` fit in `room` as a JSON array. The first always does, so that paging moves on.
pub fn items<'a, T: serde::Serialize + 'a>(
    items: impl IntoIterator<Item = &'a T>,
    room: usize,
) -> usize {
    let mut used = 0;
    let fits = |(index, item): &(usize, &T)| {
        used += serde_json::to_string(item).map_or(0, |json| json.chars().count()) + 1;
        used <= room || *index == 0
    };
    items.into_iter().enumerate().take_while(fits).count()
}

/// For a cursor that counts the items already shown. Some clients send "" for none.
pub fn skip(cursor: Option<&str>) -> Result<usize> {
    let cursor = cursor.map(str::trim).filter(|cursor| !cursor.is_empty());
    cursor.map_or(Ok(0), |cursor| {
        cursor.parse::<u32>().map(|skip| skip as usize).map_err(|_| bad_cursor())
    })
}

pub fn bad_cursor() -> Error {
    Error::invalid_arguments(
        "`cursor` is not one that this call gave, or what it pages through has changed. Pass it \
         unchanged with the same arguments, or leave it out to start again.",
    )
}

/// Finds the first character that doesn't fit.
fn overflow(room: usize) -> impl FnMut(&(usize, char)) -> bool {
    let mut used = 0;
    move |(_, c)| {
        used += escaped_chars(*c);
        used > room
    }
}

/// The start of `text` that fits in `room`. It ends with a whole line, unless that would waste half of it.
pub fn start(text: &str, room: usize) -> &str {
    let Some((end, _)) = text.char_indices().find(overflow(room)) else { return text };
    &text[..text[..end]
        .rfind('\n')
        .map(|at| at + 1)
        .filter(|line_end| *line_end > end / 2)
        .unwrap_or(end)]
}

/// The end of `text` that fits in `room`. It starts with a whole line, unless that would waste half of it.
pub fn end(text: &str, room: usize) -> &str {
    let Some((at, c)) = text.char_indices().rev().find(overflow(room)) else { return text };
    let rest = &text[at + c.len_utf8()..];
    &rest[rest
        .find('\n')
        .map(|at| at + 1)
        .filter(|start| c != '\n' && *start < rest.len() / 2)
        .unwrap_or(0)..]
}

/// At most `chars` characters, and `…` if there were more.
pub fn clip(text: &str, chars: usize) -> String {
    text.char_indices()
        .nth(chars)
        .map_or_else(|| text.into(), |(end, _)| format!("{}…", &text[..end]))
}

/// A number and its noun, for a summary.
pub fn count(number: impl TryInto<u64>, one: &str, many: &str) -> String {
    match number.try_into().unwrap_or(u64::MAX) {
        1 => format!("1 {one}"),
        number => format!("{number} {many}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cuts_fall_between_lines_where_they_can_and_between_characters_always() {
        assert_eq!(
            [start("one\ntwo\nthree\n", 12), end("one\ntwo\nthree\n", 14)],
            ["one\ntwo\n", "two\nthree\n"]
        );
        assert_eq!([start("日本語です", 2), end("日本語です", 2)], ["日本", "です"]);
    }
}
