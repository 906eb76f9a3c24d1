//! A script's lines, and the one at which it failed.

use boa_engine::{Context, interner::Interner};
use haft_sdk::fit;

use super::{OPENING, source};

/// The lines of `code` as JavaScript counts them, each with its ending.
pub(super) fn all(code: &str) -> impl Iterator<Item = &str> {
    code.split_inclusive(['\n', '\u{2028}', '\u{2029}'])
}

/// How a message begins, such as "line 3 (`return a.b`): ". It is empty if the line isn't known.
pub(super) fn heading(code: &str, number: Option<u32>) -> String {
    let Some(number) = number else { return String::new() };
    match all(code).nth(number.saturating_sub(1) as usize).map(str::trim) {
        Some(line) if !line.is_empty() => format!("line {number} (`{}`): ", fit::clip(line, 100)),
        _ => format!("line {number}: "),
    }
}

/// The line that is running.
pub(super) fn current(engine: &Context) -> Option<u32> {
    Some(engine.stack_trace().find_map(|frame| frame.position().position)?.line_number())
}

/// The line in the engine's account of an error, whose frames are such as "    at f (unknown at :3:14)".
pub(super) fn in_trace(trace: &str) -> Option<u32> {
    let mut frames = trace.lines().filter_map(|line| line.strip_prefix("    at "));
    let frame = frames.find(|frame| !frame.contains("(native"))?;
    let mut parts = frame.strip_suffix(')')?.rsplit(':');
    let column: usize = parts.next()?.parse().ok()?;
    let number = parts.next()?.parse().ok()?;
    (number > 1 || column > OPENING.len()).then_some(number)
}

/// For a syntax error that has no position, such as an open string: the line from which it is found.
pub(super) fn of_syntax_error(code: &str, message: &str) -> Option<u32> {
    let ends: Vec<_> = all(code)
        .scan(0, |end, line| {
            *end += line.len();
            Some(*end)
        })
        .collect();
    let is_clear = |end: &usize| {
        let start = [OPENING, &code[..*end], "\n"].concat();
        let parsed = source::parse(&start, &mut Interner::new());
        !parsed.is_err_and(|error| error.to_string() == message)
    };
    let clear = ends.partition_point(is_clear);
    (clear < ends.len()).then_some(clear as u32 + 1)
}
