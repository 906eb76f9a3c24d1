//! The days that a report is about, from its path.

use jiff::{
    ToSpan,
    civil::{Date, ISOWeekDate, Weekday},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Cadence {
    Daily,
    Weekly,
}

#[derive(Clone, Copy, Debug)]
pub struct Period {
    pub first: Date,
    days: i8,
    pub cadence: Cadence,
}

impl Period {
    /// One day. A weekly report that is dated so may be about the week before it or after it.
    pub fn at(first: Date, path: &str) -> Self {
        let is_weekly =
            path.to_lowercase().replace("weekend", "").contains("week") || path.contains("周报");
        Self { first, days: 1, cadence: if is_weekly { Cadence::Weekly } else { Cadence::Daily } }
    }

    /// The last date in it that starts with its year, as others could be read in two ways.
    pub fn in_path(path: &str) -> Option<Self> {
        let starts = path.char_indices().rev().filter(|(at, c)| {
            c.is_ascii_digit() && !path[..*at].ends_with(|c: char| c.is_ascii_digit())
        });
        starts.into_iter().find_map(|(at, _)| {
            let (digits, rest) = number(&path[at..])?;
            let year = digits.get(..4)?.parse().ok().filter(|year| (1990..2200).contains(year))?;
            let rest = rest.trim_start_matches(['-', '_', '.', '/', ' ', '年']);
            let (month, day) = match (digits.len(), rest.strip_prefix(['W', 'w', '第'])) {
                (4, Some(week)) => {
                    let first =
                        ISOWeekDate::new(year, number(week)?.0.parse().ok()?, Weekday::Monday)
                            .ok()?
                            .date();
                    return Some(Self { first, days: 7, cadence: Cadence::Weekly });
                }
                (4, None) => number(rest).and_then(|(month, rest)| {
                    Some((month, number(rest.strip_prefix(['-', '_', '.', '/', ' ', '月'])?)?.0))
                })?,
                (8 | 12 | 14, _) => digits[4..8].split_at(2),
                _ => return None,
            };
            Some(Self::at(Date::new(year, month.parse().ok()?, day.parse().ok()?).ok()?, path))
        })
    }

    pub fn overlaps(&self, from: Date, to: Date) -> bool {
        self.first < to && self.first.saturating_add(self.days.days()) > from
    }
}

/// The digits that `text` starts with, and the rest.
fn number(text: &str) -> Option<(&str, &str)> {
    Some(text.split_at(text.find(|c: char| !c.is_ascii_digit()).unwrap_or(text.len())))
        .filter(|(digits, _)| !digits.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_date_is_found_as_people_write_it_in_a_path() {
        let first = |path| Period::in_path(path).map(|period| period.first.to_string());
        for path in [
            "2026-03-09 v2.md",
            "2025/ann_20260309.txt",
            "2026/3/9.md",
            "202603091030.md",
            "日报2026年3月9日.docx",
            "2026-W11.md",
            "2026年第11周.md",
        ] {
            assert_eq!(first(path).as_deref(), Some("2026-03-09"), "{path}");
        }
        assert_eq!(
            ["09-03-2026.md", "2026-02-30.md", "2026/notes.md"].map(first),
            [None, None, None]
        );
    }
}
