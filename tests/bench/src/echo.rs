//! What the sandbox, validation and the audit log add to the smallest call.

use std::{
    fs,
    path::Path,
    process::Command,
    time::{Duration, Instant},
};

use serde_json::json;

use crate::{
    client::{Client, audited, call_params, haft_command},
    native,
    report::{at_least, at_most, median, percentile},
    rivals,
};

const ROUNDS: usize = 7;
const IN_TURN: usize = 5000;
const OVERLAPPED: usize = 20_000;
const IN_FLIGHT: usize = 32;

const TEXT: &str = "the quick brown fox";

struct Round {
    start_ms: f64,
    idle_mib: f64,
    private_mib: f64,
    p50_us: f64,
    p99_us: f64,
    per_second: f64,
}

fn set_up(haft: &Path, scratch: &Path) {
    assert!(
        Command::new("git")
            .args(["init", "--quiet"])
            .arg(scratch.join("project"))
            .status()
            .unwrap()
            .success()
    );
    for (name, text) in [
        ("haft.toml", "[plugins.demo]\nsource = 'builtin:demo'"),
        ("every.toml", include_str!("every_plugin.toml")),
        ("every.lock", "format = 1\nservers.other.tools.echo.definition = '{}'"),
        ("password", "it is never used"),
        ("orders.csv", "day,region,amount\n2026-01-05,north,10\n"),
    ] {
        fs::write(scratch.join(name), text).unwrap();
    }
    // This fills the compile cache.
    let listed = haft_command(haft, scratch, "every.toml", &["tools"]).output().unwrap();
    let tools = String::from_utf8_lossy(&listed.stdout);
    let log = String::from_utf8_lossy(&listed.stderr);
    for plugin in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../plugins")).unwrap()
    {
        let prefix = format!("{}_", plugin.unwrap().file_name().display());
        assert!(tools.lines().any(|line| line.starts_with(&prefix)), "no tool {prefix}…:\n{log}");
    }
}

pub fn run(haft: &Path, scratch: &Path) {
    set_up(haft, scratch);
    let mut baseline = Command::new(std::env::current_exe().unwrap());
    baseline.arg(native::FLAG);
    // The slowest gets a tenth of the calls.
    let mut servers = [
        ("native rmcp", baseline, 1),
        ("Haft", haft_command(haft, scratch, "haft.toml", &["serve"]), 1),
        ("Haft, every plugin", haft_command(haft, scratch, "every.toml", &["serve"]), 1),
        ("TypeScript SDK 1", rivals::typescript_echo("1"), 1),
        ("TypeScript SDK 2", rivals::typescript_echo("2"), 1),
        ("Python SDK", rivals::python_echo(haft), 10),
    ];
    let rounds: Vec<_> = (0..ROUNDS)
        .map(|_| servers.each_mut().map(|(_, command, fewer)| measure(command, *fewer)))
        .collect();

    // The figures count only if every call was recorded.
    let recorded = audited(haft, scratch);
    assert_eq!(recorded, 2 * ROUNDS * (1 + IN_TURN / 10 + IN_TURN + OVERLAPPED));

    println!(
        "\nEcho over stdio: medians of {ROUNDS} interleaved rounds. The audit log has all \
         {recorded} of Haft's calls.\n"
    );
    println!(
        "{:20}{:>21}{:>11}{:>11}{:>10}{:>10}{:>23}",
        "", "start to first call", "idle RSS", "private", "p50", "p99", "calls/s, 32 in flight"
    );
    let [native, haft, every, typescript, newer, _] = std::array::from_fn::<_, 6, _>(|which| {
        let of =
            |figure: fn(&Round) -> f64| median(rounds.iter().map(|round| figure(&round[which])));
        let round = Round {
            start_ms: of(|r| r.start_ms),
            idle_mib: of(|r| r.idle_mib),
            private_mib: of(|r| r.private_mib),
            p50_us: of(|r| r.p50_us),
            p99_us: of(|r| r.p99_us),
            per_second: of(|r| r.per_second),
        };
        println!(
            "{:20}{:>18.1} ms{:>7.1} MiB{:>7.1} MiB{:>7.0} µs{:>7.0} µs{:>23.0}",
            servers[which].0,
            round.start_ms,
            round.idle_mib,
            round.private_mib,
            round.p50_us,
            round.p99_us,
            round.per_second
        );
        round
    });
    println!();
    at_most("p50, against native", haft.p50_us / native.p50_us, 1.4, "×");
    at_least("calls per second, against native", haft.per_second / native.per_second, 0.5, "×");
    let quicker = typescript.per_second.max(newer.per_second);
    at_least("against the quicker TypeScript SDK", haft.per_second / quicker, 1.0, "×");
    at_most(
        "start with every plugin, against TypeScript SDK 1",
        every.start_ms / typescript.start_ms,
        0.1,
        "×",
    );
    at_most("its idle memory, against the same", every.idle_mib / typescript.idle_mib, 0.5, "×");
}

fn measure(command: &mut Command, fewer: usize) -> Round {
    let params = call_params("demo_echo", json!({ "text": TEXT }));
    let started = Instant::now();
    let mut client = Client::start(command);
    client.call(&params, TEXT);
    let start_ms = started.elapsed().as_secs_f64() * 1e3;
    std::thread::sleep(Duration::from_millis(200));
    let idle_mib = client.resident_mib();
    let private_mib = client.private_mib();
    let latencies = client.times(IN_TURN / fewer, &params, TEXT);

    let started = Instant::now();
    let calls = OVERLAPPED / fewer;
    for call in 0..calls + IN_FLIGHT {
        if call >= IN_FLIGHT {
            client.receive(TEXT);
        }
        if call < calls {
            client.send("tools/call", &params);
        }
    }
    let per_second = calls as f64 / started.elapsed().as_secs_f64();
    client.close();
    Round {
        start_ms,
        idle_mib,
        private_mib,
        p50_us: percentile(latencies.clone(), 0.5),
        p99_us: percentile(latencies, 0.99),
        per_second,
    }
}
