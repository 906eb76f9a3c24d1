//! The very first start, with no cache and no state, against the TypeScript SDK's ordinary one.

use std::{
    fs,
    path::Path,
    process::Command,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};

use serde_json::json;

use crate::{
    client::{Client, call_params},
    mail::Servers,
    report::{at_most, median, timed},
    rivals,
};

const ROUNDS: usize = 7;

/// As a client does it: start the server, list its tools, and call one. Returns the milliseconds.
fn first_result(mut command: Command, params: &str, expected: &str) -> f64 {
    let (client, ms) = timed(|| {
        let mut client = Client::start(&mut command);
        client.send("tools/list", "{}");
        client.next_line();
        client.call(params, expected);
        client
    });
    client.close();
    ms
}

/// Does `work` while other threads want every core.
fn while_busy<T>(work: impl FnOnce() -> T) -> T {
    /// Ends them even if `work` panics.
    struct Ending<'a>(&'a AtomicBool);
    impl Drop for Ending<'_> {
        fn drop(&mut self) {
            self.0.store(true, Relaxed);
        }
    }
    let is_over = AtomicBool::new(false);
    std::thread::scope(|scope| {
        let _ending = Ending(&is_over);
        for _ in 0..2 * std::thread::available_parallelism().unwrap().get() {
            scope.spawn(|| {
                while !is_over.load(Relaxed) {
                    std::hint::black_box(());
                }
            });
        }
        work()
    })
}

pub fn run(haft: &Path, scratch: &Path) {
    let project = scratch.join("project");
    fs::create_dir(&project).unwrap();
    fs::write(project.join("notes.txt"), "the quick brown fox").unwrap();
    let mut servers = Servers::start(haft.ancestors().nth(2).unwrap());
    let ports = servers.answer();
    servers.ask(json!(["fill", "Small", 20]));

    let round = |_| {
        let homes = tempfile::tempdir_in(scratch).unwrap();
        let new_haft = |flag: &str| {
            let home = homes.path().join(flag);
            let mut command = Command::new(haft);
            command.args(["serve", flag]).current_dir(homes.path());
            command.env("HAFT_STATE", home.join("state")).env("HAFT_CACHE", home.join("cache"));
            command
        };
        let mut with_dir = new_haft("--dir");
        with_dir.arg(&project);
        let mut with_mail = new_haft("--mail");
        with_mail.envs([
            ("EMAIL_USER", "support@corp.test"),
            ("EMAIL_PASSWORD", ports["password"].as_str().unwrap()),
            ("EMAIL_IMAP_HOST", "localhost"),
            ("EMAIL_IMAP_PORT", &ports["imaps"].to_string()),
            ("EMAIL_CA_FILE", ports["ca"].as_str().unwrap()),
        ]);
        let read = call_params("read_text_file", json!({ "path": "notes.txt" }));
        let list = call_params("list_messages", json!({ "folder": "Small" }));
        let echo = call_params("demo_echo", json!({ "text": "brown fox" }));
        [
            first_result(with_dir, &read, "brown fox"),
            first_result(with_mail, &list, "20 messages"),
            first_result(rivals::typescript_echo("1"), &echo, "brown fox"),
            first_result(rivals::typescript_echo("2"), &echo, "brown fox"),
        ]
    };
    let measure = || (0..ROUNDS).map(round).collect::<Vec<_>>();
    println!("\nThe first start, to the first result: medians of {ROUNDS} interleaved rounds");
    for (machine, rounds) in [("an idle", measure()), ("a busy", while_busy(measure))] {
        let [dir, mail, one, two] =
            [0, 1, 2, 3].map(|which| median(rounds.iter().map(|round| round[which])));
        println!("  On {machine} machine, the TypeScript SDKs take {one:.0} ms and {two:.0} ms");
        for (flag, ms) in [("--dir", dir), ("--mail", mail)] {
            let what = format!("with {flag} in {ms:.0} ms, against the quicker of those");
            at_most(&what, ms / one.min(two), 1.0, "×");
        }
    }
    servers.stop();
}
