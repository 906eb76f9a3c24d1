//! A state and a lock. To keep a new version's, set `HAFT_KEEP` to its folder and run these tests.

use std::fs;

use serde_json::{Value, json};

use crate::{
    mail::office::Office,
    support::{World, assert_contains, in_repository},
};

/// Nothing in it expires while anyone will run this.
const CONFIG: &str = "
[retention]
audit = '36500d'
results = '36500d'
idempotency = '36500d'
runs = '36500d'
tokens = '36500d'
[auth]
[roles.agent]
tools = ['*']
[workflows.w]
source = 'w.toml'
[plugins]
demo = { source = 'builtin:demo', limits.result = 500 }
expr = { source = 'builtin:expr' }
files = { source = 'builtin:files', grants.workspace = { dir = 'project', access = ['read', \
                      'write'] } }
memory = { source = 'builtin:memory', grants.store = { keyvalue = 'notes', access = ['read', \
                      'write'] } }
";

const WORKFLOW: &str = "[steps.said]\ntool = 'demo.echo'\nargs.text = \
                        '你好'\n[steps.length]\nexpr = '{ \"summary\": steps.said.text + \"!\" }'";

fn keyed_write() -> Value {
    json!({ "path": "once.txt", "content": "1", "idempotency_key": "k" })
}

fn prepare(world: &World) {
    world.write("w.toml", WORKFLOW);
    fs::copy(in_repository("tests/released/1.0.0/sample.wasm"), world.path("sample.wasm")).unwrap();
}

/// Returns the state and the lock.
fn make() -> [Vec<u8>; 2] {
    let (mut office, grant) = (Office::new(""), "access = ['read', 'label', 'draft']");
    office.configure("draft_lifetime = '36500d'", grant);
    prepare(&office.world);
    office.write_config(&format!("{CONFIG}{}", office.world.read("haft.toml")));
    let draft = office.reply_to_new("a");
    office.queue(&draft);
    office.call("memory_remember", json!({ "text": "Invoices go to billing." })).ok();
    office.call("files_write_file", keyed_write()).ok();
    office.call("demo_echo", json!({ "text": "long ".repeat(400) })).ok();
    office.write_config(CONFIG);
    let world = &office.world;
    world.haft(&["run", "w"]).exits(0);
    world.haft(&["token", "--role", "agent", "--subject", "bot"]).exits(0);
    world.haft(&["add", "sample.wasm", "--yes", "--set", "greeting=hello"]).exits(0);
    let database = rusqlite::Connection::open(world.path("state/haft.db")).unwrap();
    database.execute("VACUUM INTO ?1", [world.path("kept.db").to_str()]).unwrap();
    ["kept.db", "haft.lock"].map(|name| fs::read(world.path(name)).unwrap())
}

fn assert_opens_whole([state, lock]: [Vec<u8>; 2]) {
    let world = World::with_config(&format!(
        "{CONFIG}sample = {{ source = 'sample.wasm', settings.greeting = 'hello' }}"
    ));
    prepare(world.write("state/haft.db", state).write("haft.lock", lock));
    let database = rusqlite::Connection::open(world.path("state/haft.db")).unwrap();
    let one = |sql: &str| database.query_row(sql, [], |row| row.get::<_, String>(0)).unwrap();
    let (kept, run, approval) =
        (one("SELECT id FROM kept"), one("SELECT id FROM runs"), one("SELECT id FROM approvals"));
    let records: usize = one("SELECT CAST(count(*) AS TEXT) FROM audit").parse().unwrap();
    // A config's share of the state goes by its path, which is another here.
    for table in ["runs", "keyed_calls"] {
        database
            .execute(&format!("UPDATE {table} SET realm = ?1"), [world.path("haft.toml").to_str()])
            .unwrap();
    }
    drop(database);

    let shown = |args: &[&str]| world.haft(args).exits(0).stdout;
    assert_eq!(world.audit().len(), records);
    shown(&["audit", "verify"]);
    assert_contains(shown(&["token", "list"]), "bot");
    assert_contains(shown(&["approvals"]), &approval);
    assert_contains(shown(&["approvals", &approval, "--eml"]), "It is paid.");
    assert_contains(shown(&["runs", &run, "length"]), "你好!");
    shown(&["replay", &run]);

    let mut client = world.serve(&[]);
    assert_contains(
        client.call("memory_recall", json!({ "archived": true })).text(),
        "Invoices go to billing.",
    );
    assert_contains(client.call("haft_read_result", json!({ "id": kept })).text(), "long long");
    client.call("files_write_file", keyed_write()).ok();
    assert!(!world.exists("project/once.txt"), "the key was forgotten");
    assert_eq!(client.call("sample_greet", json!({})).text(), "hello");
    fs::copy(in_repository("tests/released/1.0.0/rogue.wasm"), world.path("sample.wasm")).unwrap();
    assert_contains(world.haft(&["tools"]).stderr, "haft update");
}

const FILES: [&str; 2] = ["haft.db", "sample.lock"];

#[test]
fn the_state_and_the_lock_of_this_version_open_whole() {
    let made = make();
    if let Some(folder) = std::env::var_os("HAFT_KEEP") {
        for (name, bytes) in FILES.iter().zip(&made) {
            fs::write(std::path::Path::new(&folder).join(name), bytes).unwrap();
        }
    }
    assert_opens_whole(made);
}

#[test]
fn the_state_and_the_lock_of_0_1_0_open_whole() {
    assert_opens_whole(
        FILES.map(|name| fs::read(in_repository("tests/released/0.1.0").join(name)).unwrap()),
    );
}
