//! A state that has grown large.

use serde_json::json;

use crate::support::{World, assert_contains};

#[test]
fn verify_lists_only_the_latest_chains_and_the_broken_ones() {
    let world = World::with_rogue("");
    world.haft(&["call", "bare", r#"{"do": "remember"}"#]).exits(0);
    world.sql(
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 500)
         INSERT INTO audit_chains (id, started_at, config, retention, head_seq, head_hash)
         SELECT printf('00%04d', i), 0, '', 0, i = 1, '' FROM n",
    );
    let printed = world.haft(&["audit", "verify"]).exits(1).stdout;
    assert_eq!(printed.lines().count(), 24, "{printed}");
    assert_contains(&printed, world.audit()[0]["hash"].as_str().unwrap());
    for part in ["records 1 to 1 are missing", "480 earlier chains", "1 of 501 chains"] {
        assert_contains(&printed, part);
    }
    let all = world.haft(&["audit", "verify", "--json"]).json();
    assert_eq!(all["chains"].as_array().unwrap().len(), 501);
}

#[test]
fn a_repeat_whose_result_was_dropped_to_make_room_is_not_run_again() {
    let world = World::with_rogue("[retention]\nidempotency_size = '1KiB'");
    let mut client = world.serve(&[]);
    let large = |key| json!({ "do": "return_large", "times": 2000, "idempotency_key": key });
    client.call("writer", large("a")).ok();
    let latest = client.call("writer", large("b")).ok();

    assert_eq!(client.call("writer", large("b")).ok(), latest);
    assert_contains(client.call("writer", large("a")).fails("conflict"), "no longer kept");
    assert_eq!(world.audit().iter().filter(|record| record["kind"] == "intent").count(), 2);
}
