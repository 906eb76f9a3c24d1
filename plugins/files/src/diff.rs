//! The unified diff that an edit returns.

use std::time::Duration;

use similar::TextDiff;

use crate::{page::cost, text::lines::excerpt};

const CONTEXT_LINES: usize = 3;

/// Comparing more could use up the memory.
const DIFF_LINES: usize = 500_000;

/// Compares two texts whose lines end in `newline`, in at most `room` characters of JSON.
pub fn diff(before: &[u8], after: &[u8], newline: u8, mut room: usize) -> String {
    // Comparing only the lines around the changes keeps a small edit to a large file cheap.
    let same_start = before.iter().zip(after).take_while(|(a, b)| a == b).count();
    let same_end = before[same_start..]
        .iter()
        .rev()
        .zip(after[same_start..].iter().rev())
        .take_while(|(a, b)| a == b)
        .count();
    let start = memchr::memrchr_iter(newline, &before[..same_start])
        .nth(CONTEXT_LINES)
        .map_or(0, |at| at + 1);
    let cut = memchr::memchr_iter(newline, &before[before.len() - same_end..])
        .nth(CONTEXT_LINES)
        .map_or(0, |at| same_end - at - 1);
    let skipped = memchr::memchr_iter(newline, &before[..start]).count();
    let lines = |text: &[u8]| memchr::memchr_iter(newline, &text[start..text.len() - cut]).count();
    if lines(before).max(lines(after)) > DIFF_LINES {
        return "[The diff is left out, as the changes are too far apart.]\n".into();
    }
    let [before, after] =
        [before, after].map(|text| String::from_utf8_lossy(&text[start..text.len() - cut]));

    let compared =
        TextDiff::configure().timeout(Duration::from_secs(1)).diff_lines(&*before, &*after);
    let mut text = String::new();
    for hunk in compared.grouped_ops(CONTEXT_LINES) {
        let (Some(first), Some(last)) = (hunk.first(), hunk.last()) else { continue };
        let span = |from: usize, to: usize| {
            format!("{},{}", skipped + from + usize::from(to > from), to - from)
        };
        let header = format!(
            "@@ -{} +{} @@\n",
            span(first.old_range().start, last.old_range().end),
            span(first.new_range().start, last.new_range().end)
        );
        let lines = hunk.iter().flat_map(|step| {
            compared.iter_changes(step).map(|change| {
                // A long line is shown from near where it differs from the line that it stands for.
                let other =
                    match (change.old_index(), change.new_index()) {
                        (Some(old), None) => compared
                            .new_slice(step.new_range().start + old - step.old_range().start),
                        (None, Some(new)) => compared
                            .old_slice(step.old_range().start + new - step.new_range().start),
                        _ => None,
                    };
                let line = change.value().trim_end_matches(['\r', '\n']);
                let same =
                    line.chars().zip(other.unwrap_or_default().chars()).take_while(|(a, b)| a == b);
                let unended =
                    if change.missing_newline() { "\\ No newline at end of file\n" } else { "" };
                format!(
                    "{}{}\n{unended}",
                    change.tag(),
                    excerpt(line, same.map(|(c, _)| c.len_utf8()).sum())
                )
            })
        });
        for line in [header].into_iter().chain(lines) {
            match room.checked_sub(cost(&line)) {
                Some(left) => {
                    room = left;
                    text += &line;
                }
                None => return text + "[The rest of the diff is left out.]\n",
            }
        }
    }
    text
}
