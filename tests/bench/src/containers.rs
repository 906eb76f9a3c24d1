//! A command through Haft, against the `docker` command with the same options.

use std::{fs, path::Path, process::Command, time::Instant};

use serde_json::{Value, json};

use crate::{
    client::{Client, call_params, haft_command},
    report::{at_most, median},
};

const ROUNDS: usize = 21;
const IMAGE: &str = "haft-test:python";

const CONFIG: &str = r#"
[containers.box]
image = "haft-test:python"
user = "65534:65534"
mounts = [{ source = "project", target = "/workspace" }]
commands.hello.argv = ["echo", "hello"]

[plugins.exec]
source = "builtin:exec"
grants.box = { container = "box" }
"#;

/// A profile's defaults.
const OPTIONS: &str = "--init --network none --read-only --tmpfs /tmp:rw,exec,nosuid,nodev,size=256m --cap-drop ALL \
     --security-opt no-new-privileges --user 65534:65534 --cpu-period 100000 --cpu-quota 200000 \
     --memory 1g --memory-swap 1g --pids-limit 512 --log-driver none --workdir /workspace";

fn docker(args: &[&str]) -> String {
    let output = Command::new("docker").args(args).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().into()
}

pub fn run(haft: &Path, scratch: &Path) {
    fs::create_dir(scratch.join("project")).unwrap();
    fs::write(scratch.join("haft.toml"), CONFIG).unwrap();
    let volume = format!("--volume={}:/workspace:ro", scratch.join("project").display());
    let options: Vec<_> = OPTIONS.split_whitespace().chain([&*volume, IMAGE]).collect();
    let theirs = docker(&[&["run", "--detach", "--interactive"], &options[..], &["cat"]].concat());

    let mut client = Client::start(&mut haft_command(haft, scratch, "haft.toml", &["serve"]));
    let started: Value =
        serde_json::from_str(client.call(&call_params("exec_start", json!({})), "Started"))
            .unwrap();
    let ours = [json!({}), json!({ "container": started["result"]["structuredContent"]["id"] })]
        .map(|arguments| call_params("exec_hello", arguments));
    let theirs_commands = [
        [&["run", "--rm"], &options[..], &["echo", "hello"]].concat(),
        vec!["exec", &theirs, "echo", "hello"],
    ];

    let mut times: [[Vec<f64>; 2]; 2] = Default::default();
    for _ in 0..ROUNDS {
        for ((params, args), [by_haft, by_docker]) in
            ours.iter().zip(&theirs_commands).zip(&mut times)
        {
            let timer = Instant::now();
            client.call(params, "hello");
            by_haft.push(timer.elapsed().as_secs_f64() * 1e3);
            // Haft removes a container after it answers, which mustn't slow the other side.
            while docker(&["ps", "--all", "--quiet", "--filter", "label=haft.process"])
                .lines()
                .count()
                > 1
                && timer.elapsed().as_secs() < 5
            {}
            let timer = Instant::now();
            assert_eq!(docker(args), "hello");
            by_docker.push(timer.elapsed().as_secs_f64() * 1e3);
        }
    }
    client.close();
    docker(&["rm", "--force", &theirs]);

    println!(
        "\n`echo hello` in a container: medians of {ROUNDS} interleaved \
         rounds.\n\n{:22}{:>10}{:>10}",
        "", "Haft", "docker"
    );
    let medians = times.map(|pair| pair.map(median));
    for (name, [haft, docker]) in ["a new container", "a started container"].iter().zip(medians) {
        println!("{name:22}{haft:>7.0} ms{docker:>7.0} ms");
    }
    println!();
    at_most("against `docker run --rm`", medians[0][0] / medians[0][1], 1.0, "×");
    at_most("against `docker exec`", medians[1][0] / medians[1][1], 1.0, "×");
}
