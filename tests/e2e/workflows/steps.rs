//! What a workflow can say, and what is refused before it runs.

use serde_json::json;

use super::{evidence_of, flags, paths, posting, run, runs, state_of, waiting, with_workflow};
use crate::support::assert_contains;

#[test]
fn data_moves_by_references_with_conditions_lists_and_flagged_fallbacks() {
    let web = with_workflow(
        r#"
        inputs.numbers = { type = "array" }
        inputs.factor = { type = "integer", default = 10 }
        inputs.word = { type = "string" }
        steps.scaled = { for_each = "${inputs.numbers}", expr = "item * inputs.factor" }
        steps.large = { expr = "steps.scaled.filter(n, n > 10)" }
        steps.never = { when = "size(steps.large) > 5", tool = "rogue.bare", args.do = "panic" }
        steps.after_never = { tool = "rogue.bare", args.do = "${steps.never.value}" }
        steps.broken = { tool = "rogue.bare", args = { do = "fail", code = "unavailable", text = "down" }, fallback = { n = "${inputs.factor}" } }
        steps.write = { tool = "rogue.writer", args = { do = "write", path = "out", text = "${inputs.word} ${steps.large} ${steps.broken.n}" } }
        inputs.whole = { type = "number" }
        steps.half = { expr = "inputs.whole / 2.0" }
        result = { half = "${steps.half}", large = "${steps.large}", never = "${steps.never.value?}" }
        "#,
        "",
    );
    let world = &web.world;
    let inputs = json!({ "whole": 5, "numbers": [1, 2, 3], "word": "${inputs.factor}" });
    let ran = run(world, "w", inputs).exits(0);
    let done = ran.json();
    assert_eq!(done["result"], json!({ "half": 2.5, "large": [20, 30], "never": null }));
    assert_eq!(world.read("project/out"), "${inputs.factor} [20,30] 10");
    assert_eq!(flags(&done), ["default", "fallback broken"]);
    assert_eq!(["never", "after_never"].map(|step| state_of(&done, step)), ["skipped", "skipped"]);
    assert_eq!(evidence_of(world, &done, "scaled[2]")["output"], 30);
    assert_contains(ran.stderr, "done     large");

    let many =
        run(world, "w", json!({ "whole": 5, "numbers": vec![1; 101], "word": "" })).exits(1).json();
    assert_contains(many["summary"].as_str().unwrap(), "101 items, and it takes 100");
}

#[test]
fn mistakes_are_reported_before_anything_runs() {
    let web = with_workflow("", "");
    for (steps, said) in [
        ("[steps.a]\nexpr = 'steps.b'\n[steps.b]\nexpr = 'steps.a'", "a → b → a"),
        ("[steps.a]\nexpr = 'steps.frist'", "no step `frist`. Did you mean `first`?"),
        ("[steps.a]\ntool = 'rogue.bar'", "The nearest is `rogue.bare`"),
        ("[steps.a]\ntool = 'expr.eval'", "needs `expression`"),
        (
            "[steps.a]\ntool = 'rogue.typed'\n[steps.b]\ntool = 'rogue.bare'\nargs.x = \
             '${steps.a.cont}'",
            "has no `cont`",
        ),
        ("[steps.a]\ntool = 'rogue.bare'\nargs.x = '${inputs.x}'", "no input `x`"),
        ("[steps.a]\ntool = 'rogue.bare'\nargs.x = '${1 + 1}'", "is not a reference"),
        ("[steps.a]\ntool = '${inputs.x}.y'", "a fixed name"),
        ("[steps.a]\nexpr = '1 +'", "not valid CEL"),
        (&format!("[steps.a]\nexpr = '{}'", "1".repeat(20_001)), "more than 20000 characters"),
        ("[steps.a]\nexpr = 'item'", "`item` is only for"),
        ("[steps.a]\nexpr = '1'\nwen = 'true'", "when"),
        ("[steps.a]\nexpr = '1'\nfor_each = []\nmax_items = 1001", "from 1 to 1,000"),
        ("[steps.a]\nmodel = 'cheap'\nprompt = ''\nevidence = ['first']", "builtin:model"),
        ("[inputs.n]\ntype = 'integer'", "the input `n` is required"),
    ] {
        web.world.write("w.toml", posting("first", steps));
        let said_in_full = run(&web.world, "w", json!({})).exits(2).stderr;
        assert_contains(
            said_in_full
                .split_whitespace()
                .filter(|word| *word != "│")
                .collect::<Vec<_>>()
                .join(" "),
            said,
        );
    }
    assert_contains(run(&web.world, "w", json!({ "n": "1" })).exits(2).stderr, "a whole number");
    assert!(paths(&web).is_empty() && runs(&web.world, "failed").is_empty());

    web.world.write("w.toml", "[steps.a]\ntool = 'rogue.bar'");
    let checked = web.world.haft(&["check"]).exits(1);
    assert_contains(checked.stdout + &checked.stderr, "Workflow w: in the step `a`");
}

#[test]
fn independent_steps_run_together_and_a_failure_stops_what_follows() {
    // The first can end only if the second runs beside it.
    let release =
        "[steps.b]\ntool = 'rogue.writer'\nargs = { do = 'write', path = 'go', text = '' }\n";
    let fail = "[steps.c]\nafter = ['a']\ntool = 'rogue.bare'\nargs.do = 'panic'\n";
    let steps = [&waiting("a", "rogue.reader", ""), release, fail, &posting("d", "after = ['c']")];
    let web = with_workflow(&steps.concat(), "");
    let failed = run(&web.world, "w", json!({})).exits(1).json();
    assert_eq!(
        json!(["a", "b", "c", "d"].map(|step| state_of(&failed, step))),
        json!(["done", "done", "failed", null])
    );
    assert_contains(failed["summary"].as_str().unwrap(), "Step `c`: crashed");
    assert!(paths(&web).is_empty());
}

#[test]
fn an_expression_runs_under_fuel() {
    let endless =
        "lists.range(900).map(a, lists.range(900).filter(b, lists.range(900).exists(c, c < 0)))";
    let web = with_workflow(&format!("steps.a.expr = '{endless}'"), "");
    let failed = run(&web.world, "w", json!({})).exits(1).json();
    assert_eq!(evidence_of(&web.world, &failed, "a")["error"]["code"], "out_of_fuel");
}
