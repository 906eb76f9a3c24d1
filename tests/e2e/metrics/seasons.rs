//! What `check` and `explain` do by default with a series that has quiet weekends.

use jiff::{ToSpan, civil::date};
use serde_json::json;

use super::{metric, with_csv};
use crate::support::assert_contains;

#[test]
fn an_ordinary_monday_is_left_alone_and_a_collapse_is_not() {
    // Six weeks from a Monday, and then a Monday and a Tuesday.
    let rows: String = (0..44)
        .map(|index| {
            let value = match index {
                43 => 2,
                // An earlier incident.
                22 => 900,
                _ if index % 7 < 5 => 100 + index % 3,
                _ => 20,
            };
            format!("{},web,{value}\n", date(2026, 1, 5) + index.days())
        })
        .collect();
    let metrics = metric("m", "sum = 'n'\ndimensions = ['channel']");
    let world = with_csv(&format!("at,channel,n\n{rows}"), &metrics, "");
    let mut client = world.serve(&[]);
    for day in 9..=17 {
        let checked =
            client.call("check", json!({ "metric": "m", "to": format!("2026-02-{day:02}") }));
        assert_eq!(checked.ok()["fired"], false, "{}", checked.text());
    }
    let checked = client.call("check", json!({ "metric": "m", "to": "2026-02-18" })).ok();
    assert_eq!(checked["fired"], true);
    let edge = |name: &str| checked["verdicts"][0]["expected"][name].as_f64().unwrap();
    assert!(
        (70.0..100.0).contains(&edge("low")) && (102.0..130.0).contains(&edge("high")),
        "{checked}"
    );

    let explained =
        client.call("explain", json!({ "metric": "m", "from": "2026-02-16", "to": "2026-02-17" }));
    assert_contains(explained.text(), "2026-02-09");
}
