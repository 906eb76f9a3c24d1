//! Runs stay within reach when their project's folder moves.

use super::{EXPR, id_of};
use crate::support::{World, assert_contains};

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
