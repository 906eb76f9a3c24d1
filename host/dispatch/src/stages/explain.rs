//! Puts a failure into words for its caller.
//!
//! This comes last, and nothing reads the words again. What the host knows follows the tool's own
//! message, and only the tool's part is cut to fit.

use haft_sandbox::Writes;
use haft_types::{ToolError, redact, text};

use super::audit::CallRecord;

const MAX_CHARS: usize = 4000;

/// `advice` is the host's, and `budget` is for the whole error, with its code.
pub(crate) fn failure(
    error: &ToolError,
    record: &CallRecord,
    advice: &str,
    budget: usize,
) -> ToolError {
    let writes = match &record.facts.inner_writes {
        Some(list) => with_inner_writes(list, record),
        None => own_writes(record),
    };
    let approval = error.approval.as_ref().map(|id| format!("`haft approve {id}`"));
    let room = MAX_CHARS.min(budget - error.code.as_str().len() - 2);
    let said = redact::text(&error.message);
    let reserved = [&writes, advice].map(|part| part.chars().count() + 1).iter().sum::<usize>()
        + approval.as_ref().map_or(0, |command| command.len() + 32);
    let mut message = text::clip(&said, room.saturating_sub(reserved)).into_owned();
    // A tool that passes on a handle's words has said these already.
    if !message.contains(&writes) {
        message += &format!(" {writes}");
    }
    if let Some(command) = approval.filter(|command| !message.contains(command)) {
        message += &format!(" A person approves it with {command}.");
    }
    if !advice.is_empty() {
        message += &format!(" {advice}");
    }
    error.reworded(message)
}

fn own_writes(record: &CallRecord) -> String {
    match record.facts.writes {
        Writes::Unanswered if record.trail.has_lost_answer() => ToolError::ANSWER_LOST.into(),
        Writes::Unanswered => "A write was begun, and may have taken effect. Check that \
                               before you repeat the call."
            .into(),
        Writes::Partial => format!(
            "It had already written, last to `{}`. Check what it changed before you repeat it.",
            short(&record.trail.last_written().unwrap_or_default())
        ),
        Writes::None | Writes::Done => String::new(),
    }
}

/// For a tool that calls others. `list` says what those wrote.
fn with_inner_writes(list: &str, record: &CallRecord) -> String {
    if list.is_empty() {
        return match record.facts.writes {
            Writes::None => "Nothing was written.".into(),
            _ => own_writes(record),
        };
    }
    let own = match record.trail.written().targets.first() {
        Some(target) => format!(" The tool itself wrote too, first to `{}`.", short(target)),
        None => String::new(),
    };
    format!("{list}{own} Don't do that twice if you run it again.")
}

fn short(target: &str) -> String {
    text::clip(&text::one_line(target), 80).into()
}
