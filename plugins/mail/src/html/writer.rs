//! Laying out what is seen as lines of text.

use haft_sdk::fit::clip;
use haft_text::clean;
use scraper::ElementRef;

use super::{Look, Rendered, table::Grid};

/// Longer ones are for tracking, and only their site is shown.
const MAX_URL_BYTES: usize = 200;

const BLOCKS: [&str; 17] = [
    "div", "tr", "li", "dt", "dd", "ul", "ol", "table", "pre", "section", "article", "header",
    "footer", "center", "address", "caption", "hr",
];
const PARAGRAPHS: [&str; 8] = ["p", "h1", "h2", "h3", "h4", "h5", "h6", "blockquote"];

/// Breaks, spaces and markers are owed until there is text to put after them.
#[derive(Default)]
pub struct Writer {
    pub rendered: Rendered,
    quotes: usize,
    breaks: usize,
    space: bool,
    marker: String,
    /// For each open list, its next number if it has numbers.
    lists: Vec<Option<i64>>,
    /// For each open group of rows, where its cells stand.
    grids: Vec<Grid>,
    /// In a row of data: the column of its last cell. Nothing in such a row breaks the line.
    row: Option<usize>,
    bars: usize,
}

/// Rows that hold tables, or one cell, are for layout. A row `is_shifted` if a cell above reaches into it.
fn is_data(row: ElementRef<'_>, is_shifted: bool) -> bool {
    (is_shifted || row.child_elements().nth(1).is_some())
        && row.descendent_elements().all(|inner| inner.value().name() != "table")
}

impl Writer {
    pub fn enter(&mut self, element: ElementRef<'_>) {
        let (name, number) =
            (element.value().name(), |key| element.attr(key)?.trim().parse::<i32>().ok());
        self.end_block(name);
        match (name, self.row) {
            ("br", None) => self.breaks += 1,
            ("br", _) => self.space = true,
            ("thead" | "tbody" | "tfoot", _) => self.grids.push(Grid::default()),
            ("tr", _) => {
                let is_shifted = self.grids.last_mut().is_some_and(Grid::start_row);
                self.row = is_data(element, is_shifted).then_some(0);
            }
            ("td" | "th", row) => {
                let grid = self.grids.last_mut();
                let column =
                    grid.map_or(0, |grid| grid.place(number("colspan"), number("rowspan")));
                self.space = true;
                if let Some(last) = row {
                    self.bars += column.saturating_sub(last);
                    self.row = Some(column);
                }
            }
            ("ol" | "ul", _) => {
                self.lists.push((name == "ol").then(|| number("start").unwrap_or(1).into()))
            }
            ("li", _) => {
                self.marker = match self.lists.last_mut() {
                    Some(Some(next)) => format!("{}. ", std::mem::replace(next, *next + 1)),
                    _ => "- ".into(),
                }
            }
            ("sup", _) => self.marker += "^",
            ("blockquote", _) => self.quotes += 1,
            _ => {}
        }
    }

    /// `start` is where its text began.
    pub fn leave(&mut self, element: ElementRef<'_>, start: usize, look: Look) {
        let name = element.value().name();
        match name {
            "tr" => (self.row, self.bars) = (None, 0),
            "thead" | "tbody" | "tfoot" => drop(self.grids.pop()),
            "ol" | "ul" => drop(self.lists.pop()),
            "li" | "sup" => self.marker.clear(),
            "blockquote" => self.quotes -= 1,
            "a" => self.link(element, start, look),
            _ => {}
        }
        self.end_block(name);
    }

    fn link(&mut self, element: ElementRef<'_>, start: usize, look: Look) {
        let Some(url) = element
            .attr("href")
            .map(str::trim)
            .filter(|url| url.starts_with("http") || url.starts_with("mailto:"))
        else {
            return;
        };
        if self.rendered.text.len() == start
            && look.shows_text()
            && element.descendent_elements().any(|inner| inner.value().name() == "img")
        {
            self.word("[picture]");
        }
        let (words, url) =
            (self.rendered.text[start..].trim(), url.strip_prefix("mailto:").unwrap_or(url));
        if words.is_empty() || words.ends_with(url.trim_end_matches('/')) {
            return;
        }
        let shown = match url.len() > MAX_URL_BYTES || url.contains(char::is_whitespace) {
            true => format!(
                "{}/…",
                url.match_indices('/')
                    .nth(2)
                    .map_or(url, |(end, _)| &url[..end])
                    .split_whitespace()
                    .next()
                    .unwrap_or_default()
            ),
            false => url.into(),
        };
        self.rendered.text += &format!(" <{}>", clip(&clean(&shown), MAX_URL_BYTES));
    }

    fn end_block(&mut self, name: &str) {
        let breaks = if PARAGRAPHS.contains(&name) { 2 } else { BLOCKS.contains(&name).into() };
        match self.row {
            Some(_) => self.space |= breaks > 0,
            None => self.breaks = self.breaks.max(breaks),
        }
    }

    pub fn text(&mut self, text: &str, look: Look) {
        let (text, keeps_lines) = (clean(text), look.keeps_spaces && self.row.is_none());
        let separates =
            |c: char| if keeps_lines { c == '\n' } else { c.is_whitespace() && c != '\u{3000}' };
        for (index, word) in text.split(separates).enumerate() {
            self.breaks += usize::from(index > 0 && keeps_lines);
            self.space |= index > 0;
            match word.trim_matches('\u{200c}') {
                "" => {}
                _ if look.struck => self.word(&format!("~~{word}~~")),
                _ => self.word(word),
            }
        }
    }

    fn word(&mut self, word: &str) {
        let out = &mut self.rendered.text;
        let (breaks, space, bars) = (
            std::mem::take(&mut self.breaks),
            std::mem::take(&mut self.space),
            std::mem::take(&mut self.bars),
        );
        if breaks > 0 || out.is_empty() {
            *out += &"\n".repeat(if out.is_empty() { 0 } else { breaks.min(2) });
            *out += &"> ".repeat(self.quotes.min(8));
        } else if space || bars > 0 {
            out.push(' ');
        }
        *out += &"| ".repeat(bars);
        *out += &std::mem::take(&mut self.marker);
        *out += word;
    }
}
