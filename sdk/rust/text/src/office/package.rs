//! The XML parts of an Office file, and how they refer to each other.

use std::{
    collections::HashMap,
    io::{BufReader, Cursor, Read},
};

use quick_xml::{
    Reader,
    escape::{resolve_predefined_entity, unescape},
    events::{BytesStart, Event},
};
use zip::ZipArchive;

/// Of XML, in one part.
const MAX_BYTES: u64 = 100 << 20;

pub type Archive<'a> = ZipArchive<Cursor<&'a [u8]>>;

/// What [`walk`] finds. An empty element is a start and an end.
pub(super) enum Item<'a> {
    Start(&'a BytesStart<'a>),
    /// With the element's name, less its prefix.
    End(&'a str),
    Text(&'a str),
}

pub(super) struct Relation {
    pub id: String,
    /// The last word of its type, such as `comments`.
    pub kind: String,
    /// The name of the part that it leads to.
    pub target: String,
}

fn damaged(error: impl std::fmt::Display) -> String {
    format!("it is damaged ({error})")
}

/// The names of all parts, sorted.
pub(super) fn names(archive: &mut Archive<'_>) -> Vec<String> {
    let name =
        |index| Some(String::from_utf8_lossy(archive.by_index_raw(index).ok()?.name_raw()).into());
    let mut names: Vec<_> = (0..).map_while(name).collect();
    names.sort();
    names
}

/// Passes each item of a part to `visit`, until that returns false. A missing part has none.
pub(super) fn walk(
    archive: &mut Archive<'_>,
    part: &str,
    mut visit: impl FnMut(Item<'_>) -> bool,
) -> Result<(), String> {
    let Some(index) = archive.index_for_name(part) else { return Ok(()) };
    let file = archive.by_index(index).map_err(damaged)?;
    if file.size() > MAX_BYTES {
        return Err("it unpacks to more than 100MiB".into());
    }
    let mut reader = Reader::from_reader(BufReader::new(file.take(MAX_BYTES)));
    reader.config_mut().expand_empty_elements = true;
    let mut buffer = Vec::new();
    loop {
        buffer.clear();
        let goes_on = match reader.read_event_into(&mut buffer).map_err(damaged)? {
            Event::Start(tag) => visit(Item::Start(&tag)),
            Event::End(tag) => visit(Item::End(tag.local_name().as_ref())),
            Event::Text(text) => visit(Item::Text(&text)),
            Event::CData(text) => visit(Item::Text(&text)),
            Event::GeneralRef(entity) => match entity.resolve_char_ref().map_err(damaged)? {
                Some(c) => visit(Item::Text(&c.to_string())),
                None => visit(Item::Text(resolve_predefined_entity(&entity).unwrap_or_default())),
            },
            Event::Eof => false,
            _ => true,
        };
        if !goes_on {
            return Ok(());
        }
    }
}

/// The value of the attribute with this name, whatever its prefix.
pub(super) fn attribute(tag: &BytesStart<'_>, name: &str) -> Option<String> {
    let found = tag.attributes().flatten().find(|each| each.key.local_name().as_ref() == name)?;
    Some(unescape(&found.value).ok()?.into())
}

/// The attributes of each `element` in a part, by their names with any prefix.
pub(super) fn attributes(
    archive: &mut Archive<'_>,
    part: &str,
    element: &str,
) -> Result<Vec<HashMap<String, String>>, String> {
    let mut all = Vec::new();
    walk(archive, part, |item| {
        if let Item::Start(tag) = item
            && tag.local_name().as_ref() == element
        {
            let pairs = tag.attributes().flatten().filter_map(|each| {
                Some((each.key.as_ref().to_owned(), unescape(&each.value).ok()?.into()))
            });
            all.push(pairs.collect());
        }
        true
    })?;
    Ok(all)
}

pub(super) fn relations(archive: &mut Archive<'_>, part: &str) -> Result<Vec<Relation>, String> {
    let (folder, file) = part.rsplit_once('/').unwrap_or_default();
    let listed = attributes(archive, &format!("{folder}/_rels/{file}.rels"), "Relationship")?;
    let convert = |entry: &HashMap<String, String>| {
        Some(Relation {
            id: entry.get("Id")?.clone(),
            kind: entry.get("Type")?.rsplit('/').next()?.into(),
            target: resolve(folder, entry.get("Target")?),
        })
    };
    Ok(listed.iter().filter_map(convert).collect())
}

/// The part that `target` names, as seen from `folder`.
fn resolve(folder: &str, target: &str) -> String {
    let mut names: Vec<_> = folder.split('/').collect();
    for name in target.split('/') {
        match name {
            "" => names.clear(),
            "." => {}
            ".." => drop(names.pop()),
            name => names.push(name),
        }
    }
    names.join("/")
}
