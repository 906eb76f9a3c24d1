//! A review as plain text, for a terminal or a client's dialog.

use haft_sandbox::review::{Context, Excerpt, Review};
use haft_types::text::one_line;

/// `excerpts` is what could be read of the review's context, if that was tried.
///
/// An agent's words are fenced off, so that they can't pass for Haft's. Who gets it comes last, next to the question.
pub fn review_lines(review: &Review, excerpts: Option<&[Excerpt]>) -> Vec<String> {
    let mut lines = Vec::new();
    if let Some(context) = review.context.as_ref().filter(|context| !context.entries.is_empty()) {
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
    let mut lines = vec![format!("\n{}", context.title)];
    for entry in &context.entries {
        let mark = if entry.mark.is_some() { "->" } else { "  " };
        let heading = [&entry.time, &entry.author, &entry.title].map(|part| one_line(part));
        lines.push(format!("{mark} {}", heading.join("  ")));
        let Some(excerpts) = excerpts else { continue };
        match excerpts.iter().find(|excerpt| excerpt.id == entry.id) {
            Some(excerpt) => {
                lines.extend(excerpt.text.lines().map(|line| format!("    | {line}")));
                lines.extend(excerpt.notes.iter().map(|note| format!("    ({})", one_line(note))));
            }
            None => lines.push("    (Its text couldn't be read.)".into()),
        }
    }
    lines
}
