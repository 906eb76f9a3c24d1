//! What a durable step costs, and whether that stays the same as a workflow grows.

use std::{fs::File, io::Write, path::Path};

use serde_json::json;

use crate::{
    client::{Client, haft_command},
    report::{at_most, median, timed},
};

const ROUNDS: usize = 7;
const SIZES: [usize; 2] = [100, 1000];

const CONFIG: &str = "
plugins.demo.source = 'builtin:demo'
plugins.research.source = 'builtin:research'
plugins.research.grants.workflows = { workflows = ['*'], access = ['start'] }
workflows.w100.source = '100.toml'
workflows.w1000.source = '1000.toml'
";

/// Each step echoes the one before, so none runs beside another.
fn chain(steps: usize) -> String {
    let step = |n: usize| {
        let message = if n == 0 { "hello".into() } else { format!("${{steps.s{}.text}}", n - 1) };
        format!("steps.s{n} = {{ tool = 'demo.echo', args.text = '{message}' }}\n")
    };
    (0..steps).map(step).collect()
}

/// By the store's clock, from the run's first step to its last.
fn per_step(client: &mut Client, steps: usize) -> f64 {
    let run =
        client.ask("research_start", json!({ "workflow": format!("w{steps}") }))["run"].take();
    let ended = client.ask("research_get_result", json!({ "run": run, "wait": 25 }));
    assert_eq!(ended["result"]["text"], "hello", "{ended}");
    let [first, last] = [(0, "started_at"), (steps - 1, "changed_at")].map(|(n, field)| {
        let seen =
            client.ask("research_get_evidence", json!({ "run": run, "step": format!("s{n}") }));
        seen[field].as_str().unwrap().parse::<jiff::Timestamp>().unwrap().as_millisecond()
    });
    (last - first) as f64 / steps as f64
}

fn one_sync(scratch: &Path) -> f64 {
    let mut file = File::create(scratch.join("sync")).unwrap();
    let mut sync = || file.write_all(&[0; 4096]).and_then(|()| file.sync_data()).unwrap();
    median((0..100).map(|_| timed(&mut sync).1))
}

pub fn run(haft: &Path, scratch: &Path) {
    std::fs::write(scratch.join("haft.toml"), CONFIG).unwrap();
    for steps in SIZES {
        std::fs::write(scratch.join(format!("{steps}.toml")), chain(steps)).unwrap();
    }
    let mut client = Client::start(&mut haft_command(haft, scratch, "haft.toml", &["serve"]));
    let round = |_| {
        let [few, many] = SIZES.map(|steps| per_step(&mut client, steps));
        [few, many, one_sync(scratch)]
    };
    let rounds: Vec<_> = (0..ROUNDS).map(round).collect();
    client.close();

    let [few, many, sync] = [0, 1, 2].map(|which| median(rounds.iter().map(|round| round[which])));
    println!("\nA chain of echo steps, each synced to disk, the median of {ROUNDS} rounds");
    println!(
        "  a step takes {few:.2} ms among 100, and {many:.2} ms among 1,000; a bare sync takes \
         {sync:.2} ms"
    );
    at_most("a step, less one sync", many - sync, 2.0, " ms");
    at_most("a step among 1,000, against one among 100", many / few, 1.25, "×");
}
