//! Text that stands where none should: in a header that no empty line ends, or after base64.

/// A field whose name is none of these, and has no hyphen, may be a line such as `Note: call me`.
const FIELDS: [&str; 13] = [
    "from",
    "to",
    "cc",
    "bcc",
    "date",
    "subject",
    "sender",
    "received",
    "references",
    "importance",
    "priority",
    "precedence",
    "organization",
];

#[derive(Clone, Copy, PartialEq)]
enum Line {
    Field,
    /// It has the form of a field, but not a usual name.
    Doubtful,
    Text,
}

fn judge(line: &[u8]) -> Line {
    let Some(colon) = line.iter().position(|byte| *byte == b':') else { return Line::Text };
    let name = line[..colon].trim_ascii_end();
    if name.is_empty() || !name.iter().all(u8::is_ascii_graphic) {
        return Line::Text;
    }
    let is_usual = FIELDS.iter().any(|usual| name.eq_ignore_ascii_case(usual.as_bytes()));
    if is_usual || name.contains(&b'-') { Line::Field } else { Line::Doubtful }
}

/// The lines of a header block that belong to the text.
pub(super) fn text_in(header: &[u8]) -> Vec<u8> {
    let mut lines: Vec<_> = header.split_inclusive(|byte| *byte == b'\n').collect();
    // A mailbox file has this line before each message.
    if lines.first().is_some_and(|first| first.starts_with(b"From ") && first.contains(&b'@')) {
        lines.remove(0);
    }
    let is_ended = lines.pop_if(|last| last.trim_ascii().is_empty()).is_some();
    let mut kinds = Vec::new();
    for line in &lines {
        let is_folded = line.starts_with(b" ") || line.starts_with(b"\t");
        kinds.push(kinds.last().copied().filter(|_| is_folded).unwrap_or_else(|| judge(line)));
    }
    let first_text = kinds.iter().position(|kind| *kind == Line::Text).unwrap_or(lines.len());
    let after_fields = kinds.iter().rposition(|kind| *kind == Line::Field).map_or(0, |at| at + 1);
    let start = if is_ended { first_text } else { first_text.min(after_fields) };
    // A badly folded subject is a stray line too, and the fields that say how to read the body follow it.
    let is_about_the_body = |line: &[u8]| {
        let line = line.to_ascii_lowercase();
        line.starts_with(b"content-") || line.starts_with(b"mime-version:")
    };
    let text = lines[start..].iter().filter(|line| !is_about_the_body(line));
    text.flat_map(|line| line.iter().copied()).collect()
}

/// What follows an opening boundary in `rest`, the end of a message that the parser didn't take.
pub(super) fn last_part(rest: &[u8]) -> Option<&[u8]> {
    let rest = rest.trim_ascii();
    let boundary = rest.split(|byte| *byte == b'\n').next()?.trim_ascii_end();
    if !boundary.starts_with(b"--") || boundary.ends_with(b"--") {
        return None;
    }
    let part = rest[boundary.len()..].trim_ascii_start();
    let end = part.windows(boundary.len()).position(|window| window == boundary);
    Some(&part[..end.unwrap_or(part.len())])
}

/// Where the plain words start that a list or a gateway has added to a text in base64, or else its end.
pub(super) fn end_of_base64(encoded: &[u8]) -> usize {
    // Some programs put a space where they should break a line, so only a short first word counts.
    let is_words = |line: &&[u8]| {
        let space = line.trim_ascii().iter().position(|byte| *byte == b' ');
        space.is_some_and(|at| at < 40) || !line.is_ascii()
    };
    let lines = encoded.split_inclusive(|byte| *byte == b'\n');
    lines.take_while(|line| !is_words(line)).map(<[u8]>::len).sum()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_no_field_is_text() {
        for (header, text) in [
            ("Subject: a\r\n b\r\nStatus: R\r\n\r\n", ""),
            ("From a@b.test Mon Jan 5 10:00:00 2026\nSubject: a\n\n", ""),
            ("Subject: a\nIt stopped\nTo: hall 2\n", "It stopped\nTo: hall 2\n"),
            ("Subject: a\nALERT: it stopped\n", "ALERT: it stopped\n"),
            ("Subject: a\nlong one\nContent-Type: text/html\n\n", "long one\n"),
        ] {
            assert_eq!(text_in(header.as_bytes()), text.as_bytes(), "{header}");
        }
    }
}
