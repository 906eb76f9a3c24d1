//! Files as people really save them.

use serde_json::{Value, json};

use super::{metric, question, with_csv};
use crate::support::{Client, World, assert_contains};

const CLEAN: &str = "at,region,shop,amount\n2026-01-05,华北,007,1234.5\n2026-01-25,NA,010,-20\n";

pub(super) fn world() -> World {
    with_csv(CLEAN, &metric("sales", "dimensions = ['region', 'shop']\nsum = 'amount'"), "")
}

pub(super) fn everything() -> Value {
    question("sales", json!({ "grain": "day", "group_by": ["region", "shop"] }))
}

#[track_caller]
pub(super) fn assert_clean(client: &mut Client, what: &str) {
    let outcome = client.call("query", everything());
    let rows = json!([{ "period": "2026-01-05", "region": "华北", "shop": "007", "value": 1234.5 }, { "period": "2026-01-25", "region": "NA", "shop": "010", "value": -20 }]);
    assert_eq!(outcome.0["structuredContent"]["rows"], rows, "{what}\n{}", outcome.text());
}

pub(super) fn with_table(world: &World, table: &str) -> Client {
    world.write("other.toml", world.read("haft.toml").replace("'t.csv'", table));
    world.serve(&["--config", "other.toml"])
}

#[test]
fn each_way_of_saving_a_file_gives_the_clean_file_s_result() {
    let world = world();
    let mut client = world.serve(&[]);
    let dated = |first, second| CLEAN.replace("2026-01-05", first).replace("2026-01-25", second);
    let texts = [
        CLEAN.into(),
        CLEAN.replace("at,region,shop,amount", " AT ,Region,SHOP,Amount"),
        format!("\u{feff}{}", CLEAN.replace('\n', "\r\n")),
        CLEAN.replace('\n', "\r"),
        CLEAN.replace(',', "\t"),
        CLEAN.replace(',', ", "),
        format!("sep=;\n{}", CLEAN.replace(',', ";")),
        "at;region;shop;amount\n05.01.2026;华北;007;1.234,50 €\n25.01.2026;NA;010;-20,00 €\n"
            .into(),
        CLEAN.replace("1234.5", "\"$1,234.50\"").replace("-20", "(20.00)"),
        CLEAN.replace("1234.5", "\"1234,5\""),
        format!(
            "Sales, January\nExported by Ann,,,\n\n{}\n,,,\nTotal,,,1214.5\nAll amounts are net.\n",
            CLEAN.replace('\n', ",\n\n")
        ),
        CLEAN.replace("\n2026-01-25", "\nat,region,shop,amount\n2026-01-25"),
        CLEAN.replace("007", "\"=\"\"007\"\"\""),
        dated("1/5/2026", "1/25/2026"),
        dated("5/1/26 9:00 AM", "25/1/26 11:30 PM"),
        dated("2026年1月5日", "2026/1/25 23:59"),
        dated("05-Jan-2026", "\"Jan 25, 2026\""),
        dated("1767600000", "1769300000"),
        dated("1767600000000", "1769300000000"),
        dated("20260105", "20260125"),
        CLEAN.replace("007", "007\t").replace("010", "010\t"),
        CLEAN.replace("007", "\"007\t\"").replace("010", "\"\t010\""),
        ",at,region,,shop,amount\n0,2026-01-05,华北,x,007,1234.5\n1,2026-01-25,NA,y,010,-20\n"
            .into(),
        CLEAN.replace("\n2026-01-25", "\n2026-01-05,华北 小计,,1234.5\n2026-01-25"),
        CLEAN.replace("amount\n", "amount\n,Grand Total,,1214.5\n"),
        format!("{CLEAN}Transactions Total,,,1214.5\n"),
        format!("{CLEAN}人民币合计,,,1214.5\n"),
        format!("{CLEAN}合计金额,,,1214.5\n"),
        format!("{CLEAN},,,1214.5\n"),
    ];
    let utf16 = |text: &str| text.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>();
    let others = [
        encoding_rs::GBK.encode(CLEAN).0.into(),
        utf16(&format!("\u{feff}{}", CLEAN.replace(',', "\t"))),
        utf16(CLEAN),
    ];
    for bytes in texts.map(String::into_bytes).into_iter().chain(others) {
        world.write("t.csv", &bytes);
        assert_clean(&mut client, &String::from_utf8_lossy(&bytes));
    }
    let lines = r#"{"at": "2026-01-05T08:00:00Z", "region": "华北", "shop": "007", "amount": 1234.5}

{"amount": -20, "shop": "010", "region": "NA", "at": "2026-01-25", "more": {"tags": [1]}}"#;
    for (name, text) in [("t.csv", CLEAN), ("t.jsonl", lines)] {
        world.write(name, text);
        assert_clean(&mut with_table(&world, &format!("'{name}'")), name);
        world.run("gzip", &[&format!("../{name}")]);
        assert_clean(&mut with_table(&world, &format!("'{name}.gz'")), "packed");
    }
}

#[test]
fn what_cannot_be_told_is_named_with_its_fix() {
    let world = world();
    let mut client = world.serve(&[]);
    let days = CLEAN.replace("2026-01-05", "05/01/2026").replace("2026-01-25", "06/01/2026");
    let thousands = CLEAN.replace(',', ";").replace("1234.5", "1.234");
    for (text, advice) in [
        (
            days.clone(),
            "the column `at` is ambiguous: a date like that in row 2 could have the day first",
        ),
        (thousands.clone(), "decimal = \".\" or \",\""),
        (
            CLEAN.replace("2026-01-05", "1/25/2026").replace("2026-01-25", "25/1/2026"),
            "mixes two ways of writing dates",
        ),
        (format!("{CLEAN}2026-01-26,NA,010,about 5\n"), "row 4 has something else"),
        (CLEAN.replace("1234.5", "1,234.5"), "row 2 has more cells"),
        (CLEAN.replace("华北", "\"华北"), "row 2 opens a quote"),
        (CLEAN.replace("1234.5", "\"1234.5"), "row 2 opens a quote"),
        (CLEAN.replace("shop", "Amount"), "two of its columns are named `amount`"),
        (CLEAN.split_once('\n').unwrap().1.into(), "no row before it names the columns"),
        (CLEAN.replace("amount", "amout"), "Did you mean `amout`?"),
        (String::new(), "it is empty"),
        (CLEAN.replace("2026-01", "26-01"), "dates = \"year-first\""),
        (CLEAN.replace("1234.5", "1.234 €").replace("-20", "950 €"), "decimal = \".\" or \",\""),
        (CLEAN.replace("1234.5", "$5.00").replace("-20", "€7.00"), "mixes the currencies"),
    ] {
        world.write("t.csv", &text);
        assert_contains(client.call("query", everything()).fails("failed"), advice);
    }
    world.write(
        "t.csv",
        thousands.replace("2026-01-05", "05/01/2026").replace("2026-01-25", "06/01/2026"),
    );
    let answer = with_table(&world, "{ file = 't.csv', dates = 'month-first', decimal = ',' }")
        .call("query", everything())
        .ok();
    assert_eq!(
        (&answer["rows"][0]["period"], &answer["total"]),
        (&json!("2026-05-01"), &json!(1214))
    );

    // A doubt about a column that nothing uses stops nothing.
    world.write("t.csv", CLEAN.replace('\n', ",01/02/2026\n").replacen("01/02/2026", "due", 1));
    assert_clean(&mut client, "an unused column");
}

#[test]
fn monthly_files_make_one_table_that_follows_them() {
    let world = world();
    world
        .write("data/sales-1.csv", "at,region,shop,amount\n05/01/2026,华北,007,1234.5\n")
        .write("data/~$sales-1.csv", "lock");
    world.write("data/Sales-2.CSV", "Amount,At,Shop,Region\n-20,25/01/2026,010,NA\n");
    let mut client = with_table(&world, "'data/*sales-*.csv'");
    assert_clean(&mut client, "two files");
    world.write("data/sales-3.csv", "at,shop,amount\n2026-03-01,1,1\n");
    assert_contains(
        client.call("query", everything()).fails("failed"),
        "`sales-3.csv` has no column `region`",
    );
    assert_eq!(client.call("query", question("sales", json!({}))).ok()["total"], 1215.5);
    assert_contains(
        with_table(&world, "'none-*.csv'").call("query", everything()).fails("failed"),
        "no file matches",
    );
}
