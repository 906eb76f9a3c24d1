//! Comparisons, rankings, running totals, balances and conditions.

use serde_json::{Value, json};

use super::{PLUGIN, metric, question, servers::Database, with_csv};
use crate::support::assert_contains;

/// One field of each row.
fn column(answer: &Value, field: &str) -> Value {
    answer["rows"].as_array().unwrap().iter().map(|row| row[field].clone()).collect()
}

#[test]
fn each_row_is_compared_with_the_period_that_it_names() {
    let csv = "at,n\n2023-02-28,10\n2023-03-01,20\n2023-03-02,30\n2024-01-10,4\n2024-02-01,5\n\
               2024-02-28,10\n2024-02-29,99\n2024-03-01,20\n2024-03-02,30\n";
    let world = with_csv(csv, &metric("m", "sum = 'n'"), "");
    let mut client = world.serve(&[]);
    let mut ask = |from, to, grain: Option<&str>, compare| {
        let asked =
            json!({ "metric": "m", "from": from, "to": to, "grain": grain, "compare": compare });
        client.call("query", asked).ok()
    };
    let days = ask("2024-02-28", "2024-03-03", Some("day"), "previous_year");
    assert_eq!(column(&days, "previous"), json!([10, null, 20, 30]));
    assert_eq!(
        column(&days, "previous_period"),
        json!(["2023-02-28", null, "2023-03-01", "2023-03-02"])
    );

    let months = ask("2024-02", "2024-04", Some("month"), "previous_row");
    assert_eq!(column(&months, "previous"), json!([4, 114]));
    assert_eq!(column(&months, "previous_period"), json!(["2024-01-01", "2024-02-01"]));

    let so_far = ask("2024-03-01", "2024-03-03", None, "previous_month");
    assert_eq!(
        so_far["compare"],
        json!({ "from": "2024-02-01", "to": "2024-02-03", "total": 5.0, "change": 900.0 })
    );
}

#[test]
fn the_top_ten_by_growth_take_one_call() {
    let rows: String = (1..=300)
        .map(|shop| format!("2025-06-01,s{shop},100\n2026-06-01,s{shop},{}\n", shop * 11 % 301))
        .collect();
    let world = with_csv(
        &format!("at,shop,n\n{rows}"),
        &metric("m", "sum = 'n'\ndimensions = ['shop']"),
        "",
    );
    let mut client = world.serve(&[]);
    for (order, expected) in [("change", [200, 199]), ("-change", [-99, -98])] {
        let more = json!({ "group_by": ["shop"], "compare": "previous_year", "order_by": order, "limit": 2 });
        let answer = client.call("query", question("m", more)).ok();
        assert_eq!(column(&answer, "change"), json!(expected));
        assert_contains(answer["summary"].as_str().unwrap(), "keeps 2 of 300 rows");
    }
    let unpaired = client.call("query", question("m", json!({ "order_by": "change" })));
    assert_contains(unpaired.fails("invalid_arguments"), "`compare`");
}

#[test]
fn a_fiscal_year_has_its_own_quarters_and_running_totals() {
    let csv = "at,n\n2026-01-15,1\n2026-02-15,2\n2026-04-30,4\n2026-05-01,8\n";
    let metrics = metric("m", "sum = 'n'\nfiscal_year_start = 2") + &metric("most", "max = 'n'");
    let world = with_csv(csv, &metrics, "");
    let mut client = world.serve(&[]);
    let running = json!({ "grain": "quarter", "running_total": true });
    let quarters = client.call("query", question("m", running.clone())).ok();
    assert_eq!(column(&quarters, "period"), json!(["2025-11-01", "2026-02-01", "2026-05-01"]));
    assert_eq!(column(&quarters, "running_total"), json!([1, 7, 15]));
    let years = client.call("query", question("m", json!({ "grain": "year" }))).ok();
    assert_eq!(column(&years, "value"), json!([1, 14]));
    client.call("query", question("most", running)).fails("invalid_arguments");
}

#[test]
fn a_balance_adds_up_over_accounts_and_not_over_time() {
    for (world, database) in Database::each() {
        database.execute(
            "CREATE TABLE t (at date, line int, account text, balance int);
             INSERT INTO t VALUES ('2026-01-05', 1, 'a', 100), ('2026-01-20', 3, 'a', 80),
               ('2026-01-20', 2, 'a', 90), ('2026-01-07', 4, 'b', 5), ('2026-02-01', 5, 'a', 70),
               ('2026-02-09', 6, 'b', 6)",
        );
        let keys = "last = 'balance'\ndimensions = ['account']";
        let metrics = metric("held", &format!("{keys}\nsequence = 'line'")) + &metric("tied", keys);
        world.write("haft.toml", format!("{}{metrics}{PLUGIN}", database.table()));
        let mut client = world.serve(&[]);
        let months = client.call("query", question("held", json!({ "grain": "month" }))).ok();
        assert_eq!(column(&months, "value"), json!([85, 76]));
        assert_eq!(months["total"], 76);
        let tied = client.call("query", question("tied", json!({ "grain": "month" })));
        assert_contains(tied.fails("failed"), "`sequence`");
    }
}

#[test]
fn conditions_mean_the_same_everywhere_and_find_nothing_that_is_masked() {
    for (world, database) in Database::each() {
        database.execute(
            "CREATE TABLE t (at date, sku text, size int, phone text, note text, n int);
             INSERT INTO t VALUES ('2026-01-05', 'A_1', 9, '13812345678', 'ann@corp.test', 1),
               ('2026-01-05', 'AB2', 10, NULL, 'fine', 2), ('2026-01-05', 'a_3', 100, NULL, NULL, 4),
               ('2026-01-05', NULL, NULL, NULL, NULL, 8)",
        );
        let metrics = metric("m", "sum = 'n'\ndimensions = ['sku', 'size', 'phone', 'note']");
        let role = "[roles.r]\ntools = ['*']\nmasks = { phone = 'phone', '*' = ['email'] }";
        world.write("haft.toml", format!("{}{metrics}{PLUGIN}{role}", database.table()));
        let mut client = world.serve(&["--role", "r"]);
        let mut ask = |filters| client.call("query", question("m", json!({ "filters": filters })));
        for (filters, total) in [
            (json!({ "sku": { "prefix": "A_" } }), json!(1)),
            (json!({ "sku": { "not": ["AB2"] } }), json!(13)),
            (json!({ "sku": { "not": [null], "min": "AB" } }), json!(7)),
            (json!({ "size": { "min": 10, "max": 100 } }), json!(6)),
            (json!({ "note": { "prefix": "ann" } }), json!(null)),
            (json!({ "note": { "min": "ann", "max": "ano" } }), json!(null)),
        ] {
            assert_eq!(
                ask(filters.clone()).ok()["total"],
                total,
                "{filters} in {}",
                database.url()
            );
        }
        for condition in [json!({ "prefix": "1381" }), json!({ "min": 5 }), json!({ "not": ["1"] })]
        {
            assert_contains(ask(json!({ "phone": condition })).fails("denied"), "masked");
        }
    }
}
