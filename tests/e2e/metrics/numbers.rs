//! Data that invites a wrong number gives the right one, or a refusal.

use serde_json::{Value, json};

use super::{PLUGIN, metric, question, servers::Database, with_csv};
use crate::support::{Outcome, World, assert_contains};

fn ask(csv: &str, keys: &str, more: Value) -> Outcome {
    with_csv(csv, &metric("m", keys), "").serve(&[]).call("query", question("m", more))
}

#[test]
fn division_keeps_its_fraction_in_metrics_views_and_statements() {
    for (world, database) in Database::each() {
        database.execute(
            "CREATE TABLE t (at date, cents int, qty int);
             INSERT INTO t VALUES ('2026-01-25', 1999, 2), ('2026-01-27', 250, 4)",
        );
        let rest = "[views.v]\ndatabase = 'd'\nsql = 'SELECT at, cents / qty AS apiece FROM t'\n\
                    [queries.half]\ndatabase = 'd'\ndescription = ''\n\
                    sql = 'SELECT sum(cents) / count(*) AS mean FROM t'\n\
                    [plugins.sql]\nsource = 'builtin:sql'\ngrants.queries = { queries = ['*'] }\n";
        let metrics = [
            metric("direct", "sum = 'cents / 100'"),
            metric("viewed", "sum = 'apiece'").replace("'t'", "'v'"),
            metric("picked", "count = '*'\nwhere = 'cents / 100 > 19.5'"),
        ];
        world.write("haft.toml", format!("{}{}{rest}{PLUGIN}", database.table(), metrics.concat()));
        let mut client = world.serve(&[]);
        for (name, total) in [("direct", 22.49), ("viewed", 1062.0), ("picked", 1.0)] {
            assert_eq!(client.call("query", question(name, json!({}))).ok()["total"], total);
        }
        assert_eq!(client.call("sql_half", json!({})).ok()["rows"], json!([{ "mean": 1124.5 }]));
    }
}

#[test]
fn text_in_arithmetic_is_converted_or_refused() {
    let csv = "at,price,qty,paid,size\n2026-01-25,\"1,200.00 kr\",2,TRUE,5 kg\n\
               2026-01-27,30.50 kr,1,FALSE,large\n";
    for (keys, total) in [
        ("sum = 'price * qty'", 2430.5),
        ("sum = 'CASE WHEN paid THEN qty ELSE 0 END'", 2.0),
        ("sum = 'qty'\nwhere = 'paid = TRUE'", 2.0),
        ("sum = 'qty'\nwhere = 'NOT paid'", 1.0),
        ("sum = 'paid'", 1.0),
    ] {
        assert_eq!(ask(csv, keys, json!({})).ok()["total"], total, "{keys}");
    }
    ask(csv, "sum = 'size * qty'", json!({})).fails("failed");

    for (world, database) in Database::each() {
        database.execute(
            "CREATE TABLE t (at date, price text); INSERT INTO t VALUES ('2026-01-25', '1,200.00')",
        );
        let metrics = metric("bare", "sum = 'price'") + &metric("twice", "sum = 'price * 2'");
        world.write("haft.toml", format!("{}{metrics}{PLUGIN}", database.table()));
        let mut client = world.serve(&[]);
        for name in ["bare", "twice"] {
            client.call("query", question(name, json!({}))).fails("failed");
        }
    }
}

#[test]
fn totals_are_left_out_and_counted_but_a_firm_called_total_is_not() {
    let csv = "at,region,product,amount\n2026-01-25,north,a,10\n2026-01-25,north,b,20\n\
               2026-01-25,Subtotal,,30\n2026-01-27,south,a,5\n2026-01-27,Subtotal,,5\n";
    let answer = ask(csv, "sum = 'amount'", json!({})).ok();
    assert_eq!(answer["total"], 35);
    assert_eq!(answer["quality"]["skipped_rows"], 2);

    // One of its rows happens to have the sum of the two before it.
    let fuel = "at,brand,amount\n2026-01-25,Shell,1\n2026-01-25,Esso,2\n2026-01-26,Total,3\n\
                2026-01-26,Total,10\n2026-01-27,Total,9\n2026-01-27,Total Energies,5\n";
    assert_eq!(ask(fuel, "sum = 'amount'", json!({})).ok()["total"], 30);
}

#[test]
fn a_code_keeps_its_spelling() {
    let csv = "at,build,amount\n2026-01-25,1.1,10\n2026-01-25,1.10,20\n2026-01-27,2.0,5\n";
    let answer =
        ask(csv, "sum = 'amount'\ndimensions = ['build']", json!({ "group_by": ["build"] }));
    assert_eq!(
        answer.ok()["rows"],
        json!([
            { "build": "1.10", "value": 20 }, { "build": "1.1", "value": 10 }, { "build": "2.0", "value": 5 },
        ])
    );
}

#[test]
fn years_and_months_are_times() {
    for times in [
        ["2023", "2024", "2026"],
        ["202301", "202412", "202601"],
        ["Jan-23", "Dec-24", "Mar-26"],
        ["2023-01", "2024-12", "2026-03"],
    ] {
        let csv = format!("at,n\n{},1\n{},2\n{},4\n", times[0], times[1], times[2]);
        let answer = ask(&csv, "sum = 'n'", json!({ "from": "2023", "grain": "year" })).ok();
        assert_eq!(answer["total"], 7, "{csv}");
        assert_eq!(answer["rows"][2], json!({ "period": "2026-01-01", "value": 4 }));
    }
    let world = with_csv("at,n\nsoon,1\n", &metric("m", "sum = 'n'"), "");
    assert_contains(world.haft(&["check"]).exits(1).stdout, "time");
}

#[test]
fn the_setting_that_a_refusal_names_settles_it() {
    for (csv, setting, keys, total) in [
        ("26-01-25,1\n26-01-26,2\n26-01-27,4", "dates = 'year-first'", "", 7),
        ("25.01.2026,1.234 €\n26.01.2026,950 €\n27.01.2026,12.500 €", "decimal = ','", "", 14_684),
        (
            "2026-01-25,$100.00\n2026-01-26,€70.00\n2026-01-27,\"¥10,000\"",
            "currencies = 'split'",
            "where = \"n_currency = '€'\"",
            70,
        ),
    ] {
        let world =
            with_csv(&format!("at,n\n{csv}\n"), &metric("m", &format!("sum = 'n'\n{keys}")), "");
        let refusal = world.serve(&[]).call("query", question("m", json!({}))).fails("failed");
        assert_contains(refusal, setting.split('\'').next().unwrap());
        let table = format!("{{ file = 't.csv', {setting} }}");
        world.write("haft.toml", world.read("haft.toml").replace("'t.csv'", &table));
        assert_eq!(world.serve(&[]).call("query", question("m", json!({}))).ok()["total"], total);
    }
}

#[test]
fn a_rollup_and_a_filter_that_misses_have_their_caveats() {
    let csv = "at,region,n\n2026-01-25,north,10\n,north,500\n,south,1\n2026-01-27,north,20\n\
               2026-01-27,South,1\n";
    let world =
        with_csv(csv, &metric("m", "sum = 'n'\ndimensions = ['region']\nrollup = ['region']"), "");
    world.haft(&["check"]).exits(0);
    let asked = question("m", json!({ "filters": { "region": ["north", "SOUTH"] } }));
    let answer = world.serve(&[]).call("query", asked).ok();
    assert_eq!(answer["quality"]["rollup"], true);
    assert_eq!(answer["quality"]["ok"], false);
    for part in ["m (sum)", ": 30.", "1 row", "`SOUTH` matches nothing", "there is `South`"] {
        assert_contains(answer["summary"].as_str().unwrap(), part);
    }
}

#[test]
fn a_draft_adds_up_only_what_adds_up() {
    let world = World::new();
    world.write(
        "data.csv",
        "date,ordernumber,postcode,temperature,unit price,ext price,balance,invoice\n\
         2026-01-25,1001,10115,4,50.25,100.50,900,7\n2026-01-27,1002,20095,8,200.50,200.50,700,8\n",
    );
    world.haft(&["init", "--from", "data.csv"]).exits(0);
    let mut client = world.serve(&[]);
    let mut ask = |name| client.call("metrics_query", question(name, json!({})));
    for (name, total) in
        [("ext_price", 301.0), ("unit_price", 125.375), ("temperature", 6.0), ("balance", 700.0)]
    {
        assert_eq!(ask(name).ok()["total"], total, "{name}");
    }
    for name in ["ordernumber", "postcode", "invoice"] {
        ask(name).fails("denied");
    }
}
