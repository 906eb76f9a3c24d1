//! Searching with the files plugin.

use serde_json::{Value, json};

use crate::{
    files_read::{all, saved_forms},
    support::{World, assert_contains},
};

fn places(result: &Value) -> Vec<String> {
    result["matches"]
        .as_array()
        .unwrap()
        .iter()
        .map(|found| format!("{}:{}", found["path"].as_str().unwrap(), found["line"]))
        .collect()
}

#[test]
fn names_are_found_by_glob_or_by_part() {
    let world = World::new();
    for path in ["a.rs", "src/b.rs", "src/Main.py", "target/c.rs"] {
        world.write(&format!("project/{path}"), "");
    }
    let mut client = world.serve_files();
    let mut found = |pattern: &str| {
        client.call(
            "search_files",
            json!({ "path": ".", "pattern": pattern, "excludePatterns": ["target"] }),
        )
    };
    assert_eq!(found("*.rs").ok()["entries"], json!(["a.rs", "src/b.rs"]));
    assert_eq!(found("src/**/*.rs").ok()["entries"], json!(["src/b.rs"]));
    assert_eq!(found("main").ok()["entries"], json!(["src/Main.py"]));
    assert_contains(found("[a").fails("invalid_arguments"), "not a valid glob");
}

#[test]
fn code_search_honours_gitignore_at_every_level() {
    let world = World::new();
    world
        .write("project/.gitignore", "\u{feff}*.log\r\n/build/\r\n!keep.log\r\n")
        .write("project/src/.gitignore", "generated.rs\n!debug.log\n");
    let files = [
        "a.log",
        "keep.log",
        "build/x.rs",
        "src/build/y.rs",
        "src/generated.rs",
        "src/debug.log",
        "src/other.log",
        "z/generated.rs",
        ".git/HEAD",
        ".github/ci.yml",
    ];
    for path in files {
        world.write(&format!("project/{path}"), "needle\n");
    }
    let mut client = world.serve_files();
    let mut found = |arguments| places(&client.call("search_code", arguments).ok());
    assert_eq!(
        found(json!({ "pattern": "needle" })),
        [
            ".github/ci.yml:1",
            "keep.log:1",
            "src/build/y.rs:1",
            "src/debug.log:1",
            "z/generated.rs:1"
        ]
    );
    assert_eq!(
        found(json!({ "pattern": "needle", "path": "src" })),
        ["src/build/y.rs:1", "src/debug.log:1"]
    );
    assert_eq!(
        found(json!({ "pattern": "needle", "glob": "*.rs" })),
        ["src/build/y.rs:1", "z/generated.rs:1"]
    );
    assert_eq!(
        found(json!({ "pattern": "needle", "path": "src", "glob": "!*.rs" })),
        ["src/debug.log:1"]
    );
    assert_eq!(found(json!({ "pattern": "needle", "path": "build" })), ["build/x.rs:1"]);
}

#[test]
fn code_search_gives_the_total_and_the_definition_first() {
    let world = World::new();
    world
        .write("project/a_test.py", "def parse_date(): pass\n")
        .write("project/app.py", "    parse_date(x)\n".repeat(700));
    world.write("project/util.py", "import os\ndef parse_date(text):\n");
    let mut client = world.serve_files();
    let pages = client.pages("search_code", json!({ "pattern": r"parse_\w+" }));
    assert_eq!(pages[0]["total"], 702);
    assert!(pages[0].to_string().len() <= 2000);
    let matches = all(&pages, "matches");
    assert_eq!(
        *matches[0],
        json!({ "path": "util.py", "line": 2, "text": "def parse_date(text):" })
    );
    assert!(matches[1..701].iter().zip(1..).all(|(found, line)| found["line"] == line));
    assert_eq!((matches.len(), &matches[701]["path"]), (702, &json!("a_test.py")));
    assert_contains(
        client.call("search_code", json!({ "pattern": "parse_date(" })).fails("invalid_arguments"),
        "unclosed group",
    );
}

#[test]
fn code_search_reads_every_encoding_and_every_directory_but_nothing_denied() {
    let grants = "grants.workspace = [{ dir = 'project', deny = ['.env'] }, { dir = 'other' }, { \
                  dir = 'project' }]";
    let world = World::with_config(&format!("[plugins.files]\nsource = 'builtin:files'\n{grants}"));
    for (name, bytes) in saved_forms("这是第一行的内容\r\n我们要找的关键词\r\n") {
        world.write(&format!("project/{name}"), bytes);
    }
    world
        .write("project/.env", "关键词")
        .write("other/minified.js", format!("{}关键词", "é".repeat(2 << 20)));
    let result = world.serve(&[]).call("files_search_code", json!({ "pattern": "关键词$" })).ok();
    assert_eq!(result["total"], 7);
    assert!(
        result["matches"].as_array().unwrap()[..6]
            .iter()
            .all(|found| found["line"] == 2 && found["text"] == "我们要找的关键词")
    );
    assert_eq!(result["matches"][6]["path"], json!(world.path("other/minified.js")));
    assert!(result["matches"][6]["text"].as_str().unwrap().ends_with("éé关键词"));
}

#[test]
fn docs_search_ranks_the_paragraph_that_answers() {
    let world = World::new();
    world.write(
        "project/README.md",
        "# Tool\n\nThe API is small.\n\n```sh\n# rotate logs\n\n# not a heading\n```\n",
    );
    world.write(
        "project/docs/keys.md",
        "# Keys\n\nIntro.\n\n## Rotating an API key\n\nRun `tool renew`, then restart.\n\n## \
         备份\n\n每天备份数据库。\n",
    );
    world.write("project/src/keys.rs", "// rotate api key\n");
    let mut client = world.serve_files();
    let result = client.call("search_docs", json!({ "query": "How do I rotat the API key?" })).ok();
    assert_eq!(
        result["matches"][0],
        json!({ "path": "docs/keys.md", "line": 7, "heading": "Rotating an API key", "text": "Run `tool renew`, then restart." })
    );
    assert!(places(&result).iter().all(|place| place.contains(".md")));
    assert_eq!(
        places(&client.call("search_docs", json!({ "query": "数据库备份" })).ok()),
        ["docs/keys.md:11"]
    );
    assert_eq!(
        client.call("search_docs", json!({ "query": "not heading" })).ok()["matches"][0]["heading"],
        "Tool"
    );
    assert_eq!(client.call("search_docs", json!({ "query": "zebra" })).ok()["total"], 0);
}

#[test]
fn context_shows_the_lines_around_each_place() {
    let world = World::new();
    let line = |number| {
        if [2, 4, 50].contains(&number) {
            format!("{number} Find(me)\n")
        } else {
            format!("{number}\n")
        }
    };
    world.write("project/a", (1..=50).map(line).collect::<String>());
    let result = world
        .serve_files()
        .call("get_file_context", json!({ "path": "a", "keyword": "find(ME)", "range": 1 }))
        .ok();
    let expected = json!([
        { "line": 2, "first_line": 1, "last_line": 5, "text": "1\n2 Find(me)\n3\n4 Find(me)\n5\n" },
        { "line": 50, "first_line": 49, "last_line": 50, "text": "49\n50 Find(me)\n" },
    ]);
    assert_eq!(result["matches"], expected);
}

#[test]
fn context_for_a_common_keyword_is_paged_and_misses_no_line() {
    let world = World::new();
    world.write(
        "project/a",
        (1..=3000).map(|number| format!("word {number};\n")).collect::<String>(),
    );
    let pages =
        world.serve_files().pages("get_file_context", json!({ "path": "a", "keyword": "word" }));
    let shown: std::collections::HashSet<_> = all(&pages, "matches")
        .iter()
        .flat_map(|passage| passage["text"].as_str().unwrap().lines())
        .collect();
    assert_eq!(shown.len(), 3000);
}

#[test]
fn filters_mean_what_they_look_like() {
    let world = World::new();
    world
        .write("project/.gitignore", "build/*\n")
        .write("project/.venv/.gitignore", "*\n")
        .write("project/notes.md", "Set API_KEY.\n");
    for path in ["build/a", ".venv/b", "app/[id].tsx", "lib/c"] {
        world.write(&format!("project/{path}"), "needle\n");
    }
    let mut client = world.serve_files();
    let absolute = world.path("project/lib/*");
    let cases = [
        ("path", "build", "build/a"),
        ("path", ".venv", ".venv/b"),
        ("glob", "app/", "app/[id].tsx"),
        ("glob", "!app", "lib/c"),
        ("glob", absolute.to_str().unwrap(), "lib/c"),
    ];
    for (key, value, found) in cases {
        assert_eq!(
            places(&client.call("search_code", json!({ "pattern": "needle", key: value })).ok()),
            [format!("{found}:1")]
        );
    }
    assert_eq!(
        client.call("search_files", json!({ "path": ".", "pattern": "[id].tsx" })).ok()["entries"],
        json!(["app/[id].tsx"])
    );
    assert_eq!(client.call("search_docs", json!({ "query": "key" })).ok()["total"], 1);
}

#[test]
fn context_under_a_small_budget_still_shows_every_place() {
    let world = World::with_config(
        "limits.result = 2000\n[plugins.files]\nsource = 'builtin:files'\ngrants.workspace.dir = \
         'project'",
    );
    let line = |number| {
        format!(
            "{}{number} {}\n",
            if [10, 20, 30, 38].contains(&number) { "KEY" } else { "" },
            "x".repeat(100)
        )
    };
    world.write("project/a", (1..60).map(line).collect::<String>());
    let shown = json!(
        world.serve(&[]).pages("files_get_file_context", json!({ "path": "a", "keyword": "key" }))
    )
    .to_string();
    ["KEY10", "KEY20", "KEY30", "KEY38"].iter().for_each(|place| assert_contains(&shown, place));
}
