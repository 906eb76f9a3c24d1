//! Calendar invitations (iCalendar), as a person would read them.

use icalendar::parser::{Component, Property, read_components, unfold};
use jiff::civil::{Date, DateTime};

use crate::mime::Body;

/// The parser recurses once for each level.
const MAX_DEPTH: usize = 8;

/// What is shown, in this order.
const LABELS: [(&str, &str); 19] = [
    ("SUMMARY", "Title"),
    ("STATUS", "Status"),
    ("DTSTART", "Starts"),
    ("DTEND", "Ends"),
    ("DURATION", "Lasts"),
    ("DUE", "Due"),
    ("RRULE", "Repeats"),
    ("RDATE", "Also on"),
    ("EXDATE", "Except on"),
    ("RECURRENCE-ID", "In place of the one on"),
    ("FREEBUSY", "Busy"),
    ("LOCATION", "Where"),
    ("URL", "Link"),
    ("ATTACH", "Attached"),
    ("ORGANIZER", "Organizer"),
    ("ATTENDEE", "Attendee"),
    ("CONTACT", "Contact"),
    ("COMMENT", "Comment"),
    ("DESCRIPTION", "Description"),
];

/// Puts a description in the place of a calendar's source. Returns whether `body` was one.
pub fn rewrite(body: &mut Body) -> bool {
    let mut has_file = false;
    let Some(described) = describe(&body.text, &mut has_file) else { return false };
    if has_file {
        body.lacks("The invitation has a file in it, which can't be read.");
    }
    body.text = described;
    true
}

/// `None` if `source` is no calendar, or has nothing that can be described.
fn describe(source: &str, has_file: &mut bool) -> Option<String> {
    let source = source.trim_start();
    if !source.get(..15)?.eq_ignore_ascii_case("BEGIN:VCALENDAR") {
        return None;
    }
    let source = unfold(source);
    if depth(&source) > MAX_DEPTH {
        return None;
    }
    let mut entries = Vec::new();
    for calendar in read_components(&source).ok()? {
        let method = calendar.find_prop("METHOD").map(|method| method.val.as_str().to_uppercase());
        let heading = match method.as_deref() {
            Some("REQUEST") => "Invitation",
            Some("CANCEL") => "Cancellation",
            Some("REPLY") => "Answer to an invitation",
            Some("COUNTER") => "Proposal of a change",
            _ => "Calendar entry",
        };
        let events = calendar.components.iter().filter(|each| each.name.as_str() != "VTIMEZONE");
        for event in events {
            entries.push(format!("[{heading}]{}", lines(event)));
            *has_file |= event.properties.iter().any(is_embedded_file);
        }
    }
    Some(entries.join("\n\n")).filter(|text| !text.is_empty())
}

fn depth(source: &str) -> usize {
    let mut open = 0_usize;
    let mut deepest = 0;
    for line in source.lines().map(str::to_ascii_uppercase) {
        open += line.matches("BEGIN:").count();
        deepest = deepest.max(open);
        open = open.saturating_sub(line.starts_with("END:").into());
    }
    deepest
}

fn lines(event: &Component<'_>) -> String {
    let mut lines = String::new();
    for (name, label) in LABELS {
        let is_it = |property: &&Property<'_>| property.name.as_str().eq_ignore_ascii_case(name);
        for property in event.properties.iter().filter(is_it) {
            let value = value(name, property);
            if !value.trim().is_empty() {
                lines += &format!("\n{label}: {}", value.trim());
            }
        }
    }
    lines
}

fn parameter<'a>(property: &'a Property<'_>, name: &str) -> Option<&'a str> {
    let found = property.params.iter().find(|each| each.key.as_str().eq_ignore_ascii_case(name))?;
    Some(found.val.as_ref()?.as_str().trim_matches('"'))
}

fn is_embedded_file(property: &Property<'_>) -> bool {
    property.name.as_str().eq_ignore_ascii_case("ATTACH")
        && parameter(property, "ENCODING").is_some()
}

fn value(name: &str, property: &Property<'_>) -> String {
    let value = property.val.as_str();
    match name {
        "DTSTART" | "DTEND" | "DUE" | "RDATE" | "EXDATE" | "RECURRENCE-ID" => {
            let zone = parameter(property, "TZID");
            let each = value.split(',').map(|one| time(one, zone, name == "DTEND"));
            each.collect::<Vec<_>>().join(", ")
        }
        "ORGANIZER" | "ATTENDEE" => {
            let address = value.split_once(':').map_or(value, |(_, address)| address);
            let answer = parameter(property, "PARTSTAT").filter(|answer| *answer != "NEEDS-ACTION");
            let answer = answer.map(|answer| format!(" ({})", answer.to_lowercase()));
            let person = parameter(property, "CN").unwrap_or_default();
            format!("{person} <{address}>{}", answer.unwrap_or_default())
        }
        _ if is_embedded_file(property) => "a file, which can't be read".into(),
        _ => value.into(),
    }
}

/// A time stays in the zone that its sender chose. The end of a whole day is stored as the next day.
fn time(value: &str, zone: Option<&str>, is_end: bool) -> String {
    if let Ok(day) = Date::strptime("%Y%m%d", value) {
        let day = if is_end { day.yesterday().unwrap_or(day) } else { day };
        return format!("{} (all day)", day.strftime("%A %Y-%m-%d"));
    }
    let zone = if value.ends_with('Z') { "UTC" } else { zone.unwrap_or("local time") };
    match DateTime::strptime("%Y%m%dT%H%M%S", value.trim_end_matches('Z')) {
        Ok(time) => format!("{} ({zone})", time.strftime("%A %Y-%m-%d %H:%M")),
        Err(_) => value.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_invitation_says_what_when_and_who() {
        let source = "BEGIN:VCALENDAR\nMETHOD:CANCEL\nBEGIN:VTIMEZONE\nTZID:x\nEND:VTIMEZONE\n\
                      BEGIN:VEVENT\nDESCRIPTION;LANGUAGE=en:Bring\\, please:\\nthe\n  contract\n\
                      ATTENDEE;CN=\"Reed, Ann: buyer\";PARTSTAT=DECLINED:mailto:a@b.test\nSUMMARY:周会\n\
                      DTSTART;TZID=\"China Standard Time\":20270104T093000\nDTEND;VALUE=DATE:20270106\n\
                      BEGIN:VALARM\nDESCRIPTION:Reminder\nEND:VALARM\nEND:VEVENT\nEND:VCALENDAR\n";
        assert_eq!(
            describe(source, &mut false).unwrap(),
            "[Cancellation]\nTitle: 周会\nStarts: Monday 2027-01-04 09:30 (China Standard Time)\n\
             Ends: Tuesday 2027-01-05 (all day)\nAttendee: Reed, Ann: buyer <a@b.test> (declined)\n\
             Description: Bring, please:\nthe contract"
        );
        assert_eq!(
            describe(&format!("BEGIN:VCALENDAR\n{}", "BEGIN:A\n".repeat(100_000)), &mut false),
            None
        );
    }
}
