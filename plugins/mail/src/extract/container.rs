//! Files that hold other files: attached mail, winmail.dat and zip archives.
//!
//! One reads as its own text and a list of its members, followed by each member's text.

use std::{
    cell::Cell,
    io::{Cursor, Read},
};

use haft_sdk::{Error, Result, fit};
use haft_text::header::one_line;
use zip::ZipArchive;

use super::{Extract, File, Window, extract, media_type_of, unreadable};
use crate::mime::{Body, DOUBTFUL_NAMES, Mail, is_tnef};

const MAX_MEMBERS: usize = 1000;
const MAX_MEMBER_BYTES: u64 = 46 << 20;
const MAX_UNPACKED_BYTES: u64 = 200 << 20;
const MAX_DEPTH: u32 = 8;

/// With less room than this, the next member starts a new page.
const LEAST_ROOM: usize = 400;

/// What one call has used of its limits, over all the containers that it opens.
#[derive(Default)]
pub struct Budget {
    depth: Cell<u32>,
    unpacked: Cell<u64>,
}

pub enum Container<'a> {
    Mail(Mail<'a>),
    Zip {
        archive: ZipArchive<Cursor<Vec<u8>>>,
        /// The index and the name of each file in it.
        members: Vec<(usize, String)>,
        has_doubtful_names: bool,
    },
}

/// The names in an archive that aren't in UTF-8, a line each. Windows writes them in its own code page.
fn legacy_names(archive: &mut ZipArchive<Cursor<Vec<u8>>>) -> Vec<u8> {
    let name = |index| Some(archive.by_index_raw(index).ok()?.name_raw().to_vec());
    let names = (0..).map_while(name).filter(|name| str::from_utf8(name).is_err());
    names.collect::<Vec<_>>().join(&b'\n')
}

impl Container<'_> {
    /// `file` must be one whose `is_container` is true.
    pub fn open(file: File, budget: &Budget) -> Result<Self> {
        if budget.depth.get() >= MAX_DEPTH {
            return Err(unreadable(&file.name, format!("it lies inside {MAX_DEPTH} other files")));
        }
        if is_tnef(&file.bytes) {
            return Mail::from_tnef(&file.bytes).map(Self::Mail);
        }
        if !file.is_zipped() {
            return Mail::parse(file.bytes).map(Self::Mail);
        }
        let damaged = |error| unreadable(&file.name, format!("it is damaged ({error})"));
        let mut archive = ZipArchive::new(Cursor::new(file.bytes)).map_err(damaged)?;
        // One name is too short to tell its charset by.
        let legacy = legacy_names(&mut archive);
        let charset = haft_text::detect(&legacy, true);
        let mut members = Vec::new();
        for index in 0..archive.len() {
            let entry = archive.by_index_raw(index).map_err(damaged)?;
            let name = match str::from_utf8(entry.name_raw()) {
                Ok(name) => one_line(name),
                Err(_) => one_line(&charset.decode(entry.name_raw()).0),
            };
            // macOS adds a copy of each file's attributes.
            if !name.ends_with('/')
                && !name.starts_with("__MACOSX/")
                && !name.ends_with(".DS_Store")
            {
                members.push((index, name));
            }
            if members.len() > MAX_MEMBERS {
                return Err(unreadable(
                    &file.name,
                    format!("it has more than {MAX_MEMBERS} files"),
                ));
            }
        }
        Ok(Self::Zip {
            archive,
            members,
            has_doubtful_names: haft_text::is_doubtful(&legacy, None),
        })
    }

    pub fn names(&self) -> Vec<String> {
        match self {
            Self::Mail(mail) => mail.attachments.iter().map(|each| each.name.clone()).collect(),
            Self::Zip { members, .. } => members.iter().map(|(_, name)| name.clone()).collect(),
        }
    }

    /// `index` is a place in [`names`](Self::names).
    pub fn member(&mut self, index: usize, budget: &Budget) -> Result<File> {
        let (archive, (entry, name)) = match self {
            Self::Mail(mail) => return mail.file(&mail.attachments[index]),
            Self::Zip { archive, members, .. } => (archive, &members[index]),
        };
        if archive.by_index_raw(*entry).is_ok_and(|entry| entry.encrypted()) {
            return Err(unreadable(name, "it is locked with a password"));
        }
        let packed = archive.by_index(*entry).map_err(|error| unreadable(name, error))?;
        let size = packed.size();
        if size > MAX_MEMBER_BYTES {
            return Err(unreadable(name, "it unpacks to more than 46MiB"));
        }
        budget.unpacked.set(budget.unpacked.get() + size);
        if budget.unpacked.get() > MAX_UNPACKED_BYTES {
            return Err(unreadable(
                name,
                "with the files before it, it unpacks to more than 200MiB",
            ));
        }
        let mut bytes = Vec::with_capacity(size as usize);
        // One byte more, so that the checksum is checked, and a false size shows.
        let read = packed.take(size + 1).read_to_end(&mut bytes);
        if read.ok() != Some(size as usize) {
            return Err(unreadable(name, "it is damaged"));
        }
        Ok(File {
            name: name.clone(),
            media_type: media_type_of(name).into(),
            charset: None,
            bytes,
        })
    }

    /// The cursor is a step and that step's own cursor. Step 0 is the head, and the members follow.
    pub(super) fn read(
        mut self,
        cursor: Option<&str>,
        mut room: usize,
        budget: &Budget,
    ) -> Result<Extract> {
        let (first, inner) = cursor.unwrap_or("0/").split_once('/').ok_or_else(fit::bad_cursor)?;
        let first = fit::skip(Some(first))?;
        let names = self.names();
        let mut whole = Extract { kind: self.kind(), ..Extract::default() };
        for step in first..=names.len() {
            if step > first && (room < LEAST_ROOM || !whole.pictures.is_empty()) {
                whole.cursor = Some(format!("{step}/"));
                break;
            }
            let inner = Some(inner).filter(|inner| step == first && !inner.is_empty());
            let part = match step.checked_sub(1) {
                None => self.head(inner, room)?,
                Some(index) => self.read_member(index, &names[index], inner, room, budget)?,
            };
            room = room.saturating_sub(fit::cost(&part.text));
            whole.text += &part.text;
            whole.pictures.extend(part.pictures);
            whole.notes.extend(part.notes);
            if let Some(rest) = part.cursor {
                whole.cursor = Some(format!("{step}/{rest}"));
                break;
            }
        }
        Ok(whole)
    }

    fn kind(&self) -> String {
        match self {
            Self::Mail(_) => "Attached mail".into(),
            Self::Zip { members, .. } => {
                format!("Archive, {}", fit::count(members.len(), "file", "files"))
            }
        }
    }

    fn head(&self, cursor: Option<&str>, room: usize) -> Result<Extract> {
        let mut window = Window::new(cursor, room)?;
        let mut body = Body::default();
        if let Self::Mail(mail) = self {
            for name in ["From", "Reply-To", "To", "Cc", "Date", "Subject"] {
                if let Some(value) = mail.field(&name.to_lowercase()) {
                    window.push(&format!("{name}: {value}\n"));
                }
            }
            body = mail.body()?;
        }
        if let Self::Zip { has_doubtful_names: true, .. } = self {
            body.lacks(DOUBTFUL_NAMES);
        }
        for (index, name) in self.names().iter().enumerate() {
            window.push(&format!("{} {index}: {name}\n", self.member_noun()));
        }
        if !body.text.is_empty() {
            window.push(&format!("\n{}\n", body.text));
        }
        let (text, next) = window.finish();
        let cursor = next.map(|at| at.to_string());
        Ok(Extract { text, notes: body.notes(), cursor, ..Extract::default() })
    }

    fn member_noun(&self) -> &'static str {
        if matches!(self, Self::Mail(_)) { "Attachment" } else { "File" }
    }

    /// A member that can't be read costs only itself.
    fn read_member(
        &mut self,
        index: usize,
        name: &str,
        cursor: Option<&str>,
        room: usize,
        budget: &Budget,
    ) -> Result<Extract> {
        let name = fit::clip(name, 100);
        let heading = format!("\n[{} {index}: {name}]\n", self.member_noun());
        let room = room.saturating_sub(fit::cost(&heading) + 2);
        budget.depth.set(budget.depth.get() + 1);
        let read = self.member(index, budget).and_then(|file| extract(file, cursor, room, budget));
        budget.depth.set(budget.depth.get() - 1);
        let mut part = match read {
            Err(Error { code, message }) if code == "failed" => Extract {
                text: fit::clip(message.split(". Don't guess").next().unwrap_or_default(), room),
                notes: vec!["It can't be read.".into()],
                ..Extract::default()
            },
            read => read?,
        };
        if cursor.is_none() {
            part.text.insert_str(0, &heading);
        }
        if part.cursor.is_none() && !part.text.ends_with('\n') {
            part.text.push('\n');
        }
        for note in &mut part.notes {
            *note = format!("`{name}`: {note}");
        }
        Ok(part)
    }
}
