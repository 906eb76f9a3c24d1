//! Secrets and read-only files, in a repository whose grant says nothing of them.

use serde_json::json;

use super::{ALL_BUT_PUSH, commit, commit_all, repository, short_status, summary};
use crate::support::assert_contains;

#[test]
fn secrets_are_withheld_and_each_result_says_so() {
    let world = repository(ALL_BUT_PUSH);
    let secrets = [".env", "tests/server.pem"];
    let write = |contents: &str| {
        for path in secrets {
            world.write(&format!("project/{path}"), contents);
        }
    };
    write("SECRET 1");
    commit_all(&world);
    write("SECRET two");
    world.run("git", &["add", "."]);
    write("SECRET three");

    let mut client = world.serve(&[]);
    for (tool, arguments) in [
        ("git_status", json!({})),
        ("git_diff_unstaged", json!({})),
        ("git_diff_staged", json!({})),
        ("git_diff", json!({ "target": "HEAD~1" })),
        ("git_show", json!({ "revision": "HEAD" })),
        ("git_log", json!({ "paths": ["."] })),
        ("git_add", json!({ "files": ["."] })),
        ("git_reset", json!({})),
        ("git_restore", json!({ "files": ["."] })),
    ] {
        let result = client.call(tool, arguments).ok();
        assert_contains(summary(&result), "2 hidden files were");
        assert_contains(summary(&result), "`allow = [");
        for part in ["SECRET", ".env", "server.pem", "0 files changed"] {
            assert!(!result.to_string().contains(part), "{result}");
        }
    }
    assert_contains(
        client.call("git_show", json!({ "revision": "HEAD:tests/server.pem" })).fails("denied"),
        r#"allow = ["tests/server.pem"]"#,
    );
    client.call("git_commit", json!({ "message": "All" })).fails("denied");
    assert_eq!(short_status(&world), "MM .env\nMM tests/server.pem\n");

    // A count that depended on the glob would spell out a hidden name.
    let mut guess = |glob: &str| client.call("git_diff_unstaged", json!({ "paths": [glob] })).ok();
    assert_eq!(guess("tests/s*"), guess("tests/x*"));
}

#[test]
fn allow_opens_what_it_names_and_read_only_locks_more() {
    let world = repository(&format!(
        "{ALL_BUT_PUSH}\nallow = ['tests/*.pem', '.vscode', '.aws/config']\nread_only = ['a.txt']"
    ));
    for path in [
        "tests/server.pem",
        "other.pem",
        ".vscode/tasks.json",
        ".vscode/mcp.json",
        ".aws/config",
        ".aws/credentials",
        "a.txt",
    ] {
        world.write(&format!("project/{path}"), "new");
    }
    let mut client = world.serve(&[]);
    assert_eq!(
        client.call("git_add", json!({ "files": ["."] })).ok()["files"],
        json!(["added: .aws/config", "added: .vscode/tasks.json", "added: tests/server.pem"])
    );
    client.call("git_add", json!({ "files": [".vscode/mcp.json", "*.pem"] })).ok();
    client.call("git_commit", json!({ "message": "Add fixtures" })).ok();
    let mut show = |revision: &str| client.call("git_show", json!({ "revision": revision })).ok();
    assert_eq!(show("HEAD:tests/server.pem")["text"], "new");
    assert_eq!(show("HEAD:.aws")["files"], json!(["config"]));
    for tool in ["git_add", "git_restore"] {
        let refusal = client.call(tool, json!({ "files": ["a.txt"] })).fails("denied");
        assert_contains(refusal, "read_only rule `a.txt`");
    }
    assert_eq!(short_status(&world), " M a.txt\n?? .aws/credentials\n?? other.pem\n");
}

#[test]
fn add_leaves_out_configs_and_a_persons_changes_to_read_only_files() {
    let world = repository(ALL_BUT_PUSH);
    for path in [
        "haft.toml",
        "haft.lock",
        ".mcp.json",
        ".cursor/mcp.json",
        "web/.vscode/mcp.json",
        ".github/workflows/ci.yml",
        "web/app.json",
    ] {
        world.write(&format!("project/{path}"), "{}");
    }
    let mut client = world.serve(&[]);
    for files in [".", "web", "*.json"] {
        let added = client.call("git_add", json!({ "files": [files] })).ok();
        assert_eq!(added["files"], json!(["added: web/app.json"]));
        assert_contains(summary(&added), "web/.vscode/mcp.json");
        client.call("git_reset", json!({})).ok();
    }
    let added = client.call("git_add", json!({ "files": ["."] })).ok();
    assert_contains(summary(&added), "5 config files were left out");
    assert_contains(summary(&added), "1 read-only file was left out: .github/workflows/ci.yml");
    client.call("git_add", json!({ "files": ["haft.toml"] })).fails("denied");
    assert_contains(
        client.call("git_add", json!({ "files": [".github/workflows/ci.yml"] })).fails("denied"),
        r#"allow = [".github/workflows/ci.yml"]"#,
    );

    // What a person staged is theirs to have committed.
    world.run("git", &["add", ".github"]);
    client.call("git_commit", json!({ "message": "Add CI" })).ok();
    assert_eq!(world.run("git", &["ls-files"]), ".github/workflows/ci.yml\na.txt\nweb/app.json\n");
}

#[test]
fn a_hidden_file_is_hidden_under_its_other_names() {
    let world = repository(&format!("{ALL_BUT_PUSH}\ndeny = ['vault']"));
    commit(&world, "store/notes.txt", "SECRET in a linked directory");
    commit(&world, "local.txt", "SECRET in a link's target");
    world.link("project/vault", "store").link("project/.env", "local.txt");
    world.write("project/id_rsa", "SECRET in a hard link");
    world.run("ln", &["--force", "id_rsa", "a.txt"]);
    world.run("ln", &["id_rsa", "copy.txt"]);

    let mut client = world.serve(&[]);
    for (tool, arguments) in [
        ("git_diff", json!({ "target": "HEAD~2" })),
        ("git_diff_unstaged", json!({})),
        ("git_add", json!({ "files": ["."] })),
        ("git_diff_staged", json!({})),
    ] {
        assert!(!client.call(tool, arguments).ok().to_string().contains("SECRET"), "{tool}");
    }
    assert_eq!(world.run("git", &["diff", "--staged"]), "");
    for revision in ["HEAD:store/notes.txt", "HEAD:local.txt"] {
        client.call("git_show", json!({ "revision": revision })).fails("denied");
    }
    assert_contains(
        client.call("git_add", json!({ "files": ["copy.txt"] })).fails("denied"),
        "hard link",
    );
    world.run("git", &["add", "copy.txt"]);
    client.call("git_show", json!({ "revision": ":copy.txt" })).fails("denied");
    client.call("git_commit", json!({ "message": "Copy" })).fails("denied");
}

#[test]
fn staging_a_file_in_a_directorys_place_removes_no_locked_file() {
    let world = repository(ALL_BUT_PUSH);
    commit(&world, "web/.claude/settings.json", "{}");
    world.run("rm", &["-r", "web"]);
    world.write("project/web", "now a file");
    world.serve(&[]).call("git_add", json!({ "files": ["."] })).fails("denied");
    assert_eq!(world.run("git", &["diff", "--staged"]), "");
}

#[test]
fn a_file_and_a_directory_of_one_name_are_never_both_in_the_index() {
    let world = repository(ALL_BUT_PUSH);
    commit(&world, "web/deep/app.js", "x");
    world.run("rm", &["-r", "web", "a.txt"]);
    world.write("project/web", "now a file").write("project/a.txt/inner", "now a directory");
    let mut client = world.serve(&[]);
    client.call("git_add", json!({ "files": ["w?b", "a.txt/inner"] })).ok();
    assert_eq!(world.run("git", &["ls-files"]), "a.txt/inner\nweb\n");
    client.call("git_reset", json!({ "files": ["web/deep/app.js", "a.tx?"] })).ok();
    assert_eq!(world.run("git", &["ls-files"]), "a.txt\nweb/deep/app.js\n");
}

#[test]
fn what_the_operators_git_runs_from_the_work_tree_is_read_only() {
    let files = "[plugins.files]\nsource = 'builtin:files'\n\
                 grants.workspace = { dir = 'project', access = ['read', 'write'] }";
    let world = repository(&format!("{ALL_BUT_PUSH}\n{files}"));
    world.write("project/scripts/check", "true").write("project/tools/hooks/pre-push", "true");
    world.link("project/tools/hooks/pre-commit", "../../scripts/check");
    world.run("git", &["config", "core.hooksPath", "tools/hooks"]);
    world.run("git", &["config", "include.path", "../shared.ini"]);
    let mut client = world.serve(&[]);
    for (path, code) in [
        ("tools/hooks/post-merge", "denied"),
        ("scripts/check", "denied"),
        ("shared.ini", "denied"),
        ("scripts/other", "ok"),
    ] {
        let written = client.call("files_write_file", json!({ "path": path, "content": "x" }));
        assert_eq!(written.code(), code, "{path}");
    }
}
