//! A SQLite state whose files are deleted or locked, and a disk that is full.

use std::{fs, process::Stdio};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::support::{Background, Ran, World, assert_contains, eventually};

#[test]
fn once_the_state_is_deleted_or_replaced_no_write_runs() {
    let mishaps: [fn(&World); 4] = [
        |world| fs::remove_dir_all(world.path("state")).unwrap(),
        |world| fs::remove_file(world.path("state/haft.db-wal")).unwrap(),
        |world| fs::remove_file(world.path("state/haft.db-shm")).unwrap(),
        |world| {
            world.haft(&["backup", "backup.db"]).exits(0);
            fs::rename(world.path("backup.db"), world.path("state/haft.db")).unwrap();
        },
    ];
    for mishap in mishaps {
        let world = World::with_rogue("");
        let mut client = world.serve(&[]);
        client.call("writer", json!({ "do": "write", "path": "a" })).ok();
        mishap(&world);
        let refused = client.call("writer", json!({ "do": "write", "path": "b" }));
        assert_contains(refused.fails("unavailable"), "was deleted, moved or replaced");
        assert!(!world.exists("project/b"));
    }
}

#[test]
fn a_stopped_process_that_holds_the_lock_is_named() {
    let world = World::with_rogue("");
    let mut client = world.serve(&[]);
    let script = "import sqlite3, sys\nstate = sqlite3.connect('state/haft.db')\n\
                  state.execute('BEGIN IMMEDIATE')\nopen('locked', 'w')\nsys.stdin.read()";
    let mut python = world.program(crate::support::target_dir().join("python/bin/python"));
    let holder = Background(python.args(["-c", script]).stdin(Stdio::piped()).spawn().unwrap());
    eventually("the state is locked", || world.exists("locked"));
    kill_process(Pid::from_child(&holder.0), Signal::STOP).unwrap();

    let write = json!({ "do": "write", "path": "a" });
    let refusal = client.call("writer", write.clone()).fails("unavailable");
    assert_contains(&refusal, &format!("is locked by process {}", holder.0.id()));
    assert_contains(&refusal, "stopped");
    drop(holder);
    client.call("writer", write).ok();
}

#[test]
fn a_backup_or_a_restore_that_has_no_room_says_where() {
    let world = World::with_rogue("");
    world.haft(&["call", "bare", r#"{"do": "remember"}"#]).exits(0);
    world.sql("INSERT INTO kept VALUES ('k', '', 0, 0, 0, NULL); INSERT INTO kept_parts VALUES ('k', 0, zeroblob(4000000))");
    // A limit on the size of files fails a write as a full disk does.
    let within = |blocks: u32, arguments: &str| {
        let script = format!("trap '' XFSZ; ulimit -f {blocks}; exec \"$0\" {arguments}");
        let mut shell = world.program("/bin/sh");
        shell.args(["-c", &script, env!("CARGO_BIN_EXE_haft")]);
        Ran::from(shell.output().unwrap()).exits(1).stderr
    };
    for blocks in [100, 2000] {
        let said = within(blocks, "backup backup.db");
        assert_contains(&said, "can't write backup.db");
        assert_contains(&said, "another disk");
        assert!(!world.exists("backup.db"));
    }
    world.haft(&["backup", "backup.db"]).exits(0);
    assert_contains(within(2000, "restore backup.db"), "set TMPDIR");
}
