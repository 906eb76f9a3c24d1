//! How long other tools take while eight burn all the processor time that they can get.

use std::{fs, path::Path, time::Duration};

use serde_json::json;

use crate::{
    client::{Client, call_params, haft_command},
    report::{at_most, median, percentile, timed},
};

const SPINNERS: usize = 8;
const CALLS: usize = 2000;

/// An agent's calls find the server idle, which is when it must win a core back.
const PAUSE: Duration = Duration::from_millis(2);

const CONFIG: &str = "[plugins.demo]
source = 'builtin:demo'
tools.endless_loop.limits = { fuel = 1_000_000_000_000_000, timeout = '10m' }
[plugins.files]
source = 'builtin:files'
grants.workspace = { dir = '.' }";

pub fn run(haft: &Path, scratch: &Path) {
    fs::write(scratch.join("haft.toml"), CONFIG).unwrap();
    fs::write(scratch.join("a.txt"), "fox").unwrap();
    let mut client = Client::start(&mut haft_command(haft, scratch, "haft.toml", &["serve"]));
    let others = [
        ("demo_echo", json!({ "text": "fox" })),
        ("files_read_text_file", json!({ "path": "a.txt" })),
    ];
    let others = others.map(|(tool, arguments)| (tool, call_params(tool, arguments)));
    others.iter().for_each(|(_, params)| _ = client.call(params, "fox"));
    // Should one of them end, its error would be taken for another's result, and fail the run.
    for _ in 0..SPINNERS {
        client.send("tools/call", &call_params("demo_endless_loop", json!({})));
    }

    println!("\nWith {SPINNERS} tools spinning: {CALLS} calls of another, {PAUSE:?} apart");
    for (tool, params) in &others {
        let time = |_| {
            std::thread::sleep(PAUSE);
            timed(|| _ = client.call(params, "fox")).1
        };
        let times: Vec<_> = (0..CALLS).map(time).collect();
        at_most(
            &format!("{tool}, with a p50 of {:.2} ms, has a p99 of", median(times.clone())),
            percentile(times, 0.99),
            10.0,
            " ms",
        );
    }
    client.kill();
}
