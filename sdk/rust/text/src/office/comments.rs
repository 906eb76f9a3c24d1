//! Reviewers' comments, which Word, PowerPoint and Excel all keep in a part of their own.

use std::fmt;

use super::package::{Archive, Item, attribute, walk};
use crate::header::one_line;

pub(super) struct Comment {
    /// What a Word document refers to it by.
    pub id: String,
    author: Option<String>,
    /// In a workbook, the cell that it is on.
    cell: Option<String>,
    text: String,
}

impl fmt::Display for Comment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("[Comment")?;
        if let Some(cell) = &self.cell {
            write!(f, " on {}", one_line(cell))?;
        }
        if let Some(author) = self.author.as_ref().filter(|author| !author.is_empty()) {
            write!(f, " by {}", one_line(author))?;
        }
        write!(f, ": {}]", one_line(&self.text))
    }
}

pub(super) fn read(archive: &mut Archive<'_>, part: &str) -> Result<Vec<Comment>, String> {
    let mut all = Vec::<Comment>::new();
    let mut in_text = false;
    walk(archive, part, |item| {
        match (item, all.last_mut()) {
            (Item::Start(tag), _) => match tag.local_name().as_ref() {
                "comment" | "cm" => all.push(Comment {
                    id: attribute(tag, "id").unwrap_or_default(),
                    author: attribute(tag, "author"),
                    cell: attribute(tag, "ref"),
                    text: String::new(),
                }),
                name => in_text = matches!(name, "t" | "text"),
            },
            (Item::Text(text), Some(comment)) if in_text => comment.text += text,
            (Item::End("p" | "br" | "tab"), Some(comment)) => comment.text.push(' '),
            (Item::End(_), _) => in_text = false,
            (Item::Text(_), _) => {}
        }
        true
    })?;
    Ok(all)
}
