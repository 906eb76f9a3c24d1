//! Builds the plugin, and calls it in the real host.

use std::{env, process::Command};

/// All that `haft call` printed.
fn call(tool: &str, arguments: &str) -> String {
    let built = Command::new(env!("CARGO")).args(["wasm", "--target-dir", "target"]).status();
    assert!(built.unwrap().success());
    let output = Command::new(env::var_os("HAFT").unwrap_or("haft".into()))
        .args(["call", tool, arguments])
        .env("HAFT_STATE", env!("CARGO_TARGET_TMPDIR"))
        .output()
        .expect("haft is neither on PATH nor in $HAFT");
    String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
}

#[test]
fn it_counts_lines() {
    let said = call("__NAME___count_lines", r#"{"path": "README.md"}"#);
    let lines = include_str!("../README.md").lines().count();
    assert!(said.contains(&format!("\"lines\": {lines}\n")), "{said}");
}

#[test]
fn it_cannot_leave_its_directory() {
    let said = call("__NAME___count_lines", r#"{"path": "../outside.txt"}"#);
    assert!(said.contains("denied:"), "{said}");
}
