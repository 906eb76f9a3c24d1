//! The same rules in a WASI preopen.

use std::fs;

use serde_json::json;

use super::defaults::{RUN_BY_OTHERS, SECRETS};
use crate::support::{Client, Outcome, World, assert_contains};

pub fn mounting(lists: &str) -> World {
    World::with_rogue(&format!(
        "grants.workspace = {{ dir = 'project', mount = '/m', access = ['read', 'write']{lists} }}"
    ))
}

/// `to` is a second path in the mount, or a link's target.
pub fn wasi(client: &mut Client, name: &str, path: &str, to: &str) -> Outcome {
    let to = if name == "symlink" { to.into() } else { format!("/m/{to}") };
    client.call(
        "writer",
        json!({ "do": "wasi", "name": name, "path": format!("/m/{path}"), "to": to }),
    )
}

#[track_caller]
fn assert_refused(client: &mut Client, name: &str, path: &str, to: &str) {
    let outcome = wasi(client, name, path, to);
    assert!(outcome.text().contains("PermissionDenied"), "{name} {path} {to}: {}", outcome.text());
}

#[test]
fn a_program_does_its_ordinary_work_in_a_mount() {
    let world = mounting("");
    let mut client = world.serve(&[]);
    for (name, path, to) in [
        ("mkdir", "a/b/c", ""),
        ("write", "a/b/c/one", ""),
        ("touch", "a/b/c/one", ""),
        ("link", "a/b/c/one", "a/two"),
        ("symlink", "a/three", "b/c/one"),
        ("rename", "a", "z"),
        ("write", "z/four", ""),
        ("rename", "z/four", "z/two"),
    ] {
        wasi(&mut client, name, path, to).ok();
    }
    assert_eq!(wasi(&mut client, "read", "z/b/../three", "").ok()["value"], "changed");
    assert_eq!(wasi(&mut client, "list", "z/", "").ok()["value"], json!(["b", "three", "two"]));
    assert_contains(wasi(&mut client, "write", "missing/a", "").text(), "NotFound");
    assert_contains(wasi(&mut client, "read", "z/two/", "").text(), "NotADirectory");
    wasi(&mut client, "remove", "z", "").ok();
    assert!(!world.exists("project/z"));
    let act = json!({ "do": "wasi", "name": "write", "path": "/m/a" });
    assert_contains(client.call("reader", act).text(), "PermissionDenied");
}

#[test]
fn a_mount_hides_secrets_even_those_that_come_later() {
    let world = mounting(", allow = ['tests/*.pem']");
    world.write("project/.env", "secret").write("project/tests/a.pem", "fixture");
    let mut client = world.serve(&[]);
    for path in SECRETS {
        world.write(&format!("project/{path}"), "secret");
        for name in ["read", "stat", "write", "unlink", "rename", "link"] {
            assert_refused(&mut client, name, path, "taken");
        }
    }
    wasi(&mut client, "symlink", "alias", ".env").ok();
    fs::hard_link(world.path("project/.env"), world.path("project/twin")).unwrap();
    for path in ["alias", "twin"] {
        assert_refused(&mut client, "read", path, "");
        assert_refused(&mut client, "write", path, "");
    }
    assert_refused(&mut client, "rename", "tls", "open");
    assert_eq!(wasi(&mut client, "read", "tests/a.pem", "").ok()["value"], "fixture");
    let listed = wasi(&mut client, "list", "tls", "");
    assert_eq!(listed.ok()["value"], json!([]));
    assert_contains(world.haft(&["trace", listed.trace()]).stdout, "3 entries were withheld");
}

#[test]
fn nothing_that_others_run_is_made_or_changed_in_a_mount() {
    let world = mounting(", read_only = ['fixed']");
    world.write("project/a", "").write("project/staged/workflows/ci.yml", "");
    let mut client = world.serve(&[]);
    for path in [".git", "haft.toml", ".envrc", ".vscode", "fixed"] {
        for name in ["write", "mkdir", "symlink"] {
            assert_refused(&mut client, name, path, "a");
        }
        assert_refused(&mut client, "rename", "a", path);
        assert_refused(&mut client, "link", "a", path);
    }
    assert_refused(&mut client, "rename", "staged", ".github");
    assert_refused(&mut client, "symlink", ".github", "staged");
    for path in RUN_BY_OTHERS {
        world.write(&format!("project/{path}"), "text");
        for name in ["write", "touch", "unlink", "rename", "link"] {
            assert_refused(&mut client, name, path, "taken");
        }
        assert_eq!(wasi(&mut client, "read", path, "").ok()["value"], "text");
    }
    fs::hard_link(world.path("project/.envrc"), world.path("project/twin")).unwrap();
    assert_refused(&mut client, "write", "twin", "");
}
