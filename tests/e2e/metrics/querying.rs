//! `list`, `describe`, `query` and `export`.

use serde_json::json;

use super::{PLUGIN, metric, question, servers::Database, with_csv};
use crate::support::{World, assert_contains};

const SALES: &str = "at,region,amount
2025-12-05,north,4
2025-12-06,gone,1
2026-01-05,north,10
2026-01-06,south,5.5
2026-01-08,north,
,north,99
";

fn sales(more: &str) -> World {
    with_csv(
        SALES,
        &metric(
            "sales",
            "dimensions = ['region']\nsum = 'amount'\nunit = 'EUR'\ndescription = 'Sold.'",
        ),
        more,
    )
}

#[test]
fn an_answer_says_what_is_wrong_with_it() {
    let world = sales("");
    let mut client = world.serve(&[]);
    assert_eq!(client.call("list", json!({})).ok()["metrics"][0]["description"], "Sold.");
    let described = client.call("describe", json!({ "metric": "sales" })).ok();
    assert_eq!(
        (&described["span"], &described["values"][0]["commonest"]),
        (
            &json!({ "first": "2025-12-05", "last": "2026-01-08" }),
            &json!(["north", "gone", "south"])
        )
    );

    let answer = client
        .call(
            "query",
            question("sales", json!({ "from": "2026-01-05", "to": "2026-01-15", "grain": "day" })),
        )
        .ok();
    assert_eq!(
        (&answer["total"], &answer["digest"]["max"]),
        (&json!(15.5), &json!({ "at": "2026-01-05", "value": 10.0 }))
    );
    let quality = &answer["quality"];
    assert_eq!(
        [
            &quality["missing_count"],
            &quality["missing_periods"][0],
            &quality["nulls"],
            &quality["undated"],
            &quality["stale"]
        ],
        [&json!(7), &json!("2026-01-07"), &json!(1), &json!(1), &json!(true)]
    );
    assert_contains(
        answer["summary"].as_str().unwrap(),
        "15.5 EUR. Caveat: the data is stale, and ends at 2026-01-08; 7 of 10 periods are missing",
    );

    let empty =
        client.call("query", question("sales", json!({ "from": "2024", "to": "2025" }))).ok();
    assert_contains(
        empty["summary"].as_str().unwrap(),
        "Its data runs from 2025-12-05 to 2026-01-08.",
    );
    assert_eq!((&empty["total"], &empty["rows"]), (&json!(null), &json!([])));

    world.write("t.csv", format!("at,region,amount\n{},north,1\n", jiff::Timestamp::now()));
    let today = client
        .call("query", question("sales", json!({ "from": "now-7d", "to": "now", "grain": "year" })))
        .ok();
    assert_eq!(
        (&today["total"], &today["quality"]["unfinished"], &today["quality"]["stale"]),
        (&json!(1), &json!(true), &json!(false))
    );
}

#[test]
fn a_wrong_question_is_answered_with_the_right_one() {
    let world = sales("");
    let mut client = world.serve(&[]);
    for (more, advice) in [
        (json!({ "group_by": ["regoin"] }), "Did you mean `region`?"),
        (json!({ "to": "2026-01-01" }), "`to` is not included"),
        (json!({ "from": "03/04/2026" }), "is not a time"),
        (json!({ "grain": "minute" }), "coarser `grain`"),
        (json!({ "filters": { "region": [] } }), "leave it out"),
        (json!({ "cursor": "x" }), "`cursor`"),
    ] {
        assert_contains(
            client.call("query", question("sales", more)).fails("invalid_arguments"),
            advice,
        );
    }
    assert_contains(
        client.call("query", question("sale", json!({}))).fails("denied"),
        "Did you mean `sales`?",
    );
}

#[test]
fn a_comparison_follows_the_calendar_and_keeps_groups_that_vanished() {
    let world = sales("");
    let answer = world
        .serve(&[])
        .call(
            "query",
            question(
                "sales",
                json!({ "to": "2026-02", "group_by": ["region"], "compare": "previous_period" }),
            ),
        )
        .ok();
    assert_eq!(
        answer["compare"],
        json!({ "from": "2025-12-01", "to": "2026-01-01", "total": 5.0, "change": 210.0 })
    );
    assert_eq!(
        answer["rows"][0],
        json!({ "region": "north", "value": 10, "previous": 4, "change": 150 })
    );
    assert_eq!(
        answer["rows"][2],
        json!({ "region": "gone", "value": null, "previous": 1, "change": null })
    );
}

#[test]
fn a_long_series_is_paged_and_its_digest_finds_the_shift() {
    let days = jiff::civil::date(2026, 1, 1).series(jiff::Span::new().days(1)).take(120);
    let csv: String = days
        .zip(0..)
        .map(|(day, index)| {
            format!("{day},{}\n", if index < 70 { 100 } else { 60 } + index * 7 % 5)
        })
        .collect();
    let world = with_csv(&format!("at,n\n{csv}"), &metric("n", "sum = 'n'"), "");
    let pages = world
        .serve(&[])
        .pages("query", question("n", json!({ "to": "2026-05-01", "grain": "day" })));
    assert_eq!(
        pages.iter().map(|page| page["rows"].as_array().unwrap().len()).collect::<Vec<_>>(),
        [50, 50, 20]
    );
    assert_eq!(
        pages[0]["digest"]["change_points"],
        json!([{ "at": "2026-03-12", "before": 102.0, "after": 62.0 }])
    );
    assert!(pages[0]["digest"].to_string().len() < 400 && pages[0]["quality"]["ok"] == true);
}

#[test]
fn a_changed_definition_is_pointed_out_and_a_changed_description_is_not() {
    let world = sales("");
    let changed = |from: &str, to: &str| {
        world.write("haft.toml", world.read("haft.toml").replace(from, to));
        world.serve(&[]).call("query", question("sales", json!({}))).ok()["quality"]
            ["definition_changed"]
            .is_string()
    };
    assert_eq!(
        [
            changed("", ""),
            changed("Sold.", "Sales."),
            changed("sum = 'amount'", "sum = 'amount * 2'")
        ],
        [false, false, true]
    );
}

#[test]
fn export_writes_every_row_and_no_formula() {
    let rows: String = (0..60).map(|index| format!("2026-01-05,r{index},1\n")).collect();
    let world = with_csv(
        &format!("at,region,amount\n2026-01-05,\"=1+1,\"\"北\"\"\",-2.5\n{rows}"),
        &metric("sales", "dimensions = ['region']\nsum = 'amount'"),
        "",
    );
    assert!(!world.serve(&[]).tool_names().contains(&"export".into()));
    world.write(
        "haft.toml",
        world.read("haft.toml")
            + "grants.exports = { dir = 'project', access = ['read', 'write'] }",
    );
    let mut client = world.serve(&[]);
    let arguments = question("sales", json!({ "group_by": ["region"], "path": "out.csv" }));
    assert_eq!(client.call("export", arguments.clone()).ok()["rows"], 61);
    let written = world.read("project/out.csv");
    assert!(
        written.starts_with("\u{feff}region,value\r\nr0,1\r\n")
            && written.ends_with("\"'=1+1,\"\"北\"\"\",-2.5\r\n"),
        "{written}"
    );
    client.call("export", arguments).fails("conflict");
}

#[test]
fn a_ratio_spans_sources_and_views_clean_and_join() {
    let world = World::new();
    let postgres = Database::postgres();
    postgres.execute(
        "CREATE TABLE raw (at date, shop int, \"Amount\" numeric); CREATE TABLE shops (id int, \
         region text);
         INSERT INTO shops VALUES (1, ' NORTH'), (2, 'south'); INSERT INTO raw VALUES \
         ('2026-01-05', 1, 30), ('2026-01-06', 1, -1)",
    );
    world.write("visits.csv", "at,region,visits\n2026-01-05,north,10\n2026-01-05,south,50\n");
    let views = "[views.t]\ndatabase = 'd'\nsql = 'SELECT c.*, lower(trim(region)) AS region FROM \
                 clean c JOIN shops ON shop = id'\n[views.clean]\ndatabase = 'd'\nsql = 'SELECT * \
                 FROM raw WHERE \"Amount\" > 0; -- no refunds'\n";
    let visits = "[databases.web]\ntables.t = '../visits.csv'\n[metrics.visits]\ndatabase = \
                  'web'\nfrom = 't'\ntime = 'at'\ndimensions = ['region']\nsum = 'visits'";
    world
        .write("more/a.toml", format!("[metrics.yield]\nratio = ['sales', 'visits']\n{views}"))
        .write("more/b.toml", visits);
    world.write(
        "haft.toml",
        format!(
            "include = ['more']\n{}{}{PLUGIN}",
            postgres.table(),
            metric("sales", "dimensions = ['region', 'shop']\nsum = 'amount'")
        ),
    );
    let answer =
        world.serve(&[]).call("query", question("yield", json!({ "group_by": ["region"] }))).ok();
    assert_eq!(
        (&answer["total"], &answer["rows"][1]),
        (&json!(0.5), &json!({ "region": "south", "value": 0, "numerator": 0, "denominator": 50 }))
    );
}

#[test]
fn a_slow_or_large_query_is_stopped() {
    for (world, database) in Database::each() {
        database.execute(
            "CREATE TABLE t (at date, n int); INSERT INTO t VALUES ('2026-01-05', 1), \
             ('2026-01-05', 2), ('2026-01-05', 3)",
        );
        let endless = "[views.endless]\ndatabase = 'd'\nsql = 'WITH RECURSIVE r(i) AS (SELECT 1 \
                       UNION ALL SELECT i FROM r) SELECT at FROM t, (SELECT count(*) FROM r) AS \
                       c'\n";
        let metrics = metric("n", "dimensions = ['n']\ncount = '*'")
            + &metric("slow", "count = '*'").replace("'t'", "'endless'");
        world.write(
            "haft.toml",
            format!("{}timeout = '1s'\nmax_rows = 2\n{endless}{metrics}{PLUGIN}", database.table()),
        );
        let mut client = world.serve(&[]);
        assert_contains(
            client.call("query", question("slow", json!({}))).fails("timeout"),
            "the database `d`",
        );
        assert_contains(
            client
                .call("query", question("n", json!({ "group_by": ["n"] })))
                .fails("invalid_arguments"),
            "more than 2 rows",
        );
        assert_eq!(client.call("query", question("n", json!({}))).ok()["total"], 3);
    }
}

#[test]
fn a_baseline_that_the_data_only_partly_covers_has_a_caveat() {
    let days: String = (1..=31).map(|day| format!("2026-01-{day:02},1\n")).collect();
    let world = with_csv(&format!("at,n\n{days}"), &metric("n", "sum = 'n'"), "");
    let asked = json!({ "from": "2026-01-10", "to": "2026-02-01", "compare": "previous_period" });
    assert_contains(
        world.serve(&[]).call("query", question("n", asked)).text(),
        "the data starts only at 2026-01-01",
    );
}

#[test]
fn rows_with_a_placeholder_for_a_date_are_counted_in_the_caveat() {
    for (world, database) in Database::each() {
        let endless = database.pick(["infinity", "infinity", "0000-00-00"]);
        database.execute(&format!(
            "CREATE TABLE t (at date, shop text); INSERT INTO t VALUES ('2026-01-05', 'a'), \
             ('1999-01-05', 'b'), ('0001-01-01', 'c'), ('2999-12-31', 'd'), ('{endless}', 'e'), \
             (NULL, 'f'), (NULL, 'g'), (NULL, 'h')"
        ));
        let metric = metric("n", "count = '*'\ndimensions = ['shop']");
        world.write("haft.toml", format!("{}max_rows = 2\n{metric}{PLUGIN}", database.table()));
        let answer =
            world.serve(&[]).call("query", question("n", json!({ "group_by": ["shop"] }))).ok();
        assert_eq!(
            (&answer["total"], &answer["quality"]["undated"]),
            (&json!(1), &json!(6)),
            "in {}",
            database.url()
        );
        assert_contains(answer["summary"].as_str().unwrap(), "6 rows are left out");
    }
}
