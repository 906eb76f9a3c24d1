//! The official Python client, which `just test` installs.

use crate::{
    http::Server,
    support::{Ran, World, in_repository, target_dir},
};

fn run_client(mode: &str, server: impl Fn(&World) -> (Vec<String>, Option<Server>)) {
    let world = World::with_config(
        r#"
        [plugins.files]
        source = "builtin:files"
        grants.workspace = { dir = "project", access = ["read", "write"] }
        [plugins.sample]
        source = '$SAMPLE'
        [plugins.rogue]
        source = '$ROGUE'
        "#,
    );
    world.write("project/dot.png", b"\x89PNG\r\n\x1a\n");
    let python = target_dir().join("python/bin/python");
    assert!(python.exists(), "{} is missing. `./x setup` installs it.", python.display());
    let script = in_repository("tests/python/client.py");
    let (target, _server) = server(&world);
    let ran = Ran::from(world.program(python).arg(script).arg(mode).args(target).output().unwrap())
        .exits(0);
    assert_eq!(ran.stdout.trim(), if mode == "legacy" { "2025-11-25" } else { "2026-07-28" });
    assert_eq!(world.read("project/notes.txt"), "héllo, python\n");
}

#[test]
fn it_works_on_stdio_in_both_lifecycles() {
    for mode in ["legacy", "2026-07-28", "auto"] {
        run_client(mode, |_| (vec![env!("CARGO_BIN_EXE_haft").into(), "serve".into()], None));
    }
}

#[test]
fn it_works_on_http_in_both_lifecycles() {
    for mode in ["legacy", "2026-07-28", "auto"] {
        run_client(mode, |world| {
            let server = Server::start(world, &[]);
            (vec![format!("http://{}/mcp", server.address)], Some(server))
        });
    }
}
