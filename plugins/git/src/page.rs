//! Fitting lists to the budget.

use haft_sdk::{Error, Result, context, fit, repository::Change};

use crate::given;

/// Room for a summary, a cursor and keys.
const ENVELOPE: usize = 380;

pub fn room() -> usize {
    context::result_budget().saturating_sub(ENVELOPE)
}

pub fn bad_cursor() -> Error {
    Error::invalid_arguments(
        "`cursor` is not one that this call gave, or the repository has changed. Leave it out to \
         start again.",
    )
}

/// For a cursor that counts the items already shown.
pub fn skip(cursor: &Option<String>) -> Result<usize> {
    given(cursor).map_or(Ok(0), |cursor| cursor.parse().map_err(|_| bad_cursor()))
}

/// How many of the lines fit in `room`, and always at least one.
pub fn fitting<'a>(lines: impl IntoIterator<Item = &'a String>, mut room: usize) -> usize {
    let fits = |(index, line): &(usize, &String)| {
        room.checked_sub(fit::cost(line) + 3)
            .or((*index == 0).then_some(0))
            .map(|left| room = left)
            .is_some()
    };
    lines.into_iter().enumerate().take_while(fits).count()
}

pub fn line(change: &Change) -> String {
    let old = change.old_path.as_ref().map(|old| format!("{old} -> ")).unwrap_or_default();
    format!("{}: {old}{}", change.status, change.path)
}

/// The first few changes, and how many more there are.
pub fn some(changes: &[Change]) -> Vec<String> {
    let mut lines: Vec<_> = changes.iter().take(200).map(line).collect();
    lines.truncate(fitting(&lines, (room() / 4).min(2000)));
    let more = changes.len() - lines.len();
    lines.extend((more > 0).then(|| format!("… and {more} more")));
    lines
}
