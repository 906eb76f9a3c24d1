//! The metric monitor.

use jiff::{Timestamp, ToSpan};
use serde_json::json;

use super::{EXPR, HOOK, bodies, run};
use crate::{plugins::servers::Web, support::assert_contains};

pub const CONFIG: &str = "
[databases.d]
tables.t = 't.csv'
[metrics.orders]
database = 'd'
from = 't'
time = 'day'
dimensions = ['region']
sum = 'orders'
[plugins.metrics]
source = 'builtin:metrics'
grants.metrics = { metrics = ['*'] }
[workflows.orders]
source = 'builtin:monitor'
inputs.metric = 'orders'
";

/// Steady for three weeks, but for the north's orders yesterday and today.
pub fn orders(north: i32) -> String {
    let today = Timestamp::now().in_tz("UTC").unwrap().date();
    let rows = (0..21).map(|ago: i32| {
        let day = today - ago.days();
        let usual = 100 + ago % 3;
        format!("{day},north,{}\n{day},south,{usual}\n", if ago <= 1 { north } else { usual })
    });
    rows.fold("day,region,orders\n".into(), |all, row| all + &row)
}

#[test]
fn it_notifies_once_for_an_incident_once_on_recovery_and_when_it_has_no_data() {
    let web = Web::start();
    let world = web.configure(&[CONFIG, EXPR, HOOK].concat());
    let told_of = |data: String| {
        world.write("t.csv", data).write("requests.jsonl", "");
        (0..2).for_each(|_| drop(run(world, "orders", json!({})).exits(0)));
        bodies(&web, "/hook")
    };
    let titles = |data| told_of(data).iter().map(|told| told["title"].clone()).collect::<Vec<_>>();
    assert!(titles(orders(101)).is_empty());
    let incident = told_of(orders(3));
    assert_eq!((incident.len(), &incident[0]["title"]), (1, &json!("orders is firing")));
    assert_contains(incident[0]["text"].to_string(), "north");

    for region in ["south", "north"] {
        run(world, "orders", json!({ "filters": { "region": [region] } })).exits(0);
    }
    let told = bodies(&web, "/hook");
    assert_eq!(told.len(), 2);
    assert_contains(told[1]["title"].to_string(), "north");

    assert_eq!(titles(String::new()), ["orders can't be monitored"]);
    assert!(titles("day,region,orders\n2020-01-01,north,1\n".into()).is_empty());
    assert_eq!(titles(orders(4)), ["orders can be monitored again"]);
    assert_eq!(titles(orders(100)), ["orders is back to normal"]);
}
