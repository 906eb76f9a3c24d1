//! A process is suspended while its calls have their turns, and another process's calls take over.
//! When it wakes, its calls must not write over what their successors wrote.

use std::{
    fs,
    path::Path,
    thread::sleep,
    time::{Duration, Instant},
};

use serde_json::json;

use super::rogue;
use crate::client::{Client, call_params, haft_command};

/// Each has its own file, and so its own turn.
const CALLS: usize = 8;

/// Longer than a turn lasts without renewal.
const SUSPENDED: Duration = Duration::from_secs(15);

/// From a call's start to its write. It is over when the process wakes, so the write comes at once.
const BEFORE_WRITE: Duration = Duration::from_secs(4);

pub fn run(haft: &Path, scratch: &Path) {
    rogue::configure(scratch, "", "limits.timeout = '2m'\ntools.writer.serialize = 'path'");
    let start = || Client::start(&mut haft_command(haft, scratch, "haft.toml", &["serve"]));
    let mut first = start();
    let mut second = start();
    let paths: Vec<_> = (0..CALLS).map(|number| number.to_string()).collect();
    let read = |path: &str| fs::read_to_string(scratch.join("project").join(path)).ok();
    let write = |path: &str, text: &str| json!({ "do": "write", "path": path, "text": text });

    for path in &paths {
        let pause = json!({ "do": "sleep", "times": BEFORE_WRITE.as_millis() as u64 });
        let acts = [write(&format!("{path}.started"), ""), pause, write(path, "first")];
        let arguments = json!({ "do": "all", "path": path, "acts": acts });
        first.send("tools/call", &call_params("writer", arguments));
    }
    let sent = Instant::now();
    while paths.iter().any(|path| read(&format!("{path}.started")).is_none()) {
        assert!(sent.elapsed() < SUSPENDED, "the calls didn't start");
        sleep(Duration::from_millis(10));
    }
    // Midway between two renewals, as a process that is stopped with SQLite's lock holds up all others.
    sleep(Duration::from_millis(500));
    let suspension = Suspension::of(first.pid());
    let stopped = Instant::now();
    assert!(paths.iter().all(|path| read(path).is_none()), "a call wrote before its suspension");

    for path in &paths {
        second.send("tools/call", &call_params("writer", write(path, "second")));
    }
    for _ in &paths {
        let ending = second.next_ending();
        assert_eq!(ending.code, "ok", "a successor ended with {}", ending.text);
    }
    println!("\n{CALLS} calls whose process is suspended for {SUSPENDED:?}");
    println!("  their successors had written after {:.0?}", stopped.elapsed());
    sleep(SUSPENDED.saturating_sub(stopped.elapsed()));
    drop(suspension);

    let endings: Vec<_> = paths.iter().map(|_| first.next_ending()).collect();
    // A write that outlasts its call's answer counts too.
    first.close();
    second.close();
    let lost = paths.iter().filter(|path| read(path).as_deref() != Some("second")).count();
    println!("  {lost} wrote over their successors. The first was told: {}", endings[0].text);
    assert_eq!(lost, 0, "calls wrote after they had lost their turns");
    assert!(endings.iter().all(|ending| ending.code != "ok"), "a call that didn't write succeeded");
}

/// The process with this id is stopped until this is dropped.
struct Suspension(u32);

impl Suspension {
    fn of(pid: u32) -> Self {
        rogue::signal(pid, "STOP");
        Self(pid)
    }
}

impl Drop for Suspension {
    fn drop(&mut self) {
        rogue::signal(self.0, "CONT");
    }
}
