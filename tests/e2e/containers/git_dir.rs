//! What a container gets in place of `.git`, as the real `git` sees it there.

use std::os::unix::fs::MetadataExt;

use super::{config, sh};
use crate::{
    git::repository,
    support::{Client, World, assert_contains},
};

/// Prints every object, reachable or not, and every other file of the git directory.
const DUMP: &str =
    "git --no-replace-objects cat-file --batch-all-objects --batch | tr -cd '[:print:]\\n'
    grep -rah '' \"$(git rev-parse --absolute-git-dir)\" | tr -cd '[:print:]\\n'";

/// A repository with one commit, and the profile `box`. `more` goes on in its table.
fn world(more: &str) -> World {
    let world = repository("");
    world.write("haft.toml", config(more));
    world
}

fn git(world: &World, line: &str) -> String {
    world.run("sh", &["-ec", line])
}

fn commit(world: &World, files: &[(&str, &str)]) {
    for (path, text) in files {
        world.write(&format!("project/{path}"), text);
    }
    git(world, "git add --force --all; git commit -m Change");
}

/// What a script prints in the container. It must succeed.
#[track_caller]
fn output(client: &mut Client, script: &str) -> String {
    let result = sh(client, &format!("set -e; {script}"));
    assert_eq!(result["exit_code"], 0, "{result}");
    result["stdout_head"].as_str().unwrap().into()
}

/// The words in the container's git directory that start with `SECRET` or `OPEN`.
#[track_caller]
fn marked(client: &mut Client) -> String {
    let script =
        format!("{{ {DUMP}; }} | grep -aoE '(SECRET|OPEN)[a-z_]*' | sort -u | tr '\\n' ' '");
    output(client, &script).trim().into()
}

/// The packs that Haft keeps for its stand-ins, by inode.
fn packs(world: &World) -> Vec<u64> {
    let found = world.run("find", &[world.path("state").to_str().unwrap(), "-name", "*.pack"]);
    let mut inodes: Vec<_> =
        found.lines().map(|path| std::fs::metadata(path).unwrap().ino()).collect();
    inodes.sort_unstable();
    inodes.dedup();
    inodes
}

#[test]
fn no_hidden_content_or_credential_is_anywhere_in_it() {
    let world = world(
        "mounts = [{ source = 'project', target = '/workspace', deny = ['private'], allow = ['tests/a.pem'] }]",
    );
    commit(
        &world,
        &[(".env", "SECRET_old"), ("gone.key", "SECRET_deleted"), ("notes", "SECRET_renamed")],
    );
    git(&world, "git rm gone.key; git mv notes notes.pem");
    commit(
        &world,
        &[
            (".env", "SECRET_head"),
            ("private/SECRET_name", "SECRET_denied"),
            ("tests/a.pem", "OPEN_allowed"),
        ],
    );
    commit(
        &world,
        &[("linked", "SECRET_hard_link"), ("target", "SECRET_target"), ("b.txt", "OPEN_old")],
    );
    commit(&world, &[("b.txt", "OPEN_new")]);
    git(
        &world,
        "ln linked linked.key; ln -s target .env.local
        git switch -c other; echo SECRET_branch > id_rsa; git add id_rsa; git commit -m Key; git switch main
        echo SECRET_stash > a.txt; git stash
        echo SECRET_staged > .env; git add .env
        echo SECRET_loose | git hash-object -w --stdin
        git tag blob $(echo SECRET_tag | git hash-object -w --stdin)
        git notes add -m SECRET_note
        git remote add origin https://me:SECRET_url@example.test/a.git
        git config http.extraheader SECRET_header
        mkdir -p .git/lfs/objects; echo SECRET_lfs > .git/lfs/objects/a",
    );
    let mut client = world.serve(&[]);
    assert_eq!(marked(&mut client), "OPEN_allowed OPEN_new OPEN_old");
    assert_contains(output(&mut client, "git show HEAD:.env"), "Haft withheld this file");
    assert_eq!(output(&mut client, "git status --short --untracked-files=no"), "");
    output(
        &mut client,
        "git log --all --patch >/dev/null; git diff HEAD; git archive HEAD >/dev/null",
    );
}

#[test]
fn git_answers_as_it_does_outside_whoever_runs_it() {
    const QUESTIONS: &str = "git status --short --branch --untracked-files=all -- . ':!.env'; git diff
        git diff --cached; git ls-files; git rev-parse HEAD --abbrev-ref HEAD; git describe --tags --dirty
        git log --format='%H %an %s %D'; git log --oneline -- a.txt; git blame -s b.txt; git show HEAD~2:a.txt
        git check-ignore mine build";
    for user in ["", "user = '1234:1234'"] {
        let world = world(user);
        git(&world, "git tag -a v1.0 -m One; echo mine >> .git/info/exclude");
        commit(
            &world,
            &[(".env", "SECRET"), (".gitignore", "build\n"), ("a.txt", "two\n"), ("empty", "")],
        );
        commit(&world, &[("b.txt", "b\n")]);
        git(
            &world,
            "git gc --quiet; echo staged > c.txt; git add c.txt; echo more >> a.txt; touch new mine build d; git add -N d",
        );
        let mut client = world.serve(&[]);
        assert_eq!(output(&mut client, QUESTIONS), git(&world, QUESTIONS));
        assert_ne!(sh(&mut client, "git tag mine")["exit_code"], 0);
    }
}

#[test]
fn it_follows_the_repository_and_the_rules_and_copies_only_what_is_new() {
    let world = world("");
    commit(&world, &[("notes", "SECRET_renamed"), ("plans", "SECRET_denied")]);
    let mut client = world.serve(&[]);
    assert_eq!(marked(&mut client), "SECRET_denied SECRET_renamed");
    let first = packs(&world);
    marked(&mut world.serve(&[]));
    assert_eq!(packs(&world), first);

    commit(&world, &[("b.txt", "SECRET_amended")]);
    assert_eq!(output(&mut client, "git log --format=%H"), git(&world, "git log --format=%H"));
    assert_eq!(packs(&world).len(), first.len() + 1);
    git(&world, "echo OPEN > b.txt; git commit --all --amend --no-edit");
    assert_eq!(marked(&mut client), "OPEN SECRET_denied SECRET_renamed");
    git(&world, "git mv notes .env; git commit -m Hide");
    assert_eq!(marked(&mut client), "OPEN SECRET_denied");
    world.write(
        "haft.toml",
        config("mounts = [{ source = 'project', target = '/workspace', deny = ['plans'] }]"),
    );
    assert_eq!(marked(&mut world.serve(&[])), "OPEN");

    git(&world, "find ../state -name verdicts -execdir touch -d '30 days ago' . ';'");
    commit(&world, &[("c.txt", "")]);
    marked(&mut world.serve(&[]));
    assert_eq!(git(&world, "find ../state -name verdicts | wc -l").trim(), "1");
}

#[test]
fn several_processes_can_need_it_at_once() {
    let world = world("");
    let mut clients: Vec<_> = (0..3).map(|_| world.serve(&[])).collect();
    let calls: Vec<_> = clients
        .iter_mut()
        .map(|client| client.begin("exec_run", super::script("git rev-parse HEAD")))
        .collect();
    for (client, call) in clients.iter_mut().zip(calls) {
        assert_eq!(client.finish(call).ok()["stdout_head"], git(&world, "git rev-parse HEAD"));
    }
    assert_eq!(packs(&world).len(), 1);
}

#[test]
fn a_linked_worktree_and_a_submodule_work() {
    let world = world("mounts = [{ source = 'linked', target = '/workspace' }]");
    commit(&world, &[(".env", "SECRET"), ("b.txt", "OPEN")]);
    git(
        &world,
        "git clone --quiet . ../library; git worktree add ../linked -b topic; cd ../linked
        git -c protocol.file.allow=always submodule add ../library library; git commit -m Library
        echo more >> a.txt; echo more >> library/a.txt",
    );
    let questions = "git status --short --branch; git log --format=%H; git -C library diff";
    let mut client = world.serve(&[]);
    assert_eq!(output(&mut client, questions), git(&world, &format!("cd ../linked; {questions}")));
    assert_eq!(marked(&mut client), "OPEN");
    assert_contains(output(&mut client, "git -C library show HEAD:.env"), "Haft withheld");
}

#[test]
fn a_linked_worktree_s_history_lacks_what_is_denied_in_the_main_one() {
    let world = world(
        "mounts = [{ source = 'linked', target = '/workspace' }, { source = 'project', target = \
         '/main', deny = ['plans'] }]",
    );
    git(&world, "git worktree add ../linked -b topic");
    commit(&world, &[("plans/a.txt", "SECRET"), ("b.txt", "OPEN")]);
    assert_eq!(marked(&mut world.serve(&[])), "OPEN");
}

#[test]
fn a_git_entry_leads_to_no_other_repository() {
    let world = world("");
    git(
        &world,
        "git init --quiet ../other; cd ../other; echo SECRET > a; git add a; git commit -m A
        git worktree add ../elsewhere; other=$PWD/.git; cd ../project
        mkdir file link worktree; echo \"gitdir: $other\" > file/.git; ln -s $other link/.git
        cp ../elsewhere/.git worktree/.git
        for name in common objects alternates; do
          git init --quiet $name; git -C ../other rev-parse HEAD > $name/.git/HEAD
        done
        echo $other > common/.git/commondir; echo $PWD/common/.git > common/.git/gitdir
        rm -r objects/.git/objects; ln -s $other/objects objects/.git/objects
        echo $other/objects > alternates/.git/objects/info/alternates
        git init --quiet exclude; ln -sf $PWD/../other/a exclude/.git/info/exclude",
    );
    let read = "for name in file link worktree common objects alternates; do git -C $name show HEAD:a; done 2>/dev/null
        cat exclude/.git/info/exclude 2>/dev/null; echo end";
    assert_eq!(git(&world, read), format!("{}end\n", "SECRET\n".repeat(7)));
    assert_eq!(sh(&mut world.serve(&[]), read)["stdout_head"], "end\n");
}

#[test]
fn unusual_repositories_work() {
    let world = world("");
    commit(&world, &[("a.txt", "two\n")]);
    git(
        &world,
        "git config uploadpack.allowFilter true; from=file://$PWD
        git clone --quiet --depth 1 $from shallow; git clone --quiet --filter=blob:none $from blobless
        git clone --quiet --filter=tree:0 $from treeless; git init --quiet unborn
        git clone --quiet $from detached; git -C detached checkout --quiet HEAD~1
        git clone --quiet $from split; git -C split update-index --split-index",
    );
    let questions = "for name in shallow blobless treeless detached split; do
          git -C $name status --short; git -C $name log --format=%H; git -C $name show HEAD:a.txt
        done; git -C unborn status --short --branch; git -C shallow rev-parse --is-shallow-repository";
    assert_eq!(output(&mut world.serve(&[]), questions), git(&world, questions));
}

#[test]
fn a_repository_that_can_t_be_read_is_empty_and_breaks_no_command() {
    let world = world("");
    git(
        &world,
        "git init --quiet --object-format=sha256 sha256
        git init --quiet reftable; git -C reftable config core.repositoryformatversion 1
        git -C reftable config extensions.refstorage reftable
        mkdir -p broken/.git; echo SECRET > broken/.git/HEAD",
    );
    let list =
        "git status >/dev/null; for name in sha256 reftable broken; do ls -A $name/.git; done";
    assert_eq!(output(&mut world.serve(&[]), list), "");
}

#[test]
fn a_long_history_is_shallow_past_its_limit() {
    let world = world("");
    let commit =
        "commit refs/heads/long\ncommitter A <a@example.test> 1700000000 +0000\ndata 0\n\n";
    world.write("history", commit.repeat(10_010));
    git(&world, "git fast-import --quiet < ../history; git switch --quiet long");
    let questions = "git rev-list --count HEAD; git rev-parse --is-shallow-repository; git rev-list --count main";
    assert_eq!(output(&mut world.serve(&[]), questions), "10000\ntrue\n1\n");
}
