//! What a task says after Haft has stopped or crashed, or its state was restored.

use super::{TakesTasks, approve, provide, reading, serve, world};
use crate::{
    support::{assert_contains, eventually},
    team::{held, prepend, write},
};

#[test]
fn after_a_crash_results_stay_waits_go_on_reads_run_again_and_writes_are_unknown() {
    let world = world("tools.writer.approval = true");
    let mut client = serve(&world);
    let finished = client.task("slow_reader", reading("early"));
    provide(&world, "early", "kept");
    let result = client.outcome(&finished).0;
    let waiting = client.task("writer", write("approved", "yes"));
    let approval = client.approval(&waiting);
    let read = client.task("slow_reader", reading("late"));
    let cut = client.task("slow_writer", held("begun"));
    eventually("it has written", || world.exists("project/begun"));
    client.kill();

    std::fs::remove_file(world.path("project/begun")).unwrap();
    provide(&world, "late", "read again");
    approve(&world, &approval);
    let mut client = serve(&world);
    assert_eq!(client.outcome(&finished).0, result);
    client.outcome(&waiting).ok();
    assert_eq!(world.read("project/approved"), "yes");
    assert_eq!(client.outcome(&read).ok()["value"][1], "read again");
    let error = client.reaches(&cut, "failed")["error"].take();
    assert_contains(error["message"].as_str().unwrap(), "the outcome is unknown");
    assert_eq!(error["data"]["haft/writes"], "unanswered");
    assert!(!world.exists("project/begun"));
}

#[test]
fn a_stop_hands_on_a_call_that_has_not_written_and_no_other() {
    let world = world("");
    prepend(&world, "drain = '100ms'");
    let mut client = serve(&world);
    let unwritten = client.task("slow_writer", reading("late"));
    let cut = client.task("slow_writer", held("begun"));
    eventually("it has written", || world.exists("project/begun"));
    client.close().exits(0);

    provide(&world, "late", "read again");
    let mut client = serve(&world);
    let error = client.look(&cut)["error"].take();
    assert_contains(error["message"].as_str().unwrap(), "It had already written");
    assert_eq!(client.outcome(&unwritten).ok()["value"][1], "read again");
}

#[test]
fn a_restored_state_has_the_results_and_runs_nothing() {
    let world = world("tools.writer.approval = true");
    let mut client = serve(&world);
    let finished = client.task("slow_reader", reading("early"));
    provide(&world, "early", "kept");
    let result = client.outcome(&finished).0;
    let waiting = client.task("writer", write("a", ""));
    let approval = client.approval(&waiting);
    client.close();
    approve(&world, &approval);
    world.haft(&["backup", "copy.db"]).exits(0);
    std::fs::remove_dir_all(world.path("state")).unwrap();
    world.haft(&["restore", "copy.db"]).exits(0);

    let mut client = serve(&world);
    assert_eq!(client.outcome(&finished).0, result);
    let lost = client.look(&waiting);
    assert_contains(lost["error"]["message"].as_str().unwrap(), "restored from a backup");
    assert!(!world.exists("project/a"));
}
