//! The text of a Word or PowerPoint part: paragraphs as lines, and table rows as tab-separated values.

use std::{collections::BTreeMap, mem::take};

use quick_xml::events::BytesStart;

use super::{
    View,
    comments::Comment,
    form::{Field, symbol},
    package::{Archive, Item, attribute, walk},
};
use crate::{clean, count_letters, header::one_line};

/// Word allows no more.
const MAX_COLUMNS: usize = 63;

/// How the letters of one run look.
#[derive(Default)]
struct Run {
    is_open: bool,
    vanished: bool,
    struck: bool,
    raised: bool,
}

/// A tracked insertion or deletion that is being read.
struct Change {
    is_removal: bool,
    /// What goes before its first text. It is empty once that is written.
    opening: String,
}

pub(super) struct Prose<'a> {
    /// By id. Each is taken out when the text refers to it.
    pub comments: BTreeMap<String, Comment>,
    /// How many letters were left out because they are hidden.
    pub hidden: usize,
    pub is_full: bool,
    take: &'a mut dyn FnMut(&str) -> bool,
    view: View,
    is_empty: bool,
    /// What separates the last text from the next.
    owed: String,
    run: Run,
    in_text: bool,
    is_list_item: bool,
    /// For each open table cell, how many columns it spans.
    cells: Vec<usize>,
    changes: Vec<Change>,
    field: Option<Field>,
    /// How many elements are open inside one that is passed over, with that one.
    skipping: usize,
}

pub(super) fn is_on(tag: &BytesStart<'_>) -> bool {
    !matches!(attribute(tag, "val").as_deref(), Some("0" | "false" | "off"))
}

fn columns(tag: &BytesStart<'_>) -> usize {
    attribute(tag, "val").and_then(|count| count.parse().ok()).unwrap_or(1).min(MAX_COLUMNS)
}

impl<'a> Prose<'a> {
    pub(super) fn new(view: View, take: &'a mut dyn FnMut(&str) -> bool) -> Self {
        Self {
            comments: BTreeMap::new(),
            hidden: 0,
            is_full: false,
            take,
            view,
            is_empty: true,
            owed: String::new(),
            run: Run::default(),
            in_text: false,
            is_list_item: false,
            cells: Vec::new(),
            changes: Vec::new(),
            field: None,
            skipping: 0,
        }
    }

    pub(super) fn add_line(&mut self, line: &str) {
        self.start_line();
        self.write(line);
    }

    pub(super) fn add_part(&mut self, archive: &mut Archive<'_>, part: &str) -> Result<(), String> {
        self.start_line();
        walk(archive, part, |item| {
            match item {
                Item::Start(_) if self.skipping > 0 => self.skipping += 1,
                Item::End(_) if self.skipping > 0 => self.skipping -= 1,
                Item::Start(tag) => self.start(tag),
                Item::End(name) => self.end(name),
                Item::Text(text) if self.in_text => self.text(text),
                Item::Text(_) => {}
            }
            !self.is_full
        })
    }

    fn start_line(&mut self) {
        self.owed = if self.is_empty { "" } else { "\n" }.into();
    }

    fn start(&mut self, tag: &BytesStart<'_>) {
        if let Some(field) = &mut self.field {
            return field.add(tag);
        }
        match tag.local_name().as_ref() {
            "checkBox" | "ddList" => self.field = Some(Field::default()),
            "sym" => self.text(symbol(tag)),
            // The parts of an equation.
            "num" => self.text("("),
            "den" => self.text(")/("),
            "sup" => self.text("^("),
            "sub" => self.text("_("),
            "rad" => self.text("√("),
            "r" => self.run = Run { is_open: true, ..Run::default() },
            "t" | "delText" => self.in_text = true,
            "vanish" => self.run.vanished = self.run.is_open && is_on(tag),
            "strike" | "dstrike" => self.run.struck |= self.run.is_open && is_on(tag),
            "vertAlign" => {
                self.run.raised = attribute(tag, "val").is_some_and(|place| place == "superscript")
            }
            // PowerPoint has as attributes what Word has as elements.
            "rPr" => {
                self.run.struck |= attribute(tag, "strike").is_some_and(|kind| kind != "noStrike");
                self.run.raised |= attribute(tag, "baseline")
                    .is_some_and(|height| !height.starts_with(['-', '0']));
            }
            "noBreakHyphen" => self.text("-"),
            "tab" | "ptab" if self.run.is_open => {
                self.text(if self.cells.is_empty() { "\t" } else { " " })
            }
            "br" | "cr" => self.text(if self.cells.is_empty() { "\n" } else { " " }),
            "numPr" => self.is_list_item = true,
            "tc" => self.cells.push(1),
            "gridSpan" => {
                if let Some(span) = self.cells.last_mut() {
                    *span = columns(tag).max(1);
                }
            }
            "gridBefore" => self.owed += &"\t".repeat(columns(tag)),
            "ins" | "moveTo" => self.begin_change(tag, false),
            "del" | "moveFrom" => self.begin_change(tag, true),
            "commentReference" => {
                if let Some(comment) = attribute(tag, "id").and_then(|id| self.comments.remove(&id))
                {
                    self.write(&format!(" {comment}"));
                }
            }
            "fld" if attribute(tag, "type").is_some_and(|kind| kind == "slidenum") => {
                self.skipping = 1
            }
            // A text box once more for old readers, and formatting from before a tracked change.
            "Fallback" | "rPrChange" | "pPrChange" | "tcPrChange" | "trPrChange" => {
                self.skipping = 1
            }
            _ => {}
        }
    }

    fn end(&mut self, name: &str) {
        match name {
            "checkBox" | "ddList" => {
                if let Some(field) = self.field.take() {
                    self.text(field.answer());
                }
            }
            "den" | "sup" | "sub" | "rad" => self.text(")"),
            "r" => self.run = Run::default(),
            "t" | "delText" => self.in_text = false,
            "p" if !self.cells.is_empty() && self.owed.is_empty() => self.owed.push(' '),
            "p" if self.cells.is_empty() && !self.owed.ends_with("\n\n") => self.owed.push('\n'),
            "tc" => {
                self.owed.truncate(self.owed.trim_end_matches(' ').len());
                self.owed += &"\t".repeat(self.cells.pop().unwrap_or(1));
            }
            // A table inside a cell stays on the line of the outer row.
            "tr" => self.owed = if self.cells.is_empty() { "\n" } else { "; " }.into(),
            "ins" | "del" | "moveTo" | "moveFrom" => {
                let has_text = self.changes.pop().is_some_and(|change| change.opening.is_empty());
                if has_text && !self.is_full {
                    self.is_full = !(self.take)("]");
                }
            }
            _ => {}
        }
    }

    fn begin_change(&mut self, tag: &BytesStart<'_>, is_removal: bool) {
        let verb = if is_removal { "Deleted" } else { "Inserted" };
        let opening = match attribute(tag, "author").filter(|author| !author.is_empty()) {
            Some(author) => format!("[{verb} by {}: ", one_line(&author)),
            None => format!("[{verb}: "),
        };
        self.changes.push(Change { is_removal, opening });
    }

    fn text(&mut self, text: &str) {
        if self.run.vanished {
            self.hidden += count_letters(text);
            return;
        }
        let is_removed = self.changes.iter().any(|change| change.is_removal);
        if text.is_empty() || (is_removed && self.view == View::Final) {
            return;
        }
        let mut start = String::from(if take(&mut self.is_list_item) { "- " } else { "" });
        if self.view == View::Markup {
            start.extend(self.changes.iter_mut().map(|change| take(&mut change.opening)));
        }
        let power = if self.run.raised { "^" } else { "" };
        let strike = if self.run.struck { "~~" } else { "" };
        self.write(&format!("{start}{power}{strike}{}{strike}", clean(text)));
    }

    fn write(&mut self, text: &str) {
        self.is_empty = false;
        if !self.is_full {
            self.is_full = !(self.take)(&(take(&mut self.owed) + text));
        }
    }
}
