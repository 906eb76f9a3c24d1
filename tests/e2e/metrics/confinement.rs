//! What a role gets from statements that don't keep to its scope and masks by themselves.

use serde_json::{Value, json};

use super::servers::Database;
use crate::support::{Client, World, assert_contains};

const TABLES: &str = "
CREATE TABLE t (id int PRIMARY KEY, region text, name text, phone text);
INSERT INTO t VALUES (1, 'north', 'Ann', '13800001111'), (2, 'south', 'Bo', '13900002222');
CREATE TABLE calls (person int, minutes int, kind int);
INSERT INTO calls VALUES (1, 5, 1), (2, 70, 1);
CREATE TABLE rates (cents int);
INSERT INTO rates VALUES (3);
CREATE VIEW plain AS SELECT id, region, name, phone FROM t;
CREATE VIEW renamed AS SELECT region, phone AS contact FROM t;
CREATE VIEW totals AS SELECT region, (SELECT count(*) FROM t) AS n FROM t";

/// Serves each statement as `q0`, `q1` and so on, for a role with a scope and a mask.
fn serve(world: &World, database: &Database, statements: &[&str]) -> Client {
    let mut config = format!("{}shared_tables = ['rates']\n", database.table());
    for (index, sql) in statements.iter().enumerate() {
        config += &format!(
            "[queries.q{index}]\ndatabase = 'd'\ndescription = ''\nsql = \"{sql}\"\nscope = ['region']\n\
             writes = {}\n",
            !sql.starts_with("SELECT") && !sql.starts_with("WITH")
        );
        if sql.contains(":region") {
            config += "params.region = { type = 'string' }\n";
        }
    }
    config += "[plugins.sql]\nsource = 'builtin:sql'\nprefix = ''\n\
               grants.queries = { queries = ['*'], access = ['read', 'write'] }\n\
               [roles.north]\ntools = ['*']\nscope = { region = ['north'] }\nmasks = { phone = 'phone' }";
    world.write("haft.toml", config).serve(&["--role", "north"])
}

fn arguments(sql: &str) -> Value {
    if sql.contains(":region") { json!({ "region": "north" }) } else { json!({}) }
}

#[test]
fn each_table_is_narrowed_and_masked_wherever_it_is_read() {
    let statements = [
        ("SELECT name AS v FROM t WHERE :scope UNION SELECT name FROM t", json!("Ann")),
        ("SELECT (SELECT max(name) FROM t) AS v FROM t WHERE :scope", json!("Ann")),
        ("SELECT name AS v FROM t LEFT JOIN (SELECT 1 AS one) u ON :scope", json!("Ann")),
        ("SELECT name AS v FROM t WHERE region = :region OR name = 'Bo'", json!("Ann")),
        (
            "WITH w(a, region, c, v) AS (SELECT * FROM t) SELECT v FROM w WHERE :scope",
            json!("138****1111"),
        ),
        ("SELECT phone AS v FROM plain WHERE :scope", json!("138****1111")),
        (
            "SELECT sum(minutes * cents) AS v FROM calls LEFT JOIN t ON id = person, rates WHERE :scope",
            json!(15),
        ),
        (
            "SELECT v FROM t JOIN (SELECT person, sum(minutes) AS v FROM calls GROUP BY 1) c ON \
             c.person = t.id WHERE :scope",
            json!(5),
        ),
        (
            "SELECT minutes AS v FROM t JOIN (SELECT *, row_number() OVER (PARTITION BY person ORDER \
             BY minutes) AS n FROM calls) c ON person = id AND n = 1 WHERE :scope",
            json!(5),
        ),
        (
            "SELECT b.minutes AS v FROM t JOIN calls a ON a.person = id JOIN calls b ON b.person = \
             a.person AND b.kind = a.kind WHERE :scope",
            json!(5),
        ),
        (
            "SELECT minutes AS v FROM calls WHERE person IN (SELECT max(id) FROM t WHERE :scope)",
            json!(5),
        ),
        (
            "SELECT minutes AS v FROM calls WHERE EXISTS (SELECT 1 FROM t WHERE id = person AND :scope)",
            json!(5),
        ),
        (
            "SELECT minutes AS v FROM t JOIN calls ON CAST(person AS decimal) = id WHERE :scope",
            json!(5),
        ),
        ("SELECT name AS v FROM t WHERE :scope AND id IN (SELECT person FROM calls)", json!("Ann")),
        (
            "SELECT v FROM (SELECT min(region) AS region, max(name) AS v FROM t) m WHERE :scope",
            json!("Ann"),
        ),
    ];
    for (world, database) in Database::each() {
        database.execute(TABLES);
        let mut client = serve(&world, &database, &statements.each_ref().map(|(sql, _)| *sql));
        for (index, (sql, value)) in statements.iter().enumerate() {
            let rows = client.call(&format!("q{index}"), arguments(sql)).ok()["rows"].take();
            assert_eq!(rows, json!([{ "v": value }]), "{sql} in {}", database.url());
        }
    }
}

#[test]
fn what_cannot_be_shown_safe_is_denied_with_its_fix() {
    for (world, database) in Database::each() {
        database.execute(TABLES);
        let catalog = database.pick(["sqlite_schema", "pg_stats", "information_schema.tables"]);
        let statistics =
            format!("SELECT (SELECT count(*) FROM {catalog}) AS n FROM t WHERE :scope");
        let mut statements = vec![
            ("SELECT contact FROM renamed WHERE :scope", "[views.NAME]"),
            ("SELECT n FROM totals WHERE :scope", "[views.NAME]"),
            ("SELECT minutes FROM calls, t WHERE :scope", "`shared_tables`"),
            ("SELECT minutes FROM calls LEFT JOIN t ON id = person AND :scope", "`shared_tables`"),
            ("SELECT name FROM t WHERE :scope AND phone > '1385'", "which is masked"),
            ("SELECT name FROM t WHERE :scope ORDER BY phone LIMIT 1", "which is masked"),
            (&statistics, "the database's own account"),
            ("UPDATE t SET region = 'south' WHERE :scope", "outside your scope"),
            ("UPDATE t SET name = phone WHERE :scope", "which is masked"),
        ];
        if let Database::Postgres(_) = database {
            database.execute(
                "CREATE FUNCTION peek() RETURNS text AS 'SELECT max(name) FROM t' LANGUAGE sql",
            );
            statements.push(("SELECT peek() FROM t WHERE :scope", "calls `peek`"));
            statements
                .push(("SELECT table_to_xml('t', true, true, '') FROM t WHERE :scope", "calls"));
        }
        let all: Vec<_> = statements.iter().map(|(sql, _)| *sql).collect();
        let mut client = serve(&world, &database, &all);
        for (index, (sql, advice)) in statements.iter().enumerate() {
            assert_contains(
                client.call(&format!("q{index}"), arguments(sql)).fails("denied"),
                advice,
            );
        }
        assert_contains(
            world.haft(&["check"]).exits(0).stdout,
            "`q0` reads the database's own view",
        );
    }
}

#[test]
fn a_table_without_the_scope_is_read_only_through_the_rows_in_scope() {
    let joined = [
        "calls ON person * 0 = id * 0",
        "calls ON person = id + 1",
        "calls a ON a.person = id JOIN calls b ON b.kind = a.kind",
        "calls a ON a.person = id JOIN rates ON cents = a.kind JOIN calls b ON b.kind = cents",
        "(SELECT a.person, b.minutes FROM calls a, calls b) c ON person = id",
        "(SELECT a.person, b.minutes FROM calls a JOIN calls b USING (kind)) c ON person = id",
        "(SELECT person, sum(minutes) OVER () AS minutes FROM calls) c ON person = id",
        "(SELECT min(person) AS person, sum(minutes) AS minutes FROM calls) c ON person = id",
        "(SELECT * FROM calls ORDER BY minutes DESC LIMIT 1) c ON person = id",
        "rates ON id + 1 IN (SELECT person FROM calls)",
        "rates ON cents IN (SELECT minutes FROM calls)",
    ];
    let others = [
        "calls WHERE EXISTS (SELECT count(*) FROM t WHERE id = person AND :scope)",
        "calls WHERE person IN (SELECT id FROM t WHERE :scope UNION SELECT 2)",
        "calls JOIN (SELECT count(*) AS n FROM t WHERE :scope) c ON n = kind",
        "t, calls a WHERE :scope AND person IN (SELECT person FROM calls WHERE person = a.person)",
    ];
    let sources = (joined.iter().map(|rest| format!("t JOIN {rest} WHERE :scope")))
        .chain(others.map(String::from));
    let statements: Vec<_> = sources.map(|rest| format!("SELECT count(*) FROM {rest}")).collect();
    for (world, database) in Database::each() {
        database.execute(TABLES);
        let all: Vec<_> = statements.iter().map(String::as_str).collect();
        let mut client = serve(&world, &database, &all);
        for (index, sql) in all.iter().enumerate() {
            let outcome = client.call(&format!("q{index}"), json!({}));
            assert_eq!(outcome.code(), "denied", "{sql}\n{}", outcome.text());
            assert_contains(outcome.text(), "`shared_tables`");
        }
    }
}

#[test]
fn what_only_a_real_table_allows_works_under_a_scope() {
    for (world, database) in Database::each() {
        database.execute(TABLES);
        let schema = database.pick(["main", "public", "test"]);
        let full_name =
            format!("SELECT {schema}.t.* FROM {schema}.t WHERE :scope AND {schema}.t.id > 0");
        let statements = [
            full_name.as_str(),
            "SELECT t.* FROM t JOIN calls ON person = id WHERE :scope GROUP BY t.id",
            "SELECT id, lower(region) AS region, name, phone FROM t WHERE :scope GROUP BY 1",
            database.pick([
                "SELECT * FROM t WHERE :scope AND rowid = 1 ORDER BY t.rowid",
                "SELECT * FROM t WHERE :scope GROUP BY id HAVING max(name) = name",
                "SELECT * FROM t WHERE :scope",
            ]),
        ];
        let mut client = serve(&world, &database, &statements);
        for (index, sql) in statements.iter().enumerate() {
            assert_eq!(
                client.call(&format!("q{index}"), json!({})).ok()["rows"],
                json!([{ "id": 1, "region": "north", "name": "Ann", "phone": "138****1111" }]),
                "{sql} in {}",
                database.url()
            );
        }
    }
}

#[test]
fn each_database_masks_within_text_and_leaves_the_rest() {
    for (world, database) in Database::each() {
        database.execute(
            "CREATE TABLE notes (id int, note text);
             INSERT INTO notes VALUES (1, 'call 13800001111'), (2, 'ann.lee@corp.test or 13800001111, at 9'),
               (3, 'order 1234567 on 2026-01-15'), (4, ''), (5, NULL)",
        );
        let config = database.table()
            + "[queries.notes]\ndatabase = 'd'\ndescription = ''\nsql = 'SELECT note FROM notes ORDER BY id'\n\
               [plugins.sql]\nsource = 'builtin:sql'\nprefix = ''\n\
               grants.queries = { queries = ['*'], masks = { '*' = ['phone', 'email'] } }";
        let rows =
            world.write("haft.toml", config).serve(&[]).call("notes", json!({})).ok()["rows"]
                .take();
        let notes: Vec<_> = rows.as_array().unwrap().iter().map(|row| &row["note"]).collect();
        let phone = database.pick(["138****1111", "138****1111", "***"]);
        let email = database.pick(["a***@corp.test", "a***@corp.test", "***"]);
        let both = format!("{email} or {phone}, at 9");
        let expected =
            json!([format!("call {phone}"), both, "order 1234567 on 2026-01-15", "", null]);
        assert_eq!(json!(notes), expected, "{}", database.url());
    }
}

#[test]
fn a_column_that_is_generated_from_a_masked_one_is_hidden() {
    for (world, database) in Database::each() {
        database.execute(
            "CREATE TABLE rates (cents int);
             CREATE TABLE t (region text, phone text,
               middle text GENERATED ALWAYS AS (substr(phone, 4, 4)) STORED,
               area text GENERATED ALWAYS AS (upper(region)) STORED);
             INSERT INTO t (region, phone) VALUES ('north', '13856781111');
             CREATE VIEW shown AS SELECT region, middle FROM t",
        );
        let statements = [
            "SELECT middle, area FROM t WHERE :scope",
            "SELECT area FROM t WHERE :scope AND middle = '5678'",
            "SELECT middle FROM shown WHERE :scope",
        ];
        let mut client = serve(&world, &database, &statements);
        let rows = client.call("q0", json!({})).ok()["rows"].take();
        assert_eq!(rows, json!([{ "middle": "***", "area": "NORTH" }]), "{}", database.url());
        assert_contains(client.call("q1", json!({})).fails("denied"), "which is masked");
        assert_contains(client.call("q2", json!({})).fails("denied"), "[views.NAME]");
    }
}

#[test]
fn a_whole_row_has_its_masks() {
    let world = World::new();
    let database = Database::postgres();
    database.execute(TABLES);
    let statements = [
        "SELECT row_to_json(t) AS v FROM t WHERE :scope",
        "SELECT t::text AS v FROM t WHERE :scope",
        "SELECT to_jsonb(p.*) ->> 'phone' AS v FROM t p WHERE :scope",
        "SELECT d AS v FROM t AS p(a, region, c, d) WHERE :scope",
    ];
    let mut client = serve(&world, &database, &statements);
    for index in 0..statements.len() {
        let rows = client.call(&format!("q{index}"), json!({})).ok()["rows"].to_string();
        assert!(rows.contains("138****1111") && !rows.contains("Bo"), "{rows}");
    }
}

#[test]
fn a_write_changes_only_rows_in_scope() {
    let statements = [
        "UPDATE t SET name = 'Cy' WHERE region = :region OR id = 2",
        "INSERT INTO t (id, region, name) VALUES (3, :region, 'Di')",
        "DELETE FROM t WHERE :scope OR id > 0",
        "SELECT name FROM t WHERE :scope",
    ];
    for (world, database) in Database::each() {
        database.execute(TABLES);
        let mut client = serve(&world, &database, &statements);
        for (index, changed) in [1, 1, 2].into_iter().enumerate() {
            let outcome = client.call(&format!("q{index}"), arguments(statements[index]));
            assert_eq!(outcome.ok()["changed"], changed);
        }
        assert_eq!(world.serve(&[]).call("q3", json!({})).ok()["rows"], json!([{ "name": "Bo" }]));
    }
}
