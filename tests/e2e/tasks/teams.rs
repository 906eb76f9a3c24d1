//! Many callers, and replicas on PostgreSQL.

use serde_json::{Value, json};

use super::{TakesTasks, approve, provide, reading, serve, world};
use crate::{
    support::{Client, Postgres, assert_contains, eventually},
    team::{held, prepend, service::Service, token, write},
};

const TEAM: &str = "[auth]\n[roles.all]\ntools = ['*']\n[roles.other]\ntools = ['*']";

/// Each method must answer as it does for an id that nobody has.
#[track_caller]
fn assert_unknown_to(client: &mut impl TakesTasks, task: &str) {
    let nobody_s = "0".repeat(32);
    for method in ["tasks/get", "tasks/update", "tasks/cancel"] {
        let mut error = |id: &str| -> Value {
            client.ask(method, json!({ "taskId": id, "inputResponses": {} }))["error"].take()
        };
        let refusal = error(task);
        assert_eq!(refusal["code"], -32602);
        assert_eq!(refusal.to_string().replace(task, &nobody_s), error(&nobody_s).to_string());
    }
}

#[test]
fn a_task_is_only_its_caller_s_in_that_role() {
    let world = world(TEAM);
    let service = Service::start(&world);
    let agent = |role, subject| service.agent(&token(&world, role, subject));
    let task = agent("all", "ann").task("slow_reader", reading("go"));
    assert_unknown_to(&mut agent("all", "bob"), &task);
    assert_unknown_to(&mut agent("other", "ann"), &task);
    provide(&world, "go", "hers");
    assert_eq!(agent("all", "ann").outcome(&task).ok()["value"][1], "hers");
    assert_unknown_to(&mut agent("all", "bob"), &task);
}

#[test]
fn another_config_in_the_same_state_does_not_have_the_task() {
    let world = world("");
    let mut client = serve(&world);
    let task = client.task("slow_reader", reading("go"));
    world.write("second.toml", world.read("haft.toml"));
    let mut second = Client::start(&mut world.command(&["serve", "--config", "second.toml"]));
    assert_unknown_to(&mut second, &task);
    assert_eq!(client.look(&task)["status"], "working");
}

#[test]
fn any_replica_shows_cancels_and_takes_over_a_task() {
    let world = world(&format!("tools.writer.approval = true\n{TEAM}"));
    let postgres = Postgres::start();
    prepend(&world, &format!("state = '{}'", postgres.url));
    let token = token(&world, "all", "ann");
    let [first, second] = [(); 2].map(|()| Service::start(&world));
    let mut here = first.agent(&token);
    let mut there = second.agent(&token);

    let cancelled = here.task("slow_reader", reading("never"));
    there.cancel(&cancelled);
    there.reaches(&cancelled, "cancelled");

    let waiting = here.task("writer", write("a", "once"));
    assert_eq!(there.task("writer", write("a", "once")), waiting);
    let read = here.task("slow_reader", reading("late"));
    let cut = here.task("slow_writer", held("begun"));
    eventually("it has written", || world.exists("project/begun"));
    drop(first);

    provide(&world, "late", "read again");
    approve(&world, &there.approval(&waiting));
    there.outcome(&waiting).ok();
    assert_eq!(world.read("project/a"), "once");
    assert_eq!(there.outcome(&read).ok()["value"][1], "read again");
    let failed = there.reaches(&cut, "failed");
    assert_contains(failed["error"]["message"].as_str().unwrap(), "the outcome is unknown");
}
