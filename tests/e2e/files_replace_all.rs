//! `replaceAll` in an edit.

use std::fs;

use serde_json::{Value, json};

use crate::{
    files_read::saved_forms,
    support::{World, assert_contains},
};

fn replace_all(path: &str, old: &str, new: &str) -> Value {
    json!({ "path": path, "edits": [{ "oldText": old, "newText": new, "replaceAll": true }] })
}

#[test]
fn every_place_is_replaced_and_counted_and_each_keeps_its_line_endings() {
    let world = World::new();
    let mut client = world.serve_files();
    let before = "这是旧的\r\n名字，还有旧的\n名字。\r\n最后是旧的\r\n名字";
    let after = "这是新的\r\n好\r\n名字，还有新的\n好\n名字。\r\n最后是新的\r\n好\r\n名字";
    for ((name, bytes), (_, expected)) in saved_forms(before).into_iter().zip(saved_forms(after)) {
        world.write(&format!("project/{name}"), bytes);
        let outcome = client.call("edit_file", replace_all(name, "旧的\n", "新的\n好\n"));
        assert_contains(outcome.text(), "1 edit (3 replacements)");
        assert_eq!(fs::read(world.path("project").join(name)).unwrap(), expected, "{name}");
    }
}

#[test]
fn it_is_asked_for_each_edit_and_still_needs_a_match() {
    let world = World::new();
    world.write("project/a", "x y x y\n");
    let mut client = world.serve_files();
    let mut both = replace_all("a", "x", "z");
    both["edits"].as_array_mut().unwrap().push(json!({ "oldText": "y", "newText": "z" }));
    assert_contains(client.call("edit_file", both).fails("conflict"), "`replaceAll`");
    client.call("edit_file", replace_all("a", "absent", "z")).fails("not_found");
    assert_eq!(world.read("project/a"), "x y x y\n");
}

#[test]
fn random_replacements_are_those_of_the_standard_library() {
    let world = World::new();
    let mut client = world.serve_files();
    haft_random::cases(60, |random| {
        let [start, old, new] = [30, 2, 4].map(|most| random.text(&["a", "é", "\n"], most));
        let old = format!("{old}{}", random.pick(&["a", "\n"]));
        let text = format!("top\n{start}{old}{start}");
        let ending = random.pick(&["\n", "\r\n", "\r"]);
        world.write("project/a", text.replace('\n', ending));
        client.call("edit_file", replace_all("a", &old, &new)).ok();
        assert_eq!(world.read("project/a"), text.replace(&old, &new).replace('\n', ending));
    });
}

#[test]
fn very_many_places_fit_the_default_limits_and_a_huge_result_is_refused() {
    let world = World::new();
    let mut client = world.serve_files();
    let numbered: String = (0..200_000).map(|number| format!("{number} old\r\n\r\n")).collect();
    for text in ["old ".repeat(4 << 20), "old\r\n".repeat(3 << 20), numbered] {
        world.write("project/a", &text);
        client.call("edit_file", replace_all("a", "old", "newer")).ok();
        assert!(world.read("project/a") == text.replace("old", "newer"));
    }
    let huge = replace_all("a", "newer", &"x".repeat(100_000));
    assert_contains(client.call("edit_file", huge).fails("invalid_arguments"), "32 MiB");
}
