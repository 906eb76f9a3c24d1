//! An echo in Python and in TypeScript, each in a fresh sandbox, against the official Python SDK's.

use std::{fs, path::Path, process::Command};

use serde_json::json;

use crate::{
    client::{Client, call_params, haft_command},
    report::{at_most, median},
};

const ROUNDS: usize = 7;
const CALLS: usize = 1000;

const TEXT: &str = "the quick brown fox";

/// A project from `haft new`, with the tests' twin as its source.
fn project(haft: &Path, scratch: &Path, [language, file, build]: [&str; 3]) -> Command {
    let folder = scratch.join(language).join("twin");
    let succeeds = |command: &mut Command| {
        let output = command.output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    };
    succeeds(Command::new(haft).arg("new").arg(&folder).args(["--lang", language]));
    fs::copy(
        Path::new(env!("CARGO_MANIFEST_DIR")).join("../fixtures/twin").join(file),
        folder.join(file),
    )
    .unwrap();
    succeeds(Command::new("sh").args(["-c", build]).current_dir(&folder));
    fs::write(
        scratch.join(format!("{language}.toml")),
        format!("[plugins.demo]\nsource = '{language}/twin/twin.wasm'"),
    )
    .unwrap();
    haft_command(haft, scratch, &format!("{language}.toml"), &["serve"])
}

pub fn run(haft: &Path, scratch: &Path) {
    let official = crate::rivals::python_echo(haft);
    let [python, js] =
        [["python", "plugin.py", "python3 build.py"], ["js", "plugin.ts", "npm run build"]]
            .map(|language| project(haft, scratch, language));
    let mut clients = [official, python, js].map(|mut command| Client::start(&mut command));

    let params = call_params("demo_echo", json!({ "text": TEXT }));
    let p50 = |client: &mut Client| client.p50(CALLS, &params, TEXT);
    let rounds: Vec<_> = (0..ROUNDS).map(|_| clients.each_mut().map(p50)).collect();
    clients.into_iter().for_each(Client::close);

    let [official, python, js] =
        [0, 1, 2].map(|which| median(rounds.iter().map(|round| round[which])));
    println!("\nEcho over stdio: p50, the median of {ROUNDS} interleaved rounds");
    println!(
        "  the official Python SDK {official:.0} µs, a Python plugin {python:.0} µs, a TypeScript \
         plugin {js:.0} µs"
    );
    at_most("a Python plugin, against the official Python SDK", python / official, 2.0, "×");
    at_most("a TypeScript plugin, against the official Python SDK", js / official, 1.0, "×");
}
