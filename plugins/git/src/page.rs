//! Fitting lists to the budget.

pub use haft_sdk::fit::{bad_cursor, items as fitting};
use haft_sdk::{Result, context, fit, repository::Change};

/// Room for a summary, a cursor and keys.
const ENVELOPE: usize = 380;

pub fn room() -> usize {
    context::result_budget().saturating_sub(ENVELOPE)
}

/// For a cursor that counts the items already shown.
pub fn skip(cursor: &Option<String>) -> Result<usize> {
    fit::skip(cursor.as_deref())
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
