//! Writing definitions, by hand and with `haft init --from`.

use serde_json::json;

use super::{PLUGIN, metric, question, servers::Database, with_csv};
use crate::support::{World, assert_contains};

#[test]
fn a_wrong_definition_stops_haft_and_says_how_to_write_it() {
    let statement = |keys: &str| format!("[queries.q]\ndatabase = 'd'\ndescription = ''\n{keys}\n");
    for (definition, advice) in [
        (metric("a", "sum = 'x'\navg = 'x'"), "exactly one of `sum`"),
        (metric("a", "sum = 'x'\ntimezone = 'CEST'"), "time zone isn't known"),
        (metric("a", "sum = 'x'\nwhere = '1) OR (1'"), "brackets in pairs"),
        (metric("a", "count_distinct = 'x'\nrollup = []"), "don't add up"),
        (metric("a", "sum = 'x'\ndimensions = ['value']"), "Rename the dimension"),
        (metric("a", "sum = 'x'\nstep = '1m'"), "`step` has no use"),
        (metric("a", "sum = 'x'") + "[metrics.r]\nratio = ['a', 'b']\n", "`b` is not a metric"),
        ("[databases.p]\nurl = 'postgres://u:hunter2@localhost/d'\n".into(), "Make it a secret"),
        (statement("sql = 'DELETE FROM t'"), "`writes = true`"),
        (statement("sql = 'SELECT 1 FROM t WHERE'"), "can't read its SQL"),
        (metric("a", "percentile = { of = 'x', at = 0.95 }"), "in percent"),
        (metric("a", "sum = 'x'\nfiscal_year_start = 13"), "a month's number"),
        (metric("a", "sum = 'x'") + "[metrics.f]\nformula = 'a - b'\n", "`b` is not a metric"),
        (statement("sql = 'SELECT :a'"), ":a is not declared"),
        (statement("sql = 'SELECT 1'\nscope = ['region']"), "the condition :scope"),
    ] {
        let said = with_csv("", &definition, "").haft(&["tools"]).exits(2).stderr;
        assert_contains(&said, advice);
        assert!(!said.contains("hunter2"));
    }
    let world = with_csv(
        "at,n\n2026-01-05,1\n",
        &(metric("good", "sum = 'n'") + &metric("bad", "sum = 'm'")),
        "",
    );
    let said = world.haft(&["check"]).exits(1).stdout;
    assert!(
        said.contains("1 rows, from 2026-01-05") && said.contains("`t` has no column `m`"),
        "{said}"
    );
}

#[test]
fn included_definitions_cannot_be_changed_by_a_tool_or_grant_anything() {
    let files = "[plugins.files]\nsource = 'builtin:files'\ngrants.workspace = { dir = '.', \
                 access = ['read', 'write'] }";
    let world = World::with_config(&format!("include = ['more']\n{PLUGIN}{files}"));
    world.write("more/a.toml", "");
    for path in ["more/a.toml", "more/b.toml"] {
        world
            .serve(&[])
            .call("files_write_file", json!({ "path": path, "content": "" }))
            .fails("denied");
    }
    world.write("more/a.toml", files);
    assert_contains(world.haft(&["tools"]).exits(2).stderr, "a.toml:1:2: unknown key `plugins`");
}

#[test]
fn init_drafts_metrics_that_work_from_a_file_or_a_database() {
    let total = |world: &World, name| {
        world.haft(&["check"]).exits(0);
        let config = world.read("haft.toml");
        assert!(
            config.contains("dimensions = [\"region\"]")
                && config.contains("phone = \"phone\"")
                && !config.contains("order_id"),
            "{config}"
        );
        world.serve(&[]).call("metrics_query", question(name, json!({}))).ok()["total"].take()
    };
    let world = World::new();
    world.write(
        "My Orders.csv",
        "Order ID;Day;Region;Phone;Amount\n1;25.01.2026;north;13812345678;1,5\n2;26.01.2026;north;\
         13812345679;2\n",
    );
    world.haft(&["init", "--from", "My Orders.csv"]).exits(0);
    assert_eq!(total(&world, "amount"), 3.5);
    assert_contains(
        world.haft(&["init", "--from", "My Orders.csv"]).exits(2).stdout,
        "[metrics.amount]",
    );
    assert_contains(
        world.haft(&["init", "--from", "missing.csv"]).exits(1).stderr,
        "`missing.csv` can't be imported",
    );

    for (world, database) in Database::each() {
        database.execute(
            "CREATE TABLE orders (order_id int, created timestamp NULL, region text, phone text, \
             amount numeric(9, 2)); CREATE TABLE lookup (a int);
             INSERT INTO orders VALUES (1, '2026-01-25 10:00:00', 'north', '13812345678', 1.5), \
             (2, '2026-01-26 10:00:00', 'north', NULL, 2)",
        );
        world.haft(&["init", "--from", &database.url()]).exits(0);
        assert_eq!(total(&world, "orders_amount"), 3.5);
    }
}
