//! A command with a network, under the flow guard.

use super::{
    engines::{Edits, serve, with_engine},
    script, sh, world,
};
use crate::{
    flow::{approve, held},
    support::assert_contains,
};

#[test]
fn a_command_with_an_open_network_waits_for_a_person_who_sees_its_argv() {
    let world = world("network = 'host'");
    let mut client = world.serve(&[]);
    let shown = approve(&world, &held(client.call("exec_run", script("echo hi"))));
    for part in [r#" | ["sh","-c","echo hi"]"#, "any server, from the container `box`"] {
        assert_contains(&shown, part);
    }
    held(client.call("exec_run", script("echo other")));
    assert_eq!(sh(&mut client, "echo hi")["stdout_head"], "hi\n");
}

#[test]
fn an_internal_network_asks_nothing_only_on_an_engine_that_keeps_name_lookups_in() {
    const INTERNAL: (&str, &str) = (r#""Internal":false"#, r#""Internal":true "#);
    const OLD: (&str, &str) = (r#""ServerVersion":""#, r#""ServerVersion":"25"#);
    const NEW: (&str, &str) = (r#""ServerVersion":""#, r#""ServerVersion":"26"#);
    const CASES: [(Edits, &str); 3] = [
        (&[NEW, INTERNAL], "ok"),
        (&[OLD, INTERNAL], "approval_required"),
        (&[NEW], "approval_required"),
    ];
    for (edits, expected) in CASES {
        let world = world("network = 'host'");
        let haft = with_engine(&world, edits);
        assert_eq!(serve(&haft).call("exec_run", script("true")).code(), expected, "{edits:?}");
    }
}
