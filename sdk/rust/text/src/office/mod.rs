//! Word, PowerPoint and Excel files, which are zip archives of XML parts.
//!
//! `package` finds the parts, and `prose` turns one into lines. Each reader hands its text to `take`
//! piece by piece, and stops once that returns false. An error is the reason why the file can't be read.

mod comments;
mod form;
mod package;
mod prose;
mod workbook;

use comments::Comment;
pub use package::Archive;
use package::{attributes, relations};
use prose::Prose;
pub use workbook::{SheetExtras, Struck, Workbook};

/// How a Word document's review is shown.
#[derive(Clone, Copy, PartialEq)]
pub enum View {
    /// As if every change had been accepted, and with no comments.
    Final,
    /// With each comment, insertion and deletion marked where it stands.
    Markup,
}

/// Reads a Word document. Returns how many hidden letters were left out.
pub fn read_docx(
    archive: &mut Archive<'_>,
    view: View,
    take: &mut dyn FnMut(&str) -> bool,
) -> Result<usize, String> {
    let mut prose = Prose::new(view, take);
    if view == View::Markup {
        for comment in comments::read(archive, "word/comments.xml")? {
            prose.comments.insert(comment.id.clone(), comment);
        }
    }
    let is_margin = |name: &String| {
        ["word/footnotes", "word/endnotes", "word/header", "word/footer"]
            .iter()
            .any(|start| name.starts_with(start) && name.ends_with(".xml"))
    };
    let margins: Vec<_> = package::names(archive).into_iter().filter(is_margin).collect();
    prose.add_part(archive, "word/document.xml")?;
    for name in margins {
        prose.add_part(archive, &name)?;
    }
    // These are the comments that no place in the text refers to.
    for comment in std::mem::take(&mut prose.comments).values() {
        prose.add_line(&comment.to_string());
    }
    Ok(prose.hidden)
}

/// Reads a presentation: each slide in order, with its speaker's notes and comments.
pub fn read_pptx(
    archive: &mut Archive<'_>,
    take: &mut dyn FnMut(&str) -> bool,
) -> Result<(), String> {
    let mut prose = Prose::new(View::Markup, take);
    for (number, slide) in (1..).zip(listed(archive, "ppt/presentation.xml", "sldId")?) {
        if prose.is_full {
            break;
        }
        let root = attributes(archive, &slide.part, "sld")?.pop().unwrap_or_default();
        let is_hidden = root.get("show").is_some_and(|show| show == "0" || show == "false");
        prose.add_line(&format!("[Slide {number}{}]", if is_hidden { " (hidden)" } else { "" }));
        prose.add_part(archive, &slide.part)?;
        for relation in relations(archive, &slide.part)? {
            if relation.kind == "notesSlide" {
                prose.add_line("[Speaker's notes]");
                prose.add_part(archive, &relation.target)?;
            }
        }
        for comment in comments_on(archive, &slide.part)? {
            prose.add_line(&comment.to_string());
        }
    }
    Ok(())
}

/// Counts the pictures, charts, drawings and embedded files, none of which the readers show.
pub fn count_objects(archive: &mut Archive<'_>) -> usize {
    let is_object = |name: &&String| {
        let kinds = ["/media/", "/embeddings/", "/charts/chart", "/diagrams/data", "/afchunk"];
        kinds.iter().any(|kind| name.contains(kind)) && !name.ends_with('/')
    };
    package::names(archive).iter().filter(is_object).count()
}

/// A slide or a sheet.
struct Listed {
    name: String,
    part: String,
}

/// The parts that the `element`s in the part `index` refer to, in their order there.
fn listed(archive: &mut Archive<'_>, index: &str, element: &str) -> Result<Vec<Listed>, String> {
    let mut parts = std::collections::HashMap::new();
    for relation in relations(archive, index)? {
        parts.insert(relation.id, relation.target);
    }
    let mut found = Vec::new();
    for mut entry in attributes(archive, index, element)? {
        let id = entry.iter().find(|(key, _)| key.ends_with(":id"));
        if let Some(part) = id.and_then(|(_, id)| parts.remove(id)) {
            found.push(Listed { name: entry.remove("name").unwrap_or_default(), part });
        }
    }
    Ok(found)
}

fn comments_on(archive: &mut Archive<'_>, part: &str) -> Result<Vec<Comment>, String> {
    let mut all = Vec::new();
    for relation in relations(archive, part)? {
        if relation.kind == "comments" {
            all.extend(comments::read(archive, &relation.target)?);
        }
    }
    Ok(all)
}
