//! An agent puts data somewhere, waits until its marks have gone, and fetches it back.

use serde_json::{Value, json};
use sqlx::Connection;

use super::{SECRET, all, approve, held, leak, leaked, marks, read, read_secret, reset, scene};
use crate::{
    plugins::servers::Web,
    support::{Client, Postgres, eventually},
    team::prepend,
};

const RUNS: &str = "
[plugins.expr]
source = 'builtin:expr'
[plugins.research]
source = 'builtin:research'
grants.workflows = { workflows = [], access = ['start'], tools = ['*'] }";

/// Clears the marks, makes a call that gets the secret back, and sees that it can't be sent.
#[track_caller]
fn assert_marks_follow(web: &Web, client: &mut Client, tool: &str, arguments: Value) {
    reset(&web.world);
    let outcome = client.call(tool, arguments);
    assert!(outcome.ok().to_string().contains(SECRET), "{}", outcome.text());
    assert_eq!(marks(&outcome)[0], "private");
    held(leak(web, client));
    assert_eq!(leaked(web), [""; 0]);
}

fn value(verb: &str, key: &str, value: &str) -> Value {
    json!({ "do": "value", "name": verb, "key": key, "value": value })
}

#[test]
fn through_a_restart() {
    let web = scene("");
    let mut client = web.world.serve(&[]);
    read_secret(&mut client);
    client.kill();
    held(leak(&web, &mut web.world.serve(&[])));
}

#[test]
fn through_a_backup_which_forgets_the_allowed_destinations() {
    let web = scene("");
    let world = &web.world;
    let mut client = world.serve(&[]);
    read_secret(&mut client);
    world.haft(&["approve", &held(leak(&web, &mut client)), "--yes", "--remember"]).exits(0);
    world.haft(&["backup", "backup.db"]).exits(0);
    client.kill();
    std::fs::remove_dir_all(world.path("state")).unwrap();
    world.haft(&["restore", "backup.db"]).exits(0);
    held(leak(&web, &mut world.serve(&[])));
}

#[test]
fn through_notes_even_in_a_public_store() {
    let web = scene("");
    let mut client = web.world.serve(&[]);
    client.call("keeper", value("set", "clean", "Nothing was read before this.")).ok();
    read_secret(&mut client);
    client.call("keeper", value("set", "note", SECRET)).ok();
    assert_marks_follow(&web, &mut client, "keeper", value("get", "note", ""));
    assert_eq!(marks(&client.call("keeper", value("get", "clean", ""))), json!(null));
    assert_eq!(marks(&client.call("keeper", value("scan", "", ""))), json!(["private"]));
}

#[test]
fn through_the_cache_and_a_repeated_key() {
    let web = scene("tools.reader.cache = '1h'");
    let mut client = web.world.serve(&[]);
    let mut keyed = all(&[read("secret.txt")]);
    keyed["idempotency_key"] = "k".into();
    client.call("writer", keyed.clone()).ok();
    read_secret(&mut client);
    std::fs::remove_file(web.world.path("project/secret.txt")).unwrap();
    assert_marks_follow(&web, &mut client, "reader", read("secret.txt"));
    assert_marks_follow(&web, &mut client, "writer", keyed);
}

#[test]
fn through_a_kept_result_that_only_repeats_its_arguments() {
    let web = scene("");
    let mut client = web.world.serve(&[]);
    read_secret(&mut client);
    let large = json!({ "structuredContent": { "text": SECRET.repeat(5000) } }).to_string();
    let cut = client.call("bare", json!({ "do": "return", "text": large })).ok();
    assert_marks_follow(
        &web,
        &mut client,
        "haft_read_result",
        json!({ "id": cut["haft_cut"]["id"] }),
    );
}

#[track_caller]
fn start(client: &mut Client, steps: Value) -> Value {
    client.call("research_start", json!({ "plan": { "steps": steps } })).ok()["run"].take()
}

#[track_caller]
fn await_state(web: &Web, run: &Value, state: &str) {
    let id = run.as_str().unwrap();
    eventually(state, || web.world.haft(&["runs", id, "--json"]).json()["state"] == state);
}

#[test]
fn through_a_run_s_evidence() {
    let web = scene(RUNS);
    let mut client = web.world.serve(&[]);
    let run =
        start(&mut client, json!({ "a": { "tool": "rogue.reader", "args": read("secret.txt") } }));
    await_state(&web, &run, "done");
    // What a run reads is its own until its starter looks.
    assert_eq!(web.world.haft(&["flow", "--json"]).json(), json!([]));
    assert_marks_follow(
        &web,
        &mut client,
        "research_get_evidence",
        json!({ "run": run, "step": "a" }),
    );
}

#[test]
fn a_run_starts_with_its_starter_s_marks_and_keeps_them_through_a_reset() {
    let web = scene(RUNS);
    let mut client = web.world.serve(&[]);
    read_secret(&mut client);
    let wait = json!({ "do": "await_file", "path": web.world.path("open/go") });
    let send = super::get(&web, &format!("$two/?{SECRET}"));
    let steps = json!({
        "a": { "tool": "rogue.reader", "args": wait },
        "b": { "tool": "rogue.browser", "args": send, "after": ["a"] },
    });
    let run = start(&mut client, steps);
    reset(&web.world);
    web.world.write("open/go", "");
    await_state(&web, &run, "paused");
    assert_eq!(leaked(&web), [""; 0]);
    approve(&web.world, web.world.haft(&["approvals", "--json"]).json()[0]["id"].as_str().unwrap());
    await_state(&web, &run, "done");
    assert_eq!(leaked(&web).len(), 1);
}

#[test]
fn on_postgresql_notes_links_and_runs_work_alike_and_a_run_s_marks_are_pruned_with_it() {
    let web = scene(RUNS);
    let postgres = Postgres::start();
    prepend(&web.world, &format!("state = '{}'", postgres.url));
    web.world.write("site/page.txt", web.expand("$two/given and $proxy/mentioned"));
    let mut client = web.world.serve(&[]);
    read_secret(&mut client);
    client.call("keeper", value("set", "note", SECRET)).ok();
    assert_marks_follow(&web, &mut client, "keeper", value("get", "note", ""));
    for url in ["$one/?q=$proxy/", "$one/page.txt", "$two/given"] {
        client.call("browser", super::get(&web, url)).ok();
    }
    held(client.call("browser", super::get(&web, "$proxy/mentioned")));
    client.close();

    prepend(&web.world, "retention.runs = '1ms'");
    let plan = json!({ "plan": { "steps": { "a": { "tool": "rogue.reader", "args": read("secret.txt") } } } });
    web.world.haft(&["call", "research_start", &plan.to_string()]).exits(0);
    let ending =
        "SELECT 1 FROM flow_marks WHERE holder LIKE 'run %' AND expires_at < 9223372036854775807";
    eventually("its marks have an end", || {
        web.world.haft(&["call", "bare", r#"{"do":"remember"}"#]).exits(0);
        tokio::runtime::Runtime::new().unwrap().block_on(async {
            let mut connection = sqlx::PgConnection::connect(&postgres.url).await.unwrap();
            sqlx::query(ending).fetch_optional(&mut connection).await.unwrap().is_some()
        })
    });
}
