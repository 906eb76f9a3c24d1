//! git's pkt-line framing, and the little of receive-pack that one push needs.

use std::{collections::HashMap, io::Read};

use git2::Oid;

use crate::repo::lossy;

/// Of one message from the remote.
const MAX_BYTES: usize = 64 << 20;

pub(super) struct Advertised {
    pub refs: HashMap<String, Oid>,
    /// Whether it can send what its hooks print, beside its report.
    pub side_band: bool,
}

/// What the remote answered to a push, as far as it got.
#[derive(Default)]
pub(super) struct Report {
    /// Such as `unpack ok` and `ok refs/heads/main`.
    pub lines: Vec<String>,
    /// What its hooks printed.
    pub messages: String,
    /// Why the answer ended early.
    pub broken: Option<String>,
}

/// Passes on each packet up to the next flush.
fn read_packets(reader: &mut dyn Read, mut take: impl FnMut(&[u8])) -> Result<(), String> {
    let stopped = |error| format!("it stopped answering ({error})");
    let mut total = 0;
    loop {
        let mut digits = [0; 4];
        reader.read_exact(&mut digits).map_err(stopped)?;
        let length =
            str::from_utf8(&digits).ok().and_then(|digits| usize::from_str_radix(digits, 16).ok());
        let mut packet = match length {
            Some(0) => return Ok(()),
            Some(length @ 4..) if total < MAX_BYTES => vec![0; length - 4],
            _ => return Err("it does not answer as a git server".into()),
        };
        reader.read_exact(&mut packet).map_err(stopped)?;
        total += packet.len() + 32;
        if let Some(error) = packet.strip_prefix(b"ERR ") {
            return Err(haft_types::text::clip(lossy(error).trim(), 300).into());
        }
        take(&packet);
    }
}

fn line(packet: &[u8]) -> String {
    lossy(packet).trim_end_matches('\n').into()
}

/// The lines up to the next flush.
fn read_lines(reader: &mut dyn Read) -> Result<Vec<String>, String> {
    let mut lines = Vec::new();
    read_packets(reader, |packet| lines.push(line(packet)))?;
    Ok(lines)
}

/// With a side band, each packet's first byte says whether it is of the report or a message.
pub(super) fn read_report(reader: &mut dyn Read, side_band: bool) -> Report {
    let mut lines = Vec::new();
    let mut report = Vec::new();
    let mut messages = Vec::new();
    let ending = read_packets(reader, |packet| match packet {
        _ if !side_band => lines.push(line(packet)),
        [1, data @ ..] => report.extend(data),
        [_, message @ ..] => messages.extend(message),
        [] => {}
    });
    // The report comes before the last hooks run, so it may be whole though the answer isn't.
    let inner = read_packets(&mut &report[..], |packet| lines.push(line(packet)));
    let broken = ending.err().or(inner.err().filter(|_| side_band));
    Report { lines, messages: lossy(&messages), broken }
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
    let capabilities = lines.first().and_then(|line| line.split_once('\0')).unwrap_or_default().1;
    Ok(Advertised {
        refs: lines.iter().filter_map(parse).collect(),
        side_band: capabilities.split(' ').any(|name| name == "side-band-64k"),
    })
}

/// With `old` in it, the remote refuses if someone else has pushed meanwhile.
pub(super) fn command(old: Option<Oid>, new: Oid, reference: &str, side_band: bool) -> Vec<u8> {
    let side_band = if side_band { " side-band-64k" } else { "" };
    let line = format!(
        "{} {new} {reference}\0 report-status{side_band}\n",
        old.map_or("0".repeat(40), |old| old.to_string())
    );
    format!("{:04x}{line}0000", line.len() + 4).into_bytes()
}
