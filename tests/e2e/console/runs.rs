//! The list of runs, and a step's chart and rows.

use jiff::{ToSpan, civil::date};
use serde_json::json;

use super::{Console, browser::Browser};
use crate::{
    support::{World, assert_contains},
    workflows::{id_of, run, with_workflow},
};

const SERIES: &str = "
[databases.d]
tables.t = 't.csv'
[metrics.sales]
database = 'd'
from = 't'
time = 'day'
dimensions = ['shop']
sum = 'amount'
[plugins.metrics]
source = 'builtin:metrics'
grants.metrics = { metrics = ['*'] }
[workflows.w]
source = 'w.toml'
";

#[test]
fn a_step_keeps_shows_and_draws_its_whole_series_with_labels_that_fit() {
    let world = World::with_config(SERIES);
    let mut csv = String::from("day,shop,amount\n");
    for days in 0..90_i32 {
        for shop in 0..9 {
            let amount = f64::from(shop - 2) * if days < 80 { 400_838.123_456 } else { 1.0 / 3.0 };
            csv += &format!("{},shop {shop},{amount}\n", date(2026, 1, 1) + days.days());
        }
    }
    world.write("t.csv", csv).write(
        "w.toml",
        "[steps.series]\ntool = 'metrics.query'
        args = { metric = 'sales', from = '2026-01-01', to = '2026-04-01', grain = 'day', group_by = ['shop'] }",
    );
    let done = run(&world, "w", json!({})).exits(0).json();
    let step = format!("runs/{}/steps/series", id_of(&done));
    let console = Console::start(&world);
    let browser = Browser::signed_in(&console.link);
    browser.open(&console.url(&step));
    assert_eq!(browser.texts("g.line").len(), 9);
    for part in
        ["shop 8", "2026-03-31", "Periods are in UTC", "Download all 810 rows", "-801,676.25"]
    {
        browser.shows(part);
    }
    for width in [375, 1200] {
        browser.emulate(width, "light");
        let is_cut = "[...document.querySelectorAll('figure text')]
            .map(it => it.getBBox()).some(box => box.x < 0 || box.x + box.width > 640)";
        assert_eq!(browser.evaluate(is_cut), false);
    }
    browser.look_at_both("series");
    let mut rows = browser.texts("tbody tr").len();
    while !browser.texts(".next-rows").is_empty() {
        browser
            .open(browser.evaluate("document.querySelector('.next-rows').href").as_str().unwrap());
        rows += browser.texts("tbody tr").len();
    }
    assert_eq!(rows, 810);

    let another = Console::start(&world);
    let file = another.operator().get(&format!("{step}/rows.csv"));
    assert_eq!(file.body.lines().count(), 811);
    let name = file.header("content-disposition");
    assert!(name.contains("\"w-20") && name.ends_with("-series.csv\""), "{name}");
}

#[test]
fn runs_are_filtered_and_searched_and_a_search_tells_nothing_of_a_closed_run() {
    let web = with_workflow(
        "inputs.word.type = 'string'\nsteps.a.expr = '{ \"summary\": inputs.word + string(1 / size(inputs.word)) }'",
        "[roles.north]\ntools = []\nscope.region = ['north']\nconsole.view = true",
    );
    for word in ["Apples 100%", "梨 \"pears\"", ""] {
        run(&web.world, "w", json!({ "word": word }));
    }
    let console = Console::start(&web.world);
    let browser = Browser::signed_in(&console.link);
    browser.open(&console.url("runs"));
    assert!(browser.texts("tbody time")[0].ends_with(" UTC"));
    browser.fill("[name=q]", "\"pears\" 梨");
    browser.click("form[role=search] button");
    crate::support::eventually("one is left", || browser.texts("tbody tr").len() == 1);
    let today = jiff::Timestamp::now().in_tz("UTC").unwrap().date();
    for (query, count) in [
        ("q=APPLES".to_owned(), 1),
        ("q=%25".into(), 1),
        ("state=failed".into(), 1),
        ("workflow=w&by=local".into(), 3),
        ("by=kim".into(), 0),
        (format!("since={}&until={today}", today - 1.day()), 3),
        ("until=1d".into(), 0),
    ] {
        browser.open(&console.url(&format!("runs?{query}")));
        assert_eq!(browser.texts("tbody tr").len(), count, "{query}");
    }
    let north = console.guest(&web.world, "lee", "north");
    assert_contains(north.page("runs"), "Closed to your role");
    assert_contains(north.page("runs?q=apples"), "No run matches");
}
