//! A replay's verdict.

use std::process::Stdio;

use serde_json::{Value, json};

use super::{EXPR, await_step, id_of, posting, run, waiting, with_workflow};
use crate::support::{Background, World, assert_contains};

/// The verdict, whether the conclusion has changed, and how many differences there are.
#[track_caller]
fn verdict(world: &World, run: &Value, more: &[&str]) -> Value {
    let replayed = world.haft(&[&["replay", id_of(run), "--json"], more].concat()).exits(0).json();
    let in_words = world.haft(&[&["replay", id_of(run)], more].concat()).exits(0).stdout;
    assert_eq!(in_words.lines().next(), replayed["summary"].as_str());
    let count = replayed["differences"].as_array().unwrap().len();
    json!([replayed["verdict"], replayed["conclusion_changed"], count])
}

#[test]
fn a_funnel_that_had_no_notes_tool_replays_the_same() {
    let world = World::new();
    world.haft(&["demo", "--sales", "."]).exits(0);
    world.write("haft.toml", world.read("haft.toml").replace("[plugins.notes]", "[plugins.other]"));
    let done =
        run(&world, "funnel", json!({ "from": "2026-03-02", "to": "2026-03-30" })).exits(0).json();
    assert_contains(done["flags"].to_string(), "no tool `notes.search_docs`");
    assert_eq!(verdict(&world, &done, &[]), json!(["same", false, 0]));
}

#[test]
fn a_run_that_failed_or_was_cancelled_replays_the_same_as_far_as_it_went() {
    let steps = [
        &posting("a", ""),
        "[steps.broken]\nexpr = '1 / 0'\nafter = ['a']\n",
        "[steps.beside]\nexpr = '2'\nafter = ['a']\n",
        &posting("late", "after = ['beside']\nfallback = 0"),
        "[steps.last]\nexpr = 'steps.broken + 1'\n",
    ];
    let web = with_workflow(&steps.concat(), "");
    let failed = run(&web.world, "w", json!({})).exits(1).json();
    assert_eq!(verdict(&web.world, &failed, &[]), json!(["same", false, 0]));
    web.world.write(
        "mended.toml",
        [steps[0], steps[1], steps[2], steps[4]].concat().replace("1 / 0", "1"),
    );
    assert_eq!(verdict(&web.world, &failed, &["--workflow", "mended.toml"])[1], true);

    let steps = [
        posting("a", ""),
        waiting("b", "rogue.reader", "after = ['a']"),
        posting("c", "after = ['b']"),
    ];
    web.world.write("w.toml", steps.concat());
    let mut command = web.world.command(&["run", "w"]);
    let _running = Background(command.stderr(Stdio::null()).stdout(Stdio::null()).spawn().unwrap());
    let cancelled = await_step(&web.world, "b");
    web.world.haft(&["cancel", id_of(&cancelled)]).exits(0);
    assert_eq!(verdict(&web.world, &cancelled, &[]), json!(["same", false, 0]));
}

#[test]
fn it_says_whether_the_conclusion_has_changed_or_why_it_could_not_run() {
    let steps = "steps.a.expr = '2'\nsteps.b.expr = 'steps.a > 0'\n";
    let web = with_workflow(steps, "");
    let world = &web.world;
    let done = run(world, "w", json!({})).exits(0).json();
    for (edited, expected) in [
        (steps.replace('2', "3"), json!(["different", false, 1])),
        (steps.replace('2', "0"), json!(["different", true, 3])),
        (steps.replace("expr = '2'", "tool = 'rogue.bare'"), json!(["could_not_run", null, 0])),
    ] {
        world.write("edited.toml", edited);
        assert_eq!(verdict(world, &done, &["--workflow", "edited.toml"]), expected);
    }
    world.write("haft.toml", world.read("haft.toml").replace(EXPR, ""));
    assert_eq!(verdict(world, &done, &[]), json!(["could_not_run", null, 0]));
    assert_contains(world.haft(&["replay", id_of(&done)]).stdout, "expr.eval");
}

#[test]
fn it_does_not_vouch_for_a_conclusion_that_rests_on_a_call_with_other_arguments() {
    let steps = posting("a", "") + "[steps.b]\nexpr = 'steps.a.value.status == 200'";
    let web = with_workflow(&steps, "");
    let done = run(&web.world, "w", json!({})).exits(0).json();
    web.world.write("edited.toml", steps.replace("'/a'", "'/other'"));
    assert_eq!(
        verdict(&web.world, &done, &["--workflow", "edited.toml"]),
        json!(["different", null, 1])
    );
}
