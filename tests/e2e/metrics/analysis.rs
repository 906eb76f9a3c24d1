//! `explain`, `funnel` and `check`.

use haft_random::Random;
use serde_json::{Value, json};

use super::{metric, with_csv};
use crate::support::{World, assert_contains};

/// Changes visits and the rate, for one group in the later range.
type Planted = fn(&str, &str, &str) -> (f64, f64);

/// Explains 5 days against the 10 before, with `noise` percent of scatter in each row.
fn explain(metric_name: &str, seed: u64, noise: u64, planted: Planted) -> Value {
    let mut random = Random(seed);
    let mut csv = String::from("at,region,device,channel,visits,orders\n");
    for day in 1..=15 {
        for (region, size) in [("north", 5.0), ("south", 2.0), ("east", 1.0), ("west", 1.0)] {
            for (device, channel, rate) in [
                ("ios", "ads", 0.02),
                ("ios", "mail", 0.1),
                ("ios", "web", 0.08),
                ("pc", "ads", 0.03),
                ("pc", "mail", 0.12),
                ("pc", "web", 0.1),
            ] {
                let (more, better) =
                    if day > 10 { planted(region, device, channel) } else { (1.0, 1.0) };
                let mut scatter =
                    || 1.0 + (random.below(noise * 2 + 1) as f64 - noise as f64) / 100.0;
                let visits = 1000.0 * size * more * scatter();
                csv += &format!(
                    "2026-01-{day:02},{region},{device},{channel},{visits:.0},{:.0}\n",
                    visits * rate * better * scatter()
                );
            }
        }
    }
    let metrics = ["visits", "orders"]
        .map(|name| {
            metric(name, &format!("dimensions = ['region', 'device', 'channel']\nsum = '{name}'"))
        })
        .concat();
    let world =
        with_csv(&csv, &format!("{metrics}[metrics.rate]\nratio = ['orders', 'visits']\n"), "");
    let question = json!({ "metric": metric_name, "from": "2026-01-11", "to": "2026-01-16", "baseline_from": "2026-01-01", "baseline_to": "2026-01-11" });
    world.serve(&[]).call("explain", question).ok()
}

#[test]
fn a_planted_cause_comes_first_with_its_share() {
    let corner: Planted =
        |region, device, _| (1.0, if (region, device) == ("south", "ios") { 0.5 } else { 1.0 });
    let two: Planted = |region, device, channel| {
        (
            1.0,
            if region == "east" || (region, device, channel) == ("north", "pc", "web") {
                0.3
            } else {
                1.0
            },
        )
    };
    let vanished: Planted = |region, _, _| (if region == "west" { 0.0 } else { 1.0 }, 1.0);
    let crowd: Planted = |_, _, channel| (if channel == "ads" { 3.0 } else { 1.0 }, 1.0);
    let flight: Planted = |_, _, channel| (if channel == "mail" { 0.3 } else { 1.0 }, 1.0);
    for (name, planted, kind, slices) in [
        ("rate", corner, "rate", json!([{ "device": "ios", "region": "south" }])),
        ("orders", corner, "amount", json!([{ "device": "ios", "region": "south" }])),
        (
            "rate",
            two,
            "rate",
            json!([{ "region": "east" }, { "channel": "web", "device": "pc", "region": "north" }]),
        ),
        ("orders", vanished, "amount", json!([{ "region": "west" }])),
        ("rate", crowd, "mix", json!([{ "channel": "ads" }])),
        ("rate", flight, "mix", json!([{ "channel": "mail" }])),
    ] {
        for noise in [0, 3] {
            let found = explain(name, 1, noise, planted);
            let first = &found["causes"][0];
            assert_eq!((&first["slices"], &first["kind"]), (&slices, &json!(kind)), "{found}");
            assert!(
                (first["share"].as_f64().unwrap() - 1.0).abs()
                    < if noise == 0 { 0.001 } else { 0.2 },
                "{found}"
            );
        }
    }
}

#[test]
fn a_small_slice_is_found_under_a_change_that_is_everywhere() {
    for (everywhere, planted) in [
        ("a fall", (|region, _, _| (if region == "east" { 0.4 } else { 0.9 }, 1.0)) as Planted),
        ("a rise", |region, _, _| (if region == "east" { 0.2 } else { 1.05 }, 1.0)),
    ] {
        assert_eq!(
            explain("visits", 1, 3, planted)["causes"][0]["slices"],
            json!([{ "region": "east" }]),
            "{everywhere}"
        );
    }
}

#[test]
fn noise_and_an_even_change_have_no_cause() {
    for (seed, noise) in [(1, 0), (2, 5), (3, 5), (4, 20), (5, 20)] {
        for (name, planted) in [
            ("rate", (|_, _, _| (1.0, 1.0)) as Planted),
            ("orders", |_, _, _| (1.0, 1.0)),
            ("rate", |_, _, _| (1.0, 0.7)),
            ("visits", |_, _, _| (1.3, 1.0)),
        ] {
            let found = explain(name, seed, noise, planted);
            assert_eq!(found["causes"], json!([]), "seed {seed}: {found}");
            assert_contains(found["summary"].as_str().unwrap(), "Nothing stands out");
        }
    }
}

#[test]
fn the_sample_shop_s_funnel_leads_to_its_planted_cause() {
    let world = World::new();
    world.haft(&["demo", "--shop", "."]).exits(0);
    world.haft(&["demo", "--shop", "."]).exits(1);
    let mut client = world.serve(&[]);
    let funnel = client.call("metrics_funnel", json!({ "metrics": ["visits", "carts", "orders"], "from": "2026-03-09", "to": "2026-04-01" })).ok();
    assert_eq!(
        [&funnel["changed_most"]["previous_stage"], &funnel["changed_most"]["stage"]],
        ["carts", "orders"]
    );
    for name in ["conversion", "revenue"] {
        let question = json!({ "metric": name, "from": "2026-03-09", "to": "2026-04-01", "baseline_from": "2026-01-01", "baseline_to": "2026-03-01" });
        assert_eq!(
            client.call("metrics_explain", question.clone()).ok()["causes"][0]["slices"],
            json!([{ "device": "mobile", "region": "south" }])
        );
        assert_eq!(
            world.serve(&["--role", "north"]).call("metrics_explain", question).ok()["causes"],
            json!([])
        );
    }
}

const RULE: &str = r#"
[plugins.metrics.settings.rules.leaking]
when = "costly && numbers.kept.measure < -5"
checks.costly = { metric = "cost", kind = "running", above = 105, periods = 7 }
checks.kept = { metric = "kept", kind = "period_over_period" }
"#;

/// Cost is 99 and 101 by turns, and then climbs for a week up to 31 January. Retention falls on that day.
fn costs(more: &str) -> World {
    let row = |day: i32| {
        format!(
            "2026-01-{day:02},{},{}\n",
            if day > 24 { day * 10 - 140 } else { 99 + day % 2 * 2 },
            if day == 31 { 0.72 } else { 0.8 }
        )
    };
    with_csv(
        &format!("at,cost,kept\n2025-01-31,85,0.8\n{}", (1..=31).map(row).collect::<String>()),
        &(metric("cost", "sum = 'cost'") + &metric("kept", "avg = 'kept'")),
        more,
    )
}

#[test]
fn each_rule_gives_its_verdict_with_its_numbers() {
    let world = costs("");
    let mut client = world.serve(&[]);
    for (rule, to, expected) in [
        (
            json!({ "kind": "threshold", "above": 170 }),
            "2026-02-01",
            json!([false, 170.0, null, 170.0]),
        ),
        (
            json!({ "kind": "period_over_period", "above": 5 }),
            "2026-02-01",
            json!([true, 170.0, 160.0, 6.25]),
        ),
        (
            json!({ "kind": "year_over_year" }),
            "2026-02-01T12:00",
            json!([true, 170.0, 85.0, 100.0]),
        ),
        (json!({ "kind": "year_over_year" }), "2026-01-31", json!([null, 160.0, null, null])),
        (
            json!({ "kind": "moving_average", "window": 4 }),
            "2026-01-26",
            json!([false, 110.0, 100.0, 10.0]),
        ),
        (
            json!({ "kind": "variance", "window": 4 }),
            "2026-01-26",
            json!([true, 110.0, 100.0, 8.66025]),
        ),
        (
            json!({ "kind": "running", "periods": 7 }),
            "2026-02-01",
            json!([true, 170.0, 160.0, 10.0]),
        ),
        (
            json!({ "kind": "running", "periods": 8, "above": 105 }),
            "2026-02-01",
            json!([false, 170.0, null, 170.0]),
        ),
    ] {
        let verdict = client
            .call("check", json!({ "metric": "cost", "to": to, "rules": [rule] }))
            .ok()["verdicts"][0]
            .take();
        assert_eq!(
            json!(["fired", "value", "reference", "measure"].map(|key| &verdict[key])),
            expected,
            "{verdict}"
        );
    }
    let rules = json!([{ "kind": "period_over_period" }]);
    let week = client
        .call(
            "check",
            json!({ "metric": "cost", "from": "2026-01-25", "to": "2026-02-01", "rules": rules }),
        )
        .ok();
    assert_eq!([&week["verdicts"][0]["value"], &week["verdicts"][0]["reference"]], [980.0, 699.0]);
    let stopped = client.call("check", json!({ "metric": "cost", "to": "2026-06-01" })).ok();
    assert!(
        stopped["fired"].is_null() && stopped["summary"].to_string().contains("stale"),
        "{stopped}"
    );
}

#[test]
fn a_named_rule_combines_checks_and_a_slip_in_it_stops_the_plugin() {
    let world = costs(RULE);
    let mut client = world.serve(&[]);
    let fired = ["2026-02-01", "2026-01-31", "2026-03-01"].map(|to| {
        client.call("check", json!({ "rule": "leaking", "to": to })).ok()["fired"].take()
    });
    assert_eq!(fired, [json!(true), json!(false), json!(null)]);
    assert_contains(
        client.call("check", json!({ "rule": "leeking" })).fails("invalid_arguments"),
        "leaking",
    );
    for (slip, advice) in [
        (("costly &&", "cotsly &&"), "`cotsly`"),
        (("&&", "& &"), "not valid CEL"),
        (("\"kept\"", "\"kep\""), "`kep` isn't granted"),
        (("measure", "mesure"), "mesure"),
    ] {
        assert_contains(
            costs(&RULE.replace(slip.0, slip.1)).haft(&["check"]).exits(1).stdout,
            advice,
        );
    }
}
