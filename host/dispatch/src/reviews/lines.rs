//! A review as plain text, for a terminal or a client's dialog.

use haft_sandbox::review::{Context, Excerpt, Field, Review};
use haft_types::text::one_line;

/// `excerpts` is what could be read of the review's context, if that was tried.
///
/// An agent's words are fenced off, so that they can't pass for Haft's. Who gets it comes last, next to the question.
pub fn review_lines(review: &Review, excerpts: Option<&[Excerpt]>) -> Vec<String> {
    let mut lines = Vec::new();
    if let Some(context) = &review.context {
        lines.extend(context_lines(context, excerpts));
    }
    for block in review.evidence.iter().chain(&review.body) {
        lines.push(format!("\n{}", one_line(&block.title)));
        lines.extend(block.text.lines().map(|line| format!(" | {line}")));
    }
    let mut rows = Vec::new();
    for field in review.fields.iter().chain(&review.parties) {
        let tag = field.tag.map(|tag| format!("  ({tag})")).unwrap_or_default();
        rows.push(format!("{:9} {}{tag}", field.name, one_line(&field.value)));
    }
    for warning in &review.warnings {
        rows.push(format!("{:9} {}", "WARNING", one_line(&warning.message)));
    }
    if !rows.is_empty() {
        lines.push(String::new());
        lines.extend(rows);
    }
    lines
}

fn context_lines(context: &Context, excerpts: Option<&[Excerpt]>) -> Vec<String> {
    let entries = context.with(excerpts.unwrap_or_default());
    let mut lines = Vec::from_iter((!entries.is_empty()).then(|| format!("\n{}", context.title)));
    for (entry, excerpt) in entries {
        let heading = [&entry.time, &entry.author, &entry.title].map(|part| one_line(part));
        lines.push(match entry.mark {
            Some(mark) => format!("-> {}  ({mark})", heading.join("  ")),
            None => format!("   {}", heading.join("  ")),
        });
        match excerpt {
            Some(Excerpt { fields, text, quoted, notes, .. }) => {
                let field =
                    |field: &Field| format!("    {}: {}", field.name, one_line(&field.value));
                lines.extend(fields.iter().map(field));
                lines
                    .extend(text.lines().chain(quoted.lines()).map(|line| format!("    | {line}")));
                lines.extend(notes.iter().map(|note| format!("    ({})", one_line(note))));
            }
            None if excerpts.is_some() => lines.push("    (Its text couldn't be read.)".into()),
            None => {}
        }
    }
    lines
}
