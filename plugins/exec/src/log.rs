//! `read_log`

use haft_sdk::{
    Error, Result,
    container::{Container, Follow},
    context, fit, tool,
};
use regex::Regex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

const ENVELOPE: usize = 350;
const LINE_CHARS: usize = 400;

#[derive(Deserialize, JsonSchema)]
pub struct ReadLog {
    id: String,
    /// Default "stdout", or "stderr" if stdout is empty.
    stream: Option<Stream>,
    /// A regex. Shows only the lines that match.
    #[schemars(length(max = 1000))]
    pattern: Option<String>,
    /// The line to start at, from 1.
    offset: Option<usize>,
    /// From the previous page. Change nothing else.
    cursor: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Stream {
    Stdout,
    Stderr,
}

#[derive(Serialize, JsonSchema)]
pub struct Page {
    summary: String,
    text: String,
    /// Present when there is more.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "String", default)]
    cursor: Option<String>,
}

/// Page through or search a command's output, when its result left out the middle or it is still
/// running.
#[tool]
pub fn read_log(r#box: Container<Follow>, args: ReadLog) -> Result<Page> {
    let report = r#box.look(&args.id)?;
    let (name, output) = match args.stream {
        Some(Stream::Stderr) => ("stderr", report.stderr),
        None if report.stdout.bytes == 0 && report.stderr.bytes > 0 => ("stderr", report.stderr),
        _ => ("stdout", report.stdout),
    };
    let kept = match output.omitted {
        0 => output.head,
        omitted => format!("{}\n[… {omitted} bytes were not kept …]\n{}", output.head, output.tail),
    };
    let from = match args.cursor.as_deref().filter(|cursor| !cursor.is_empty()) {
        Some(cursor) => cursor
            .parse()
            .ok()
            .filter(|at| *at <= kept.len())
            .map(|at| kept.floor_char_boundary(at)),
        None => Some(
            kept.split_inclusive('\n')
                .take(args.offset.unwrap_or(1).saturating_sub(1))
                .map(str::len)
                .sum(),
        ),
    };
    let from = from.ok_or_else(|| {
        Error::invalid_arguments(
            "`cursor` is not one that this log gave. Leave it out to start again.",
        )
    })?;
    let first_line = 1 + kept[..from].matches('\n').count();
    let room = context::result_budget().saturating_sub(ENVELOPE);

    let (found, text, used) = match args.pattern.as_deref().filter(|pattern| !pattern.is_empty()) {
        Some(pattern) => search(pattern, &kept[from..], first_line, room)?,
        None => {
            let text = fit::start(&kept[from..], room);
            (format!("From line {first_line} of {}", kept.lines().count()), text.into(), text.len())
        }
    };
    let gap = if output.omitted > 0 {
        format!(", of which {} were not kept", output.omitted)
    } else {
        String::new()
    };
    let cursor = (from + used < kept.len()).then(|| (from + used).to_string());
    let more = if cursor.is_some() {
        " Pass `cursor` for more."
    } else if report.running {
        " The command is still running."
    } else {
        ""
    };
    Ok(Page {
        summary: format!("{found} in {name} ({} bytes{gap}).{more}", output.bytes),
        text,
        cursor,
    })
}

/// What was found, the lines that fit, and how far into `log` they go.
fn search(
    pattern: &str,
    log: &str,
    first_line: usize,
    mut room: usize,
) -> Result<(String, String, usize)> {
    let regex = Regex::new(pattern).map_err(|error| {
        Error::invalid_arguments(format!(
            "`pattern` is not a valid regex ({}). Put \\ before punctuation to match it as text.",
            error.to_string().lines().last().unwrap_or_default()
        ))
    })?;
    let mut text = String::new();
    let mut total = 0_u64;
    let mut at = 0;
    let mut stopped_at = None;
    for (number, whole) in (first_line..).zip(log.split_inclusive('\n')) {
        let line = whole.trim_end_matches(['\r', '\n']);
        if let Some(found) = regex.find(line) {
            total += 1;
            if stopped_at.is_none() {
                let start = if line.len() > LINE_CHARS {
                    line.floor_char_boundary(found.start().saturating_sub(LINE_CHARS / 4))
                } else {
                    0
                };
                let shown = format!(
                    "{number}: {}{}\n",
                    if start > 0 { "…" } else { "" },
                    fit::clip(&line[start..], LINE_CHARS)
                );
                match room.checked_sub(fit::cost(&shown)).or(text.is_empty().then_some(0)) {
                    Some(left) => {
                        room = left;
                        text += &shown;
                    }
                    None => stopped_at = Some(at),
                }
            }
        }
        at += whole.len();
    }
    Ok((
        format!("{} from line {first_line}", fit::count(total, "matching line", "matching lines")),
        text,
        stopped_at.unwrap_or(log.len()),
    ))
}
