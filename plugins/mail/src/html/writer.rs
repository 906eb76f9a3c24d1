//! Laying out what is seen as lines of text.

use haft_sdk::fit::clip;
use haft_text::clean;
use scraper::ElementRef;

use super::{Look, Rendered, look::Apart, table::Grid};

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
    /// For each open list, its numbers if it has any.
    lists: Vec<Option<Numbers>>,
    /// For each open group of rows, where its cells stand.
    grids: Vec<Grid>,
    /// In a row of data: the column of its last cell. Nothing in such a row breaks the line.
    row: Option<usize>,
    bars: usize,
    break_in_cell: bool,
    /// How many tables are open inside a row of data. They stay within their cell.
    inner_tables: usize,
}

/// A numbered list.
struct Numbers {
    next: i64,
    /// `a` or `A`, if it has letters for numbers.
    first_letter: Option<u8>,
}

fn number(element: ElementRef<'_>, key: &str) -> Option<i32> {
    element.attr(key)?.trim().parse().ok()
}

impl Writer {
    pub fn enter(&mut self, element: ElementRef<'_>, look: Look) {
        let name = element.value().name();
        self.end_block(name, look);
        match name {
            "br" if self.row.is_none() => self.breaks += 1,
            "br" => self.break_in_cell = true,
            "table" if self.row.is_some() => self.inner_tables += 1,
            "thead" | "tbody" | "tfoot" | "tr" | "td" | "th" if self.inner_tables > 0 => {
                self.break_in_cell = true
            }
            "thead" | "tbody" | "tfoot" => self.grids.push(Grid::default()),
            "tr" => {
                self.row =
                    self.grids.last_mut().is_some_and(|grid| grid.start_row(element)).then_some(0)
            }
            "td" | "th" => self.start_cell(element),
            "ul" => self.lists.push(None),
            "ol" => self.lists.push(Some(Numbers {
                next: number(element, "start").unwrap_or(1).into(),
                first_letter: element
                    .attr("type")
                    .and_then(|kind| kind.bytes().find(|c| b"aA".contains(c))),
            })),
            "li" => self.marker = self.item_marker(number(element, "value")),
            "sup" => self.marker += "^",
            "blockquote" => self.quotes += 1,
            "input" | "option" if look.shows_text() => self.form_field(element, look),
            _ => {}
        }
    }

    /// `start` is where its text began.
    pub fn leave(&mut self, element: ElementRef<'_>, start: usize, look: Look) {
        let name = element.value().name();
        match name {
            "table" => self.inner_tables = self.inner_tables.saturating_sub(1),
            "tr" | "thead" | "tbody" | "tfoot" if self.inner_tables > 0 => {}
            "tr" => {
                self.row = None;
                self.bars = 0;
            }
            "thead" | "tbody" | "tfoot" => drop(self.grids.pop()),
            "ol" | "ul" => drop(self.lists.pop()),
            "li" | "sup" => self.marker.clear(),
            "blockquote" => self.quotes -= 1,
            "a" => self.link(element, start, look),
            _ => {}
        }
        self.end_block(name, look);
    }

    fn start_cell(&mut self, cell: ElementRef<'_>) {
        let grid = self.grids.last_mut();
        let column =
            grid.map_or(0, |grid| grid.place(number(cell, "colspan"), number(cell, "rowspan")));
        self.space = true;
        if let Some(last) = self.row {
            self.bars += column.saturating_sub(last);
            self.row = Some(column);
        }
    }

    /// `value` is the number that the item asks for.
    fn item_marker(&mut self, value: Option<i32>) -> String {
        let Some(Some(list)) = self.lists.last_mut() else { return "- ".into() };
        let place = value.map_or(list.next, i64::from);
        list.next = place + 1;
        match list.first_letter.filter(|_| (1..=26).contains(&place)) {
            Some(first) => format!("{}. ", char::from(first + place as u8 - 1)),
            None => format!("{place}. "),
        }
    }

    fn form_field(&mut self, field: ElementRef<'_>, look: Look) {
        let kind = field.attr("type").unwrap_or_default().to_ascii_lowercase();
        let is_choice = field.value().name() == "option" || kind == "checkbox" || kind == "radio";
        let shown = match field.attr("checked").or(field.attr("selected")) {
            Some(_) if is_choice => "[x]",
            None if is_choice => "[ ]",
            _ if kind == "hidden" || kind == "password" => return,
            _ => field.attr("value").unwrap_or_default(),
        };
        self.text(&format!(" {shown} "), look);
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
        let words = self.rendered.text[start..].trim();
        let url = url.strip_prefix("mailto:").unwrap_or(url);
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

    fn end_block(&mut self, name: &str, look: Look) {
        let is_block = BLOCKS.contains(&name) || look.apart == Some(Apart::OnItsOwnLine);
        let breaks = if PARAGRAPHS.contains(&name) { 2 } else { is_block.into() };
        self.break_in_cell |= look.apart.is_some();
        match self.row {
            Some(_) => self.break_in_cell |= breaks > 0,
            None => self.breaks = self.breaks.max(breaks),
        }
    }

    pub fn text(&mut self, text: &str, look: Look) {
        let text = clean(text);
        let keeps_lines = look.keeps_spaces && self.row.is_none();
        let separates =
            |c: char| if keeps_lines { c == '\n' } else { c.is_whitespace() && c != '\u{3000}' };
        for (index, word) in text.split(separates).enumerate() {
            self.breaks += usize::from(index > 0 && keeps_lines);
            self.space |= index > 0;
            match word.trim_matches('\u{200c}') {
                "" => {}
                _ if look.struck => self.word(&format!("~~{word}~~")),
                _ if look.highlighted => self.word(&format!("=={word}==")),
                _ => self.word(word),
            }
        }
    }

    fn word(&mut self, word: &str) {
        let out = &mut self.rendered.text;
        let breaks = std::mem::take(&mut self.breaks);
        let break_in_cell = std::mem::take(&mut self.break_in_cell);
        let space = std::mem::take(&mut self.space) || break_in_cell;
        let bars = std::mem::take(&mut self.bars);
        if breaks > 0 || out.is_empty() {
            *out += &"\n".repeat(if out.is_empty() { 0 } else { breaks.min(2) });
            *out += &"> ".repeat(self.quotes.min(8));
        } else if space || bars > 0 {
            // Otherwise 1 above 200 would read as 1 200.
            let is_digit = |c: char| c.is_ascii_digit();
            if break_in_cell && bars == 0 && out.ends_with(is_digit) && word.starts_with(is_digit) {
                out.push(';');
            }
            out.push(' ');
        }
        *out += &"| ".repeat(bars);
        *out += &std::mem::take(&mut self.marker);
        *out += word;
    }
}
