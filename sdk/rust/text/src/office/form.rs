//! The answers in a Word form that aren't text: ticked boxes, and choices from a list.

use quick_xml::events::BytesStart;

use super::package::attribute;

/// A check box or a list, while its elements are read.
#[derive(Default)]
pub(super) struct Field {
    /// Whether it is ticked, or the place of the choice. The first is what it started as.
    default: usize,
    chosen: Option<usize>,
    entries: Vec<String>,
}

impl Field {
    pub(super) fn add(&mut self, tag: &BytesStart<'_>) {
        let value = attribute(tag, "val");
        let number = match value.as_deref() {
            None | Some("true" | "on") => 1,
            Some(value) => value.parse().unwrap_or(0),
        };
        match tag.local_name().as_ref() {
            "default" => self.default = number,
            "checked" | "result" => self.chosen = Some(number),
            "listEntry" => self.entries.extend(value),
            _ => {}
        }
    }

    pub(super) fn answer(&self) -> &str {
        let chosen = self.chosen.unwrap_or(self.default);
        match self.entries.get(chosen) {
            Some(entry) => entry,
            None if !self.entries.is_empty() => "",
            None if chosen == 0 => "☐",
            None => "☒",
        }
    }
}

/// What a character from a symbol font shows. People use those for boxes and ticks.
pub(super) fn symbol(tag: &BytesStart<'_>) -> &'static str {
    let font = attribute(tag, "font").unwrap_or_default();
    let code = attribute(tag, "char").and_then(|code| u16::from_str_radix(&code, 16).ok());
    match (&*font, code.map(|code| code as u8)) {
        ("Wingdings", Some(0xfe)) | ("Wingdings 2", Some(0x52)) => "☑",
        ("Wingdings", Some(0x78 | 0xfd)) | ("Wingdings 2", Some(0x51 | 0x53 | 0x54)) => "☒",
        ("Wingdings", Some(0x6f..=0x72 | 0xa8)) | ("Wingdings 2", Some(0xa3)) => "☐",
        ("Wingdings", Some(0xfc)) | ("Wingdings 2", Some(0x50)) => "✓",
        ("Wingdings", Some(0xfb)) | ("Wingdings 2", Some(0x4f)) => "✗",
        _ => "[symbol]",
    }
}
