//! A clock that jumps ahead, and is then corrected.

use std::process::{Command, Stdio};

use serde_json::json;

use crate::{
    support::{Background, Ran, World, assert_contains, eventually},
    team::service::Service,
    workflows::runs,
};

const CONFIG: &str = "
[retention]
values = '30d'
[roles.clock]
tools = ['*']
[plugins]
demo = { source = 'builtin:demo' }
[plugins.files]
source = 'builtin:files'
grants.workspace = { dir = 'project', access = ['read', 'write'] }
[plugins.memory]
source = 'builtin:memory'
grants.store = { keyvalue = 'notes', access = ['read', 'write'] }
[workflows.w]
source = 'w.toml'
";

fn world(trigger: &str) -> World {
    let world = World::with_config(&format!("{CONFIG}{trigger}"));
    world.write("w.toml", "[steps.said]\ntool = 'demo.echo'\nargs.text = 'a'");
    world.haft(&["call", "demo.echo", r#"{"text": "first"}"#]).exits(0);
    world
}

/// Haft, with libfaketime to show it a clock that is a year ahead.
fn a_year_ahead(world: &World, args: &[&str]) -> Command {
    let library =
        Command::new("faketime").args(["-m", "-f", "+0", "printenv", "LD_PRELOAD"]).output();
    let library = Ran::from(library.expect("run `just setup` first")).exits(0).stdout;
    let mut command = world.command(args);
    command.env("LD_PRELOAD", library.trim()).env("FAKETIME", "+365d");
    command.env("FAKETIME_DONT_FAKE_MONOTONIC", "1");
    command
}

#[test]
fn calls_with_the_clock_a_year_ahead_delete_nothing_and_repeat_nothing() {
    let world = world("");
    let write = json!({ "path": "a", "content": "1", "idempotency_key": "k" }).to_string();
    world.write("project/a", "0").haft(&["call", "files.write_file", &write]).exits(0);
    world.haft(&["call", "memory.remember", r#"{"text": "Invoices go to billing."}"#]).exits(0);
    world.haft(&["run", "w"]).exits(0);
    let before = world.audit();

    world.write("project/a", "2");
    for call in [["files.write_file", &write], ["memory.remember", r#"{"text": "Later."}"#]] {
        Ran::from(a_year_ahead(&world, &["call"]).args(call).output().unwrap()).exits(0);
    }
    assert_eq!(world.read("project/a"), "2", "the key was forgotten");
    assert_eq!(world.audit()[..before.len()], before);
    assert_eq!(runs(&world, "done").len(), 1);
    let notes = world.haft(&["call", "memory.recall", r#"{"archived": true}"#]).exits(0);
    assert_contains(notes.stdout, "Invoices go to billing.");
    world.write("project/a", "1").haft(&["call", "files.undo"]).exits(0);
    assert_eq!(world.read("project/a"), "0");

    // The clock is right again, so pruning goes on as before.
    world.write("haft.toml", CONFIG.replace("values = '30d'", "audit = '1ms'"));
    world.haft(&["call", "demo.echo", r#"{"text": "last"}"#]).exits(0);
    assert!(!world.audit().contains(&before[0]));
}

#[test]
fn a_trigger_goes_on_when_the_clock_is_corrected() {
    let world = world("every = '1s'\nrole = 'clock'");
    let start = |mut command: Command| {
        Background(command.stdin(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap())
    };
    let ahead = start(a_year_ahead(&world, &["serve", "--triggers"]));
    eventually("it has ticked", || !runs(&world, "done").is_empty());
    drop(ahead);
    let before = runs(&world, "done").len();

    let _corrected = start(world.command(&["serve", "--triggers"]));
    eventually("it ticks again", || runs(&world, "done").len() >= before + 3);
    let database = rusqlite::Connection::open(world.path("state/haft.db")).unwrap();
    let since = database.query_row("SELECT since FROM triggers", [], |row| row.get::<_, i64>(0));
    assert!(since.unwrap() <= haft_types::id::now_ms(), "it would see no new event for a year");
}

#[test]
fn a_token_or_an_unlock_from_a_year_ahead_does_not_last_a_year() {
    let world = World::with_rogue("tools.bare.hidden = true\n[auth]\n[roles.all]\ntools = ['*']");
    let ahead = |args: &[&str]| Ran::from(a_year_ahead(&world, args).output().unwrap()).exits(0);
    let postdated = ahead(&["token", "--role", "all", "--subject", "ann"]).stdout;
    let token = crate::team::token(&world, "all", "ann");
    let unlock = ["unlock", "bare", "--subject", "ann", "--issuer", "haft"];
    ahead(&unlock);

    let service = Service::start(&world);
    assert_eq!(service.agent(postdated.trim()).list().status, 401);
    let is_open = || service.agent(&token).tool_names().contains(&"bare".into());
    assert!(!is_open());
    world.haft(&unlock).exits(0);
    assert!(is_open());
}
