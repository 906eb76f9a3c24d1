//! The `sql` plugin and the `queries` capability.

use serde_json::json;

use super::servers::Database;
use crate::support::{World, assert_contains};

const CONFIG: &str = r#"
[views.people]
database = "d"
sql = "SELECT * FROM t"

[queries.customers]
database = "d"
description = "Customers, by name."
sql = "SELECT name, phone AS tel, spent FROM people p WHERE :scope AND (:name IS NULL OR name = :name) AND since >= :since ORDER BY name"
params = { name = { type = "string", optional = true }, since = { type = "date", default = "2020-01-01" } }
scope = { region = "p.region" }

[queries.numbers]
database = "d"
description = "Counts."
sql = "WITH RECURSIVE r(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM r WHERE i < :most) SELECT i FROM r"
params.most = { type = "integer", max = 1000 }
max_rows = 120

[queries.by_phone]
database = "d"
description = "Who has this number."
sql = "SELECT name FROM t WHERE :scope AND phone LIKE :start || '%'"
params.start = { type = "string" }
scope = ["region"]

[queries.add]
database = "d"
description = "Adds a customer."
sql = "INSERT INTO t (name, region, since) VALUES (:name, :region, '2026-01-01')"
params = { name = { type = "string" }, region = { type = "enum", values = ["north", "south"] } }
scope = ["region"]
writes = true

[queries.sneaky]
database = "d"
description = "Not marked as writing."
sql = "WITH one AS (SELECT 1) DELETE FROM t"

[plugins.sql]
source = "builtin:sql"
prefix = ""
grants.queries = { queries = ["*"], access = ["read", "write"] }

[plugins.reader]
source = "builtin:sql"
grants.queries = { queries = ["*"] }

[plugins.rogue]
source = "$ROGUE"
grants = { metrics = { metrics = [] }, queries = { queries = ["*"], access = ["read", "write"] } }

[roles.north]
tools = ["*"]
scope = { region = ["north"] }
masks = { phone = "phone" }
"#;

fn set_up(world: &World, database: &Database) {
    database.execute(
        "CREATE TABLE t (name text UNIQUE, region text, phone text, since date, spent numeric(9, 2));
         INSERT INTO t VALUES ('O''Neil', 'north', '13812345678', '2025-01-01', 12.50), ('Bo', \
         'south', NULL, '2026-01-01', NULL)",
    );
    // MariaDB has no WITH before a DELETE, but a sequence is written too.
    let in_mariadb = CONFIG.replace("WITH one AS (SELECT 1) DELETE FROM t", "SELECT nextval(s)");
    if let Database::Mariadb(_) = database {
        database.execute("CREATE SEQUENCE s");
    }
    let config = database.pick([CONFIG, CONFIG, &in_mariadb]);
    world.write_config("haft.toml", &format!("{}{config}", database.table()));
}

#[test]
fn each_statement_is_a_typed_tool_that_only_reads_unless_it_is_marked() {
    for (world, database) in Database::each() {
        set_up(&world, &database);
        world.haft(&["check"]).exits(0);
        let mut client = world.serve(&[]);
        let tools = client.tools();
        let hint = |name: &str| {
            tools
                .iter()
                .find(|tool| tool["name"] == name)
                .map(|tool| tool["annotations"]["readOnlyHint"] == true)
        };
        assert_eq!(
            [hint("customers"), hint("add"), hint("reader_add")],
            [Some(true), Some(false), None]
        );

        assert_eq!(
            client.call("customers", json!({ "name": "O'Neil" })).ok()["rows"],
            json!([{ "name": "O'Neil", "tel": "13812345678", "spent": 12.5 }])
        );
        assert_eq!(
            client.call("customers", json!({ "name": "' OR 1=1 --" })).ok()["rows"],
            json!([])
        );
        assert_eq!(
            client.call("customers", json!({ "since": "2026-01-01" })).ok()["rows"],
            json!([{ "name": "Bo", "tel": null, "spent": null }])
        );
        client.call("customers", json!({ "since": "2026-02-30" })).fails("invalid_arguments");
        let pages = client.pages("numbers", json!({ "most": 500 }));
        assert_eq!((pages.len(), &pages[2]["rows"][19]), (3, &json!({ "i": 120 })));
        assert_contains(pages[0]["summary"].as_str().unwrap(), "There are more");

        assert_eq!(
            client.call("add", json!({ "name": "Cy", "region": "south" })).ok()["changed"],
            1
        );
        client.call("add", json!({ "name": "Cy", "region": "south" })).fails("conflict");
        assert_contains(
            client.call("sneaky", json!({})).fails("failed").replace(['-', ' '], "").to_lowercase(),
            "readonly",
        );
        assert_eq!(client.call("customers", json!({})).ok()["summary"], "3 rows.");
    }
}

#[test]
fn scope_masks_and_types_hold_against_any_plugin() {
    for (world, database) in Database::each() {
        set_up(&world, &database);
        let mut client = world.serve(&["--role", "north"]);
        assert_eq!(
            client.call("customers", json!({})).ok()["rows"],
            json!([{ "name": "O'Neil", "tel": "138****5678", "spent": 12.5 }])
        );
        assert_contains(
            client.call("numbers", json!({ "most": 1 })).fails("denied"),
            "can't be narrowed",
        );
        assert_contains(
            client.call("by_phone", json!({ "start": "138" })).fails("denied"),
            "`phone`, which is masked",
        );
        client.call("add", json!({ "name": "Cy", "region": "south" })).fails("denied");
        client.call("add", json!({ "name": "Cy", "region": "north" })).ok();

        let mut run = |name, with| {
            client.call("rogue_analyst", json!({ "do": "statement", "name": name, "with": with }))
        };
        assert!(!run("customers", json!({})).ok().to_string().contains("1234"));
        for name in ["add", "SELECT * FROM t"] {
            run(name, json!({ "name": "Di", "region": "north" })).fails("denied");
        }
        for with in [
            json!({ "scope": "1=1" }),
            json!({ "name": ["Bo"] }),
            json!({ "since": "2020-01-01' OR '1'='1" }),
        ] {
            run("customers", with).fails("invalid_arguments");
        }
    }
}
