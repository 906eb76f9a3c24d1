//! What the flow guard adds to an echo, a file read and a search.

use std::{fs, path::Path};

use serde_json::json;

use crate::{
    client::{Client, call_params, haft_command},
    files::{PATTERNS, write_tree},
    report::{at_most, median, timed},
};

const ROUNDS: usize = 9;

/// Each round starts a process for each. Two have the guard off, and differ only by noise.
const ROLES: [&str; 3] = ["guarded", "off", "off"];

/// With a wildcard grant the guard has the most to do, as it must then look for links in all that is read.
const CONFIG: &str = "
[plugins.web]
source = 'builtin:fetch'
grants.web = { http = '*' }

[plugins.demo]
source = 'builtin:demo'

[plugins.files]
source = 'builtin:files'
prefix = ''
grants.workspace = { dir = 'project', deny = ['.env', '*.key'] }

[roles.guarded]
tools = ['*']

[roles.off]
tools = ['*']
flow = false
";

const TEXT: &str = "the quick brown fox";

/// A call to measure.
struct Case {
    name: String,
    params: String,
    /// Text that its result must have.
    expected: &'static str,
    /// How many turns each process gets in a round.
    turns: usize,
    /// How many calls it makes in a turn.
    calls: usize,
}

/// In the order in which they run. The first read marks the caller.
fn cases(file: &Path) -> Vec<Case> {
    let short = |name: &str, tool, arguments| Case {
        name: name.into(),
        params: call_params(tool, arguments),
        expected: TEXT,
        turns: 30,
        calls: 100,
    };
    let mut cases = vec![
        short("echo", "demo_echo", json!({ "text": TEXT })),
        short("reading 1 kB", "read_text_file", json!({ "path": file })),
        short("echo, once marked", "demo_echo", json!({ "text": TEXT })),
    ];
    cases.extend(PATTERNS.map(|pattern| Case {
        name: format!("searching for {pattern}"),
        params: call_params("search_code", json!({ "pattern": pattern })),
        expected: "total",
        turns: 3,
        calls: 1,
    }));
    cases
}

pub fn run(haft: &Path, scratch: &Path) {
    let project = scratch.join("project");
    write_tree(&project);
    let file = project.join("notes.txt");
    fs::write(&file, format!("{TEXT}\n").repeat(50)).unwrap();
    fs::write(scratch.join("haft.toml"), CONFIG).unwrap();

    let cases = cases(&file);
    let rounds: Vec<_> = (0..ROUNDS).map(|_| round(haft, scratch, &cases)).collect();

    println!("\nThe flow guard's cost: p50, medians of {ROUNDS} interleaved rounds.");
    println!("The noise is the same ratio between two processes that both have the guard off.");
    for (index, case) in cases.iter().enumerate() {
        let of = |figure: fn([f64; 3]) -> f64| median(rounds.iter().map(|all| figure(all[index])));
        let guarded = of(|[guarded, ..]| guarded);
        let off = of(|[_, off, _]| off);
        let added = of(|[guarded, off, _]| percent_over(guarded, off));
        let noise = of(|[_, off, twin]| percent_over(twin, off));
        let name = &case.name;
        let what = format!("{name} in {guarded:.0} µs, against {off:.0} (noise {noise:+.1}%)");
        at_most(&what, added, 5.0, "%");
    }
}

/// Each case's p50 in µs for each of `ROLES`, from new processes with empty states.
fn round(haft: &Path, scratch: &Path, cases: &[Case]) -> Vec<[f64; 3]> {
    let states = tempfile::tempdir_in(scratch).unwrap();
    let mut clients = std::array::from_fn(|which| {
        let mut command =
            haft_command(haft, scratch, "haft.toml", &["serve", "--role", ROLES[which]]);
        Client::start(command.env("HAFT_STATE", states.path().join(which.to_string())))
    });
    let figures = cases.iter().map(|case| measure(&mut clients, case)).collect();

    // The figures count only if the guard was at work.
    clients[0].call(&cases[1].params, r#""haft/marks":["private""#);
    clients.into_iter().for_each(Client::close);
    figures
}

/// The clients take short turns in a changing order, so that a busy moment slows them all alike.
fn measure(clients: &mut [Client; 3], case: &Case) -> [f64; 3] {
    let mut times = [const { Vec::new() }; 3];
    for client in clients.iter_mut() {
        client.call(&case.params, case.expected);
    }
    for turn in 0..case.turns {
        for place in 0..clients.len() {
            let which = (turn + place) % clients.len();
            for _ in 0..case.calls {
                let (_, ms) = timed(|| _ = clients[which].call(&case.params, case.expected));
                times[which].push(ms * 1000.0);
            }
        }
    }
    times.map(median)
}

fn percent_over(measured: f64, base: f64) -> f64 {
    (measured / base - 1.0) * 100.0
}
