//! Files that aren't what they should be.

use crate::support::{World, assert_contains, fixture};

#[test]
fn inspecting_a_wrong_file_names_the_cause() {
    let world = World::new();
    let whole = std::fs::read(fixture("sample")).unwrap();
    let text = |wat: &str| wat::parse_str(wat).unwrap();
    let spinning = r#"(component
        (core module $m
            (memory (export "memory") 1)
            (func (export "allocate") (param i32 i32 i32 i32) (result i32) unreachable)
            (func (export "manifest") (result i32) (loop (br 0)) unreachable)
            (func (export "list") (param i32 i32) (result i32) unreachable)
            (func (export "call") (param i32 i32 i32 i32) (result i32) unreachable))
        (core instance $i (instantiate $m))
        (alias core export $i "memory" (core memory $memory))
        (alias core export $i "allocate" (core func $allocate))
        (type $error (record (field "code" string) (field "message" string)))
        (func $manifest (result string) (canon lift (core func $i "manifest") (memory $memory)))
        (func $list (param "grants" string) (result (result string (error $error)))
            (canon lift (core func $i "list") (memory $memory) (realloc $allocate)))
        (func $call (param "name" string) (param "arguments" string) (result (result string (error $error)))
            (canon lift (core func $i "call") (memory $memory) (realloc $allocate)))
        (instance $tools (export "error" (type $error))
            (export "manifest" (func $manifest)) (export "list-tools" (func $list)) (export "call" (func $call)))
        (export "haft:plugin/tools@VERSION" (instance $tools)))"#;
    for (bytes, cause) in [
        (whole[..whole.len() / 2].to_vec(), "cut short"),
        (b"<html>Not found</html>".to_vec(), "not WebAssembly"),
        (Vec::new(), "not WebAssembly"),
        (
            text(r#"(component (import "acme:magic/wand" (instance (export "wave" (func)))))"#),
            "acme:magic/wand",
        ),
        (
            text(r#"(module (import "env" "emscripten_run" (func)) (func (export "_start")))"#),
            "`emscripten_run` from `env`",
        ),
        (text(r#"(module (func (export "add")))"#), "no WASI command either"),
        (text("(component)"), "exports no function"),
        (text(&spinning.replace("VERSION", "2.0.0")), "version 2.0.0 of Haft's contract"),
        (
            text(
                r#"(component (import "haft:plugin/calendar@1.1.0" (instance (export "open" (func)))))"#,
            ),
            "version 1.1.0 of Haft's contract",
        ),
    ] {
        assert_contains(
            world.write("a.wasm", bytes).haft(&["inspect", "a.wasm"]).exits(1).stderr,
            cause,
        );
    }
    let looping = world
        .write("a.wasm", text(&spinning.replace("VERSION", "1.0.0")))
        .haft(&["inspect", "a.wasm"])
        .exits(1)
        .stderr;
    assert!(
        ["out_of_fuel", "timeout"]
            .iter()
            .any(|code| looping.contains(&format!("reading its manifest failed with {code}"))),
        "{looping}"
    );
}

#[test]
fn inspecting_shows_needs_tools_and_imports_with_no_config() {
    let world = World::new();
    let inspect = |name| world.haft(&["inspect", fixture(name).to_str().unwrap()]).exits(0).stdout;
    for (name, parts) in [
        (
            "sample",
            &[
                "workspace  dir (read)",
                "The files to count.",
                "tool count_lines, which uses workspace: read",
                "haft:plugin/dir@1.0.0",
            ][..],
        ),
        ("plain", &["a plain component", "tool divide", "web ", "`paint` is skipped"]),
        ("conformance", &["resource static_text", "prompt test_simple_prompt"]),
    ] {
        let said = inspect(name);
        parts.iter().for_each(|part| assert_contains(&said, part));
    }
    assert_eq!(
        world.haft(&["inspect", "builtin:fetch", "--json"]).exits(0).json()["manifest"]["slots"][0]
            ["kind"],
        "http"
    );
    assert!(!world.exists("haft.toml") && !world.exists("haft.lock"));
}
