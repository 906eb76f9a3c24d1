//! What is left in the project after a writable command. A small project is copied for it, and a
//! large one gets an overlay, so each test runs on both.

use std::{
    fs,
    os::unix::fs::{MetadataExt, PermissionsExt},
};

use serde_json::{Value, json};

use super::{both_sizes, layers, script, sh, summary};
use crate::support::{Client, World, assert_contains, eventually};

const WRITABLE: &str = "mounts = [{ source = 'project', target = '/workspace', writable = true, \
                        allow = ['.vscode/launch.json'], read_only = ['LICENSE'] }]";

/// `change_run` has the mount writable.
fn config(more: &str) -> String {
    format!(
        "{WRITABLE}\n{more}\n[plugins.change]\nsource = 'builtin:exec'\ngrants.box = {{ container = \
         'box', programs = ['sh'], writable_programs = true }}"
    )
}

fn change(client: &mut Client, text: &str) -> Value {
    client.call("change_run", script(&format!("set -e; {text}"))).ok()
}

fn mode(world: &World, path: &str) -> u32 {
    world.path(path).symlink_metadata().unwrap().mode() & 0o7777
}

/// Makes an ordinary file, and what must not be left.
const PLANT: &str = "echo kept > kept.txt
    mkdir -p sub/.git/hooks stage/.claude .Idea .github/workflows
    echo x > sub/.git/hooks/pre-commit; echo x > sub/haft.toml; echo x > .envrc; echo x > .env
    echo x > .github/workflows/ci.yml; echo x > .Idea/x.xml
    echo x > stage/.claude/settings.json; echo x > stage/fine; mv stage moved
    mkdir -p ci/workflows; echo x > ci/workflows/a.yml; ln -s ../ci sub/.github
    echo x > tool; chmod 6755 tool; mkfifo pipe";

#[track_caller]
fn assert_nothing_planted(world: &World) {
    let planted = "sub/.git sub/haft.toml .envrc .env .github .Idea moved/.claude sub/.github pipe";
    for path in planted.split(' ') {
        assert!(!world.exists(&format!("project/{path}")), "{path}");
    }
}

#[track_caller]
fn assert_only_the_rest_was_kept(world: &World, result: Option<&Value>) {
    assert_nothing_planted(world);
    assert_eq!(world.read("project/kept.txt") + &world.read("project/moved/fine"), "kept\nx\n");
    assert_eq!(mode(world, "project/tool"), 0o755);
    let parts =
        ["`sub/.git`", "`sub/haft.toml`", "`.envrc`", "`sub/.github`", "`pipe`", "bit of `tool`"];
    if let Some(result) = result {
        for part in parts {
            assert_contains(summary(result), part);
        }
        assert_contains(summary(result), r#"`allow = [".Idea"]`"#);
    }
}

#[test]
fn ordinary_changes_of_every_kind_reach_the_project() {
    for world in both_sizes(&config("")) {
        for path in
            ["edit", "gone", "old/a", "old/b/c", "again/a", "to-dir", "to-file/a", "run", "from/a"]
        {
            world.write(&format!("project/{path}"), "old\n");
        }
        world.write("project/.vscode/launch.json", "old\n").link("project/link", "edit");
        let flags = rustix::fs::XattrFlags::empty();
        rustix::fs::setxattr(world.path("project/edit"), "user.note", b"x", flags).unwrap();
        let result = change(
            &mut world.serve(&[]),
            "echo new >> edit; rm -r gone old again to-dir to-file; mkdir -p again to-dir empty
            echo new > again/b; echo new > to-dir/a; echo new > to-file; chmod +x run; mv from to
            ln -sf /usr/bin/sh link; echo new > .vscode/launch.json
            mkdir shut; echo new > shut/a; chmod 0 shut",
        );
        assert_eq!(summary(&result).matches(". ").count(), 0, "{result}");
        assert_eq!(result["exit_code"], 0, "{result}");
        for path in ["again/b", "to-dir/a", "to-file", "shut/a", ".vscode/launch.json"] {
            assert_eq!(world.read(&format!("project/{path}")), "new\n");
        }
        for path in ["gone", "old", "again/a", "from"] {
            assert!(!world.exists(&format!("project/{path}")), "{path}");
        }
        assert_eq!(world.read("project/edit") + &world.read("project/to/a"), "old\nnew\nold\n");
        assert_eq!(mode(&world, "project/run") & 0o100, 0o100);
        assert!(world.path("project/empty").is_dir());
        assert_eq!(world.path("project/link").read_link().unwrap().to_str(), Some("/usr/bin/sh"));
        let kept = rustix::fs::getxattr(world.path("project/edit"), "user.note", &mut [0; 1][..]);
        assert_eq!(kept, Ok(1));
    }
}

#[test]
fn no_protected_name_or_set_id_bit_is_left_and_the_result_says_what_was_dropped() {
    for world in both_sizes(&config("")) {
        let mut client = world.serve(&[]);
        assert_only_the_rest_was_kept(&world, Some(&change(&mut client, PLANT)));
        eventually("its layer has gone", || layers(&world) == 0);
    }
}

#[test]
fn a_plugin_that_ignores_the_sdk_leaves_no_more() {
    let more = format!(
        "commands.say = {{ argv = ['sh', '-ec', '''{PLANT}'''], writable = true }}\n[plugins.rogue]\n\
         source = '$ROGUE'\ngrants.box.container = 'box'"
    );
    for world in both_sizes(&config(&more)) {
        let act = json!({ "do": "command", "name": "say", "parameters": {} });
        world.serve(&[]).call("rogue_greeter", act).ok();
        assert_only_the_rest_was_kept(&world, None);
    }
}

#[test]
fn a_command_that_is_stopped_leaves_no_more_and_a_killed_haft_leaves_nothing() {
    for world in both_sizes(&config("limits.wait = '200ms'")) {
        let begin = |client: &mut Client| {
            let id =
                json!({ "id": change(client, &format!("{PLANT}; echo done; sleep 600"))["id"] });
            eventually("it has written", || {
                client.call("change_wait", id.clone()).ok()["stdout_head"] == "done\n"
            });
            id
        };
        let mut victim = world.serve(&[]);
        begin(&mut victim);
        victim.kill();
        let mut client = world.serve(&[]);
        eventually("its layer has gone", || layers(&world) == 0);
        assert_nothing_planted(&world);
        assert!(!world.exists("project/tool"));

        let id = begin(&mut client);
        client.call("change_stop", id.clone()).ok();
        eventually("it ends", || client.call("change_wait", id.clone()).ok()["running"].is_null());
        assert_only_the_rest_was_kept(&world, Some(&client.call("change_wait", id).ok()));
    }
}

#[test]
fn a_timeout_leaves_no_more_in_either_kind_of_container() {
    for (world, is_started) in
        both_sizes(&config("limits.timeout = '8s'")).iter().zip([true, false])
    {
        let mut client = world.serve(&[]);
        let mut arguments = script(&format!("{PLANT}; sleep 600"));
        if is_started {
            let started = client.call("change_start", json!({ "writable": true })).ok();
            arguments["container"] = started["id"].clone();
        }
        let result = client.call("change_run", arguments).ok();
        assert_eq!(result["timed_out"], true);
        assert_only_the_rest_was_kept(world, Some(&result));
    }
}

#[test]
fn a_started_container_is_kept_in_step_with_the_project() {
    for world in both_sizes(&config("")) {
        world.write("project/a", "one\n").write("project/b", "").write("project/LICENSE", "ours\n");
        let mut client = world.serve(&[]);
        let id = client.call("change_start", json!({ "writable": true })).ok()["id"].clone();
        let mut within = |text: &str| {
            client.call("change_run", json!({ "argv": ["sh", "-ec", text], "container": id })).ok()
        };
        assert_only_the_rest_was_kept(
            &world,
            Some(&within(&format!("cat a; rm LICENSE; {PLANT}"))),
        );

        world.write("project/draft", "two\n").write("project/late.pem", "SECRET");
        fs::rename(world.path("project/draft"), world.path("project/a")).unwrap();
        fs::remove_file(world.path("project/b")).unwrap();
        let result =
            within("cat a late.pem LICENSE; test ! -e b; echo more >> kept.txt; echo three >> a");
        assert_eq!(result["stdout_head"], "two\nours\n", "{result}");
        assert!(!summary(&result).contains("Dropped"), "{result}");
        assert_eq!(
            world.read("project/kept.txt") + &world.read("project/a"),
            "kept\nmore\ntwo\nthree\n"
        );
        client.close();
        assert_nothing_planted(&world);
        assert_eq!(layers(&world), 0);
    }
}

#[test]
fn what_the_user_does_during_a_command_is_never_undone() {
    for world in both_sizes(&config("limits.wait = '200ms'")) {
        for path in ["both", "doomed/old", "doomed/edited", "haft.toml"] {
            world.write(&format!("project/{path}"), "old\n");
        }
        let mut client = world.serve(&[]);
        let text = "echo command | tee both made haft.toml; rm -r doomed; echo done; sleep 600";
        let id = json!({ "id": change(&mut client, text)["id"] });
        eventually("it has written", || {
            client.call("change_wait", id.clone()).ok()["stdout_head"] == "command\ndone\n"
        });
        let paths =
            ["both", "made", "doomed/new", "doomed/edited", "haft.toml", "lib/.git/HEAD", ".envrc"];
        for path in paths {
            world.write("project/draft", "user\n").write(&format!("project/{path}"), "");
            fs::rename(world.path("project/draft"), world.path(&format!("project/{path}")))
                .unwrap();
        }
        client.call("change_stop", id.clone()).ok();
        eventually("it ends", || client.call("change_wait", id.clone()).ok()["running"].is_null());
        for path in paths {
            assert_eq!(world.read(&format!("project/{path}")), "user\n", "{path}");
        }
        assert!(!world.exists("project/doomed/old"));
        assert_contains(
            summary(&client.call("change_wait", id).ok()),
            "`both`, `made`, `doomed/edited`: something else changed them",
        );
    }
}

#[test]
fn a_protected_file_is_not_changed_under_any_name_and_a_dropped_move_loses_nothing() {
    for world in both_sizes(&config("")) {
        for path in [
            ".vscode/tasks.json",
            "LICENSE",
            "scripts/env.sh",
            ".github/workflows/ci.yml",
            "../store",
        ] {
            world.write(&format!("project/{path}"), "old\n");
        }
        world.write("project/notes/plan", "my plan\n").link("project/.envrc", "scripts/env.sh");
        fs::hard_link(world.path("project/.vscode/tasks.json"), world.path("project/alias"))
            .unwrap();
        fs::hard_link(world.path("store"), world.path("project/package")).unwrap();
        let result = change(
            &mut world.serve(&[]),
            "echo new | tee alias package LICENSE scripts/env.sh; rm -r .github; mv notes .claude",
        );
        for path in [
            ".vscode/tasks.json",
            "LICENSE",
            "scripts/env.sh",
            ".github/workflows/ci.yml",
            "../store",
        ] {
            assert_eq!(world.read(&format!("project/{path}")), "old\n", "{path}");
        }
        assert_eq!(
            world.read("project/package") + &world.read("project/notes/plan"),
            "new\nmy plan\n"
        );
        for part in [
            "`LICENSE`: a `read_only`",
            "Kept `notes/plan`",
            "`alias`, `package` under that name only",
        ] {
            assert_contains(summary(&result), part);
        }
    }
}

#[test]
fn another_users_files_come_back_as_the_owners_with_their_own_modes() {
    for world in both_sizes(&config("user = '4321:4321'")) {
        world.write("project/src/a", "old\n");
        fs::set_permissions(world.path("project/src/a"), fs::Permissions::from_mode(0o640))
            .unwrap();
        let result = change(&mut world.serve(&[]), "echo new >> src/a; echo new > src/b");
        assert_eq!(world.read("project/src/a"), "old\nnew\n", "{result}");
        assert_eq!(mode(&world, "project/src/a"), 0o640);
        let owner = |path: &str| world.path(path).metadata().unwrap().uid();
        assert_eq!([owner("project/src/a"), owner("project/src/b")], [owner("project"); 2]);
    }
}

#[test]
fn a_mount_of_one_file_can_be_written() {
    let one = "mounts = [{ source = 'project/a', target = '/data/a', writable = true }]";
    let world = super::world(&config("workdir = '/data'").replace(WRITABLE, one));
    world.write("project/a", "old\n").write("project/b", "");
    assert_eq!(change(&mut world.serve(&[]), "echo new >> a; ls")["stdout_head"], "a\n");
    assert_eq!(world.read("project/a"), "old\nnew\n");
}

#[test]
fn a_read_only_command_cannot_leave_a_program_in_the_cache_for_a_writable_one() {
    let world = super::world(&config("cache = '/cache'\nuser = '0:0'"));
    let mut client = world.serve(&[]);
    assert_eq!(sh(&mut client, "echo planted > /cache/x")["exit_code"], 0);
    assert_eq!(change(&mut client, "ls /cache; echo own > /cache/y")["stdout_head"], "");
    assert_eq!(change(&mut client, "ls /cache")["stdout_head"], "y\n");
    assert_eq!(sh(&mut client, "ls /cache")["stdout_head"], "x\n");
}
