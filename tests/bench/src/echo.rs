//! What the sandbox, validation and the audit log add to the smallest call.

use std::{
    fs,
    path::Path,
    process::Command,
    time::{Duration, Instant},
};

use serde_json::{Value, json};

use crate::{
    client::{Client, call_params, haft_command},
    native,
    report::{at_most, median, percentile},
};

const ROUNDS: usize = 7;
const WARM_UP: usize = 500;
const IN_TURN: usize = 5000;
const OVERLAPPED: usize = 20_000;
const IN_FLIGHT: usize = 32;

const TEXT: &str = "the quick brown fox";
const ECHO: &str = "[plugins.demo]\nsource = 'builtin:demo'\n";
const FILES: &str = "[plugins.files]\nsource = 'builtin:files'\ngrants.workspace = { dir = \
                     'project', access = ['read', 'write'] }\n";

struct Round {
    start_ms: f64,
    idle_mib: f64,
    p50_us: f64,
    p99_us: f64,
    per_second: f64,
}

pub fn run(haft: &Path, scratch: &Path) {
    fs::create_dir(scratch.join("project")).unwrap();
    fs::write(scratch.join("echo.toml"), ECHO).unwrap();
    fs::write(scratch.join("files.toml"), [ECHO, FILES].concat()).unwrap();
    let mut baseline = Command::new(std::env::current_exe().unwrap());
    baseline.arg(native::FLAG);
    let mut servers = [
        ("native rmcp", baseline, Vec::new()),
        ("Haft", haft_command(haft, scratch, "echo.toml", &["serve"]), Vec::new()),
        ("Haft, files too", haft_command(haft, scratch, "files.toml", &["serve"]), Vec::new()),
    ];
    // This fills the compile cache.
    Client::start(&mut servers[2].1).close();
    for _ in 0..ROUNDS {
        for (_, command, rounds) in &mut servers {
            rounds.push(measure(command));
        }
    }

    // The figures count only if every call was recorded.
    let verified =
        haft_command(haft, scratch, "echo.toml", &["audit", "verify", "--json"]).output().unwrap();
    let report: Value = serde_json::from_slice(&verified.stdout).unwrap();
    let recorded: u64 = report["chains"]
        .as_array()
        .unwrap()
        .iter()
        .map(|chain| chain["records"].as_u64().unwrap())
        .sum();
    assert_eq!(recorded as usize, 2 * ROUNDS * (1 + WARM_UP + IN_TURN + OVERLAPPED));

    println!(
        "\nEcho over stdio: medians of {ROUNDS} interleaved rounds. The audit log has all \
         {recorded} of Haft's calls.\n"
    );
    println!(
        "{:16}{:>21}{:>11}{:>10}{:>10}{:>23}",
        "", "start to first call", "idle RSS", "p50", "p99", "calls/s, 32 in flight"
    );
    let medians = servers.map(|(name, _, rounds)| {
        let of = |figure: fn(&Round) -> f64| median(rounds.iter().map(figure));
        let round = Round {
            start_ms: of(|r| r.start_ms),
            idle_mib: of(|r| r.idle_mib),
            p50_us: of(|r| r.p50_us),
            p99_us: of(|r| r.p99_us),
            per_second: of(|r| r.per_second),
        };
        println!(
            "{name:16}{:>18.1} ms{:>7.1} MiB{:>7.0} µs{:>7.0} µs{:>23.0}",
            round.start_ms, round.idle_mib, round.p50_us, round.p99_us, round.per_second
        );
        round
    });
    let [native, haft, with_files] = medians;
    println!();
    at_most("p50 against native", haft.p50_us / native.p50_us, 2.0, "×");
    for (which, round) in [("", haft), (", files too", with_files)] {
        at_most(&format!("warm start{which}"), round.start_ms, 25.0, " ms");
        at_most(&format!("idle memory{which}"), round.idle_mib, 30.0, " MiB");
    }
}

fn measure(command: &mut Command) -> Round {
    let params = call_params("demo_echo", json!({ "text": TEXT }));
    let started = Instant::now();
    let mut client = Client::start(command);
    client.call(&params, TEXT);
    let start_ms = started.elapsed().as_secs_f64() * 1e3;
    std::thread::sleep(Duration::from_millis(200));
    let idle_mib = client.resident_mib();

    let timed = (0..WARM_UP + IN_TURN).map(|_| {
        let started = Instant::now();
        client.call(&params, TEXT);
        started.elapsed().as_secs_f64() * 1e6
    });
    let latencies = timed.collect::<Vec<_>>().split_off(WARM_UP);

    let started = Instant::now();
    for call in 0..OVERLAPPED + IN_FLIGHT {
        if call >= IN_FLIGHT {
            client.receive(TEXT);
        }
        if call < OVERLAPPED {
            client.send("tools/call", &params);
        }
    }
    let per_second = OVERLAPPED as f64 / started.elapsed().as_secs_f64();
    client.close();
    Round {
        start_ms,
        idle_mib,
        p50_us: percentile(latencies.clone(), 0.5),
        p99_us: percentile(latencies, 0.99),
        per_second,
    }
}
