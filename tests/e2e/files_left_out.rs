//! What listings and searches leave out, and how they say so.

use serde_json::{Value, json};

use crate::{
    files_read::all,
    support::{World, assert_contains},
};

/// Each tool that walks a tree, looking for `word` in names or in contents.
pub fn walks(word: &str) -> [(&'static str, Value); 4] {
    [
        ("directory_tree", json!({ "path": "." })),
        ("search_files", json!({ "path": ".", "pattern": word })),
        ("search_code", json!({ "pattern": word })),
        ("search_docs", json!({ "query": word })),
    ]
}

fn node_project() -> World {
    let world = World::new();
    world
        .write("project/.gitignore", "\u{feff}node_modules/\r\ndist \r\n*.log\r\n*.{js,map}\r\n")
        .write("project/src/.gitignore", "!keep.log");
    for path in ["dist/a.js", "node_modules/pad/dist/b.js", "src/c.js", "src/d.log", "src/keep.log"]
    {
        world.write(&format!("project/{path}"), "needle\n");
    }
    world
}

#[test]
fn trees_and_name_searches_honour_gitignore_unless_told_not_to() {
    let world = node_project();
    let mut client = world.serve_files();
    let tree = client.call("directory_tree", json!({ "path": "." })).ok();
    assert_eq!(
        tree["entries"],
        json!([".gitignore", "src/", "src/.gitignore", "src/c.js", "src/keep.log"])
    );
    assert_eq!(
        tree["summary"],
        "5 entries. Left out by .gitignore: `dist/`, `node_modules/`, `src/d.log`; \
         `includeIgnored` shows them."
    );
    let paged = client.pages("directory_tree", json!({ "path": ".", "limit": 1 }));
    assert_eq!(json!(all(&paged, "entries")), tree["entries"]);
    let whole = client.call("directory_tree", json!({ "path": ".", "includeIgnored": true })).ok();
    assert_eq!(whole["summary"], "12 entries.");

    let none = client.call("search_files", json!({ "path": ".", "pattern": "b.js" }));
    assert_contains(none.text(), "0 matches. Left out by .gitignore");
    let arguments = json!({ "path": ".", "pattern": "b.js", "includeIgnored": true });
    assert_eq!(
        client.call("search_files", arguments).ok()["entries"],
        json!(["node_modules/pad/dist/b.js"])
    );
}

#[test]
fn what_is_left_is_what_git_would_add() {
    let world = node_project();
    world.write("project/only/.gitignore", "*\n!*/\n!*.rs\n");
    world.write("project/only/deep/a.rs", "").write("project/only/deep/a.o", "");
    world.run("git", &["init", "--quiet"]);
    let mut client = world.serve_files();
    for path in [".", "src", "only", "only/deep"] {
        let pages = client.pages("directory_tree", json!({ "path": path }));
        let names = all(&pages, "entries").into_iter().map(|name| name.as_str().unwrap());
        let files: Vec<_> = names.filter(|name| !name.ends_with('/')).collect();
        let listed = world.run("git", &["ls-files", "--others", "--exclude-standard", path]);
        assert_eq!(files, listed.lines().collect::<Vec<_>>(), "{path}");
    }
}

#[test]
fn an_ignored_folder_that_is_named_is_shown_whole() {
    let world = node_project();
    let mut client = world.serve_files();
    for path in ["node_modules", "node_modules/pad"] {
        for (tool, arguments) in [
            ("directory_tree", json!({ "path": path })),
            ("search_files", json!({ "path": path, "pattern": "*.js" })),
            ("search_code", json!({ "path": path, "pattern": "needle" })),
        ] {
            assert_contains(client.call(tool, arguments).text(), "node_modules/pad/dist/b.js");
        }
    }
}

#[test]
fn every_listing_and_search_counts_what_was_withheld_even_if_it_finds_nothing() {
    let world = World::new();
    world.write("project/.env", "needle").write("project/src/server.key", "needle");
    world.write("project/clean/a", "").write("project/.git/HEAD", "");
    let mut client = world.serve_files();
    for (tool, arguments) in walks("needle") {
        let outcome = client.call(tool, arguments);
        let summary = outcome.ok()["summary"].to_string();
        assert_contains(&summary, "2 entries were withheld");
        assert_contains(&summary, "`allow`");
        assert!(!outcome.text().contains("server.key"));
    }
    for tool in ["list_directory", "list_directory_with_sizes", "directory_tree"] {
        let emptied = client.call(tool, json!({ "path": "src" }));
        assert_eq!(emptied.ok()["entries"], json!([]));
        assert_contains(emptied.text(), "1 entry was withheld");
        assert!(!client.call(tool, json!({ "path": "clean" })).text().contains("withheld"));
    }
}

#[test]
fn a_folder_that_cannot_be_read_is_named() {
    let world = World::new();
    // Too deep for a path. Permissions wouldn't stop a test that runs as root.
    world.write(&format!("project/deep/{}a", "d/".repeat(260)), "");
    let mut client = world.serve_files();
    for (tool, arguments) in walks("needle") {
        assert_contains(
            client.call(tool, arguments).text(),
            "1 entry could not be read: `deep/d/d/",
        );
    }
}

#[test]
fn a_long_summary_takes_room_from_the_page_and_no_entry_is_lost() {
    let world = World::with_config(
        "limits.result = 1200\n[plugins.files]\nsource = 'builtin:files'\nprefix = \
         ''\ngrants.workspace.dir = 'project'",
    );
    world.write("project/.gitignore", "*.log").write("project/.env", "");
    for number in 0..200 {
        world.write(&format!("project/{number:03}.txt"), "needle");
        world.write(&format!("project/{number:03}{}.log", "x".repeat(130)), "");
    }
    let mut client = world.serve(&[]);
    assert_eq!(all(&client.pages("directory_tree", json!({ "path": "." })), "entries").len(), 201);
    assert_eq!(
        all(&client.pages("search_code", json!({ "pattern": "needle" })), "matches").len(),
        200
    );
}
