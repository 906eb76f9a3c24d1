//! What a workbook says beside its cells' values: comments, text boxes, page margins and struck-out text.

use std::{collections::HashMap, rc::Rc};

use super::{
    Listed, Prose, View, comments_on, listed,
    package::{Archive, Item, attribute, relations, walk},
    prose::is_on,
};
use crate::header::one_line;

/// For one sheet.
const MAX_STRUCK_CELLS: usize = 100_000;

#[derive(Default)]
pub struct SheetExtras {
    /// A line for each header and footer.
    pub margins: Vec<String>,
    /// By row and column, each counted from 0.
    pub struck: HashMap<(u32, u32), Struck>,
    /// Whether cells may be struck out that `struck` lacks, as by a rule for conditional formats.
    pub may_strike_more: bool,
    /// How many rows were looked at, if the sheet has more. Its headers and footers come after the last.
    pub only_rows: Option<u32>,
}

pub enum Struck {
    Whole,
    /// The cell's text, with `~~` round what is struck out.
    Partly(Rc<str>),
}

/// What a workbook's sheets share.
pub struct Workbook {
    sheets: Vec<Listed>,
    styles: Styles,
    /// The shared texts of which some is struck out, by their place among all.
    texts: HashMap<usize, Rc<str>>,
}

impl Workbook {
    pub fn read(archive: &mut Archive<'_>) -> Result<Self, String> {
        Ok(Self {
            sheets: listed(archive, "xl/workbook.xml", "sheet")?,
            styles: Styles::read(archive)?,
            texts: partly_struck_texts(archive)?,
        })
    }

    fn part(&self, sheet: &str) -> Option<&str> {
        self.sheets.iter().find(|listed| listed.name == sheet).map(|listed| &*listed.part)
    }

    /// The extras of a sheet's first `rows`, so that a page of a large sheet doesn't cost all of it.
    pub fn extras(&self, archive: &mut Archive<'_>, sheet: &str, rows: u32) -> SheetExtras {
        let mut extras =
            SheetExtras { may_strike_more: self.styles.rule_strikes, ..Default::default() };
        // The values of a sheet that is too large for this can still be read.
        if let Some(part) = self.part(sheet)
            && scan(archive, part, self, rows, &mut extras).is_err()
        {
            extras.may_strike_more = true;
        }
        extras
    }

    /// A line for each of a sheet's comments and text boxes.
    pub fn remarks(&self, archive: &mut Archive<'_>, sheet: &str) -> Result<Vec<String>, String> {
        let Some(part) = self.part(sheet) else { return Ok(Vec::new()) };
        let mut remarks: Vec<_> =
            comments_on(archive, part)?.iter().map(ToString::to_string).collect();
        for relation in relations(archive, part)? {
            if relation.kind == "drawing" {
                remarks.extend(text_boxes(archive, &relation.target)?);
            }
        }
        Ok(remarks)
    }
}

fn text_boxes(archive: &mut Archive<'_>, drawing: &str) -> Result<Option<String>, String> {
    let mut text = String::new();
    let mut take = |more: &str| {
        text += more;
        true
    };
    Prose::new(View::Markup, &mut take).add_part(archive, drawing)?;
    Ok((!text.trim().is_empty()).then(|| format!("[Text box: {text}]")))
}

fn is_strike(item: &Item<'_>) -> bool {
    let Item::Start(tag) = item else { return false };
    tag.local_name().as_ref() == "strike" && is_on(tag)
}

#[derive(Default)]
struct Styles {
    /// For each style that a cell can name, whether its font is struck out.
    struck: Vec<bool>,
    rule_strikes: bool,
}

impl Styles {
    fn read(archive: &mut Archive<'_>) -> Result<Self, String> {
        let mut styles = Self::default();
        let mut fonts = Vec::new();
        let mut list = String::new();
        walk(archive, "xl/styles.xml", |item| {
            let Item::Start(tag) = &item else { return true };
            match (&*list, tag.local_name().as_ref()) {
                (_, name @ ("fonts" | "cellStyleXfs" | "cellXfs" | "dxfs")) => list = name.into(),
                ("fonts", "font") => fonts.push(false),
                ("fonts", _) if is_strike(&item) => {
                    if let Some(font) = fonts.last_mut() {
                        *font = true;
                    }
                }
                ("cellXfs", "xf") => {
                    let font = attribute(tag, "fontId").and_then(|id| id.parse::<usize>().ok());
                    styles.struck.push(fonts.get(font.unwrap_or(0)) == Some(&true));
                }
                ("dxfs", _) => styles.rule_strikes |= is_strike(&item),
                _ => {}
            }
            true
        })?;
        Ok(styles)
    }
}

/// Collects a text whose pieces each have a font of their own.
#[derive(Default)]
struct RichText {
    text: String,
    in_text: bool,
    /// A reading aid for Japanese, which is no part of the text.
    in_phonetics: bool,
    piece_is_struck: bool,
    has_struck_piece: bool,
}

impl RichText {
    fn add(&mut self, item: &Item<'_>) {
        self.piece_is_struck |= is_strike(item);
        match item {
            Item::Start(tag) => {
                self.in_phonetics |= tag.local_name().as_ref() == "rPh";
                self.in_text = tag.local_name().as_ref() == "t" && !self.in_phonetics;
                self.mark();
            }
            Item::Text(text) if self.in_text => self.text += text,
            Item::Text(_) => {}
            Item::End(name) => {
                self.mark();
                self.in_text = false;
                self.piece_is_struck &= *name != "r";
            }
        }
    }

    fn mark(&mut self) {
        if self.in_text && self.piece_is_struck {
            self.text += "~~";
            self.has_struck_piece = true;
        }
    }

    /// Ends the text, and returns it if some of it is struck out.
    fn finish(&mut self) -> Option<Rc<str>> {
        let done = std::mem::take(self);
        done.has_struck_piece.then(|| done.text.into())
    }
}

fn partly_struck_texts(archive: &mut Archive<'_>) -> Result<HashMap<usize, Rc<str>>, String> {
    let mut found = HashMap::new();
    let mut rich = RichText::default();
    let mut index = 0;
    walk(archive, "xl/sharedStrings.xml", |item| {
        rich.add(&item);
        if let Item::End("si") = item {
            found.extend(rich.finish().map(|text| (index, text)));
            index += 1;
        }
        true
    })?;
    Ok(found)
}

/// Finds a sheet's struck-out cells, and the text at the top and the bottom of its printed pages.
fn scan(
    archive: &mut Archive<'_>,
    part: &str,
    Workbook { styles, texts, .. }: &Workbook,
    rows: u32,
    extras: &mut SheetExtras,
) -> Result<(), String> {
    let mut next = (0_u32, 0_u32);
    let mut is_shared = false;
    let mut struck = None;
    let mut rich = RichText::default();
    let mut content = String::new();
    walk(archive, part, |item| {
        rich.add(&item);
        match item {
            Item::Start(tag) => {
                content.clear();
                if tag.local_name().as_ref() == "row" {
                    let row = attribute(tag, "r").and_then(|row| row.parse::<u32>().ok());
                    next = (row.map_or(next.0, |row| row.saturating_sub(1)), 0);
                    extras.only_rows = (next.0 >= rows).then_some(rows);
                } else if tag.local_name().as_ref() == "c" {
                    next = attribute(tag, "r").and_then(|name| position(&name)).unwrap_or(next);
                    is_shared = attribute(tag, "t").is_some_and(|kind| kind == "s");
                    let style = attribute(tag, "s").and_then(|style| style.parse::<usize>().ok());
                    let is_struck = styles.struck.get(style.unwrap_or(0)) == Some(&true);
                    struck = is_struck.then_some(Struck::Whole);
                }
            }
            Item::Text(text) => content += text,
            Item::End("v") if is_shared => {
                if let Some(text) = content.trim().parse().ok().and_then(|at: usize| texts.get(&at))
                {
                    struck = Some(Struck::Partly(text.clone()));
                }
            }
            Item::End("c") => {
                if let Some(struck) = rich.finish().map(Struck::Partly).or(struck.take()) {
                    if extras.struck.len() < MAX_STRUCK_CELLS {
                        extras.struck.insert(next, struck);
                    } else {
                        extras.may_strike_more = true;
                    }
                }
                next.1 = next.1.saturating_add(1);
            }
            Item::End("row") => next.0 = next.0.saturating_add(1),
            Item::End("oddHeader" | "evenHeader" | "firstHeader") => {
                extras.margins.extend(margin("Page header", &content));
            }
            Item::End("oddFooter" | "evenFooter" | "firstFooter") => {
                extras.margins.extend(margin("Page footer", &content));
            }
            Item::End(_) => {}
        }
        extras.only_rows.is_none()
    })
}

/// The row and the column of a cell such as `B7`, each counted from 0.
fn position(name: &str) -> Option<(u32, u32)> {
    let (letters, digits) = name.split_at(name.find(|c: char| c.is_ascii_digit())?);
    let mut column = 0_u32;
    for letter in letters.chars() {
        column = column.checked_mul(26)?.checked_add(letter.to_digit(36)?.checked_sub(9)?)?;
    }
    Some((digits.parse::<u32>().ok()?.checked_sub(1)?, column.checked_sub(1)?))
}

/// A header or a footer, without the codes for fonts and page numbers, which each start with `&`.
fn margin(title: &str, source: &str) -> Option<String> {
    let mut words = String::new();
    let mut rest = source;
    while let Some((text, code)) = rest.split_once('&') {
        words += text;
        words.push(if code.starts_with('&') { '&' } else { ' ' });
        rest = match code.chars().next() {
            Some('"') => code[1..].split_once('"').map_or("", |(_, after)| after),
            Some('K') => code.get(7..).unwrap_or_default(),
            Some('0'..='9') => code.trim_start_matches(|c: char| c.is_ascii_digit()),
            letter => &code[letter.map_or(0, char::len_utf8)..],
        };
    }
    let words = one_line(&(words + rest));
    (!words.is_empty()).then(|| format!("[{title}: {words}]"))
}
