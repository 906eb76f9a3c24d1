//! Reading a small file against the reference server, and searching a tree against ripgrep.

use std::{fs, path::Path, process::Command};

use haft_random::Random;
use serde_json::json;

use crate::{
    client::{Client, call_params, haft_command},
    report::{at_most, median, timed},
    rivals,
};

const ROUNDS: usize = 7;
const READS: usize = 2000;
const FILES: usize = 20_000;

const CONFIG: &str = "[plugins.files]\nsource = 'builtin:files'\nprefix = ''\ngrants.workspace = \
                      { dir = 'project', deny = ['.env', '*.key'] }";

/// A rare name, a regex with no literal at its start, and a word in any case.
pub const PATTERNS: [&str; 3] = ["parse_header_7", r"\w+_token_9\d\(", "(?i)DEPRECATED"];

/// Made-up source code, in directories three deep. Returns its size.
pub fn write_tree(root: &Path) -> usize {
    const VERBS: [&str; 8] = ["parse", "read", "write", "check", "find", "open", "build", "send"];
    const NOUNS: [&str; 8] =
        ["header", "token", "buffer", "config", "entry", "request", "path", "value"];
    let mut random = Random(1);
    let each = (0..FILES).map(|number| {
        let functions = random.some(70, |random| {
            let [one, other] = [(); 2].map(|()| {
                format!("{}_{}_{}", random.pick(&VERBS), random.pick(&NOUNS), random.below(5000))
            });
            let note = if random.one_in(500) { "Deprecated." } else { "See the caller." };
            format!(
                "/// {note}\npub fn {one}(input: &str) -> Result<usize> {{\n    \
                 Ok({other}(input.trim())?.len())\n}}\n\n"
            )
        });
        let folder = root.join(format!("crate_{}/src/part_{}", number / 200, number / 20 % 10));
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join(format!("file_{number}.rs")), functions.concat()).unwrap();
        functions.concat().len()
    });
    each.sum()
}

pub fn run(haft: &Path, scratch: &Path) {
    let project = scratch.join("project");
    let bytes = write_tree(&project);
    let small = project.join("crate_0/notes.txt");
    fs::write(&small, "the quick brown fox\n".repeat(50)).unwrap();
    fs::write(scratch.join("haft.toml"), CONFIG).unwrap();
    let mut clients =
        [haft_command(haft, scratch, "haft.toml", &["serve"]), rivals::filesystem(&project)]
            .map(|mut command| Client::start(&mut command));

    let params = call_params("read_text_file", json!({ "path": small }));
    let rounds: Vec<_> = (0..ROUNDS)
        .map(|_| clients.each_mut().map(|client| client.p50(READS, &params, "brown fox")))
        .collect();
    let [ours, theirs] = [0, 1].map(|which| median(rounds.iter().map(|round| round[which])));
    println!("\nReading a file of 1 kB: p50, the median of {ROUNDS} interleaved rounds");
    println!("  Haft {ours:.0} µs, the reference server {theirs:.0} µs");
    at_most("against the reference server", ours / theirs, 1.0, "×");

    println!(
        "\nSearching {FILES} files, of {} MB: medians of {ROUNDS} interleaved rounds",
        bytes / 1_000_000
    );
    for pattern in PATTERNS {
        let mut ripgrep = Command::new("rg");
        ripgrep
            .args(["-j1", "--no-config", "--no-ignore-parent", "--line-number", pattern])
            .arg(&project);
        let round = |_| {
            let (found, ours) =
                timed(|| clients[0].ask("search_code", json!({ "pattern": pattern })));
            let (printed, theirs) = timed(|| ripgrep.output().unwrap().stdout);
            assert_eq!(found["total"], printed.iter().filter(|byte| **byte == b'\n').count());
            [ours, theirs]
        };
        let rounds: Vec<_> = (0..ROUNDS).map(round).collect();
        let [ours, theirs] = [0, 1].map(|which| median(rounds.iter().map(|round| round[which])));
        at_most(
            &format!("{pattern} in {ours:.0} ms, against `rg -j1`'s {theirs:.0}"),
            ours / theirs,
            1.5,
            "×",
        );
    }
    clients.into_iter().for_each(Client::close);
}
