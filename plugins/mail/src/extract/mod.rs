//! An attachment as text or pictures, a page at a time. Its bytes say what it is, as labels are often wrong.

mod annotations;
pub mod calendar;
mod columns;
mod container;
mod layout;
mod pdf;
mod picture;
pub mod rtf;
mod sheet;
mod window;

use std::io::Cursor;

pub use container::{Budget, Container};
use haft_sdk::{Content, Error, Result};
use haft_text::office::{self, Archive, View};
use window::Window;

use crate::mime::{Body, is_tnef};

const MEDIA_TYPES: [(&str, &str); 15] = [
    ("pdf", "application/pdf"),
    ("txt", "text/plain"),
    ("csv", "text/csv"),
    ("html", "text/html"),
    ("ics", "text/calendar"),
    ("png", "image/png"),
    ("jpg", "image/jpeg"),
    ("jpeg", "image/jpeg"),
    ("gif", "image/gif"),
    ("zip", "application/zip"),
    ("rtf", "application/rtf"),
    ("xls", "application/vnd.ms-excel"),
    ("xlsx", "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"),
    ("docx", "application/vnd.openxmlformats-officedocument.wordprocessingml.document"),
    ("pptx", "application/vnd.openxmlformats-officedocument.presentationml.presentation"),
];

/// A zip archive that has one of these is a document, and not a bundle of files.
const DOCUMENT_PARTS: [&str; 4] =
    ["word/document.xml", "xl/workbook.xml", "[Content_Types].xml", "mimetype"];

const SPREADSHEET: &str =
    "Spreadsheet, as stored values: no formats, such as currency signs, are shown";

pub struct File {
    pub name: String,
    pub media_type: String,
    pub charset: Option<String>,
    pub bytes: Vec<u8>,
}

#[derive(Default)]
pub struct Extract {
    /// What it turned out to be, such as "PDF, 3 pages".
    pub kind: String,
    pub text: String,
    pub pictures: Vec<Content>,
    /// Sentences about what was left out.
    pub notes: Vec<String>,
    pub cursor: Option<String>,
}

/// The media type that goes with a file's name.
pub fn media_type_of(name: &str) -> &'static str {
    let ending = name.rsplit('.').next().unwrap_or_default().to_lowercase();
    let known = MEDIA_TYPES.iter().find(|(known, _)| *known == ending);
    known.map_or("application/octet-stream", |(_, media_type)| media_type)
}

impl File {
    fn has_ending(&self, endings: &[&str]) -> bool {
        endings.iter().any(|ending| self.name.to_lowercase().ends_with(ending))
    }

    fn is_mail(&self) -> bool {
        matches!(&*self.media_type, "message/rfc822" | "message/global")
            || self.has_ending(&[".eml"])
    }

    fn is_zipped(&self) -> bool {
        self.bytes.starts_with(b"PK\x03\x04") || self.bytes.starts_with(b"PK\x05\x06")
    }

    /// Whether it holds other files: an attached mail, winmail.dat or a zip archive.
    pub fn is_container(&self) -> bool {
        let is_bundle = |archive: Archive<'_>| {
            DOCUMENT_PARTS.iter().all(|part| archive.index_for_name(part).is_none())
        };
        match self.is_zipped() {
            true => Archive::new(Cursor::new(&self.bytes)).is_ok_and(is_bundle),
            false => self.is_mail() || is_tnef(&self.bytes),
        }
    }

    fn is_pdf(&self) -> bool {
        let start = &self.bytes[..self.bytes.len().min(1024)];
        start.windows(5).any(|five| five == b"%PDF-")
            && (start.trim_ascii_start().starts_with(b"%PDF-") || self.has_ending(&[".pdf"]))
    }
}

fn unreadable(name: &str, why: impl std::fmt::Display) -> Error {
    Error::failed(format!(
        "`{}` can't be read: {why}. Don't guess at what it holds. Ask the sender for another \
         copy, or have a person open it.",
        haft_sdk::fit::clip(name, 100)
    ))
}

/// `room` is in characters of JSON.
pub fn extract(file: File, cursor: Option<&str>, room: usize, budget: &Budget) -> Result<Extract> {
    if file.is_container() {
        return Container::open(file, budget)?.read(cursor, room, budget);
    }
    if file.is_pdf() {
        return pdf::read(file.bytes, cursor, room).map_err(|error| {
            if error.code == "failed" { unreadable(&file.name, error.message) } else { error }
        });
    }
    if let Some(picture) = picture::read(&file.bytes) {
        return picture.map_err(|why| unreadable(&file.name, why));
    }
    let mut window = Window::new(cursor, room)?;
    let (kind, body) = as_text(&file, &mut window).map_err(|why| unreadable(&file.name, why))?;
    window.push(&body.text);
    let (text, cursor) = window.finish();
    Ok(Extract {
        kind: kind.into(),
        text,
        pictures: Vec::new(),
        notes: body.notes(),
        cursor: cursor.map(|at| at.to_string()),
    })
}

/// What kind of file it is, and its text. Readers that can stop early write to `window` instead.
fn as_text(file: &File, window: &mut Window) -> Result<(&'static str, Body), String> {
    if file.is_zipped() {
        return document(&file.bytes, window);
    }
    if file.bytes.starts_with(b"\xd0\xcf\x11\xe0") {
        sheet::read_xls(&file.bytes, window)?;
        let mut body = Body::default();
        body.lacks("In an xls file, Haft can't see comments, pictures or what is struck out.");
        return Ok((SPREADSHEET, body));
    }
    if file.bytes.starts_with(b"{\\rtf") {
        return Ok(("RTF document", rtf::read(&file.bytes)));
    }
    let charset = file.charset.as_deref();
    let first_bytes = &file.bytes[..file.bytes.len().min(8192)];
    let start = haft_text::decode(first_bytes, charset).trim_start().to_lowercase();
    if start.contains('\0')
        || start.chars().filter(|c| haft_text::is_odd_control(*c)).count() * 50 > start.len()
        || file.has_ending(&[".pdf", ".xlsx", ".docx", ".pptx", ".zip"])
    {
        return Err(format!(
            "it is damaged, or of a kind ({}) other than PDF, xlsx, xls, docx, pptx, RTF, CSV, \
             HTML, text, calendar, mail, zip, PNG, JPEG, GIF and WebP",
            file.media_type
        ));
    }
    // Banks and shops export HTML under the name .xls.
    if file.media_type == "text/html"
        || file.has_ending(&[".html", ".htm"])
        || ["<!doctype html", "<html", "<table", "<meta"].iter().any(|tag| start.starts_with(tag))
    {
        return Ok(("HTML", Body::html(&file.bytes, charset)));
    }
    let mut body = Body::plain(&file.bytes, charset);
    let kind = if calendar::rewrite(&mut body) { "Calendar" } else { "Text" };
    Ok((kind, body))
}

fn document(bytes: &[u8], window: &mut Window) -> Result<(&'static str, Body), String> {
    let mut archive =
        Archive::new(Cursor::new(bytes)).map_err(|error| format!("it is damaged ({error})"))?;
    let mut body = Body::default();
    body.pictures = office::count_objects(&mut archive);
    let mut take = |text: &str| {
        window.push(text);
        !window.is_full()
    };
    if archive.index_for_name("word/document.xml").is_some() {
        body.hidden = office::read_docx(&mut archive, View::Markup, &mut take)?;
        return Ok(("Word document", body));
    }
    if archive.index_for_name("ppt/presentation.xml").is_some() {
        office::read_pptx(&mut archive, &mut take)?;
        return Ok(("Presentation", body));
    }
    if archive.index_for_name("xl/workbook.xml").is_some() {
        sheet::read_xlsx(bytes, &mut archive, window, &mut body)?;
        return Ok((SPREADSHEET, body));
    }
    Err("it is a document of another kind than docx, xlsx and pptx, such as OpenDocument".into())
}
