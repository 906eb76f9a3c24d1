//! Word documents: paragraphs as lines, and table rows as tab-separated values.

use std::io::{BufRead, BufReader, Cursor, Read};

use quick_xml::{
    Reader,
    escape::resolve_predefined_entity,
    events::{BytesStart, Event},
};
use zip::ZipArchive;

/// Of XML, in one part.
const MAX_BYTES: u64 = 100 << 20;

/// `take` gets each piece of text, and says whether it wants more. Returns how many hidden letters were left out.
pub fn read(
    archive: &mut ZipArchive<Cursor<&[u8]>>,
    take: &mut dyn FnMut(&str) -> bool,
) -> Result<usize, String> {
    let others = ["footnotes", "endnotes"]
        .map(String::from)
        .into_iter()
        .chain((1..=3).flat_map(|number| [format!("header{number}"), format!("footer{number}")]));
    let (mut hidden, mut sink) = (0, Sink { take, is_empty: true, is_full: false });
    for name in ["document".into()].into_iter().chain(others) {
        let Some(index) = archive.index_for_name(&format!("word/{name}.xml")) else { continue };
        let part = archive.by_index(index).map_err(|error| format!("it is damaged ({error})"))?;
        if part.size() > MAX_BYTES {
            return Err("it unpacks to more than 100MiB".into());
        }
        hidden += write(BufReader::new(part.take(MAX_BYTES)), &mut sink)
            .map_err(|error| format!("it is damaged ({error})"))?;
    }
    Ok(hidden)
}

struct Sink<'a> {
    take: &'a mut dyn FnMut(&str) -> bool,
    is_empty: bool,
    is_full: bool,
}

fn value(tag: &BytesStart<'_>) -> String {
    tag.attributes()
        .flatten()
        .next()
        .map(|attribute| attribute.value.to_string())
        .unwrap_or_default()
}

fn is_on(tag: &BytesStart<'_>) -> bool {
    !matches!(&*value(tag), "0" | "false" | "off")
}

fn write(xml: impl BufRead, sink: &mut Sink<'_>) -> Result<usize, quick_xml::Error> {
    let (mut reader, mut buffer) = (Reader::from_reader(xml), Vec::new());
    reader.config_mut().expand_empty_elements = true;
    let (mut in_run, mut in_text, mut vanished, mut cells, mut repeats, mut hidden) =
        (false, false, false, 0, 0, 0);
    let (mut struck, mut raised, mut item, mut span) = (false, false, false, 1);
    // What separates the last text from the next.
    let mut owed = String::from(if sink.is_empty { "" } else { "\n" });
    while !sink.is_full {
        buffer.clear();
        let mut text = String::new();
        match reader.read_event_into(&mut buffer)? {
            Event::Start(tag) => match tag.local_name().as_ref() {
                "r" => (in_run, vanished, struck, raised) = (true, false, false, false),
                "t" => in_text = true,
                "vanish" => vanished = in_run && is_on(&tag),
                "strike" | "dstrike" => struck |= is_on(&tag),
                "vertAlign" => raised = value(&tag) == "superscript",
                "noBreakHyphen" => text.push('-'),
                "gridSpan" => span = value(&tag).parse::<usize>().unwrap_or(1).clamp(1, 60),
                "numPr" => item = true,
                "tab" if in_run => text.push('\t'),
                "br" | "cr" => text.push(if cells > 0 { ' ' } else { '\n' }),
                "tc" => cells += 1,
                // These repeat what is elsewhere: a text box for old readers, and text that has been moved.
                "Fallback" | "moveFrom" => repeats += 1,
                _ => {}
            },
            Event::End(tag) => match tag.local_name().as_ref() {
                "r" => in_run = false,
                "t" => in_text = false,
                "p" if cells > 0 && owed.is_empty() => owed.push(' '),
                "p" if cells == 0 && !owed.ends_with("\n\n") => owed.push('\n'),
                "tc" => {
                    (cells, owed) = (
                        cells - 1,
                        owed.trim_end_matches(' ').to_owned()
                            + &"\t".repeat(std::mem::replace(&mut span, 1)),
                    )
                }
                "tr" => owed = "\n".into(),
                "Fallback" | "moveFrom" => repeats -= 1,
                _ => {}
            },
            Event::Text(content) if in_text => text = content.to_string(),
            Event::GeneralRef(entity) if in_text => match entity.resolve_char_ref()? {
                Some(c) => text.push(c),
                None => text += resolve_predefined_entity(&entity).unwrap_or_default(),
            },
            Event::Eof => break,
            _ => {}
        }
        if vanished {
            hidden += text.chars().filter(|c| c.is_alphanumeric()).count();
        } else if repeats == 0 && !text.is_empty() {
            let (bullet, strike) =
                (if std::mem::take(&mut item) { "- " } else { "" }, if struck { "~~" } else { "" });
            let (power, text) = (if raised { "^" } else { "" }, crate::clean(&text));
            sink.is_empty = false;
            sink.is_full = !(sink.take)(&format!(
                "{}{bullet}{power}{strike}{text}{strike}",
                std::mem::take(&mut owed)
            ));
        }
    }
    Ok(hidden)
}
