//! A state and a lock. To keep a new version's, set `HAFT_KEEP` to its folder and run these tests.

use std::{collections::BTreeMap, fs, path::Path};

use rusqlite::types;
use serde_json::{Value, json};

use crate::{
    mail::office::Office,
    support::{Postgres, World, assert_contains, in_repository},
};

/// Nothing in it expires while anyone will run this.
const CONFIG: &str = "
[retention]
audit = '36500d'
results = '36500d'
idempotency = '36500d'
runs = '36500d'
tokens = '36500d'
undo = '36500d'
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
    let mut office = Office::new("");
    let grant = "access = ['read', 'label', 'draft']";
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
    let [kept, run, approval] =
        ["kept", "runs", "approvals"].map(|table| one(&format!("SELECT MIN(id) FROM {table}")));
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
    // Marks of the grant alone would make a note only private.
    let marks = &client.call("memory_recall", json!({ "archived": true })).0["_meta"]["haft/marks"];
    assert_eq!(*marks, json!(["private", "untrusted"]));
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
            fs::write(Path::new(&folder).join(name), bytes).unwrap();
        }
    }
    assert_opens_whole(made);
}

#[test]
fn each_released_state_and_its_lock_open_whole() {
    for folder in ["0.1.0", "schema-8", "schema-9"] {
        let folder = in_repository("tests/released").join(folder);
        assert_opens_whole(FILES.map(|name| fs::read(folder.join(name)).unwrap()));
    }
}

/// Tables whose rows a restore leaves out.
const LEFT_OUT: [&str; 4] = ["migrations", "tokens", "triggers", "trigger_events"];

/// Columns that a restore changes, so that nothing is left to happen and the rows are the new config's.
const DISARMED: [(&str, &[&str]); 5] = [
    ("approvals", &["state", "decided_at", "reason"]),
    ("keyed_calls", &["realm"]),
    ("mail_claims", &["expires_at"]),
    ("mail_drafts", &["state", "started_at", "note"]),
    ("runs", &["realm", "state", "holder", "ended_at", "expires_at", "note"]),
];

/// Every row that a query finds.
fn rows(database: &Path, sql: &str) -> Vec<Vec<types::Value>> {
    let database = rusqlite::Connection::open(database).unwrap();
    let mut statement = database.prepare(sql).unwrap();
    let columns = statement.column_count();
    let rows = statement.query_map([], |row| (0..columns).map(|at| row.get(at)).collect());
    rows.unwrap().map(Result::unwrap).collect()
}

/// For each table of a state, the query for all that a restore must keep.
fn kept_by_restore(database: &Path) -> BTreeMap<String, String> {
    let names = |sql: &str| -> Vec<String> {
        let name = |row: Vec<types::Value>| match &row[0] {
            types::Value::Text(name) => name.clone(),
            other => panic!("{other:?} is no name"),
        };
        rows(database, sql).into_iter().map(name).collect()
    };
    let mut queries = BTreeMap::new();
    for table in names("SELECT name FROM sqlite_master WHERE type = 'table'") {
        let mut columns = names(&format!("SELECT name FROM pragma_table_info('{table}')"));
        if let Some((_, changed)) = DISARMED.iter().find(|(name, _)| *name == table) {
            columns.retain(|column| !changed.contains(&column.as_str()));
        }
        queries.insert(table.clone(), format!("SELECT {} FROM {table}", columns.join(", ")));
    }
    queries.retain(|table, _| !LEFT_OUT.contains(&table.as_str()));
    queries
}

#[test]
fn each_released_state_and_backup_is_restored_whole_by_way_of_postgres() {
    let mut postgres = Postgres::start();
    for (folder, number) in [("schema-8", 8), ("schema-9", 9)] {
        let world = World::with_config("");
        let released = |name| fs::read(in_repository("tests/released").join(folder).join(name));
        for name in ["original.db", "state/haft.db"] {
            world.write(name, released("haft.db").unwrap());
        }
        world.write("old.db", released("backup.db").unwrap());
        let original = world.path("original.db");
        assert_eq!(rows(&original, "SELECT MAX(version) FROM migrations"), [[number.into()]]);
        world.haft(&["backup", "new.db"]).exits(0);

        for backup in ["old", "new"] {
            postgres.order(&format!("CREATE DATABASE {backup}{number}"));
            let url = postgres.url.replace("///postgres", &format!("///{backup}{number}"));
            world.write("haft.toml", format!("state = '{url}'"));
            world.haft(&["restore", &format!("{backup}.db")]).exits(0);
            world.haft(&["backup", &format!("{backup}-again.db")]).exits(0);
            fs::remove_dir_all(world.path("state")).unwrap();
            world.write("haft.toml", "").haft(&["restore", &format!("{backup}-again.db")]).exits(0);

            world.haft(&["audit", "verify"]).exits(0);
            let restored = world.path("state/haft.db");
            for (table, query) in kept_by_restore(&original) {
                let found = rows(&restored, &query);
                let is_whole = rows(&original, &query).iter().all(|row| found.contains(row));
                assert!(is_whole, "{folder}, {backup}: a row of `{table}` is missing");
            }
            let waiting = "SELECT id FROM mail_drafts WHERE state = 'open'
                UNION SELECT id FROM approvals WHERE state = 'pending'
                UNION SELECT id FROM runs WHERE state = 'running' UNION SELECT id FROM tokens";
            assert!(!rows(&original, waiting).is_empty() && rows(&restored, waiting).is_empty());
        }
    }
}
