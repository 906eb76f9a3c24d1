//! Funnel research, on the sample data.

use serde_json::json;

use super::{MODEL, evidence_of, flags, id_of, run, script};
use crate::{
    plugins::servers::Web,
    support::{World, assert_contains},
};

fn with_sample(world: &World) -> &World {
    world.haft(&["demo", "--sales", "."]).exits(0);
    world
}

#[test]
fn an_agent_gets_the_stage_that_fell_and_three_cited_causes_with_no_model() {
    let world = World::new();
    let mut client = with_sample(&world).serve(&[]);
    let listed = client.call("research_list_workflows", json!({})).ok();
    assert_eq!(listed["workflows"][0]["inputs"]["stages"]["default"][0], "leads");
    let inputs = json!({ "from": "2026-03-02", "to": "2026-03-30" });
    let started =
        client.call("research_start", json!({ "workflow": "funnel", "inputs": inputs })).ok();
    let which = json!({ "run": started["run"], "wait": 25 });
    while client.call("research_get_progress", which.clone()).ok()["state"] == "running" {}
    let done = client.call("research_get_result", which).ok();
    let claims = done["result"]["claims"].as_array().unwrap_or_else(|| panic!("{done}"));
    assert_eq!(claims.len(), 4);
    for (claim, part) in claims.iter().zip([
        "follow_ups fell most: from 23% to 17%",
        "reply_time went from 1.99 to 6.02 h",
        "staff_on_duty",
        "source is web",
    ]) {
        assert_contains(claim["text"].as_str().unwrap(), part);
        for step in claim["cites"].as_array().unwrap() {
            let cited = client
                .call("research_get_evidence", json!({ "run": started["run"], "step": step }))
                .ok();
            assert_eq!(cited["state"], "done");
        }
    }
    assert_contains(claims[1]["text"].as_str().unwrap(), "shared inbox");
    assert_contains(done["result"]["limits"].to_string(), "for a person to decide");
    assert_eq!(flags(&done), ["fallback writing"]);

    // The data is gone, and the snapshots are enough.
    std::fs::write(world.path("sales.csv"), "").unwrap();
    assert_contains(world.haft(&["replay", id_of(&started)]).exits(0).stdout, "Nothing differs");
    world.haft(&["export", id_of(&started), "r.html"]).exits(0);
    assert!(world.read("r.html").matches("<svg").count() >= 3);
}

#[test]
fn a_model_words_the_findings_and_a_funnel_that_held_has_none() {
    let web = Web::start();
    let world = web.configure(&(with_sample(&web.world).read("haft.toml") + MODEL));
    let claims = json!([{ "text": "Replies got slower.", "cites": ["causes"] }]);
    let repeating = json!([{ "text": "Replies got slower.", "cites": ["causes", "causes"] }]);
    script(&web, json!([{ "content": { "claims": repeating } }]));
    let done =
        run(world, "funnel", json!({ "from": "2026-03-02", "to": "2026-03-30" })).exits(0).json();
    assert_eq!((&done["result"]["claims"], flags(&done)), (&claims, vec![]));
    assert_contains(
        evidence_of(world, &done, "writing")["arguments"]["input"].to_string(),
        "shared inbox",
    );

    let same =
        json!({ "from": "2026-03-02", "to": "2026-03-30", "stages": ["leads", "reply_time"] });
    assert_contains(
        run(world, "funnel", same).exits(0).json()["summary"].to_string(),
        "No stage's conversion fell",
    );
    let later = json!({ "from": "2027-03-02", "to": "2027-03-30" });
    assert_contains(
        run(world, "funnel", later).exits(0).json()["summary"].to_string(),
        "can't be compared",
    );
    assert_eq!(web.requests().len(), 1);
}
