//! Runs stay within reach when their project's folder moves.

use super::{EXPR, id_of};
use crate::support::{Ran, World, assert_contains};

fn project(world: &World, folder: &str) {
    world.write(&format!("{folder}/haft.toml"), format!("{EXPR}[workflows.w]\nsource = 'w.toml'"));
    world.write(&format!("{folder}/w.toml"), "steps.a.expr = '\"found it\"'");
}

#[test]
fn runs_follow_a_renamed_folder_and_are_still_found_after_any_other_move() {
    let world = World::new();
    let haft = |folder: &str, args: &[&str]| {
        world.haft(&[args, &["--config", &format!("{folder}/haft.toml")]].concat()).exits(0)
    };
    project(&world, "old");
    let done = haft("old", &["run", "w", "--json"]).json();
    let id = id_of(&done);
    project(&world, "copy");
    assert_contains(haft("copy", &["runs"]).stdout, "This config has no such runs");

    std::fs::rename(world.path("old"), world.path("new")).unwrap();
    // Another project has taken the old name.
    project(&world, "old");
    let listed = haft("new", &["runs", "--json", "--search", "FOUND"]).json();
    assert_eq!(id_of(&listed[0]), id);
    assert_eq!(listed[0]["project"], world.path("new/haft.toml").to_str().unwrap());
    assert_eq!(haft("old", &["runs", "--json"]).json(), serde_json::json!([]));

    // As after a move to another disk.
    std::fs::remove_dir_all(world.path("new")).unwrap();
    assert_contains(haft("copy", &["runs"]).stdout, id);
    assert_contains(haft("copy", &["runs", "--all", "--json"]).stdout, id);
    assert_contains(haft("copy", &["runs", id]).stdout, "found it");
    assert_contains(haft("copy", &["replay", id]).stdout, "The same");
}

#[test]
fn a_renamed_project_keeps_its_calls_and_its_paused_run_asks_again() {
    let world = World::new();
    world.write(
        "old/w.toml",
        "steps.a = { tool = 'files.write_file', args = { path = 'a', content = 'x' } }",
    );
    world.write("old/data/b", "").write(
        "old/haft.toml",
        "[plugins.files]\nsource = 'builtin:files'\ntools.write_file.approval = true
        grants.workspace = { dir = 'data', access = ['read', 'write'] }\n[workflows.w]\nsource = 'w.toml'",
    );
    let haft = |folder: &str, args: &[&str]| {
        Ran::from(world.command(args).current_dir(world.path(folder)).output().unwrap())
    };
    let failed =
        haft("old", &["call", "files_read_text_file", r#"{"path": "c"}"#, "--json"]).json();
    let paused = haft("old", &["run", "w", "--json"]).exits(1).json();
    haft("old", &["check"]).exits(0);
    std::fs::rename(world.path("old"), world.path("new")).unwrap();

    haft("new", &["resume", id_of(&paused)]).exits(1);
    let waiting = haft("new", &["approvals", "--json"]).json();
    assert_eq!(waiting.as_array().unwrap().len(), 1);
    haft("new", &["approve", waiting[0]["id"].as_str().unwrap(), "--yes"]).exits(0);
    haft("new", &["resume", id_of(&paused)]).exits(0);
    assert_eq!(world.read("new/data/a"), "x");
    world.write("new/data/c", "found");
    let trace = failed["_meta"]["haft/trace"].as_str().unwrap();
    assert_contains(haft("new", &["call", "--again", trace]).exits(0).stdout, "found");
    haft("new", &["audit", "verify"]).exits(0);
}
