//! A component that knows nothing of Haft.

use serde_json::{Value, json};

use super::with_plain;
use crate::support::{World, assert_contains, fixture, in_repository};

#[test]
fn every_kind_of_value_goes_in_and_comes_out_as_its_schema_says() {
    let world = with_plain("");
    let mut client = world.serve(&[]);
    let shape = json!({
        "name": "名", "initial": "é", "scale": 0.1, "filled": true, "colour": "light-blue", "style": ["italic"],
        "sizes": [{ "tag": "unknown" }, { "tag": "exact", "val": 255 }, { "tag": "between", "val": [i64::MIN, u64::MAX] }],
        "checked": { "tag": "err", "val": "no" },
    });
    assert_eq!(client.call("mirror", json!({ "shape": shape })).ok(), shape);
    let listed = client.tools().into_iter().find(|tool| tool["name"] == "mirror").unwrap();
    assert!(
        jsonschema::is_valid(&listed["inputSchema"], &json!({ "shape": shape }))
            && jsonschema::is_valid(&listed["outputSchema"], &shape)
    );

    let mut with = |key: &str, value: Value| {
        let mut changed = shape.clone();
        changed[key] = value;
        changed.as_object_mut().unwrap().retain(|_, value| !value.is_null());
        client.call("mirror", json!({ "shape": changed }))
    };
    assert_eq!(with("colour", Value::Null).ok()["colour"], Value::Null);
    assert_eq!(with("checked", json!({ "tag": "ok", "val": 5.0 })).ok()["checked"]["val"], 5);
    for (key, wrong) in [
        ("name", Value::Null),
        ("initial", json!("ab")),
        ("colour", json!("green")),
        ("style", json!(["loud"])),
        ("sizes", json!([{ "tag": "exact", "val": 256 }])),
        ("sizes", json!([{ "tag": "between", "val": [1] }])),
        ("sizes", json!([{ "tag": "between", "val": [1, -1] }])),
        ("extra", json!(1)),
    ] {
        assert_contains(with(key, wrong).fails("invalid_arguments"), key);
    }
    for (tag, advice) in
        [("exact", "maximum of 255"), ("huge", r#"one of ["unknown","exact","between"]"#)]
    {
        assert_contains(
            with("sizes", json!([{ "tag": tag, "val": 300 }])).fails("invalid_arguments"),
            advice,
        );
    }
}

#[test]
fn an_err_is_a_failed_call_and_what_cannot_be_mapped_is_skipped() {
    let world = with_plain("");
    let mut client = world.serve(&[]);
    assert_eq!(
        client.call("divide", json!({ "above": 1, "below": 4 })).ok(),
        json!({ "result": 0.25 })
    );
    assert_eq!(
        client.call("divide", json!({ "above": 1e308, "below": 1e-9 })).ok(),
        json!({ "result": null })
    );
    assert_eq!(
        client.call("divide", json!({ "above": 1, "below": 0 })).fails("failed"),
        "failed: it can't divide by zero"
    );
    assert_eq!(
        ["describe", "shapes_describe"].map(|name| client.call(name, json!({})).text().to_owned()),
        ["the world's", "the interface's"]
    );
    assert!(!client.tool_names().contains(&"paint".into()));
    let warnings = world.haft(&["check"]).exits(0).stdout;
    ["`paint` is skipped, as it takes or returns a resource", "`maybe` is skipped"]
        .iter()
        .for_each(|part| assert_contains(&warnings, part));
}

#[test]
fn descriptions_come_from_the_component_or_the_config() {
    let mut resolve = wit_parser::Resolve::new();
    let (package, _) = resolve.push_dir(in_repository("tests/fixtures/plain/wit")).unwrap();
    let section = [
        b"\x0cpackage-docs",
        &wit_parser::PackageMetadata::extract(&resolve, package).encode().unwrap()[..],
    ]
    .concat();
    let header = [0, section.len() as u8 | 0x80, (section.len() >> 7) as u8];
    let world = World::with_config(
        "[plugins.p]\nsource = 'documented.wasm'\ntools.look-up.description = 'From the operator.'",
    );
    world.write(
        "documented.wasm",
        [&std::fs::read(fixture("plain")).unwrap()[..], &header, &section].concat(),
    );
    let listed = world.haft(&["tools"]).exits(0).stdout;
    ["Returns the shape as it came.", "Divides one number by another.", "From the operator."]
        .iter()
        .for_each(|text| assert_contains(&listed, text));
}

#[test]
fn settings_arrive_both_ways_and_a_secret_only_when_it_is_exposed() {
    let world = with_plain("settings = { count = 3, KEY = { file = 'key', expose = true } }");
    world.write("key", "hunter2\n");
    let mut client = world.serve(&[]);
    for (name, expected) in
        [("count", json!("3")), ("KEY", json!("hunter2")), ("HOME", Value::Null)]
    {
        assert_eq!(
            client.call("setting", json!({ "name": name })).ok()["result"],
            json!([expected, expected])
        );
    }
    assert_contains(world.haft(&["check"]).exits(0).stdout, "is given the secret `KEY`");
    world.write("haft.toml", world.read("haft.toml").replace(", expose = true", ""));
    assert_contains(world.haft(&["check"]).exits(1).stdout, "Add `expose = true`");
}

#[test]
fn a_mount_gives_its_directory_with_its_rights_and_nothing_else() {
    let world = with_plain(
        "grants.files = [{ dir = 'project', mount = '/data' }, { dir = 'out', mount = '/out', \
         access = ['read', 'write'] }]",
    );
    world.write("project/a.txt", "inside").write("out/.keep", "").write("secret.txt", "outside");
    world.link("project/link", "../secret.txt").link("project/absolute", world.path("secret.txt"));
    let mut client = world.serve(&[]);
    assert_eq!(client.call("read-file", json!({ "path": "/data/a.txt" })).text(), "inside");
    for path in [
        "/data/../secret.txt",
        "/data/link",
        "/data/absolute",
        world.path("secret.txt").to_str().unwrap(),
    ] {
        client.call("read-file", json!({ "path": path })).fails("failed");
    }
    client.call("write-file", json!({ "path": "/data/a.txt", "text": "changed" })).fails("failed");
    client.call("write-file", json!({ "path": "/out/b.txt", "text": "made" })).ok();
    assert_eq!([world.read("project/a.txt"), world.read("out/b.txt")], ["inside", "made"]);
    assert_eq!(client.tools()[0]["annotations"]["readOnlyHint"], false);
    assert_eq!(
        with_plain("grants.f = { dir = 'project', mount = '/' }").serve(&[]).tools()[0]["annotations"]
            ["readOnlyHint"],
        true
    );
}

#[test]
fn a_mount_that_would_give_away_too_much_is_refused_with_the_fix() {
    let write = "access = ['read', 'write']";
    let denier = "[plugins.files]\nsource = 'builtin:files'\ngrants.workspace = { dir = 'project', deny = \
         ['**/.env'] }";
    for (grant, file, code, advice) in [
        ("{ dir = 'project' }".into(), "a", 1, "Add mount = \"/data\""),
        ("{ dir = 'project', mount = 'data' }".into(), "a", 2, "absolute path"),
        (
            "{ dir = 'project', mount = '/d', deny = ['*.key'] }".into(),
            "a",
            2,
            "`deny` can't be enforced",
        ),
        ("{ dir = '.', mount = '/d' }".into(), "a", 1, "a mount can't hide"),
        (
            "{ dir = 'project', mount = '/d' }".into(),
            "deep/.git/config",
            1,
            "deep/.git. Mount a directory",
        ),
        (
            format!("{{ dir = 'project', mount = '/d', {write} }}"),
            "deep/haft.toml",
            1,
            "be writable and protect",
        ),
        (
            format!(
                "{{ dir = 'project', mount = '/d', {write} }}\n[plugins.next]\nsource = \
                 'project/next.wasm'"
            ),
            "a",
            1,
            "be writable and protect",
        ),
        (
            "{ dir = 'project', mount = '/d' }\nsettings.KEY = { file = 'project/key', expose = \
             true }"
                .into(),
            "key",
            1,
            "project/key. Mount",
        ),
        (
            format!("{{ dir = 'project', mount = '/d' }}\n{denier}"),
            "deep/.env",
            1,
            "deep/.env. Mount",
        ),
        ("{ keyvalue = 'a' }".into(), "a", 1, "knows only WASI"),
    ] {
        let world = with_plain(&format!("grants.files = {grant}"));
        let ran = world.write(&format!("project/{file}"), "x").haft(&["check"]).exits(code);
        assert_contains(ran.stdout + &ran.stderr, advice);
    }
}
