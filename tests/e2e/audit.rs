//! The audit log.

use haft_types::id::digest;
use serde_json::{Value, json};

use crate::support::{World, assert_contains, eventually, fixture};

/// A world whose one chain has five records.
fn with_five_records(more: &str) -> World {
    let world = World::with_rogue(more);
    let mut client = world.serve(&[]);
    (0..5).for_each(|_| drop(client.call("bare", json!({ "do": "remember" })).ok()));
    client.close().exits(0);
    world
}

fn verify(world: &World) -> Value {
    world.haft(&["audit", "verify", "--json"]).json()
}

#[test]
fn a_record_says_who_did_what_with_which_handles_at_what_cost() {
    let world = World::with_rogue("[roles.helper]\ntools = ['rogue.reader']");
    world.write("project/a.txt", "a");
    let mut client = world.serve(&["--role", "helper"]);
    let read =
        client.call("reader", json!({ "do": "read", "path": "a.txt", "password": "hunter2" }));
    let escape = client.call("reader", json!({ "do": "read", "path": "../haft.toml" }));
    let refused = client.call("writer", json!({}));
    let unknown = client.call("no\0such", json!({}));
    client.close().exits(0);

    let records = world.audit();
    let seen: Vec<_> = records
        .iter()
        .map(|record| ["trace", "tool", "outcome"].map(|key| record[key].as_str().unwrap()))
        .collect();
    let expected = [
        [read.trace(), "rogue.reader", "ok"],
        [escape.trace(), "rogue.reader", "denied"],
        [refused.trace(), "rogue.writer", "denied"],
        [unknown.trace(), "no\\u{0}such", "denied"],
    ];
    assert_eq!(seen, expected);
    let record = &records[0];
    assert_eq!(
        record["caller"],
        json!({ "issuer": "local", "subject": "local", "role": "helper" })
    );
    assert_eq!(record["plugin_digest"], digest([&std::fs::read(fixture("rogue")).unwrap()[..]]));
    assert_eq!(
        record["arguments"],
        json!({ "do": "read", "path": "a.txt", "password": "[redacted]" })
    );
    assert_eq!(
        record["handles"],
        json!({ "used": [{ "slot": "workspace", "right": "read", "count": 1, "targets": ["a.txt"], "grants": ["project"] }], "denied": [] })
    );
    assert_eq!(record["result_hash"], digest([read.text().as_bytes()]));
    assert!(
        ["duration_ms", "fuel", "peak_memory"]
            .iter()
            .all(|key| record[key].as_f64().unwrap() > 0.0),
        "{record}"
    );
    assert_eq!(records[1]["handles"]["denied"][0]["target"], "../haft.toml");
    assert_contains(
        world.haft(&["trace", escape.trace()]).exits(0).stdout,
        "leads outside the granted directories",
    );
    world.haft(&["trace", "0123"]).exits(1);
}

#[test]
fn a_write_and_its_outcome_are_on_disk_before_the_answer() {
    let world = World::with_rogue("");
    let mut client = world.serve(&[]);
    let write = client.call("writer", json!({ "do": "write", "path": "a" }));
    client.kill();
    let records = world.haft(&["trace", write.trace(), "--json"]).json();
    let kinds: Vec<_> = records
        .as_array()
        .unwrap()
        .iter()
        .map(|record| json!([record["kind"], record["outcome"]]))
        .collect();
    assert_eq!(kinds, [json!(["intent", "started"]), json!(["call", "ok"])]);
}

#[test]
fn a_write_cut_short_by_a_crash_leaves_its_intent() {
    let world = World::with_rogue("");
    let mut client = world.serve(&[]);
    client.begin_and_await_progress("writer", json!({ "do": "write_and_sleep", "path": "a" }));
    client.kill();
    let [intent] = &world.audit()[..] else { panic!("{:?}", world.audit()) };
    assert_eq!((&intent["kind"], &intent["arguments"]["path"]), (&json!("intent"), &json!("a")));
    assert_contains(world.haft(&["trace", intent["trace"].as_str().unwrap()]).stdout, "unknown");
    assert_eq!(verify(&world)["ok"], true);
}

#[test]
fn while_the_log_cannot_be_written_writes_are_refused_and_no_record_is_lost() {
    let world = World::with_rogue("");
    let mut client = world.serve(&[]);
    world.sql(
        "CREATE TRIGGER outage BEFORE INSERT ON audit_chains BEGIN SELECT RAISE(ABORT, 'disk on fire'); \
         END",
    );
    client.call("reader", json!({ "do": "list", "path": "." })).ok();
    assert_contains(
        client.call("writer", json!({ "do": "write", "path": "a" })).fails("unavailable"),
        "disk on fire",
    );
    assert!(!world.exists("project/a"));
    world.sql("DROP TRIGGER outage");
    client.call("writer", json!({ "do": "write", "path": "a" })).ok();
    let outcomes: Vec<_> = world.audit().iter().map(|record| record["outcome"].clone()).collect();
    assert_eq!(outcomes, ["ok", "unavailable", "started", "ok"]);
    assert_eq!(verify(&world)["ok"], true);
}

#[test]
fn processes_that_start_together_share_the_state_and_keep_a_chain_each() {
    let world = World::with_rogue("");
    std::thread::scope(|scope| {
        for _ in 0..6 {
            scope.spawn(|| {
                let mut client = world.serve(&[]);
                let calls: Vec<_> = (0..100)
                    .map(|n| {
                        client.begin(
                            if n % 10 == 0 { "writer" } else { "bare" },
                            json!({ "do": "sleep", "times": 0 }),
                        )
                    })
                    .collect();
                calls.into_iter().for_each(|id| drop(client.finish(id).ok()));
                client.close().exits(0);
            });
        }
    });
    let report = verify(&world);
    let records = world.audit();
    let chains = report["chains"].as_array().unwrap();
    assert_eq!((&report["ok"], chains.len()), (&json!(true), 6));
    let printed = world.haft(&["audit", "verify"]).exits(0).stdout;
    for chain in chains {
        let last = records
            .iter()
            .find(|record| record["chain"] == chain["chain"] && record["seq"] == 110)
            .unwrap();
        assert_eq!((&chain["records"], &chain["head"]), (&json!(110), &last["hash"]));
        assert_contains(&printed, last["hash"].as_str().unwrap());
    }
}

#[test]
fn any_change_to_the_log_fails_verification() {
    let cases = [
        ("UPDATE audit SET outcome = 'denied' WHERE seq = 3", "record 3 was changed"),
        (
            "UPDATE audit SET detail = replace(detail, 'remember', 'forget') WHERE seq = 1",
            "record 1 was changed",
        ),
        ("UPDATE audit SET at = at - 1 WHERE seq = 5", "record 5 was changed"),
        ("UPDATE audit SET fuel = 'much' WHERE seq = 2", "record 2 was changed"),
        ("DELETE FROM audit WHERE seq = 1", "record 1 is missing"),
        ("DELETE FROM audit WHERE seq = 3", "record 3 is missing"),
        ("DELETE FROM audit WHERE seq > 3", "records 4 to 5 are missing"),
        ("DELETE FROM audit", "records 1 to 5 are missing"),
        ("UPDATE audit_packed SET own = '{}' WHERE seq = 2", "record 2 was changed"),
        ("UPDATE audit_patterns SET role = 'admin'", "record 1 was changed"),
        ("DELETE FROM audit_patterns", "records 1 to 5 are missing"),
        ("DELETE FROM audit_chain_numbers", "records 1 to 5 are missing"),
        ("DELETE FROM audit_chains", "head is missing"),
    ];
    for (statement, problem) in cases {
        let world = with_five_records("");
        world.sql(statement);
        assert_contains(world.haft(&["audit", "verify"]).exits(1).stdout, problem);
    }
}

#[test]
fn another_program_can_check_a_chain_as_the_manual_says() {
    let world = World::with_rogue("");
    let mut client = world.serve(&[]);
    client.call("writer", json!({ "do": "write", "path": "é.txt" })).ok();
    client.call("reader", json!({ "do": "read", "path": "é.txt" })).ok();
    client.call("reader", json!({ "do": "read", "path": "../x" })).fails("denied");
    client.call("bare", json!({ "do": "remember" })).ok();
    client.close().exits(0);

    let state = rusqlite::Connection::open(world.path("state/haft.db")).unwrap();
    let mut records = state.prepare("SELECT * FROM audit ORDER BY seq").unwrap();
    let mut records = records.query([]).unwrap();
    let mut head = String::new();
    while let Some(record) = records.next().unwrap() {
        let texts = "chain trace kind issuer subject role tool outcome detail".split(' ');
        let mut hashed = Vec::new();
        for text in [head].into_iter().chain(texts.map(|name| record.get_unwrap(name))) {
            hashed.extend((text.len() as u64).to_be_bytes());
            hashed.extend(text.as_bytes());
        }
        for name in ["seq", "at", "duration_us", "fuel", "peak_memory"] {
            hashed.extend(record.get_unwrap::<_, i64>(name).to_be_bytes());
        }
        head = record.get_unwrap("hash");
        assert_eq!(digest([&hashed[..]]), format!("sha256:{head}"));
    }
    let chain = &verify(&world)["chains"][0];
    assert_eq!((&chain["records"], &chain["head"]), (&json!(5), &json!(head)));
}

#[test]
fn a_log_that_is_not_there_does_not_verify() {
    assert_contains(World::new().haft(&["audit", "verify"]).exits(1).stderr, "there is no state");
}

#[test]
fn pruning_leaves_a_checkpoint_that_the_chain_goes_on_from() {
    let world = World::with_rogue("[retention]\naudit = '1s'");
    let mut client = world.serve(&[]);
    client.call("writer", json!({ "do": "write", "path": "a" })).ok();
    let head = verify(&world)["chains"][0]["head"].clone();
    eventually("the records are pruned", || world.audit().is_empty());
    assert_eq!(verify(&world)["chains"][0]["checkpoint"], json!({ "seq": 2, "hash": head }));

    client.call("writer", json!({ "do": "write", "path": "a" })).ok();
    client.kill();
    let report = verify(&world);
    assert_eq!((&report["ok"], &report["chains"][0]["head_seq"]), (&json!(true), &json!(4)));
}

#[test]
fn pruning_spares_another_configs_records_and_stops_at_a_changed_one() {
    let world = with_five_records("");
    let first_chain = || verify(&world)["chains"][0].clone();
    let brief = format!("retention.audit = '1ms'\n{}", world.read("haft.toml"));
    let prune_with = |config| {
        world
            .write(config, &brief)
            .haft(&["call", "bare", r#"{"do": "remember"}"#, "--config", config])
            .exits(0)
    };
    prune_with("other.toml");
    assert_eq!(first_chain()["records"], 5);

    world.sql("UPDATE audit SET outcome = 'denied' WHERE seq = 3");
    prune_with("haft.toml");
    assert_eq!(
        (&first_chain()["checkpoint"]["seq"], &first_chain()["problem"]),
        (&json!(2), &json!("record 3 was changed"))
    );
}

#[test]
fn a_state_from_a_newer_haft_or_a_damaged_one_is_refused_and_left_alone() {
    let world = with_five_records("");
    world.sql("INSERT INTO migrations VALUES (999, 0)");
    assert_contains(world.haft(&["serve"]).exits(1).stderr, "newer Haft");
    let junk = "not a database ".repeat(500);
    assert_contains(
        world.write("state/haft.db", &junk).haft(&["serve"]).exits(1).stderr,
        "can't open the state",
    );
    assert_eq!(world.read("state/haft.db"), junk);
}
