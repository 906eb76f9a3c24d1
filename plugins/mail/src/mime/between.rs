//! Text before, between or after a message's parts, which mail programs don't show.

use haft_sdk::Result;

use super::{
    FetchSection,
    node::{Location, Node},
};

/// How much of a multipart is fetched to see what stands before its first part.
const PREAMBLE_BYTES: u32 = 1024;

const LINE_END: u64 = 2;

/// For a message that was fetched whole.
pub(super) fn has_text(raw: &[u8], nodes: &[Node]) -> bool {
    stretches(raw, nodes).any(is_stray_text)
}

/// For a message of `size` bytes whose parts are on the server. It is true if they, their boundaries
/// and the usual notice about MIME don't account for that size.
pub(super) fn may_have_text(size: u64, nodes: &[Node], fetch: &FetchSection<'_>) -> Result<bool> {
    let mut known = LINE_END;
    let mut multiparts = Vec::new();
    // For each level above a node, the length of its boundary.
    let mut boundaries: Vec<u64> = Vec::new();
    for node in nodes {
        boundaries.truncate(node.depth as usize);
        known += node.header_size as u64 + node.encoded_size;
        known += boundaries.last().map_or(0, |boundary| boundary + 2 * LINE_END);
        if node.is_container() {
            let boundary = format!("--{}", node.parameter("boundary").unwrap_or_default());
            boundaries.push(boundary.len() as u64);
            known += boundary.len() as u64 + "--".len() as u64 + LINE_END;
            multiparts.push((node, boundary));
        }
    }
    for (node, boundary) in &multiparts {
        if size > known
            && let Location::Section(section) = &node.location
        {
            let start = fetch(section, PREAMBLE_BYTES)?;
            let end = start.windows(boundary.len()).position(|bytes| bytes == boundary.as_bytes());
            match end.filter(|end| !is_stray_text(&start[..*end])) {
                Some(end) => known += end as u64,
                None => return Ok(true),
            }
        }
    }
    Ok(!multiparts.is_empty() && size > known)
}

/// The stretches of a whole message that are in no node's header or content, such as its boundaries.
fn stretches<'a>(raw: &'a [u8], nodes: &[Node]) -> impl Iterator<Item = &'a [u8]> {
    let mut stretches = Vec::new();
    let mut read_to = 0;
    for node in nodes {
        // A last part that the parser dropped has no range, and takes up the rest.
        let (start, end) = match node.location {
            Location::Range(start, end) if start >= node.header_size => (start, end),
            _ => return stretches.into_iter(),
        };
        stretches.extend(raw.get(read_to..start - node.header_size));
        read_to = if node.is_container() { start } else { end };
    }
    stretches.extend(raw.get(read_to..));
    stretches.into_iter()
}

/// Whether a stretch between a message's parts has more than boundaries, and the usual notice about MIME.
fn is_stray_text(stretch: &[u8]) -> bool {
    let stretch = String::from_utf8_lossy(stretch).to_lowercase().replace("\r\n", "\n");
    stretch.split("\n\n").any(|paragraph| {
        let is_notice =
            ["mime", "multipart", "multi-part"].iter().any(|word| paragraph.contains(word));
        let mut lines = paragraph.lines().filter(|line| !line.starts_with("--"));
        !is_notice && lines.any(|line| line.contains(char::is_alphanumeric))
    })
}
