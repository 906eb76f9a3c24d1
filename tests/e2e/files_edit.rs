//! Writing, editing and moving with the files plugin.

use std::{
    fs,
    os::unix::fs::PermissionsExt,
    sync::atomic::{AtomicBool, Ordering},
};

use serde_json::{Value, json};

use crate::{
    files_read::saved_forms,
    support::{World, assert_contains},
};

pub fn edit(path: &str, old: &str, new: &str) -> Value {
    json!({ "path": path, "edits": [{ "oldText": old, "newText": new }] })
}

#[test]
fn writing_and_editing_keep_the_files_mode_and_leave_nothing_behind() {
    let world = World::new();
    let mut client = world.serve_files();
    assert_contains(
        client.call("write_file", json!({ "path": "bin/run.sh", "content": "one\n" })).text(),
        "Created",
    );
    let path = world.path("project/bin/run.sh");
    for mode in [0o755, 0o600] {
        fs::set_permissions(&path, fs::Permissions::from_mode(mode)).unwrap();
        assert_contains(
            client.call("write_file", json!({ "path": "bin/run.sh", "content": "two\n" })).text(),
            "Replaced",
        );
        client.call("edit_file", edit("bin/run.sh", "two", "three")).ok();
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o7777, mode);
    }
    assert_eq!(world.read("project/bin/run.sh"), "three\n");
    assert_eq!(fs::read_dir(world.path("project/bin")).unwrap().count(), 1);
}

#[test]
fn a_reader_never_sees_half_a_write() {
    let world = World::new();
    let versions = ["a", "b"].map(|letter| letter.repeat(1 << 20));
    world.write("project/file", &versions[0]);
    let mut client = world.serve_files();
    let done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !done.load(Ordering::Relaxed) {
                assert!(versions.contains(&world.read("project/file")));
            }
        });
        let codes: Vec<_> = (0..10)
            .map(|turn| {
                client
                    .call("write_file", json!({ "path": "file", "content": versions[turn % 2] }))
                    .code()
                    .to_owned()
            })
            .collect();
        done.store(true, Ordering::Relaxed);
        assert_eq!(codes, ["ok"; 10]);
    });
}

#[test]
fn an_edit_keeps_the_encoding_the_bom_and_each_lines_ending() {
    let world = World::new();
    let mut client = world.serve_files();
    let before = "标题：价格表\r\n苹果 五元\n香蕉 三元\r\n没有换行";
    let after = "标题：价格表\r\n苹果 $1 $& $$\n橙子 ${2}\r\n没有换行";
    for ((name, bytes), (_, expected)) in saved_forms(before).into_iter().zip(saved_forms(after)) {
        world.write(&format!("project/{name}"), bytes);
        client
            .call(
                "edit_file",
                edit(name, "价格表\n苹果 五元\n香蕉 三元\n", "价格表\n苹果 $1 $& $$\n橙子 ${2}\n"),
            )
            .ok();
        assert_eq!(fs::read(world.path("project").join(name)).unwrap(), expected, "{name}");
    }
    assert_contains(
        client.call("edit_file", edit("gbk", "橙子", "🍊")).fails("invalid_arguments"),
        "GBK, which has no `🍊`",
    );
}

#[test]
fn a_missing_or_ambiguous_match_changes_nothing() {
    let world = World::new();
    let text = "one\n  twin\nthree\n  twin\n";
    world.write("project/a", text);
    let mut client = world.serve_files();
    let second = |old: &str| json!({ "path": "a", "edits": [{ "oldText": "one", "newText": "1" }, { "oldText": old, "newText": "2" }] });
    assert_contains(client.call("edit_file", second("absent")).fails("not_found"), "edit 2");
    assert_contains(
        client.call("edit_file", second("three\n\ttwin")).fails("not_found"),
        "line 3 differs only in whitespace",
    );
    assert_contains(client.call("edit_file", second("twin")).fails("conflict"), "lines 2, 4");
    client.call("edit_file", second("")).fails("invalid_arguments");
    assert_eq!(world.read("project/a"), text);
}

#[test]
fn a_dry_run_shows_the_diff_and_a_misspelt_one_is_refused() {
    let world = World::new();
    let text: String = (1..=20).map(|number| format!("line {number};\n")).collect();
    world.write("project/a", &text);
    let mut client = world.serve_files();
    let with = |key: &str| {
        let mut arguments = edit("a", "line 10;", "ten");
        arguments[key] = true.into();
        arguments
    };
    let diff = "@@ -7,7 +7,7 @@\n line 7;\n line 8;\n line 9;\n-line 10;\n+ten\n line 11;\n line \
                12;\n line 13;\n";
    assert_eq!(client.call("edit_file", with("dryRun")).ok()["diff"], diff);
    assert_contains(
        client.call("edit_file", with("dry_run")).fails("invalid_arguments"),
        "Did you mean `dryRun`?",
    );
    assert_eq!(world.read("project/a"), text);
}

#[test]
fn edits_made_at_once_by_two_servers_all_land() {
    let world = World::new();
    let lines =
        |state: &str| (0..30).map(|number| format!("<{number}> {state}\n")).collect::<String>();
    world.write("project/a", lines("open"));
    let mut clients = [world.serve_files(), world.serve_files()];
    let calls: Vec<_> = (0..30)
        .map(|n| {
            clients[n % 2]
                .begin("edit_file", edit("a", &format!("<{n}> open"), &format!("<{n}> done")))
        })
        .collect();
    for (n, id) in calls.into_iter().enumerate() {
        clients[n % 2].finish(id).ok();
    }
    assert_eq!(world.read("project/a"), lines("done"));
}

#[test]
fn the_largest_file_that_may_be_edited_fits_the_default_limits() {
    let world = World::new();
    let text = format!(
        "first\r\n{}last\r\n",
        "a line, with a carriage return\r\n".repeat((16 << 20) / 32 - 1)
    );
    world.write("project/fits", &text).write("project/over", text.repeat(2));
    let mut client = world.serve_files();
    client.call("edit_file", json!({ "path": "fits", "edits": [{ "oldText": "first", "newText": "1" }, { "oldText": "last", "newText": "2" }] })).ok();
    assert!(world.read("project/fits") == text.replace("first", "1").replace("last", "2"));
    assert_contains(
        client.call("edit_file", edit("over", "first", "1")).fails("invalid_arguments"),
        "16 MiB",
    );
}

#[test]
fn a_move_never_overwrites() {
    let world = World::new();
    world
        .write("project/a", "a")
        .write("project/b", "b")
        .write("project/folder/c", "c")
        .link("project/dangling", "nowhere");
    let mut client = world.serve_files();
    client.call("create_directory", json!({ "path": "empty/inner" })).ok();
    assert_contains(
        client.call("create_directory", json!({ "path": "empty" })).text(),
        "already exists",
    );
    client.call("create_directory", json!({ "path": "a" })).fails("conflict");
    let mut moved = |from: &str, to: &str| {
        client.call("move_file", json!({ "source": from, "destination": to }))
    };
    for (from, to) in
        [("a", "b"), ("a", "dangling"), ("a", "folder"), ("a", "new/"), ("folder", "empty/inner")]
    {
        moved(from, to).fails("conflict");
    }
    moved("folder", "folder/within").fails("invalid_arguments");
    moved("missing", "new/place").fails("not_found");
    moved("folder", "archive/2026").ok();
    assert_eq!(
        [world.read("project/a"), world.read("project/b"), world.read("project/archive/2026/c")],
        ["a", "b", "c"]
    );
    assert!(!world.exists("project/new"));
}

#[test]
fn the_diff_shows_a_change_far_along_a_line() {
    let world = World::new();
    world.write("project/a", format!("{}old", "x".repeat(900)));
    let result = world.serve_files().call("edit_file", edit("a", "old", "new\n")).ok();
    assert_contains(result["diff"].as_str().unwrap(), "xold\n\\ No newline at end of file\n+…x");
    assert!(result["diff"].as_str().unwrap().ends_with("xnew\n"));
}
