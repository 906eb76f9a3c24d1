//! Trees and searches that meet a folder which never answers.

use std::{
    io::{BufRead, BufReader},
    path::Path,
    process::{Child, Command, Stdio},
};

use serde_json::json;

use crate::{
    files_left_out::walks,
    support::{World, assert_contains, in_repository},
};

/// A FUSE mount whose server never answers, as a network drive that has gone. It ends with the test.
struct Stalled(Child);

impl Stalled {
    fn at(folder: &Path) -> Self {
        let is_root = rustix::process::geteuid().is_root();
        let mut command = Command::new(if is_root { "python3" } else { "sudo" });
        if !is_root {
            command.args(["-n", "python3"]);
        }
        std::fs::create_dir_all(folder).unwrap();
        command.arg(in_repository("tests/rigs/stalled.py")).arg(folder);
        let mut stalled =
            Self(command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap());
        let mut said = String::new();
        BufReader::new(stalled.0.stdout.take().unwrap()).read_line(&mut said).unwrap();
        assert_eq!(said, "mounted\n", "this test needs /dev/fuse, and root or sudo");
        stalled
    }
}

impl Drop for Stalled {
    fn drop(&mut self) {
        // Waiting closes its stdin, at which it unmounts.
        let _ = self.0.wait();
    }
}

fn project() -> World {
    let world = World::new();
    world.write("project/a/needle.md", "needle\n").write("project/z/needle.md", "needle\n");
    world
}

#[test]
fn a_walk_returns_the_rest_and_names_the_stalled_folder() {
    let world = project();
    let mut client = world.serve_files();
    let _stalled = Stalled::at(&world.path("project/m/drive"));
    for (tool, arguments) in walks("needle") {
        let outcome = client.call(tool, arguments);
        let summary = outcome.ok()["summary"].to_string();
        assert_contains(summary, "INCOMPLETE: no answer came from `m/drive/`");
        assert_contains(outcome.text(), "a/needle.md");
        assert_contains(outcome.text(), "z/needle.md");
    }
    let named = client.call("directory_tree", json!({ "path": "m/drive" }));
    assert_contains(named.fails("timeout"), "`m/drive` doesn't answer");
    let listed = client.call("list_directory_with_sizes", json!({ "path": "m" })).ok();
    assert_eq!(listed["entries"][0]["name"], "drive");
}

#[test]
fn a_folder_that_was_stalled_before_the_start_is_passed_over_too() {
    let world = project();
    let _stalled = Stalled::at(&world.path("project/m"));
    let outcome = world.serve_files().call("search_code", json!({ "pattern": "needle" }));
    assert_eq!(outcome.ok()["total"], 2);
    assert_contains(outcome.text(), "no answer came from `m/`");
}

#[test]
fn more_stalled_folders_than_there_is_time_for_still_give_a_result() {
    let world = project();
    world.write_config(
        "haft.toml",
        "[plugins.files]\nsource = 'builtin:files'\ngrants.workspace.dir = \
         'project'\nlimits.timeout = '7s'",
    );
    let mut client = world.serve(&[]);
    client.call("files_list_directory", json!({ "path": "." })).ok();
    let _stalled: Vec<_> =
        (1..=5).map(|number| Stalled::at(&world.path(&format!("project/m{number}")))).collect();
    let outcome = client.call("files_search_code", json!({ "pattern": "needle" }));
    assert_eq!(outcome.ok()["matches"][0]["path"], "a/needle.md");
    assert_contains(outcome.text(), "INCOMPLETE: no answer came from `m1/`");
}
