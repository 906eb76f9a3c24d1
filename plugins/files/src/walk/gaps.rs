//! What a walk left out, and how a summary says so.

use haft_sdk::{Error, dir::Kind};

use crate::{
    page::tell_script,
    paths::{clip, count, marked},
};

const NAME_CHARS: usize = 120;

#[derive(Default)]
pub struct Gaps {
    /// How many entries the host left out as secret or denied.
    pub withheld: u64,
    pub ignored: Names<3>,
    pub out_of_time: bool,
    stalled: Names<10>,
    unreadable: Names<5>,
}

impl Gaps {
    pub fn failed(&mut self, path: &str, kind: Kind, error: &Error) {
        if error.code == "timeout" {
            self.stalled.add(path, kind)
        } else {
            self.unreadable.add(path, kind)
        }
    }

    /// The end of a summary. `for_ignored` says how the caller gets what .gitignore lists.
    pub fn note(&self, for_ignored: &str) -> String {
        let mut note = String::new();
        if let Some(names) = self.stalled.list() {
            note += &format!(" INCOMPLETE: no answer came from {names}.");
        }
        if self.out_of_time {
            note += " INCOMPLETE: the time ran out, so name a smaller `path`.";
        }
        if let Some(names) = self.unreadable.list() {
            let entries = count(self.unreadable.total, "entry", "entries");
            note += &format!(" {entries} could not be read: {names}.");
        }
        tell_script(&note);
        note += &withheld_note(self.withheld);
        if let Some(names) = self.ignored.list() {
            let ignored = format!(" Left out by .gitignore: {names}; {for_ignored}.");
            tell_script(&ignored);
            note += &ignored;
        }
        note
    }
}

/// The end of a summary, for the entries that the host left out.
pub fn withheld_note(withheld: u64) -> String {
    if withheld == 0 {
        return String::new();
    }
    let note = format!(
        " {} withheld as secret or denied; the operator's `allow` lifts that.",
        count(withheld, "entry was", "entries were")
    );
    tell_script(&note);
    note
}

/// A count of paths, with the first `MOST` of them.
#[derive(Default)]
pub struct Names<const MOST: usize> {
    first: Vec<String>,
    total: usize,
}

impl<const MOST: usize> Names<MOST> {
    pub fn add(&mut self, path: &str, kind: Kind) {
        self.total += 1;
        if self.first.len() < MOST {
            self.first.push(format!("`{}`", clip(&marked(path, kind), NAME_CHARS)));
        }
    }

    fn list(&self) -> Option<String> {
        let names = self.first.join(", ");
        match self.total - self.first.len() {
            0 if names.is_empty() => None,
            0 => Some(names),
            rest => Some(format!("{names} and {rest} more")),
        }
    }
}
