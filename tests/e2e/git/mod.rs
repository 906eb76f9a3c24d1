//! The `repository` capability and the `git` plugin, checked against the real `git`.

mod defaults;
mod guards;
mod history;
mod looking;
mod pushing;
mod real_git;
mod restoring;
mod switching;
mod writing;

use serde_json::Value;

use crate::support::World;

const ALL_BUT_PUSH: &str = "access = ['read', 'commit', 'branch', 'delete']";

/// A repository in `project`, on `main` with one commit. `grant` goes on in the git plugin's grant.
pub fn repository(grant: &str) -> World {
    let world = World::with_config(&format!(
        "[plugins.git]\nsource = 'builtin:git'\n[plugins.git.grants.repository]\nrepository = \
         'project'\n{grant}"
    ));
    world.write("home/.gitconfig", "[user]\nname = Test User\nemail = user@example.test\n");
    world.run("git", &["init", "--initial-branch=main"]);
    commit(&world, "a.txt", "one\ntwo\nthree\n");
    world
}

fn commit(world: &World, path: &str, contents: &str) {
    world.write(&format!("project/{path}"), contents).run("git", &["add", "--force", path]);
    world.run("git", &["commit", "-m", &format!("Write {path}")]);
}

/// Commits everything in the work tree, as a person would.
fn commit_all(world: &World) {
    world.run("git", &["add", "--all", "--force"]);
    world.run("git", &["commit", "-m", "Change several"]);
}

fn summary(result: &Value) -> &str {
    result["summary"].as_str().unwrap()
}

fn short_status(world: &World) -> String {
    world.run("git", &["status", "--short", "--untracked-files=all"])
}

fn id(world: &World, revision: &str) -> String {
    world.run("git", &["rev-parse", revision]).trim().into()
}
