//! Gathering the lines around a file's matches, as it is read.

use std::{borrow::Cow, collections::VecDeque, mem};

use super::lines::excerpt;
use crate::page::cost;

/// A passage takes in further matches up to this size, so that one file doesn't fill a page.
const MERGED_CHARS: usize = 4000;

/// What a matching line's number takes in a result.
const NUMBER_CHARS: usize = 10;

/// A matching line.
pub struct Hit {
    pub number: u64,
    /// Where the match starts in the line.
    pub at: usize,
    /// Lower is better.
    pub rank: usize,
}

/// Consecutive lines, at least one of which matches.
pub struct Passage {
    pub first_line: u64,
    pub last_line: u64,
    pub matching: Vec<u64>,
    /// That of its best line.
    pub rank: usize,
    pub text: String,
    /// What it takes in a result.
    chars: usize,
}

impl Passage {
    fn push(&mut self, number: u64, line: &str) {
        self.last_line = number;
        self.chars += line_cost(line);
        self.text += line;
        self.text.push('\n');
    }
}

fn line_cost(line: &str) -> usize {
    cost(line) + cost("\n")
}

/// Makes one file's passages. Those that touch are merged, and no line is in two.
pub struct Passages {
    /// How many lines are wanted on each side of a match.
    context: usize,
    /// The most characters for one passage. The lines furthest from its matches give way.
    room: usize,
    open: Option<Passage>,
    /// How many more lines the open passage wants.
    wanted_after: usize,
    /// The last lines of earlier blocks that no passage has.
    before: VecDeque<String>,
}

impl Passages {
    pub fn new(context: usize, room: usize) -> Self {
        Self { context, room, open: None, wanted_after: 0, before: VecDeque::new() }
    }

    /// Reads a block of whole lines, the first of which is number `first`, and passes on each passage that ends.
    pub fn add(&mut self, block: &str, first: u64, hits: &[Hit], done: &mut impl FnMut(Passage)) {
        let mut before: VecDeque<Cow<'_, str>> = self.before.drain(..).map(Cow::from).collect();
        let mut hits = hits.iter().peekable();
        let mut lines = block.lines();
        let mut number = first;
        while (hits.peek().is_some() || self.wanted_after > 0)
            && let Some(line) = lines.next()
        {
            if let Some(hit) = hits.next_if(|hit| hit.number == number) {
                let leading = before.drain(..).map(|line| excerpt(&line, 0)).collect();
                self.add_match(hit, leading, &excerpt(line, hit.at), done);
            } else if !self.add_after(number, line) {
                before.push_back(line.into());
                if before.len() > self.context {
                    before.pop_front();
                }
            }
            number += 1;
        }
        // Of the rest, only the last lines can matter, to a match early in the next block.
        let latest_first = lines.rev().map(Cow::from).chain(before.into_iter().rev());
        for line in latest_first.take(self.context) {
            self.before.push_front(excerpt(&line, 0));
        }
    }

    /// The passage that the file ends with.
    pub fn finish(self) -> Option<Passage> {
        self.open
    }

    fn add_match(
        &mut self,
        hit: &Hit,
        mut leading: VecDeque<String>,
        line: &str,
        done: &mut impl FnMut(Passage),
    ) {
        let own_chars = line_cost(line) + NUMBER_CHARS;
        let mut leading_chars: usize = leading.iter().map(|line| line_cost(line)).sum();
        let can_merge = |open: &Passage| {
            open.last_line + leading.len() as u64 + 1 == hit.number
                && open.chars + leading_chars + own_chars <= self.room.min(MERGED_CHARS)
        };
        if let Some(ended) = self.open.take_if(|open| !can_merge(open)) {
            done(ended);
        }
        while self.open.is_none()
            && leading_chars + own_chars > self.room / 2
            && let Some(dropped) = leading.pop_front()
        {
            leading_chars -= line_cost(&dropped);
        }
        let first_line = hit.number.saturating_sub(leading.len() as u64);
        let passage = self.open.get_or_insert_with(|| Passage {
            first_line,
            last_line: first_line,
            matching: Vec::new(),
            rank: hit.rank,
            text: String::new(),
            chars: 0,
        });
        for (number, line) in (first_line..).zip(&leading) {
            passage.push(number, line);
        }
        passage.push(hit.number, line);
        passage.matching.push(hit.number);
        passage.chars += NUMBER_CHARS;
        passage.rank = passage.rank.min(hit.rank);
        self.wanted_after = self.context;
    }

    /// Returns whether the open passage took the line.
    fn add_after(&mut self, number: u64, line: &str) -> bool {
        let wanted = mem::take(&mut self.wanted_after);
        let Some(open) = self.open.as_mut().filter(|_| wanted > 0) else { return false };
        let line = excerpt(line, 0);
        if open.chars + line_cost(&line) > self.room {
            return false;
        }
        open.push(number, &line);
        self.wanted_after = wanted - 1;
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn passages_are_the_same_however_the_file_is_cut_into_blocks() {
        let lines: Vec<_> = (1..=30).map(|number| format!("{number}\n")).collect();
        for block_lines in 1..=30 {
            let mut passages = Passages::new(2, 1000);
            let mut found = Vec::new();
            for (index, block) in lines.chunks(block_lines).enumerate() {
                let first = (index * block_lines + 1) as u64;
                let hits: Vec<_> = (first..first + block.len() as u64)
                    .filter(|number| [2, 7, 13, 14, 29].contains(number))
                    .map(|number| Hit { number, at: 0, rank: 0 })
                    .collect();
                passages.add(&block.concat(), first, &hits, &mut |passage| found.push(passage));
            }
            found.extend(passages.finish());
            let texts: Vec<_> = found.into_iter().map(|passage| passage.text).collect();
            assert_eq!(texts, [0..9, 10..16, 26..30].map(|range| lines[range].concat()));
        }
    }
}
