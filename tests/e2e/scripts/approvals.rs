//! A script that fails or waits for a person says what it has written, and is never repeated unasked.

use serde_json::json;

use super::{SCRIPT, limit_script, run, world};
use crate::{
    flow::{approve, held},
    mail::office::Office,
    plugins::asking::{able_client, accepted, answer},
    support::assert_contains,
};

const WRITE: &str = "const write = path => tools.files_write_file({ path, content: 'new' });";
const DELETE: &str = "await tools.files_delete_file({ path: 'old' });";
const HELD: &str = "tools.delete_file.approval = true";

#[test]
fn a_failure_lists_the_writes_that_were_made() {
    let world = world("");
    limit_script(&world, "fuel = 500_000_000");
    let mut client = world.serve(&[]);
    for (ending, code) in [("null.x", "failed"), ("for (;;);", "out_of_fuel")] {
        let outcome =
            run(&mut client, &format!("{WRITE} await write('a'); await write('b'); {ending}"));
        assert_contains(outcome.fails(code), "Already written: files_write_file ×2 (`a`, `b`).");
        assert_eq!(outcome.0["_meta"]["haft/writes"], "partial");
    }
    let unstarted = run(&mut client, &format!("{WRITE} write('c'); throw 1"));
    assert_contains(unstarted.fails("failed"), "Nothing was written.");
    assert!(!world.exists("project/c"));

    let caught =
        format!("{WRITE} await write('d'); await write('../e').catch(() => {{}}); return 1");
    assert_contains(run(&mut client, &caught).ok()["notes"][0].as_str().unwrap(), "(`d`)");
}

#[test]
fn a_list_of_writes_that_is_too_long_is_kept_whole() {
    let world = world("");
    let mut client = world.serve(&[]);
    let paths: Vec<_> = (0..80).map(|number| format!("a-rather-long-name-{number}.txt")).collect();
    let code = format!("{WRITE} await Promise.all({}.map(write)); throw 1", json!(paths));
    let message = run(&mut client, &code).fails("failed");
    assert_contains(&message, "files_write_file ×80");
    let id = message.split("(id: ").nth(1).unwrap().split(')').next().unwrap();
    let whole = client.call("haft_read_result", json!({ "id": id })).ok();
    for path in paths {
        assert_contains(whole["text"].as_str().unwrap(), &format!("`{path}`"));
    }
}

#[test]
fn a_call_waits_for_its_approval_and_the_script_can_then_be_repeated() {
    let world = world(HELD);
    world.write("project/old", "");
    let mut client = world.serve(&[]);
    let arguments = json!({ "code": format!("{DELETE} return 'gone'"), "idempotency_key": "once" });
    let outcome = client.call("script_run", arguments.clone());
    assert_contains(outcome.text(), "Nothing was written.");
    assert_contains(approve(&world, &held(outcome)), "files.delete_file");
    assert!(world.exists("project/old"));
    for _ in 0..2 {
        assert_eq!(client.call("script_run", arguments.clone()).ok()["value"], "gone");
    }
    assert!(!world.exists("project/old"));
}

#[test]
fn an_approval_is_named_with_the_writes_even_if_the_script_catches_it() {
    let world = world(HELD);
    world.write("project/old", "");
    let mut client = world.serve(&[]);
    let outcome = run(&mut client, &format!("{WRITE} await write('a'); {DELETE}"));
    assert_contains(outcome.text(), "Already written: files_write_file (`a`).");
    let approval = held(outcome);
    let caught = format!("{WRITE} await write('b'); try {{ {DELETE} }} catch {{}} return 'done'");
    let notes = run(&mut client, &caught).ok()["notes"].to_string();
    assert_contains(&notes, &format!("haft approve {approval}"));
    assert_contains(&notes, "(`b`)");
}

#[test]
fn the_user_is_asked_in_the_client_only_while_repeating_the_script_is_safe() {
    let world = world(HELD);
    world.write("project/old", "");
    let mut client = able_client(&world, &["--approve-in-client"]);
    held(run(&mut client, &format!("{WRITE} await write('a'); {DELETE}")));
    let call = client.begin("script_run", json!({ "code": format!("{DELETE} return 'gone'") }));
    answer(&mut client, accepted(json!({ "decision": "approve" })));
    assert_eq!(client.finish(call).ok()["value"], "gone");
}

#[test]
fn a_script_that_needs_an_approval_itself_does_nothing_before_it() {
    let world = world("[roles.careful]\ntools = ['*']\napproval = ['script.run']");
    let mut client = world.serve(&["--role", "careful"]);
    let code = format!("{WRITE} await write('a')");
    let approval = held(run(&mut client, &code));
    assert_contains(approve(&world, &approval), "write('a')");
    assert!(!world.exists("project/a"));
    run(&mut client, &code).ok();
    assert!(world.exists("project/a"));
}

#[test]
fn mail_that_waits_for_a_person_counts_as_a_write() {
    let mut office = Office::new("access = ['read', 'draft']");
    office.add_config(SCRIPT);
    let draft = office.try_draft(json!({ "to": ["boss@corp.test"], "subject": "Figures" })).ok();
    let arguments = json!({ "draft": draft["draft"] });
    let code = format!("await tools.commit_draft({arguments})");
    let outcome = run(office.client(), &code);
    assert_contains(outcome.text(), "Will be done once a person approves");
    assert_eq!(outcome.0["_meta"]["haft/writes"], "partial");
    approve(&office.world, &held(outcome));
    assert_eq!(office.sent().len(), 1);
}
