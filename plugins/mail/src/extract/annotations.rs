//! What people add to a PDF: the values of its form, and comments. Neither is part of a page's text.

use haft_text::{count_letters, header::one_line};
use hayro::hayro_syntax::{
    Pdf,
    object::{self, Array, Dict, Name, Object},
    page::Page,
};

use crate::mime::Body;

/// Fields refer to their parents and their children, and may do so in a circle.
const MAX_DEPTH: usize = 16;
const MAX_FIELDS: usize = 10_000;

/// The flags for an annotation that no viewer shows.
const UNSEEN: u32 = 1 << 1 | 1 << 5;

/// PDF's own encoding from 0x80 to 0xa0. The rest of it is Latin-1.
const PUNCTUATION: &str = "•†‡…—–ƒ⁄‹›−‰„“”‘’‚™ﬁﬂŁŒŠŸŽıłœšž\u{fffd}€";

/// A line for each filled-in field and each comment on a page, each after a line break.
pub fn on_page(page: &Page<'_>, left_out: &mut Body) -> String {
    let Some(annotations) = page.raw().get::<Array<'_>>("Annots") else { return String::new() };
    let mut lines: Vec<String> = Vec::new();
    for annotation in annotations.iter::<Dict<'_>>() {
        let kind = annotation.get::<Name<'_>>("Subtype");
        let line = match kind.as_ref().map_or("", Name::as_str) {
            "Widget" => field(&annotation),
            "Link" | "Popup" => None,
            "FileAttachment" | "Sound" => {
                left_out.lacks(EMBEDDED);
                comment(&annotation, "Text")
            }
            kind => comment(&annotation, kind),
        };
        match line {
            Some(line) if annotation.get::<u32>("F").unwrap_or(0) & UNSEEN != 0 => {
                left_out.hidden += count_letters(&line)
            }
            // Each button of a group has the group's value.
            Some(line) if lines.last() != Some(&line) => lines.push(line),
            _ => {}
        }
    }
    lines.concat()
}

/// The same for the fields that have a value but no place on a page.
pub fn on_no_page(pdf: &Pdf, left_out: &mut Body) -> String {
    let fields = catalog(pdf, "AcroForm").and_then(|form| form.get::<Array<'_>>("Fields"));
    let mut pending: Vec<_> = fields.iter().flat_map(Array::iter::<Dict<'_>>).collect();
    let mut lines = String::new();
    for _ in 0..MAX_FIELDS {
        let Some(next) = pending.pop() else { break };
        match next.get::<Array<'_>>("Kids") {
            Some(kids) => pending.extend(kids.iter::<Dict<'_>>()),
            None if !next.contains_key("Rect") => lines.extend(field(&next)),
            None => {}
        }
    }
    if !pending.is_empty() {
        left_out
            .lacks("Its form has too many fields, so values that are on no page may be missing.");
    }
    lines
}

const EMBEDDED: &str = "It has files embedded in it, which can't be read.";

/// A sentence about what the document has beside its pages, if it has any such thing.
pub fn unread_extras(pdf: &Pdf) -> Option<&'static str> {
    if catalog(pdf, "AcroForm").is_some_and(|form| form.contains_key("XFA")) {
        return Some("It has an XFA form, whose values may be missing.");
    }
    catalog(pdf, "Names").filter(|names| names.contains_key("EmbeddedFiles")).map(|_| EMBEDDED)
}

fn catalog<'a>(pdf: &'a Pdf, key: &str) -> Option<Dict<'a>> {
    pdf.xref().get::<Dict<'_>>(pdf.xref().root_id())?.get(key)
}

fn field(widget: &Dict<'_>) -> Option<String> {
    let parents = std::iter::successors(Some(widget.clone()), |child| child.get("Parent"));
    let line: Vec<_> = parents.take(MAX_DEPTH).collect();
    let value = line.iter().find_map(|each| each.get::<Object<'_>>("V"))?;
    let options = line.iter().find_map(|each| each.get::<Array<'_>>("Opt"));
    let value = match value {
        Object::Name(state) if state.as_str() == "Off" => "not ticked".into(),
        Object::Name(state) => format!("ticked ({})", text(&state)),
        Object::Dict(_) => "signed".into(),
        Object::Array(chosen) => {
            let each = chosen.iter::<object::String<'_>>().map(|one| shown(&one, options.as_ref()));
            each.collect::<Vec<_>>().join(", ")
        }
        Object::String(value) => shown(&value, options.as_ref()),
        Object::Stream(long) => text(&long.decoded().ok()?),
        Object::Number(number) => number.as_f64().to_string(),
        _ => return None,
    };
    let label = line.iter().find_map(|each| entry(each, "TU")).unwrap_or_else(|| {
        line.iter().rev().filter_map(|each| entry(each, "T")).collect::<Vec<_>>().join(".")
    });
    (!value.is_empty()).then(|| format!("\n[Field {label}: {value}]"))
}

/// A list may store a code for what it shows.
fn shown(value: &object::String<'_>, options: Option<&Array<'_>>) -> String {
    let mut pairs = options.into_iter().flat_map(Array::iter::<Array<'_>>);
    let label = pairs.find_map(|pair| {
        let mut pair = pair.iter::<object::String<'_>>();
        pair.next().filter(|code| code.as_bytes() == value.as_bytes()).and(pair.next())
    });
    text(label.as_ref().unwrap_or(value).as_bytes())
}

/// A mark with no words is mentioned too, since striking something out says a lot.
fn comment(annotation: &Dict<'_>, kind: &str) -> Option<String> {
    let words = entry(annotation, "Contents")
        .or_else(|| entry(annotation, "RC").map(|rich| one_line(&crate::html::render(&rich).text)));
    let what = match kind {
        "StrikeOut" => "Some text is struck out",
        "Caret" => "Insertion",
        "Stamp" => "Stamp",
        "Ink" => "Drawing by hand",
        _ if words.is_some() => "Comment",
        "Highlight" | "Underline" | "Squiggly" => "Some text is marked",
        _ => return None,
    };
    let author = entry(annotation, "T").map(|name| format!(" by {name}")).unwrap_or_default();
    let words = words.map(|words| format!(": {words}")).unwrap_or_default();
    Some(format!("\n[{what}{author}{words}]"))
}

fn entry(dict: &Dict<'_>, key: &str) -> Option<String> {
    Some(text(dict.get::<object::String<'_>>(key)?.as_bytes())).filter(|text| !text.is_empty())
}

fn text(bytes: &[u8]) -> String {
    if bytes.starts_with(b"\xfe\xff")
        || bytes.starts_with(b"\xff\xfe")
        || str::from_utf8(bytes).is_ok()
    {
        return one_line(&haft_text::decode(bytes, None));
    }
    let letter = |byte: &u8| {
        let own = byte.checked_sub(0x80).and_then(|at| PUNCTUATION.chars().nth(at.into()));
        own.unwrap_or(char::from(*byte))
    };
    one_line(&bytes.iter().map(letter).collect::<String>())
}
