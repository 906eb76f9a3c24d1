//! What a script's calls have written, for the caller to read if the script doesn't finish.

use haft_sandbox::{Trail, Writes, Written};
use haft_types::text;

use crate::Response;

/// Past this many, writes are only counted.
const MAX_TARGETS: usize = 10_000;

#[derive(Clone, Copy, PartialEq)]
enum Outcome {
    Written,
    Failed,
    Unknown,
    Queued,
}

/// The calls of one tool that had one outcome.
struct Group {
    tool: String,
    outcome: Outcome,
    calls: usize,
    targets: Vec<String>,
    has_more: bool,
}

#[derive(Default)]
pub(super) struct WriteList {
    groups: Vec<Group>,
    targets: usize,
}

impl WriteList {
    pub(super) fn add(&mut self, tool: &str, response: &Response, trail: &Trail, arguments: &str) {
        let outcome = match response.writes {
            Writes::None => None,
            Writes::Unanswered => Some(Outcome::Unknown),
            Writes::Done if response.result.is_ok() => Some(Outcome::Written),
            Writes::Done | Writes::Partial => Some(Outcome::Failed),
        };
        if let Some(outcome) = outcome {
            let Written { mut targets, has_more } = trail.written();
            // Another server's tool has only its own name for a target, which tells no two calls apart.
            targets.retain(|target| !tool.ends_with(&**target));
            if targets.is_empty() {
                targets.push(arguments.into());
            }
            let quoted = targets.iter().map(|target| format!("`{}`", text::one_line(target)));
            self.extend(tool, outcome, quoted.collect(), has_more);
        }
        if let Some(id) = trail.approval() {
            self.extend(tool, Outcome::Queued, vec![format!("`haft approve {id}`")], false);
        }
    }

    fn extend(&mut self, tool: &str, outcome: Outcome, targets: Vec<String>, has_more: bool) {
        let is_it = |group: &Group| group.tool == tool && group.outcome == outcome;
        let at = self.groups.iter().position(is_it).unwrap_or_else(|| {
            let tool = tool.into();
            self.groups.push(Group { tool, outcome, calls: 0, targets: Vec::new(), has_more });
            self.groups.len() - 1
        });
        let group = &mut self.groups[at];
        group.calls += 1;
        group.has_more |= has_more;
        if self.targets + targets.len() > MAX_TARGETS {
            group.has_more = true;
            return;
        }
        self.targets += targets.len();
        group.targets.extend(targets);
    }

    /// Sentences that name at most `each` targets of a tool. They are empty if nothing was written.
    pub(super) fn describe(&self, each: usize) -> String {
        let headings = [
            (Outcome::Written, "Already written"),
            (Outcome::Failed, "Sent or written, and then failed"),
            (Outcome::Unknown, "Begun, and may have taken effect"),
            (Outcome::Queued, "Will be done once a person approves, so don't repeat"),
        ];
        let mut sentences = Vec::new();
        for (outcome, heading) in headings {
            let groups = self.groups.iter().filter(|group| group.outcome == outcome);
            let groups: Vec<_> = groups.map(|group| group.describe(each)).collect();
            if !groups.is_empty() {
                sentences.push(format!("{heading}: {}.", groups.join("; ")));
            }
        }
        sentences.join(" ")
    }

    /// As [`describe`](Self::describe), with as many targets as fit into `room` characters.
    pub(super) fn shortened(&self, room: usize) -> String {
        let tries = [64, 32, 16, 8, 4, 2, 1].into_iter().map(|each| self.describe(each));
        let mut fitting = tries.filter(|words| words.chars().count() <= room);
        fitting.next().unwrap_or_else(|| text::clip(&self.describe(0), room).into())
    }
}

impl Group {
    fn describe(&self, most: usize) -> String {
        let mut words = self.tool.clone();
        if self.calls > 1 {
            words += &format!(" ×{}", self.calls);
        }
        let shown = &self.targets[..self.targets.len().min(most)];
        if !shown.is_empty() {
            let is_all = shown.len() == self.targets.len() && !self.has_more;
            words += &format!(" ({}{})", shown.join(", "), if is_all { "" } else { " and more" });
        }
        words
    }
}
