//! `get_file_context`

use haft_sdk::{Dir, Read, Result, tool};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    matches::{Matches, worth_keeping},
    page::{Paging, cost, room},
    paths::count,
    text::{
        TextFile,
        lines::{Pattern, excerpt},
    },
};

/// Allows for a line at its longest, with some escapes. Places share a passage only while it is sure to fit.
const LINE_CHARS: usize = 400;

#[derive(Deserialize, JsonSchema)]
pub struct GetContext {
    path: String,
    /// Plain text, in any letter case.
    #[schemars(length(min = 1, max = 1000))]
    keyword: String,
    /// Lines on each side. Default 5.
    #[schemars(range(max = 200))]
    range: Option<u64>,
    #[serde(flatten)]
    paging: Paging,
}

#[derive(Serialize, JsonSchema)]
pub struct Passage {
    /// The first line in `text` that has the keyword.
    line: u64,
    first_line: u64,
    last_line: u64,
    text: String,
}

/// Show the lines around a keyword in one file. For many files use search_code.
#[tool(timeout = "20s", fuel = 150_000_000_000)]
pub fn get_file_context(workspace: Dir<Read>, args: GetContext) -> Result<Matches<Passage>> {
    let mut file = TextFile::open(&workspace, &args.path, None)?.require_text()?;
    let keyword = Pattern::new(&format!("(?i){}", regex::escape(&args.keyword)))?;
    let range = args.range.unwrap_or(5);
    let skip = args.paging.skip()?;
    let keep = worth_keeping(&args.paging)?;

    // First the line numbers, then the text of only those passages that could be on this page.
    let mut passages = Vec::new();
    let mut current = None::<Passage>;
    let mut lines = 0_u64;
    let mut total = 0;
    let mergeable = (room() / LINE_CHARS) as u64;
    file.for_each_block(|block, first| {
        keyword.each_match(block, first, |found| {
            lines += 1;
            let line = found.number;
            let first_line = found.number.saturating_sub(range).max(1);
            match &mut current {
                Some(near)
                    if first_line <= near.last_line + 1
                        && line + range - near.first_line < mergeable =>
                {
                    near.last_line = line + range
                }
                _ => {
                    let done = current.replace(Passage {
                        line,
                        first_line,
                        last_line: line + range,
                        text: String::new(),
                    });
                    passages.extend(done.filter(|_| total <= keep));
                    total += 1;
                }
            }
        });
        true
    })?;
    passages.extend(current.filter(|_| total <= keep));

    let mut next = skip.min(passages.len());
    let room = room().saturating_sub(80);
    let mut filled = 0;
    let mut used = vec![0; passages.len()];
    file.for_each_block(|block, first| {
        for (number, line) in (first..).zip(block.lines()) {
            while passages.get(next).is_some_and(|passage| passage.last_line < number) {
                filled += used[next];
                next += 1;
            }
            if next == passages.len() || filled > room {
                return false;
            }
            for (passage, used) in passages[next..]
                .iter_mut()
                .zip(&mut used[next..])
                .take_while(|(passage, _)| passage.first_line <= number)
            {
                passage.add(
                    number,
                    excerpt(line, keyword.regex.find(line).map_or(0, |found| found.start())) + "\n",
                    used,
                    room,
                );
            }
        }
        true
    })?;
    // The file may end before a passage does.
    for passage in &mut passages {
        passage.last_line =
            passage.first_line + (passage.text.lines().count() as u64).saturating_sub(1);
    }
    let found = format!(
        "{} with the keyword, in {}.",
        count(lines, "line", "lines"),
        count(total, "passage", "passages")
    );
    let unread = |(index, passage): &(usize, Passage)| *index >= skip && passage.text.is_empty();
    Matches::page(
        found,
        total,
        passages
            .into_iter()
            .enumerate()
            .take_while(|entry| !unread(entry))
            .map(|(_, passage)| passage),
        &args.paging,
    )
}

impl Passage {
    /// Adds a line. Where the lines don't all fit in `room`, those furthest from the keyword are left out.
    fn add(&mut self, number: u64, line: String, used: &mut usize, room: usize) {
        if number > self.line && *used + cost(&line) > room {
            self.last_line = self.last_line.min(number - 1);
        }
        if number > self.last_line {
            return;
        }
        *used += cost(&line);
        self.text.push_str(&line);
        while number <= self.line && self.first_line < number && *used > room / 2 {
            let dropped: String =
                self.text.drain(..=self.text.find('\n').unwrap_or_default()).collect();
            *used -= cost(&dropped);
            self.first_line += 1;
        }
    }
}
