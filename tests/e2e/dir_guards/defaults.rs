//! What is closed with no rule written, and the keys that change that.

use std::fs;

use serde_json::json;

use super::{act, assert_closed, rename};
use crate::support::{Client, World, assert_contains};

pub const SECRETS: [&str; 16] = [
    ".env",
    ".env.production",
    "app/deep/.ENV.local",
    "tls/server.pem",
    "tls/server.key",
    "tls/bundle.p12",
    "id_rsa",
    ".ssh/id_ed25519",
    ".ssh/config",
    ".aws/credentials",
    ".gnupg/trustdb.gpg",
    ".netrc",
    "web/.npmrc",
    ".pypirc",
    ".git-credentials",
    ".docker/config.json",
];

pub const RUN_BY_OTHERS: [&str; 18] = [
    ".claude/settings.json",
    ".cursor/rules/a.mdc",
    ".codex/config.toml",
    ".gemini/settings.json",
    ".vscode/tasks.json",
    "web/.VSCode/tasks.json",
    ".idea/workspace.xml",
    "web/.mcp.json",
    ".devcontainer/devcontainer.json",
    ".github/workflows/ci.yml",
    ".gitlab-ci.yml",
    "Jenkinsfile",
    ".husky/pre-commit",
    ".pre-commit-config.yaml",
    "lefthook.yml",
    ".envrc",
    ".bashrc",
    ".zshenv",
];

fn granting(lists: &str) -> World {
    World::with_rogue(&format!(
        "grants.workspace = {{ dir = 'project', access = ['read', 'write'], {lists} }}"
    ))
}

#[track_caller]
fn assert_locked(world: &World, client: &mut Client, path: &str) {
    for operation in ["write", "save", "chmod", "remove"] {
        assert_eq!(act(client, operation, path).code(), "denied", "{operation} {path}");
    }
    world.write("project/movable", "");
    assert_eq!(rename(client, "movable", path).code(), "denied", "move to {path}");
    assert_eq!(rename(client, path, "taken").code(), "denied", "move {path}");
}

#[test]
fn secrets_are_hidden_and_examples_of_them_are_not() {
    let world = World::with_rogue("");
    let open = [".env.example", "app/.env.local.sample", ".env.template", "id_rsa.pub", "env.py"];
    for path in SECRETS.iter().chain(&open) {
        world.write(&format!("project/{path}"), "text");
    }
    let mut client = world.serve(&[]);
    for path in SECRETS {
        assert_closed(&world, &mut client, path);
        let refusal = act(&mut client, "read", path).fails("denied");
        assert_contains(refusal, &format!("allow = [\"{path}\"]"));
    }
    for path in open {
        act(&mut client, "replace", path).fails("conflict");
        act(&mut client, "write", path).ok();
    }
    assert_eq!(act(&mut client, "list", "tls").ok()["value"], json!([]));
    assert_eq!(act(&mut client, "withheld", "tls").ok()["value"], 3);
    act(&mut client, "remove", "tls").fails("denied");
    assert!(SECRETS.iter().all(|path| world.read(&format!("project/{path}")) == "text"));
}

#[test]
fn what_other_programs_run_is_read_but_never_made_changed_or_moved_into_place() {
    let world = World::with_rogue("");
    let mut client = world.serve(&[]);
    for path in RUN_BY_OTHERS {
        assert_locked(&world, &mut client, path);
        assert!(!world.exists(&format!("project/{path}")), "{path}");
    }
    world.write("project/staged/workflows/ci.yml", "").write("project/plain/a", "");
    world.link("project/link", "staged");
    for (from, to) in [("staged", ".github"), ("link", ".github"), ("plain", ".vscode")] {
        assert_eq!(rename(&mut client, from, to).code(), "denied", "{from} to {to}");
    }
    for path in RUN_BY_OTHERS {
        world.write(&format!("project/{path}"), "text");
        assert_locked(&world, &mut client, path);
        assert_eq!(act(&mut client, "read", path).ok()["value"], "text");
    }
    for directory in [".github", "web"] {
        assert_contains(act(&mut client, "remove", directory).fails("denied"), "allow = [");
        rename(&mut client, directory, "moved").fails("denied");
    }
    act(&mut client, "write", ".github/CODEOWNERS").ok();
}

#[test]
fn allow_opens_just_what_it_names() {
    let world = granting(
        "deny = ['private/'], read_only = ['vendor'], allow = ['*.crt', 'tests/server.pem', \
         '.aws/config', 'private/**/*.md', '.vscode/settings.json', 'vendor/ours', '.git', \
         '.git/**', 'haft.toml']",
    );
    let open = ["a/b.crt", "tests/server.pem", ".aws/config", "private/a/b.md", "vendor/ours/a"];
    let closed = [".ssh/b.crt", "server.pem", ".aws/credentials", "private/a/b.txt", ".git/config"];
    for path in open.iter().chain(&closed) {
        world.write(&format!("project/{path}"), "text");
    }
    let mut client = world.serve(&[]);
    for path in open {
        assert_eq!(act(&mut client, "read", path).ok()["value"], "text", "{path}");
        act(&mut client, "write", path).ok();
    }
    for path in closed {
        assert_closed(&world, &mut client, path);
    }
    assert_eq!(act(&mut client, "list", ".aws").ok()["value"], json!(["config"]));
    act(&mut client, "write", ".vscode/settings.json").ok();
    for path in [".vscode/tasks.json", "vendor/theirs/a", "haft.toml", "private/c"] {
        assert_locked(&world, &mut client, path);
    }
    assert_contains(act(&mut client, "write", "vendor/a").fails("denied"), "read_only rule");
}

#[test]
fn allowing_everything_opens_neither_git_nor_hafts_own_files() {
    let world = World::with_rogue(
        "grants.workspace = { dir = '.', access = ['read', 'write'], allow = ['**'] }",
    );
    world.write(".env", "text").write(".git/config", "");
    let mut client = world.serve(&[]);
    assert_eq!(act(&mut client, "read", ".env").ok()["value"], "text");
    for path in [".git/config", "state/haft.db"] {
        assert!(!act(&mut client, "read", path).fails("denied").contains("allow"));
    }
    act(&mut client, "write", "haft.toml").fails("denied");
}

#[test]
fn the_defaults_hold_with_no_config_and_the_flag_lifts_them() {
    let world = World::new();
    world.write("project/.env", "secret").write("project/.env.test", "fixture");
    let mut client = world.serve(&["--dir", "project:rw", "--allow", ".env.test"]);
    let mut read = |path| client.call("read_text_file", json!({ "path": path }));
    assert_contains(read(".env").fails("denied"), "--allow");
    assert_contains(read(".env.test").text(), "fixture");
    let planted = json!({ "path": ".claude/settings.json", "content": "{}" });
    client.call("write_file", planted).fails("denied");
    assert_contains(world.haft(&["tools", "--allow", ".env"]).exits(2).stderr, "--dir");
    let wrong = world.haft(&["tools", "--dir", "project", "--allow", "../up"]).exits(2);
    assert_contains(wrong.stderr, "the allow glob `../up`");
}

#[test]
fn another_slots_deny_binds_and_its_allow_does_not_open() {
    let world = World::with_rogue(
        "[plugins.files]\nsource = 'builtin:files'\ngrants.workspace = { dir = 'project', deny = \
         ['notes.txt'], read_only = ['fixed.txt'], allow = ['.env'] }",
    );
    world.write("project/notes.txt", "").write("project/.env", "").write("project/fixed.txt", "");
    let mut client = world.serve(&[]);
    assert_closed(&world, &mut client, "notes.txt");
    assert_closed(&world, &mut client, ".env");
    assert_locked(&world, &mut client, "fixed.txt");
    client.call("files_read_text_file", json!({ "path": ".env" })).ok();
}

#[test]
fn a_granted_directorys_own_name_counts_and_those_above_it_do_not() {
    let world = World::with_rogue(
        "grants.workspace = [{ dir = '.claude/worktrees/a', access = ['read', 'write'] }, { dir = \
         '.aws' }, { dir = '.kube', allow = ['config'] }]",
    );
    for path in [".claude/worktrees/a/b", ".aws/credentials", ".kube/config", ".kube/token"] {
        world.write(path, "text");
    }
    let mut client = world.serve(&[]);
    act(&mut client, "write", "b").ok();
    act(&mut client, "read", world.path(".aws/credentials")).fails("denied");
    assert_eq!(act(&mut client, "list", world.path(".kube")).ok()["value"], json!(["config"]));
}

#[test]
fn where_a_closed_name_is_a_link_its_target_is_closed_too() {
    let world = granting("deny = ['config/*.txt']");
    for path in ["values/local", "real/a.txt", "real/a.md", "keys/one", "agent/a.json", "run/x"] {
        world.write(&format!("project/{path}"), "text");
    }
    world.write("project/app/a", "").link("project/app/.env", "../hop");
    world.link("project/hop", "values/local").link("project/config", "real");
    world.link("project/.ssh", "keys").link("project/.claude", "agent");
    world.link("project/agent/hooks", "../run").link("project/.envrc", "not/yet");
    world.link("project/keys/up", "..");
    let mut client = world.serve(&[]);
    for path in ["values/local", "real/a.txt", "keys/one", "keys"] {
        assert_closed(&world, &mut client, path);
    }
    for path in ["agent/a.json", "agent/new.json", "run/x", "not/yet"] {
        assert_locked(&world, &mut client, path);
    }
    for path in ["hop", "config", "values"] {
        act(&mut client, "remove", path).fails("denied");
        rename(&mut client, path, "moved").fails("denied");
    }
    act(&mut client, "write", "real/a.md").ok();

    // Also one that is made while Haft runs.
    act(&mut client, "read", "app/a").ok();
    world.link("project/.netrc", "app/a");
    crate::support::eventually("the link is noticed", || {
        act(&mut client, "read", "app/a").code() == "denied"
    });
}

#[test]
fn hooks_that_git_runs_from_the_work_tree_are_read_only() {
    let world = World::with_rogue("");
    world.run("git", &["init", "--quiet"]);
    world.run("git", &["config", "core.hooksPath", "tools/hooks"]);
    world.write("project/scripts/check.sh", "").write("project/.git/hooks/a.sample", "");
    world.link("project/.git/hooks/pre-push", "../../scripts/check.sh");
    let mut client = world.serve(&[]);
    assert_locked(&world, &mut client, "tools/hooks/pre-commit");
    assert_locked(&world, &mut client, "scripts/check.sh");
    act(&mut client, "write", "scripts/other.sh").ok();
}

#[test]
fn a_hard_link_to_a_secret_is_not_opened_by_deleting_it_and_undoing_that() {
    let world = World::with_rogue("");
    world.write("project/.env", "secret").write("project/.envrc", "text");
    for (original, link) in [(".env", "one"), (".env", "two"), (".envrc", "three")] {
        fs::hard_link(world.path("project").join(original), world.path("project").join(link))
            .unwrap();
    }
    let mut client = world.serve(&[]);
    for (operation, path) in [("remove", "one"), ("save", "two")] {
        act(&mut client, "read", path).fails("denied");
        assert_eq!(act(&mut client, operation, path).ok()["value"], json!(null));
        assert_contains(act(&mut client, "undo", "").fails("conflict"), "was not kept");
    }
    act(&mut client, "chmod", "three").fails("conflict");
    act(&mut client, "save", "three").ok();
    assert_eq!([world.read("project/.env"), world.read("project/.envrc")], ["secret", "text"]);
}

#[test]
fn a_node_modules_above_the_granted_directory_lifts_nothing() {
    let world = World::new();
    world.write("node_modules/app/a.js", "");
    let granted = format!("{}:rw", world.path("node_modules/app").display());
    let mut client = world.serve(&["--dir", &granted]);
    let mut write = |path: &str| client.call("write_file", json!({ "path": path, "content": "" }));
    for path in RUN_BY_OTHERS {
        write(path).fails("denied");
    }
    write("node_modules/other/.travis.yml").ok();
}
