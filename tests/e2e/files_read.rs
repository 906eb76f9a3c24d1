//! Reading and listing with the files plugin.

use std::{fs, io::Write, os::unix::fs::FileExt};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use crate::support::{World, assert_contains};

fn utf16(text: &str, unit: fn(u16) -> [u8; 2]) -> Vec<u8> {
    text.encode_utf16().flat_map(unit).collect()
}

/// The same text, as different programs save it.
pub fn saved_forms(text: &str) -> [(&'static str, Vec<u8>); 6] {
    let marked = format!("\u{feff}{text}");
    [
        ("utf8", text.into()),
        ("utf8-bom", marked.clone().into()),
        ("utf16le-bom", utf16(&marked, u16::to_le_bytes)),
        ("utf16be-bom", utf16(&marked, u16::to_be_bytes)),
        ("utf16le", utf16(text, u16::to_le_bytes)),
        ("gbk", encoding_rs::GB18030.encode(text).0.into()),
    ]
}

fn joined(pages: &[Value]) -> String {
    pages.iter().map(|page| page["content"].as_str().unwrap()).collect()
}

pub fn all<'a>(pages: &'a [Value], key: &'a str) -> Vec<&'a Value> {
    pages.iter().flat_map(|page| page[key].as_array().unwrap()).collect()
}

#[test]
fn the_tools_have_the_reference_servers_names_and_portable_schemas() {
    let world = World::new();
    let tools = world.serve_files().tools();
    let expected = [
        ("read_text_file", "path head tail offset limit"),
        ("read_file", "path head tail"),
        ("read_media_file", "path"),
        ("read_multiple_files", "paths"),
        ("write_file", "path content executable permanent"),
        ("edit_file", "path edits dryRun permanent"),
        ("create_directory", "path"),
        ("list_directory", "path"),
        ("list_directory_with_sizes", "path sortBy"),
        ("directory_tree", "path excludePatterns includeIgnored"),
        ("search_files", "path pattern excludePatterns includeIgnored"),
        ("search_code", "pattern path glob context"),
        ("search_docs", "query"),
        ("get_file_context", "path keyword range"),
        ("move_file", "source destination"),
        ("delete_file", "path recursive permanent"),
        ("set_executable", "path executable"),
        ("undo", "trace"),
        ("get_file_info", "path"),
        ("list_allowed_directories", ""),
        ("haft_read_result", "id offset"),
    ];
    assert_eq!(tools.len(), expected.len());
    for (tool, (name, arguments)) in tools.iter().zip(expected) {
        assert_eq!(tool["name"], name);
        assert!(
            arguments
                .split_whitespace()
                .all(|argument| tool["inputSchema"]["properties"][argument].is_object()),
            "{tool}"
        );
        // With no `destructiveHint`, MCP takes a tool that writes to be destructive.
        let writes = [
            "write_file",
            "edit_file",
            "create_directory",
            "move_file",
            "delete_file",
            "set_executable",
            "undo",
        ]
        .contains(&name);
        assert_eq!(tool["annotations"], json!({ "readOnlyHint": !writes, "openWorldHint": false }));
        let description = tool["description"].as_str().unwrap();
        assert!((20..2048).contains(&description.len()), "{name}");
        assert_eq!(tool.get("outputSchema").is_none(), name == "read_media_file");
        for schema in ["inputSchema", "outputSchema"].iter().filter_map(|key| tool.get(key)) {
            assert!(schema["type"] == "object" && schema.get("anyOf").is_none(), "{schema}");
            let text = schema.to_string();
            assert!(
                !text.contains("$ref") && !text.contains("\"type\":[") && !text.contains("uint"),
                "{text}"
            );
            assert_eq!(
                text.matches("\"type\":\"array\"").count(),
                text.matches("\"items\":").count()
            );
        }
    }
}

#[test]
fn a_read_only_directory_offers_no_tool_that_writes() {
    let world = World::new();
    let mut client = world.serve(&["--dir", "project"]);
    assert!(client.tools().iter().all(|tool| tool["annotations"]["readOnlyHint"] == true));
    assert_contains(
        client.call("write_file", json!({ "path": "a", "content": "" })).fails("denied"),
        "`write` access",
    );
}

#[test]
fn lines_are_chosen_the_same_way_in_every_encoding() {
    let world = World::new();
    let mut client = world.serve_files();
    // In UTF-16, 上 has a byte that is a line feed's.
    let lines = [
        "第一行：上海的天气很好\n",
        "second line\r\n",
        "\n",
        "第四行：我们去公园散步\n",
        "最后一行",
    ];
    for (name, bytes) in saved_forms(&lines.concat()) {
        world.write(&format!("project/{name}"), bytes);
        let cases = [
            (json!({}), 0..5),
            (json!({ "head": 2 }), 0..2),
            (json!({ "head": 9 }), 0..5),
            (json!({ "tail": 2 }), 3..5),
            (json!({ "tail": 9 }), 0..5),
            (json!({ "offset": 2, "limit": 2 }), 1..3),
            (json!({ "offset": 5 }), 4..5),
            (json!({ "offset": 6 }), 0..0),
            (json!({ "head": 1.0, "tail": null }), 0..1),
        ];
        for (mut arguments, range) in cases {
            arguments["path"] = name.into();
            assert_eq!(
                client.call("read_text_file", arguments.clone()).ok()["content"],
                lines[range].concat(),
                "{arguments}"
            );
        }
    }
    assert_contains(client.call("read_file", json!({ "path": "gbk" })).text(), "GBK");
    assert_contains(
        client.call("read_file", json!({ "path": "gbk", "offset": 9 })).text(),
        "the file has 5 lines",
    );
    client
        .call("read_file", json!({ "path": "gbk", "head": 1, "tail": 1 }))
        .fails("invalid_arguments");
}

#[test]
fn a_result_starts_with_its_summary_and_its_text_is_the_same_object() {
    let world = World::new();
    world.write("project/empty", "");
    let outcome = world
        .serve_files()
        .call("read_text_file", json!({ "path": world.path("project/empty"), "tail": 3 }));
    assert_eq!(outcome.text(), r#"{"summary":"The file is empty.","content":""}"#);
    assert_eq!(outcome.ok().to_string(), outcome.text());
}

#[test]
fn pages_add_up_to_the_file_and_never_split_a_character() {
    let world = World::with_config(
        "limits.result = 1001\n[plugins.files]\nsource = 'builtin:files'\ngrants.workspace.dir = \
         'project'",
    );
    let mut client = world.serve(&[]);
    let text = format!(
        "{}{}\n结束了\n",
        "这是一行简体中文，带有\"引号\"。\n".repeat(200),
        "很长的一行a😀".repeat(700)
    );
    for (name, bytes) in saved_forms(&text) {
        world.write(&format!("project/{name}"), bytes);
        assert_eq!(
            joined(&client.pages("files_read_text_file", json!({ "path": name }))),
            text,
            "{name}"
        );
        let some = client
            .pages("files_read_text_file", json!({ "path": name, "offset": 101, "limit": 101 }));
        assert_eq!(
            joined(&some),
            text.split_inclusive('\n').skip(100).take(101).collect::<String>(),
            "{name}"
        );
    }
}

#[test]
fn a_long_tail_shows_the_end_first_and_pages_backwards() {
    let world = World::new();
    let lines: Vec<_> = (0..9000).map(|number| format!("line {number}\n")).collect();
    world.write("project/log", lines.concat());
    let mut pages =
        world.serve_files().pages("read_text_file", json!({ "path": "log", "tail": 5000 }));
    assert!(pages.len() > 1);
    pages.reverse();
    assert_eq!(joined(&pages), lines[4000..].concat());
}

#[test]
fn a_two_gigabyte_log_is_tailed_without_reading_it() {
    let world = World::new();
    let mut log = fs::File::create(world.path("project/big.log")).unwrap();
    log.write_all("an ordinary line\n".repeat(10_000).as_bytes()).unwrap();
    log.write_all_at(b"\nnext to last\nlast\n", 2 << 30).unwrap();
    // As a log is left when it is truncated under its writer.
    fs::File::create(world.path("project/holed.log"))
        .unwrap()
        .write_all_at(b"\nnext to last\nlast\n", 2 << 30)
        .unwrap();
    let mut client = world.serve_files();
    for path in ["big.log", "holed.log"] {
        assert_eq!(
            client.call("read_text_file", json!({ "path": path, "tail": 2 })).ok()["content"],
            "next to last\nlast\n"
        );
    }
    client.close();
    assert!(world.audit().iter().all(|record| record["fuel"].as_u64().unwrap() < 20_000_000
        && record["peak_memory"].as_u64().unwrap() < 8 << 20));
}

#[test]
fn an_encoding_that_shows_only_late_in_a_file_is_still_read() {
    let world = World::new();
    world.write(
        "project/late",
        encoding_rs::GBK.encode(&format!("{}最后一行是中文的内容\n", "plain\n".repeat(300_000))).0,
    );
    let mut client = world.serve_files();
    for arguments in
        [json!({ "path": "late", "tail": 1 }), json!({ "path": "late", "offset": 300_001 })]
    {
        assert_eq!(
            client.call("read_text_file", arguments).ok()["content"],
            "最后一行是中文的内容\n"
        );
    }
    assert_eq!(
        client.call("search_code", json!({ "pattern": "中文" })).ok()["matches"][0]["line"],
        300_001
    );
}

#[test]
fn what_is_not_a_text_file_gets_a_clear_answer() {
    let world = World::new();
    world.write("project/blob", (0..=255).cycle().take(5000).collect::<Vec<u8>>());
    assert!(
        std::process::Command::new("mkfifo")
            .arg(world.path("project/pipe"))
            .status()
            .unwrap()
            .success()
    );
    let _socket = std::os::unix::net::UnixListener::bind(world.path("project/socket")).unwrap();
    let mut client = world.serve(&["--dir", "project:rw", "--dir", "/dev"]);
    for (path, what) in [
        ("blob", "binary file"),
        ("pipe", "FIFO"),
        ("socket", "a socket"),
        ("/dev/zero", "a device"),
        (".", "a directory"),
    ] {
        assert_contains(
            client.call("read_text_file", json!({ "path": path })).fails("invalid_arguments"),
            what,
        );
        assert_contains(
            client
                .call("read_text_file", json!({ "path": path, "tail": 1 }))
                .fails("invalid_arguments"),
            what,
        );
    }
    assert_contains(
        client
            .call("write_file", json!({ "path": "pipe", "content": "" }))
            .fails("invalid_arguments"),
        "FIFO",
    );
    assert_eq!(client.call("search_code", json!({ "pattern": "A", "path": "." })).ok()["total"], 0);
    client.call("read_text_file", json!({ "path": "missing" })).fails("not_found");
}

#[test]
fn several_files_share_one_result_and_one_failure_spoils_nothing() {
    let world = World::new();
    let long = "a line of text\n".repeat(5000);
    world.write("project/short", "short\n").write("project/long", &long);
    let mut client = world.serve_files();
    let result = client
        .call("read_multiple_files", json!({ "paths": ["long", "missing", "../outside", "short"] }))
        .ok();
    assert!(result.get("haft_cut").is_none());
    let [first, missing, outside, short] = &result["files"].as_array().unwrap()[..] else {
        panic!("{result}")
    };
    assert_eq!(short["content"], "short\n");
    assert!(
        missing["error"].as_str().unwrap().starts_with("not_found")
            && outside["error"].as_str().unwrap().starts_with("denied")
    );
    let rest = client.pages("read_text_file", json!({ "path": "long", "cursor": first["cursor"] }));
    assert!(first["content"].as_str().unwrap().len() > 15_000);
    assert_eq!(first["content"].as_str().unwrap().to_owned() + &joined(&rest), long);
}

#[test]
fn media_comes_back_whole_as_its_real_type() {
    let world = World::new();
    let png = [b"\x89PNG\r\n\x1a\n".as_slice(), &vec![7; 300_000]].concat();
    world
        .write("project/photo.jpg", &png)
        .write("project/a b.bin", [0, 1, 2])
        .write("project/huge.png", vec![0; (10 << 20) + 1]);
    let mut client = world.serve_files();
    let image = client.call("read_media_file", json!({ "path": "photo.jpg" }));
    assert_eq!(
        image.0["content"][1],
        json!({ "type": "image", "mimeType": "image/png", "data": BASE64_STANDARD.encode(png) })
    );
    assert_eq!(image.0.get("structuredContent"), None);
    assert_eq!(image.ok()["size"], 300_008);
    let other = client.call("read_media_file", json!({ "path": "a b.bin" }));
    assert_eq!(other.0["content"][1]["resource"]["blob"], "AAEC");
    assert!(
        other.0["content"][1]["resource"]["uri"].as_str().unwrap().ends_with("/project/a%20b.bin")
    );
    assert_contains(
        client.call("read_media_file", json!({ "path": "huge.png" })).fails("invalid_arguments"),
        "10 MiB",
    );
}

#[test]
fn listings_show_names_sizes_and_facts() {
    let world = World::new();
    world
        .write("project/a.txt", "1")
        .write("project/b.txt", "123")
        .write("project/src/deep/c.rs", "")
        .write("other/d", "");
    let mut client = world.serve(&["--dir", "project:rw", "--dir", "other"]);
    assert_eq!(
        client.call("list_directory", json!({ "path": "." })).ok()["entries"],
        json!(["a.txt", "b.txt", "src/"])
    );
    let by_size =
        client.call("list_directory_with_sizes", json!({ "path": ".", "sortBy": "size" })).ok();
    assert_eq!(by_size["entries"][0], json!({ "name": "b.txt", "type": "file", "size": 3 }));
    let mut tree = |arguments| client.call("directory_tree", arguments).ok()["entries"].clone();
    assert_eq!(
        tree(json!({ "path": ".", "excludePatterns": ["*.txt"] })),
        json!(["src/", "src/deep/", "src/deep/c.rs"])
    );
    assert_eq!(tree(json!({ "path": "src", "depth": 1 })), json!(["src/deep/"]));
    assert_eq!(tree(json!({ "path": world.path("other") })), json!([world.path("other/d")]));

    let info = client.call("get_file_info", json!({ "path": "b.txt" })).ok();
    assert_eq!(
        (&info["size"], &info["type"], &info["encoding"]),
        (&json!(3), &json!("file"), &json!("UTF-8"))
    );
    let allowed = json!([{ "path": world.path("project"), "writable": true }, { "path": world.path("other"), "writable": false }]);
    assert_eq!(client.call("list_allowed_directories", json!({})).ok()["directories"], allowed);
}

#[test]
fn a_tree_of_200_000_files_is_paged_with_each_entry_once() {
    let world = World::new();
    let mut expected = Vec::new();
    for directory in (0..200).map(|number| format!("d{number:03}/")) {
        let first = world
            .write(&format!("project/{directory}f000"), "")
            .path(&format!("project/{directory}f000"));
        // Links are far quicker to make than files.
        (1..1000).for_each(|number| {
            fs::hard_link(&first, first.with_file_name(format!("f{number:03}"))).unwrap()
        });
        expected.extend(
            [directory.clone()]
                .into_iter()
                .chain((0..1000).map(|number| format!("{directory}f{number:03}"))),
        );
    }
    let mut client = world.serve_files();
    let pages = client.pages("directory_tree", json!({ "path": "." }));
    assert!(pages[0].to_string().len() <= 2000);
    assert_contains(pages[0]["summary"].as_str().unwrap(), "200200 entries");
    assert!(all(&pages, "entries").into_iter().eq(&expected));

    assert_eq!(
        all(&client.pages("search_files", json!({ "path": ".", "pattern": "f99?" })), "entries")
            .len(),
        2000
    );
    for tool in ["list_directory", "list_directory_with_sizes"] {
        assert_eq!(all(&client.pages(tool, json!({ "path": "d007" })), "entries").len(), 1000);
    }
}

#[test]
fn utf8_is_still_utf8_when_its_first_accent_straddles_the_sample() {
    let world = World::new();
    world.write("project/a", format!("{}é\nMüller\n", "x".repeat(65_535)));
    let mut client = world.serve_files();
    client
        .call(
            "edit_file",
            json!({ "path": "a", "edits": [{ "oldText": "Müller", "newText": "café" }] }),
        )
        .ok();
    assert!(world.read("project/a").ends_with("xé\ncafé\n"));
}

#[test]
fn a_tail_gets_past_a_long_line_a_progress_bar_and_a_hole() {
    let world = World::new();
    world.write("project/long", format!("a\nb\n{}\nc\nd\n", "L".repeat(30_000)));
    world.write("project/bar", format!("{}\nloss\ndone\n", "epoch 1%\r".repeat(9000)));
    world.write("project/holed", format!("{}one\ntwo\n", "\0".repeat(1000)));
    let mut client = world.serve_files();
    let mut tail = |path: &str, lines: u64| {
        joined(&client.pages("read_text_file", json!({ "path": path, "tail": lines })))
    };
    assert!(tail("long", 5) == format!("c\nd\n{}\na\nb\n", "L".repeat(30_000)));
    assert_eq!([tail("bar", 1), tail("holed", 10)], ["done\n", "one\ntwo\n"]);
}

/// APFS refuses such names.
#[cfg(target_os = "linux")]
#[test]
fn names_that_are_not_utf8_are_listed_apart_and_can_be_opened() {
    use std::os::unix::ffi::OsStrExt;
    let world = World::new();
    for byte in 0xe0..0xe5_u8 {
        fs::write(
            world.path("project").join(std::ffi::OsStr::from_bytes(&[b'f', byte])),
            byte.to_string(),
        )
        .unwrap();
    }
    let mut client = world.serve_files();
    let pages = client.pages("list_directory", json!({ "path": ".", "limit": 2 }));
    let contents: Vec<_> = all(&pages, "entries")
        .iter()
        .map(|name| client.call("read_file", json!({ "path": name })).ok()["content"].clone())
        .collect();
    assert_eq!(contents, ["224", "225", "226", "227", "228"]);
}
