//! What Haft adds to a call of another MCP server.

use std::{fs, path::Path, process::Command};

use serde_json::json;

use crate::{
    client::{Client, audited, call_params, haft_command},
    report::{at_most, median, percentile},
    rivals,
};

const ROUNDS: usize = 7;
const CALLS: usize = 2000;
const TEXT: &str = "the quick brown fox";
const IMAGE: &str = "haft-test:node";

/// Haft with the one server `echo`, pinned.
fn behind_haft(haft: &Path, scratch: &Path, name: &str, tables: &str) -> Command {
    let config = format!("{name}/haft.toml");
    let plugin =
        "[plugins.echo]\nsource = 'builtin:mcp'\nprefix = ''\ngrants.server.server = 'echo'";
    fs::create_dir(scratch.join(name)).unwrap();
    fs::write(scratch.join(&config), format!("{plugin}\n[servers.echo]\n{tables}")).unwrap();
    let pinned = haft_command(haft, scratch, &config, &["update", "--yes"]).output().unwrap();
    assert!(pinned.status.success(), "{}", String::from_utf8_lossy(&pinned.stderr));
    haft_command(haft, scratch, &config, &["serve"])
}

pub fn run(haft: &Path, scratch: &Path) {
    let direct = rivals::typescript_echo("1");
    let script = Path::new(direct.get_args().next().unwrap());
    let unconfined = format!("command = {}\nunconfined = true", json!(["node", script, "1"]));

    // In the image, as a package that Haft installed would be.
    let context = scratch.join("image");
    let copy = Command::new("cp").arg("-R").arg(script.parent().unwrap()).arg(&context).status();
    assert!(copy.unwrap().success());
    fs::write(context.join("Dockerfile"), format!("FROM {IMAGE}\nCOPY . /echo")).unwrap();
    let built = Command::new("docker")
        .args(["build", "--quiet", "--tag", "haft-bench:echo"])
        .arg(&context)
        .output();
    assert!(built.unwrap().status.success());
    let inside = ["node", "/echo/echo.mjs", "1"];
    let mut docker_run = Command::new("docker");
    docker_run
        .args(["run", "--rm", "--interactive", "--network=none", "haft-bench:echo"])
        .args(inside);
    let contained = format!(
        "command = {}\ncontainer = 'node'\nreads = ['*']\n[containers.node]\nimage = 'haft-bench:echo'",
        json!(inside)
    );

    fs::write(scratch.join("haft.toml"), "").unwrap();
    let mut ways = [
        ("direct", direct),
        (
            "Haft, as a read",
            behind_haft(haft, scratch, "read", &format!("{unconfined}\nreads = ['*']")),
        ),
        (
            "Haft, as a write",
            behind_haft(haft, scratch, "write", &format!("{unconfined}\nuntrusted = false")),
        ),
        ("direct, by docker run", docker_run),
        ("Haft, in a container", behind_haft(haft, scratch, "contained", &contained)),
    ];
    let rounds: Vec<_> =
        (0..ROUNDS).map(|_| ways.each_mut().map(|(_, way)| measure(way))).collect();
    let recorded = audited(haft, scratch);
    // A write also has a record of its intent.
    assert_eq!(recorded, 4 * ROUNDS * (CALLS / 10 + CALLS));

    println!(
        "\nThe TypeScript SDK's echo: medians of {ROUNDS} interleaved rounds. The audit log has all of \
         Haft's calls.\n\n{:24}{:>10}{:>10}",
        "", "p50", "p99"
    );
    let [direct, read, write, by_docker, contained] = std::array::from_fn(|which| {
        let [p50, p99] = [0, 1].map(|at| median(rounds.iter().map(|round| round[which][at])));
        println!("{:24}{p50:>7.0} µs{p99:>7.0} µs", ways[which].0);
        p50
    });
    println!();
    at_most("a read through Haft, against a direct call", read / direct, 2.5, "×");
    at_most("a write, which is logged on disk first, against the same", write / direct, 2.5, "×");
    at_most("a read in a container, against the same", contained / direct, 2.5, "×");
    at_most("a read in a container, against docker run", contained / by_docker, 2.5, "×");
}

fn measure(command: &mut Command) -> [f64; 2] {
    let mut client = Client::start(command);
    let latencies = client.times(CALLS, &call_params("demo_echo", json!({ "text": TEXT })), TEXT);
    client.close();
    [0.5, 0.99].map(|fraction| percentile(latencies.clone(), fraction))
}
