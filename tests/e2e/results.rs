//! What comes out of a plugin is checked, and made to fit.

use serde_json::{Value, json};

use crate::support::{Client, Outcome, World, assert_contains, eventually, in_repository};

fn returning(client: &mut Client, tool: &str, result: impl ToString) -> Outcome {
    client.call(tool, json!({ "do": "return", "text": result.to_string() }))
}

fn read_whole(client: &mut Client, id: &Value, offset: u64) -> String {
    let mut whole = String::new();
    let mut offset = json!(offset);
    while !offset.is_null() {
        let page = client.call("haft_read_result", json!({ "id": id, "offset": offset })).ok();
        assert!(page.get("haft_cut").is_none());
        whole += page["text"].as_str().unwrap();
        offset = page["next_offset"].clone();
    }
    whole
}

#[test]
fn garbage_is_a_failure_of_the_plugin() {
    let world = World::with_rogue("");
    let mut client = world.serve(&[]);
    let garbage = [
        "",
        "not json",
        "[null, {}]",
        "{}",
        r#"{"structuredContent": 3}"#,
        r#"{"content": [{"type": "hologram"}]}"#,
        r#"{"content": [{"type": "image", "data": "not base64", "mimeType": "image/png"}]}"#,
        &format!("{{\"structuredContent\": {{\"a\": {}}}}}", "[".repeat(100_000)),
    ];
    for text in garbage {
        assert_contains(
            returning(&mut client, "bare", text).fails("failed"),
            "fault in its plugin",
        );
    }
}

#[test]
fn a_result_must_match_the_output_schema() {
    let world = World::with_rogue("");
    let mut client = world.serve(&[]);
    assert_eq!(
        returning(&mut client, "typed", json!({ "structuredContent": { "count": 1 } })).text(),
        r#"{"count":1}"#
    );
    assert_contains(
        returning(&mut client, "typed", json!({ "structuredContent": { "count": "one" } }))
            .fails("failed"),
        "`count` is not of type",
    );
    returning(&mut client, "typed", json!({ "content": [{ "type": "text", "text": "1" }] }))
        .fails("failed");
}

fn picture() -> Value {
    json!({ "type": "image", "data": "AAAA", "mimeType": "image/png" })
}

#[test]
fn a_result_with_media_has_its_json_only_as_text() {
    let world = World::with_rogue("");
    let mut client = world.serve(&[]);
    let text = |text: &str| json!({ "type": "text", "text": text });
    let json = text(r#"{"count":1}"#);
    let spaced = text(r#"{ "count": 1 }"#);
    let audio = json!({ "type": "audio", "data": "AAAA", "mimeType": "audio/wav" });
    let blob = json!({ "type": "resource", "resource": { "uri": "file:///a", "blob": "AAAA" } });
    for media in [picture(), audio, blob] {
        for (returned, sent) in [
            (json!([media]), json!([json, media])),
            (json!([text("Look."), media]), json!([text("Look."), media, json])),
            (json!([spaced, media]), json!([spaced, media])),
        ] {
            let result = json!({ "structuredContent": { "count": 1 }, "content": returned });
            let outcome = returning(&mut client, "bare", result);
            assert_eq!(outcome.0["content"], sent);
            assert_eq!(outcome.0.get("structuredContent"), None);
        }
    }
}

#[test]
fn a_tool_shows_its_output_schema_just_if_every_result_has_structured_content() {
    let schema_of = |client: &mut Client, name: &str| {
        client.tools().into_iter().find(|tool| tool["name"] == name).unwrap()["outputSchema"].take()
    };
    let world = World::new();
    assert_eq!(schema_of(&mut world.serve_files(), "read_media_file"), Value::Null);

    // It doesn't say that it returns media, and a client would reject the result otherwise.
    let released = in_repository("tests/released/1.0.0/rogue.wasm");
    let world = World::with_config(&format!("[plugins.rogue]\nsource = {released:?}\nprefix = ''"));
    let mut client = world.serve(&[]);
    assert_eq!(schema_of(&mut client, "typed")["type"], "object");
    let result = json!({ "structuredContent": { "count": 1 }, "content": [picture()] });
    let outcome = returning(&mut client, "typed", &result);
    assert_eq!(outcome.0["content"][1], picture());
    assert_eq!(outcome.0["structuredContent"], json!({ "count": 1 }));
}

#[test]
fn haft_call_prints_the_json_of_a_result_with_a_picture() {
    let world = World::with_config(
        "[plugins.files]\nsource = 'builtin:files'\ngrants.workspace.dir = 'project'",
    );
    world.write("project/a.png", b"\x89PNG");
    let ran = world.haft(&["call", "files.read_media_file", r#"{"path": "a.png"}"#]).exits(0);
    assert_eq!(ran.json()["mime_type"], "image/png");
}

#[test]
fn a_plugin_cannot_claim_one_of_the_hosts_verdicts_or_fill_the_context_with_an_error() {
    let world = World::with_rogue("");
    let mut client = world.serve(&[]);
    let mut fail = |code: &str, text: &str| {
        client.call("bare", json!({ "do": "fail", "code": code, "text": text }))
    };
    assert_eq!(fail("not_found", "no such thing.").text(), "not_found: no such thing.");
    for code in ["approval_required", "out_of_fuel", "invented"] {
        fail(code, "").fails("failed");
    }
    assert!(fail("failed", &"é".repeat(100_000)).text().chars().count() <= 4100);
}

#[test]
fn wrong_arguments_are_named_and_the_tool_never_runs() {
    let world = World::new();
    let mut client = world.serve_files();
    let cases = [
        ("read_text_file", json!({}), "`path` is required"),
        ("read_text_file", json!({ "path": 3 }), "`path` is not of type \"string\""),
        (
            "read_text_file",
            json!({ "path": "a", "head": -1 }),
            "`head` is less than the minimum of 0",
        ),
        ("read_text_file", json!({ "file_path": "a" }), "Did you mean `path`?"),
        (
            "edit_file",
            json!({ "path": "a", "edits": [{ "old_text": "", "newText": "" }] }),
            "`edits.0.old_text` is not known. Did you mean `oldText`?",
        ),
        (
            "list_directory_with_sizes",
            json!({ "path": ".", "sortBy": "date" }),
            r#"`sortBy` must be one of ["name","size"]"#,
        ),
        ("list_allowed_directories", json!({ "path": "." }), "`path` is not known"),
    ];
    for (tool, arguments, message) in cases {
        assert_contains(client.call(tool, arguments).fails("invalid_arguments"), message);
    }
    assert_contains(client.call("read_txt_file", json!({})).fails("not_found"), "`read_text_file`");
    client.close();
    assert!(world.audit().iter().all(|record| record["fuel"] == 0 && record["kind"] == "call"));
}

#[test]
fn a_large_object_is_cut_to_the_budget_and_still_fits_the_advertised_schema() {
    let world = World::with_rogue("tools.typed.limits.result = 2000");
    let mut client = world.serve(&[]);
    let advertised =
        client.tools().into_iter().find(|tool| tool["name"] == "typed").unwrap()["outputSchema"]
            .clone();
    for rows in [vec!["😀\"\n\0".repeat(20_000)], vec!["row".to_owned(); 20_000]] {
        let whole = json!({ "rows": rows, "count": 7 });
        let outcome = returning(&mut client, "typed", json!({ "structuredContent": whole }));
        let cut = outcome.ok();
        assert!((1500..=2000).contains(&outcome.text().chars().count()), "{}", outcome.text());
        assert_eq!(outcome.text(), cut.to_string());
        assert_eq!(cut["count"], 7);
        assert_contains(cut["haft_cut"]["note"].as_str().unwrap(), "haft_read_result");
        jsonschema::validate(&advertised, &cut).unwrap();
        let kept = read_whole(&mut client, &cut["haft_cut"]["id"], 0);
        let sent = whole.to_string();
        assert!(kept == sent);
    }
}

#[test]
fn long_text_is_cut_between_characters_and_media_is_left_whole() {
    let world = World::with_rogue("");
    let mut client = world.serve(&[]);
    let content = |text: &str| json!({ "content": [{ "type": "text", "text": text }, { "type": "image", "data": "AAAA".repeat(9000), "mimeType": "image/png" }] });
    let exact = "語".repeat(20_000);
    assert_eq!(returning(&mut client, "bare", content(&exact)).text(), exact);

    let whole = "日本語😀".repeat(20_000);
    let outcome = returning(&mut client, "bare", content(&whole));
    assert!(outcome.code() == "ok" && outcome.text().chars().count() <= 20_000);
    assert_eq!(outcome.0["content"][1], content("")["content"][1]);
    let (shown, note) = outcome.text().split_once("\n\n[Cut").unwrap();
    let (id, offset) = note
        .split_once("id: ")
        .unwrap()
        .1
        .split_once(')')
        .unwrap()
        .0
        .split_once(", offset: ")
        .unwrap();
    assert!(
        shown.to_owned() + &read_whole(&mut client, &json!(id), offset.parse().unwrap()) == whole
    );
    client
        .call("haft_read_result", json!({ "id": id, "offset": 80_001 }))
        .fails("invalid_arguments");
}

#[test]
fn a_kept_result_is_its_owners_alone() {
    let world = World::with_rogue("[roles.one]\ntools = ['*']\n[roles.two]\ntools = ['*']");
    let cut = world
        .serve(&["--role", "one"])
        .call("bare", json!({ "do": "return_large", "times": 50_000 }))
        .ok();
    let read = |args: &[&str]| {
        world.serve(args).call("haft_read_result", json!({ "id": cut["haft_cut"]["id"] }))
    };
    read(&["--role", "two"]).fails("not_found");
    read(&[]).fails("not_found");
    read(&["--role", "one"]).ok();
}

#[test]
fn a_kept_result_expires() {
    let world = World::with_rogue("[retention]\nresults = '1s'");
    let mut client = world.serve(&[]);
    let id = client.call("bare", json!({ "do": "return_large", "times": 50_000 })).ok()["haft_cut"]
        ["id"]
        .clone();
    eventually("it has gone", || {
        client.call("haft_read_result", json!({ "id": id })).code() == "not_found"
    });
}

#[test]
fn random_results_fit_the_budget_and_can_be_read_whole() {
    let world = World::with_rogue("limits.result = 600");
    let mut cuts = 0;
    let mut client = world.serve(&[]);
    haft_random::cases(150, |random| {
        let whole = json!({ "a": random.json(500), "b": random.json(500), "c": random.json(500) });
        let outcome = returning(&mut client, "bare", json!({ "structuredContent": whole }));
        let shown = outcome.ok();
        assert!(outcome.text().chars().count() <= 600 && shown.to_string().chars().count() <= 600);
        let kept = shown.get("haft_cut").map(|cut| read_whole(&mut client, &cut["id"], 0));
        cuts += u32::from(kept.is_some());
        assert_eq!(kept.unwrap_or(shown.to_string()), whole.to_string());
    });
    assert!(cuts > 30, "{cuts}");
}
