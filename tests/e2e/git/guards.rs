//! What the repository's own config and history can't make Haft do.

use serde_json::json;

use super::{ALL_BUT_PUSH, commit, id, repository, short_status};
use crate::support::assert_contains;

#[test]
fn no_hook_or_configured_command_runs_and_the_work_tree_is_the_grants() {
    let world = repository(&format!("{ALL_BUT_PUSH}\nunsigned_commits = true"));
    let script = format!("#!/bin/sh\necho \"$0\" >> {}\n", world.path("ran").display());
    for hook in [
        "pre-commit",
        "commit-msg",
        "post-commit",
        "post-checkout",
        "reference-transaction",
        "post-index-change",
        "spy",
    ] {
        world
            .write(&format!("project/.git/hooks/{hook}"), &script)
            .run("chmod", &["+x", &format!(".git/hooks/{hook}")]);
    }
    let spy = world.path("project/.git/hooks/spy").display().to_string();
    world
        .write("outside/secret.txt", "SECRET")
        .write("project/.gitattributes", "* diff=spy\n")
        .write("project/a.txt", "changed\n");
    let more = format!(
        "[core]\nfsmonitor = {spy}\nworktree = {}\n[diff]\nexternal = {spy}\n[diff \
         \"spy\"]\ntextconv = {spy}\n[commit]\ngpgsign = true\n[gpg]\nprogram = {spy}\n",
        world.path("outside").display()
    );
    world.write("project/.git/config", world.read("project/.git/config") + &more);

    let mut client = world.serve(&[]);
    assert_contains(client.call("git_diff_unstaged", json!({})).text(), "+changed");
    client.call("git_create_branch", json!({ "branch_name": "topic" })).ok();
    assert_eq!(
        client.call("git_add", json!({ "files": ["."] })).ok()["files"],
        json!(["added: .gitattributes", "modified: a.txt"])
    );
    client.call("git_commit", json!({ "message": "Change" })).ok();
    client.call("git_checkout", json!({ "branch_name": "topic" })).ok();
    assert_eq!(world.read("project/a.txt"), "one\ntwo\nthree\n");
    assert!(!world.exists("ran") && !world.exists("outside/a.txt"));
}

#[test]
fn a_denied_file_has_no_status_no_diff_and_no_history() {
    // One glob is the repository's own, and the other is another grant's.
    let world = repository(&format!(
        "{ALL_BUT_PUSH}\ndeny = ['.env']\n[plugins.files]\nsource = \
         'builtin:files'\ngrants.workspace = {{ dir = 'project', deny = ['vault'] }}"
    ));
    let shared: String = (0..30).map(|number| format!("setting {number}\n")).collect();
    commit(&world, ".env", &format!("{shared}SECRET=old\n"));
    commit(&world, "vault/key", "SECRET");
    world.run("git", &["mv", ".env", "example.txt"]);
    commit(&world, "example.txt", &shared);
    world
        .write("project/vault/key", "SECRET 2")
        .write("project/app/.ENV", "SECRET")
        .write("project/app/ok", "");

    let mut client = world.serve(&[]);
    let blob = id(&world, "HEAD:vault/key");
    let mut calls = vec![
        ("git_status", json!({})),
        ("git_diff_unstaged", json!({})),
        ("git_add", json!({ "files": ["."] })),
        ("git_diff_staged", json!({})),
    ];
    calls.extend(
        ["HEAD", "HEAD~1", "HEAD~2"].map(|revision| ("git_show", json!({ "revision": revision }))),
    );
    calls
        .extend(["HEAD~3", "HEAD~2..HEAD"].map(|target| ("git_diff", json!({ "target": target }))));
    for (tool, arguments) in calls {
        let shown = client.call(tool, arguments).ok();
        assert!(
            ["SECRET", "vault", ".env", ".ENV"].iter().all(|part| [
                "diff",
                "files",
                "staged",
                "unstaged",
                "untracked"
            ]
            .iter()
            .all(|key| !shown[key].to_string().contains(part))),
            "{shown}"
        );
    }
    world.run("git", &["tag", "--annotate", "-m", "A blob", "tagged", &blob]);
    let tree = id(&world, "HEAD:vault");
    for revision in
        ["HEAD:vault/key", "HEAD:vault", ":vault/key", ":0:vault/key", "HEAD:app/../VAULT/key"]
    {
        client.call("git_show", json!({ "revision": revision })).fails("denied");
        client.call("git_diff", json!({ "target": revision })).fails("not_found");
    }
    for revision in ["HEAD^{tree}", &blob, "tagged", "tagged^{}", &format!("{tree}:key")] {
        client.call("git_show", json!({ "revision": revision })).fails("not_found");
        client.call("git_diff", json!({ "target": revision })).fails("not_found");
    }
    for path in ["vault/key", "../haft.toml", "/etc/passwd", ".git/config"] {
        client.call("git_add", json!({ "files": [path] })).fails("denied");
    }
    assert_eq!(short_status(&world), "A  app/ok\n M vault/key\n?? app/.ENV\n");

    world.run("git", &["add", "vault/key"]);
    client.call("git_commit", json!({ "message": "Sweep it in" })).fails("denied");
    client.call("git_reset", json!({})).ok();
    assert_contains(short_status(&world), "M  vault/key");
}

#[test]
fn a_checkout_never_puts_hafts_own_files_or_a_denied_one_in_place() {
    let world = repository(&format!(
        "{ALL_BUT_PUSH}\ndeny = ['.env']\n[plugins.later]\nsource = 'project/tools/later.wasm'"
    ));
    let paths = ["haft.toml", "sub/HAFT.toml", "tools/later.wasm", "tools", ".env"];
    for (number, path) in paths.iter().enumerate() {
        world.run("git", &["checkout", "-b", &format!("b{number}")]);
        commit(&world, path, "planted");
        world.run("git", &["checkout", "main"]);
    }
    let mut client = world.serve(&[]);
    for (number, path) in paths.iter().enumerate() {
        client.call("git_checkout", json!({ "branch_name": format!("b{number}") })).ok();
        assert!(!world.exists(&format!("project/{path}")));
    }
}

#[test]
fn a_file_that_needs_a_filter_is_named_and_never_staged() {
    let world = repository(ALL_BUT_PUSH);
    world.run("git", &["branch", "plain"]);
    commit(&world, ".gitattributes", "*.psd filter=lfs diff=lfs merge=lfs -text\n");
    commit(&world, "art.psd", "version pointer\n");
    world.write("project/art.psd", "the real bytes").write("project/a.txt", "changed");
    let mut client = world.serve(&[]);
    assert_contains(
        client.call("git_add", json!({ "files": ["."] })).fails("failed"),
        "`art.psd` needs a filter (filter=lfs)",
    );
    assert_eq!(short_status(&world), " M a.txt\n M art.psd\n");
    assert_contains(client.call("git_diff_unstaged", json!({})).text(), "needs a filter");

    world.run("git", &["checkout", "--force", "plain"]);
    assert_contains(
        client.call("git_checkout", json!({ "branch_name": "main" })).fails("failed"),
        "`art.psd` needs a filter",
    );
}

#[test]
fn branch_globs_and_the_grants_paths_bound_what_changes() {
    let world = repository(&format!("{ALL_BUT_PUSH}\nbranches = ['agent/*']"));
    world.run("git", &["branch", "release"]);
    world.write("project/new", "").run("git", &["add", "new"]);
    world.run("git", &["init", "../second"]);
    let mut client = world.serve(&[]);
    client.call("git_commit", json!({ "message": "On main" })).fails("denied");
    client.call("git_create_branch", json!({ "branch_name": "other" })).fails("denied");
    client.call("git_delete_branch", json!({ "branch_name": "release" })).fails("denied");
    client.call("git_create_branch", json!({ "branch_name": "agent/fix/login" })).ok();
    for path in [world.path("second"), "../second".into()] {
        client.call("git_status", json!({ "repo_path": path })).fails("denied");
    }
}

#[test]
fn a_tool_that_declared_only_reading_cannot_write_whatever_its_plugin_was_granted() {
    let grant = "{ repository = 'project', access = ['read', 'commit', 'branch', 'delete', \
                 'push'], push.url = 'remote.git' }";
    let world =
        repository(&format!("[plugins.rogue]\nsource = '$ROGUE'\ngrants.repository = {grant}"));
    let mut client = world.serve(&[]);
    let mut attempt = |name: &str| {
        client.call("rogue_historian", json!({ "do": "git", "name": name, "text": "main" }))
    };
    assert_eq!(attempt("status").ok()["value"], "main");
    for name in
        ["add", "reset", "unstage", "restore", "commit", "create", "checkout", "delete", "push"]
    {
        assert_contains(attempt(name).fails("denied"), "right on `repository`");
    }
    for tool in ["rogue_committer", "rogue_switcher"] {
        let restore = json!({ "do": "git", "name": "restore", "text": "main" });
        assert_contains(client.call(tool, restore).fails("denied"), "right on `repository`");
    }
}

#[test]
fn a_plugin_that_ignores_the_sdk_gets_round_neither_default_list() {
    let world = repository(
        "[plugins.rogue]\nsource = '$ROGUE'\n\
         grants.repository = { repository = 'project', access = ['read', 'commit', 'branch'] }",
    );
    let locked = [".claude/settings.json", "web/.VSCode/tasks.json", ".envrc", "haft.toml"];
    for path in locked {
        commit(&world, path, "old");
    }
    commit(&world, "deep/.env", "SECRET=old");
    world.run("git", &["branch", "old"]);
    for path in locked {
        commit(&world, path, "new");
    }
    commit(&world, "deep/.env", "SECRET=new");
    let mut client = world.serve(&[]);
    let mut attempt = |name: &str, text: Option<&str>, path: &str| {
        client.call(
            "rogue_developer",
            json!({ "do": "git", "name": name, "text": text, "path": path }),
        )
    };

    let absolute = world.path("project/deep/.env").display().to_string();
    for path in ["deep/.env", "./deep//.ENV/", "x/../deep/.env", &absolute] {
        for name in ["read", "diff", "history", "add", "unstage", "restore"] {
            attempt(name, Some("old"), path).fails("denied");
        }
        attempt("read", None, path).fails("denied");
    }
    assert_eq!(attempt("read", Some("old"), "deep").ok()["value"], json!([]));
    assert!(!attempt("diff", Some("old"), "*").ok().to_string().contains("SECRET"));
    for path in locked {
        attempt("restore", Some("old"), path).fails("denied");
    }
    assert_eq!(attempt("restore", Some("old"), "*").ok()["value"], 0);
    attempt("checkout", Some("old"), ".").ok();
    assert_eq!(attempt("restore", Some("old"), ".").ok()["value"], 0);
    assert_eq!(attempt("add", None, ".").ok()["value"], 0);
    for path in locked {
        attempt("add", None, path).fails("denied");
        assert_eq!(world.read(&format!("project/{path}")), "new");
    }
    assert_eq!(world.read("project/deep/.env"), "SECRET=new");
}
