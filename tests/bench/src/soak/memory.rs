//! Many calls at once, each within its own memory limit. Together they must stay within the total.

use std::{collections::BTreeMap, path::Path, time::Instant};

use serde_json::json;

use super::rogue;
use crate::client::{Client, call_params, haft_command};

const CALLS: usize = 100;
const MIB_EACH: usize = 230;
const TOTAL_MIB: f64 = 1024.0;

/// For what the total doesn't count, such as threads and their stacks.
const MARGIN_MIB: f64 = 256.0;

pub fn run(haft: &Path, scratch: &Path) {
    // With no breaker, each refusal is the total's.
    let limits = "limits = { concurrency = 128, breaker = 0 }";
    rogue::configure(scratch, &format!("memory = '{TOTAL_MIB}MiB'"), limits);
    let mut client = Client::start(&mut haft_command(haft, scratch, "haft.toml", &["serve"]));
    client.ask("bare", json!({ "do": "hog", "times": 1 }));
    let acts = json!([{ "do": "hog", "times": MIB_EACH }, { "do": "sleep", "times": 300 }]);
    let hog = json!({ "do": "all", "acts": acts });

    println!("\n{CALLS} calls of {MIB_EACH} MiB each, with a total of {TOTAL_MIB} MiB");
    let started = Instant::now();
    let endings = rogue::within_memory("all at once", client.pid(), TOTAL_MIB + MARGIN_MIB, || {
        for _ in 0..CALLS {
            client.send("tools/call", &call_params("bare", hog.clone()));
        }
        (0..CALLS).map(|_| client.next_ending()).collect::<Vec<_>>()
    });
    println!("  all ended within {:.1?}", started.elapsed());

    let mut by_code = BTreeMap::<_, Vec<_>>::new();
    for ending in &endings {
        by_code.entry(ending.code.as_str()).or_default().push(&ending.text);
    }
    for (code, texts) in &by_code {
        println!("  {:4} {code}, such as: {}", texts.len(), texts[0]);
    }
    for ending in endings.iter().filter(|ending| ending.code != "ok") {
        let is_refusal = matches!(&*ending.code, "unavailable" | "out_of_memory");
        let message = &ending.text[ending.code.len()..];
        assert!(is_refusal && message.contains("memory"), "a call ended with {}", ending.text);
    }
    assert!(by_code.contains_key("ok"), "no call got its memory");
    // All of the total must have been given back.
    client.ask("bare", hog);
    client.close();
}
