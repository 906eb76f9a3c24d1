//! git's pkt-line framing, and the little of receive-pack that one push needs.

use std::{collections::HashMap, io::Read};

use git2::Oid;

/// Of one message from the remote.
const MAX_BYTES: usize = 64 << 20;

pub(super) struct Advertised {
    pub refs: HashMap<String, Oid>,
}

/// The lines up to the next flush.
pub(super) fn read_lines(reader: &mut dyn Read) -> Result<Vec<String>, String> {
    let (mut lines, mut total) = (Vec::new(), 0);
    loop {
        let mut digits = [0; 4];
        reader
            .read_exact(&mut digits)
            .map_err(|error| format!("it stopped answering ({error})"))?;
        let length =
            str::from_utf8(&digits).ok().and_then(|digits| usize::from_str_radix(digits, 16).ok());
        let mut line = match length {
            Some(0) => return Ok(lines),
            Some(length @ 4..) if total < MAX_BYTES => vec![0; length - 4],
            _ => return Err("it does not answer as a git server".into()),
        };
        reader.read_exact(&mut line).map_err(|error| format!("it stopped answering ({error})"))?;
        total += line.len() + 32;
        let line = String::from_utf8_lossy(&line);
        match line.strip_prefix("ERR ") {
            Some(error) => return Err(haft_types::text::clip(error.trim(), 300).into()),
            None => lines.push(line.trim_end_matches('\n').into()),
        }
    }
}

pub(super) fn read_advertisement(reader: &mut dyn Read) -> Result<Advertised, String> {
    let mut lines = read_lines(reader)?;
    // Over HTTP, the service's name comes first.
    if lines.first().is_some_and(|line| line.starts_with("# service=")) {
        lines = read_lines(reader)?;
    }
    let parse = |line: &String| {
        let (id, name) = line.split('\0').next()?.split_once(' ')?;
        Some((name.to_owned(), id.parse::<Oid>().ok().filter(|id| !id.is_zero())?))
    };
    Ok(Advertised { refs: lines.iter().filter_map(parse).collect() })
}

/// With `old` in it, the remote refuses if someone else has pushed meanwhile.
pub(super) fn command(old: Option<Oid>, new: Oid, reference: &str) -> Vec<u8> {
    let line = format!(
        "{} {new} {reference}\0 report-status\n",
        old.map_or("0".repeat(40), |old| old.to_string())
    );
    format!("{:04x}{line}0000", line.len() + 4).into_bytes()
}
