//! What must stay bounded.

use std::{path::Path, process::Command};

use crate::client::Client;

const NAMES: [&str; 5] = ["resident MiB", "descriptors", "threads", "containers", "MiB of state"];

/// A peak has grown if it is this much more than 1.5 times the earlier one. Pools and logs come in steps.
const SLACK: [f64; 5] = [0.0, 16.0, 16.0, 3.0, 16.0];

pub type Reading = [f64; 5];

pub fn containers() -> usize {
    let listed = Command::new("docker")
        .args(["ps", "--all", "--quiet", "--filter", "label=haft.process"])
        .output();
    String::from_utf8(listed.unwrap().stdout).unwrap().lines().count()
}

/// Descriptors and threads come from /proc, so a soak needs Linux.
pub fn read(client: &Client, state: &Path) -> Reading {
    let count =
        |what| std::fs::read_dir(format!("/proc/{}/{what}", client.pid())).unwrap().count() as f64;
    let files = std::fs::read_dir(state).unwrap().filter_map(|entry| entry.ok()?.metadata().ok());
    let bytes: u64 = files.map(|file| file.len()).sum();
    [
        client.resident_mib(),
        count("fd"),
        count("task"),
        containers() as f64,
        bytes as f64 / f64::from(1 << 20),
    ]
}

/// Prints the peak of each in the two halves, and says whether none grew with the calls.
pub fn are_bounded(what: &str, readings: &[Reading]) -> bool {
    println!("\n{what:32}{:>12}{:>13}", "first half", "second half");
    let verdicts = std::array::from_fn::<_, 5, _>(|which| {
        let peak = |half: &[Reading]| half.iter().map(|reading| reading[which]).fold(0.0, f64::max);
        let (first, second) = readings.split_at(readings.len() / 2);
        let first = peak(first);
        let second = peak(second);
        let is_bounded = second <= first * 1.5 + SLACK[which];
        println!(
            "  {:30}{first:>12.0}{second:>13.0}{}",
            NAMES[which],
            if is_bounded { "" } else { "  GREW" }
        );
        is_bounded
    });
    !verdicts.contains(&false)
}
