//! An attachment as text or pictures, a page at a time. Its bytes say what it is, as labels are often wrong.

mod layout;
mod pdf;
mod picture;
mod sheet;
mod window;

use std::io::Cursor;

use haft_sdk::{Content, Error, Result};
pub use window::Window;
use zip::ZipArchive;

use crate::{
    html,
    mime::{Mail, clean},
};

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

impl File {
    fn has_ending(&self, endings: &[&str]) -> bool {
        endings.iter().any(|ending| self.name.to_lowercase().ends_with(ending))
    }

    pub fn is_mail(&self) -> bool {
        matches!(&*self.media_type, "message/rfc822" | "message/global")
            || self.has_ending(&[".eml"])
    }

    fn unreadable(&self, why: impl std::fmt::Display) -> Error {
        Error::failed(format!(
            "`{}` can't be read: {why}. Don't guess at what it holds. Ask the sender for another \
             copy, or have a person open it.",
            haft_sdk::fit::clip(&self.name, 100)
        ))
    }
}

/// `room` is in characters of JSON.
pub fn extract(mut file: File, cursor: Option<&str>, room: usize) -> Result<Extract> {
    let start = &file.bytes[..file.bytes.len().min(1024)];
    if !file.is_mail()
        && start.windows(5).any(|five| five == b"%PDF-")
        && (start.trim_ascii_start().starts_with(b"%PDF-") || file.has_ending(&[".pdf"]))
    {
        return pdf::read(std::mem::take(&mut file.bytes), cursor, room).map_err(|error| {
            if error.code == "failed" { file.unreadable(error.message) } else { error }
        });
    }
    if let Some(picture) = picture::read(&file.bytes) {
        return picture.map_err(|why| file.unreadable(why));
    }
    let (mut window, mut notes) = (Window::new(cursor, room)?, Vec::new());
    let kind = as_text(&mut file, &mut window, &mut notes).map_err(|why| file.unreadable(why))?;
    let (text, cursor) = window.finish();
    Ok(Extract {
        kind: kind.into(),
        text,
        pictures: Vec::new(),
        notes,
        cursor: cursor.map(|at| at.to_string()),
    })
}

fn as_text(
    file: &mut File,
    window: &mut Window,
    notes: &mut Vec<String>,
) -> Result<&'static str, String> {
    if file.bytes.starts_with(b"PK\x03\x04") {
        return zipped(&file.bytes, window, notes);
    }
    if file.bytes.starts_with(b"\xd0\xcf\x11\xe0") {
        return sheet::read_xls(&file.bytes, window).map(|()| "Spreadsheet");
    }
    let mut note_hidden = |count: usize| notes.extend(hidden_note(count));
    if file.is_mail() {
        let mail = Mail::parse(std::mem::take(&mut file.bytes));
        for name in ["From", "To", "Cc", "Date", "Subject"] {
            mail.field(&name.to_lowercase())
                .inspect(|value| window.push(&format!("{name}: {value}\n")));
        }
        for (index, node) in mail.attachments().iter().enumerate() {
            window.push(&format!("Attachment {index}: {}\n", node.name()));
        }
        let body = mail.body().map_err(|error| error.message)?;
        window.push(&format!("\n{}", body.text));
        note_hidden(body.hidden);
        return Ok("Attached mail");
    }

    let text = haft_text::decode(&file.bytes, file.charset.as_deref());
    let start = text.trim_start().chars().take(4096).collect::<String>().to_lowercase();
    if start.contains('\0')
        || start.chars().filter(|c| haft_text::is_odd_control(*c)).count() * 50 > start.len()
        || file.has_ending(&[".pdf", ".xlsx", ".docx"])
    {
        return Err(format!(
            "it is damaged, or of a kind ({}) other than PDF, xlsx, xls, docx, CSV, HTML, text, \
             mail, PNG, JPEG, GIF and WebP",
            file.media_type
        ));
    }
    // Banks and shops export HTML under the name .xls.
    if file.media_type == "text/html"
        || file.has_ending(&[".html", ".htm"])
        || ["<!doctype html", "<html", "<table", "<meta"].iter().any(|tag| start.starts_with(tag))
    {
        let rendered = html::render(&file.bytes, file.charset.as_deref());
        window.push(&rendered.text);
        note_hidden(rendered.hidden);
        return Ok("HTML");
    }
    window.push(&clean(&text));
    Ok("Text")
}

fn zipped(
    bytes: &[u8],
    window: &mut Window,
    notes: &mut Vec<String>,
) -> Result<&'static str, String> {
    let mut archive =
        ZipArchive::new(Cursor::new(bytes)).map_err(|error| format!("it is damaged ({error})"))?;
    if archive.index_for_name("word/document.xml").is_some() {
        let mut take = |text: &str| {
            window.push(text);
            !window.is_full()
        };
        notes.extend(hidden_note(haft_text::docx::read(&mut archive, &mut take)?));
        return Ok("Word document");
    }
    if archive.index_for_name("xl/workbook.xml").is_some() {
        return sheet::read_xlsx(bytes, window).map(|()| "Spreadsheet");
    }
    let names: Vec<_> = (0..archive.len().min(10))
        .filter_map(|index| {
            Some(haft_text::decode(archive.by_index_raw(index).ok()?.name_raw(), None))
        })
        .collect();
    Err(format!(
        "it is an archive, and those aren't opened. It has {}",
        haft_sdk::fit::clip(&haft_text::header::one_line(&names.join(", ")), 300)
    ))
}

pub fn hidden_note(count: usize) -> Option<String> {
    (count > 0).then(|| format!("Hidden text ({count} letters) was left out."))
}
