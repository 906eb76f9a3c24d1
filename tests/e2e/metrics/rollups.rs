//! The cache and rollups never change an answer, unless the operator allows it and the answer says so.

use serde_json::{Value, json};

use super::{PLUGIN, metric, question, servers::Database};
use crate::support::{Client, World, eventually};

const TABLE: &str = "CREATE TABLE t (at timestamptz, region text, kind text, n int);
    INSERT INTO t VALUES ('2026-01-05T01:00:00Z', 'north', 'a', 1), ('2026-01-05T20:00:00Z', \
                     'north', 'b', 2)";
const LATE: &str = "INSERT INTO t VALUES ('2026-01-05T02:00:00Z', 'north', 'a', 10)";

/// MariaDB has another name for the type, and takes a time without its zone.
fn execute(database: &Database, sql: &str) {
    let in_mariadb = sql.replace("timestamptz", "timestamp NULL").replace("Z'", "'");
    database.execute(database.pick([sql, sql, &in_mariadb]));
}

/// Those that can tell whether they have been written to, which MariaDB can't.
fn with_versions() -> [(World, Database); 2] {
    let world = World::new();
    let sqlite = Database::sqlite(&world);
    [(world, sqlite), (World::new(), Database::postgres())]
}

fn start(world: &World, database: &Database, keys: &str, rollup: &str) -> Client {
    execute(database, TABLE);
    world.write(
        "haft.toml",
        format!(
            "{}{keys}\n{}{PLUGIN}",
            database.table(),
            metric("n", &format!("dimensions = ['region', 'kind']\nsum = 'n'\n{rollup}"))
        ),
    );
    world.haft(&["check"]).exits(0);
    world.serve(&[])
}

/// The total, whether it is from a rollup, and whether it may be out of date.
#[track_caller]
fn ask(client: &mut Client, more: Value) -> (i64, bool, bool) {
    let answer = client.call("query", question("n", more)).ok();
    (
        answer["total"].as_i64().unwrap(),
        answer["quality"]["rollup"] == true,
        answer["quality"]["as_of"].is_string(),
    )
}

#[test]
fn a_rollup_is_used_only_where_it_gives_the_same_answer() {
    for (world, database) in with_versions() {
        let client = &mut start(&world, &database, "", "rollup = ['region']");
        assert_eq!(
            ask(client, json!({ "grain": "week", "group_by": ["region"] })),
            (3, true, false)
        );
        assert_eq!(ask(client, json!({ "filters": { "kind": ["a"] } })), (1, false, false));
        assert_eq!(ask(client, json!({ "from": "2026-01-05T12:00:00Z" })), (2, false, false));
        execute(&database, LATE);
        assert_eq!(
            ask(client, json!({ "grain": "week", "group_by": ["region"] })),
            (13, false, false)
        );
        let mut day = 0;
        eventually("it is built again", || {
            day += 1;
            ask(client, json!({ "from": format!("now-{}d/d", 5000 + day) })) == (13, true, false)
        });
    }
}

#[test]
fn settled_days_come_from_the_rollup_and_recent_ones_from_the_source() {
    for (world, database) in Database::each() {
        let client = &mut start(&world, &database, "settled_after = '2d'", "rollup = []");
        execute(
            &database,
            &format!("INSERT INTO t VALUES ('{}', 'north', 'a', 100)", jiff::Timestamp::now()),
        );
        assert_eq!(ask(client, json!({ "to": "now+1d" })), (103, true, true));
    }
}

#[test]
fn the_cache_outlives_a_write_only_if_the_operator_says_so() {
    for (keys, expected) in [("", (13, false, false)), ("cache = '1h'", (3, false, true))] {
        for (world, database) in Database::each() {
            let client = &mut start(&world, &database, keys, "");
            assert_eq!(ask(client, json!({})), (3, false, false));
            execute(&database, LATE);
            assert_eq!(ask(client, json!({})), expected);
        }
    }
}

#[test]
fn an_unchanged_source_is_not_asked_twice() {
    for (world, database) in with_versions() {
        database.execute("CREATE TABLE t (at date); INSERT INTO t VALUES ('2026-01-05')");
        world.write(
            "haft.toml",
            format!("{}{}{PLUGIN}", database.table(), metric("n", "max = 'random()'")),
        );
        let mut client = world.serve(&[]);
        let [first, second] =
            [(), ()].map(|()| client.call("query", question("n", json!({}))).ok()["total"].take());
        assert_eq!(first, second);
    }
}
