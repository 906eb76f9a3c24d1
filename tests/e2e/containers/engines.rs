//! Engines that differ from the one here. A relay in front of the real one makes it act like them.

use std::{
    fs,
    io::{Read, Write},
    net::Shutdown,
    os::unix::{
        fs::PermissionsExt,
        net::{UnixListener, UnixStream},
    },
    process::Command,
    sync::Arc,
    thread,
};

use serde_json::json;

use super::{IMAGE, both_sizes, script, sh, world};
use crate::support::{Client, Ran, World, assert_contains};

/// Text to find in a request or an answer, and what to write over it from its start.
pub(super) type Edits = &'static [(&'static str, &'static str)];

/// Cover mounts end up in another place, as if they had been dropped.
const DROPS_COVERS: (&str, &str) = (r#""Target":"/workspace/"#, r#""Target":"/elsewhere/"#);

/// Is shown each piece of a request or an answer before it is passed on, and may change it.
type Hook = Arc<dyn Fn(&mut [u8]) + Send + Sync>;

fn relay(mut from: UnixStream, mut to: UnixStream, hook: Hook) {
    let mut buffer = vec![0; 1 << 20];
    while let Ok(length @ 1..) = from.read(&mut buffer) {
        hook(&mut buffer[..length]);
        if to.write_all(&buffer[..length]).is_err() {
            break;
        }
    }
    let _ = to.shutdown(Shutdown::Write);
}

pub(super) fn with_engine(world: &World, edits: Edits) -> impl Fn(&[&str]) -> Command {
    let edit = move |piece: &mut [u8]| {
        for (old, new) in edits {
            for at in 0..piece.len().saturating_sub(old.len().max(new.len())) {
                if piece[at..].starts_with(old.as_bytes()) {
                    piece[at..at + new.len()].copy_from_slice(new.as_bytes());
                }
            }
        }
    };
    with_relay(world, Arc::new(edit))
}

/// Returns what makes Haft's commands, with the relay as their engine.
pub(super) fn with_relay(world: &World, hook: Hook) -> impl Fn(&[&str]) -> Command {
    let real = std::env::var("DOCKER_HOST").unwrap().replace("unix://", "");
    let listener = UnixListener::bind(world.path("relay.sock")).unwrap();
    thread::spawn(move || {
        for haft in listener.incoming().flatten() {
            let engine = UnixStream::connect(&real).unwrap();
            for (from, to) in [(&haft, &engine), (&engine, &haft)] {
                let from = from.try_clone().unwrap();
                let to = to.try_clone().unwrap();
                let hook = hook.clone();
                thread::spawn(move || relay(from, to, hook));
            }
        }
    });
    move |args| {
        let mut command = world.command(args);
        command.env("DOCKER_HOST", format!("unix://{}", world.path("relay.sock").display()));
        command
    }
}

pub(super) fn serve(haft: &impl Fn(&[&str]) -> Command) -> Client {
    Client::start(&mut haft(&["serve"])).initialized()
}

fn check(haft: &impl Fn(&[&str]) -> Command) -> Ran {
    haft(&["check"]).output().unwrap().into()
}

#[test]
fn a_profile_is_refused_where_a_cover_is_not_empty() {
    let world = world("");
    world.write("project/.env", "SECRET").write("project/.ssh/.key", "SECRET");
    world.run("git", &["init", "--quiet"]);
    let haft = with_engine(&world, &[DROPS_COVERS]);
    assert_contains(
        serve(&haft).call("exec_run", script("cat .env")).fails("unavailable"),
        "is refused",
    );
    let shown = check(&haft).exits(1).stdout;
    for name in [".env", ".ssh", ".git"] {
        assert_contains(&shown, &format!("/workspace/{name} must be hidden"));
    }
    world.haft(&["check"]).exits(0);
}

#[test]
fn a_profile_is_refused_where_its_user_cannot_read_a_mount() {
    let world = world("user = '4321:4321'");
    world.write("project/a", "");
    let set_mode =
        |mode| fs::set_permissions(world.path("project"), fs::Permissions::from_mode(mode));
    set_mode(0o700).unwrap();
    let message = "the user 4321:4321 can't read the mount at /workspace";
    assert_contains(world.haft(&["check"]).exits(1).stdout, message);
    let mut client = world.serve(&[]);
    assert_eq!(client.call("exec_probe", json!({})).ok()["ok"], false);
    assert_contains(client.call("exec_run", script("ls")).fails("unavailable"), message);
    set_mode(0o755).unwrap();
    assert_eq!(sh(&mut client, "ls")["stdout_head"], "a\n");
}

#[test]
fn docker_desktop_is_given_no_secret_to_cover() {
    let world = world("");
    world.write("project/.env", "SECRET").write("project/a", "open");
    // The time's field is long enough to hold the new name, on any engine.
    const EDITS: Edits = &[
        (r#""OperatingSystem":"#, r#""UnknownField___":"#),
        (r#""SystemTime":"#, r#""OperatingSystem":"Docker Desktop"#),
        DROPS_COVERS,
    ];
    let haft = with_engine(&world, EDITS);
    assert_eq!(sh(&mut serve(&haft), "cat .env a")["stdout_head"], "open");
}

#[test]
fn an_engine_that_refuses_overlays_gets_a_copy() {
    let [_, world] =
        both_sizes("commands.test = { scratch = true, argv = ['sh', '-c', 'touch x; cat a'] }");
    world.write("project/a", "open");
    let haft = with_engine(&world, &[(r#""type":"overlay""#, r#""type":"unknown""#)]);
    let result = serve(&haft).call("exec_test", json!({})).ok();
    assert_eq!([&result["stdout_head"], &result["stderr_head"]], [&json!("open"), &json!(null)]);
}

#[test]
fn an_engine_with_no_cpu_quotas_runs_without_one_unless_the_operator_set_it() {
    // The least that the kernel takes is 1000.
    const REFUSES: (&str, &str) = (r#""CpuQuota":200000"#, r#""CpuQuota":1     "#);
    let world = world("");
    let haft = with_engine(&world, &[REFUSES]);
    assert_eq!(sh(&mut serve(&haft), "echo ran")["stdout_head"], "ran\n");
    assert_contains(check(&haft).exits(0).stdout, "not limited");
    world.write_config("haft.toml", &super::config("limits.cpus = 2"));
    assert_contains(check(&haft).exits(1).stdout, "can't enforce `limits.cpus`");
}

#[test]
fn a_container_has_no_selinux_label_that_would_close_its_mounts() {
    let world = world("");
    let mut client = world.serve(&[]);
    let mut arguments = script("cat /proc/sys/kernel/hostname");
    arguments["container"] = client.call("exec_start", json!({})).ok()["id"].clone();
    let id = client.call("exec_run", arguments).ok()["stdout_head"].as_str().unwrap().to_owned();
    let format = "{{.HostConfig.SecurityOpt}}";
    assert_contains(
        world.run("docker", &["inspect", "--format", format, id.trim()]),
        "label=disable",
    );
    client.close();
}

#[test]
fn a_dockerfile_with_run_mount_is_built() {
    // BuildKit refuses the default network on an engine with no bridge, such as the tests' own.
    let world = world("dockerfile = 'project/Dockerfile'\nnetwork = 'host'");
    let run = "RUN --mount=type=bind,target=/context ls -A /context > /seen";
    world.write("project/Dockerfile", format!("FROM {IMAGE}\n{run}\n"));
    world.write("project/.env", "SECRET").write("project/a.txt", "");
    // The `docker` that came with the engine has BuildKit, which another on the path may lack.
    let path = format!("/usr/bin:{}", std::env::var("PATH").unwrap());
    Ran::from(world.command(&["check"]).env("PATH", path).output().unwrap()).exits(0);
    world.write(
        "haft.toml",
        world.read("haft.toml").replace("programs =", "public = true, programs ="),
    );
    assert_eq!(sh(&mut world.serve(&[]), "grep -e a.txt -e .env /seen")["stdout_head"], "a.txt\n");
}
