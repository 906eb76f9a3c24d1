//! A check on strangers' JSON that is cheap enough to run before parsing it.

use crate::{ByteSize, ToolError, text};

pub type Object = serde_json::Map<String, serde_json::Value>;

pub const MAX_DEPTH: usize = 64;

/// A parsed value takes about 70 bytes however short its text, so bytes alone don't bound memory.
pub const MAX_VALUES: usize = 500_000;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum ShapeError {
    #[error("is nested more than {MAX_DEPTH} levels deep")]
    TooDeep,
    #[error("has more than {MAX_VALUES} values")]
    TooManyValues,
}

/// Reads what a plugin asks of a handle.
pub fn request<T: serde::de::DeserializeOwned>(json: &str, most: ByteSize) -> Result<T, ToolError> {
    let wrong = |why: String| ToolError::invalid(format!("the request {why}."));
    if json.len() > most.as_usize() {
        return Err(wrong(format!("is larger than {most}. Send less at once")));
    }
    check_shape(json.as_bytes()).map_err(|error| wrong(error.to_string()))?;
    serde_json::from_str(json)
        .map_err(|error| wrong(format!("is not valid: {}", text::clip(&error.to_string(), 200))))
}

/// Refuses JSON that is too deep or has too many values. Syntax is left to the parser.
pub fn check_shape(json: &[u8]) -> Result<(), ShapeError> {
    let mut depth = 0_usize;
    let mut values = 0_usize;
    let mut bytes = json.iter();
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => {
                while let Some(b'\\') = bytes.find(|byte| matches!(byte, b'"' | b'\\')) {
                    bytes.next();
                }
            }
            b'[' | b'{' => {
                depth += 1;
                values += 1;
                if depth > MAX_DEPTH {
                    return Err(ShapeError::TooDeep);
                }
            }
            b']' | b'}' => depth = depth.saturating_sub(1),
            b',' => values += 1,
            _ => {}
        }
    }
    if values > MAX_VALUES { Err(ShapeError::TooManyValues) } else { Ok(()) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn depth_is_refused_just_past_the_limit() {
        assert_eq!(check_shape("[".repeat(MAX_DEPTH).as_bytes()), Ok(()));
        assert_eq!(check_shape("[".repeat(MAX_DEPTH + 1).as_bytes()), Err(ShapeError::TooDeep));
    }

    #[test]
    fn brackets_inside_strings_do_not_count() {
        let json = serde_json::json!([format!("\\\"{}", "[".repeat(500))]).to_string();
        assert_eq!(check_shape(json.as_bytes()), Ok(()));
    }

    #[test]
    fn many_small_values_are_refused() {
        let json = format!("[{}0]", "0,".repeat(MAX_VALUES));
        assert_eq!(check_shape(json.as_bytes()), Err(ShapeError::TooManyValues));
    }
}
