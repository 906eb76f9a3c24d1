//! Paths and links that nobody thought of.

use std::fs;

use serde_json::json;

use super::{DENYING, act, rename};
use crate::support::World;

#[test]
fn random_paths_through_random_links_reach_nothing_that_is_closed() {
    const NAMES: [&str; 18] = [
        "..",
        "..",
        ".",
        "",
        "sub",
        "sub",
        "a",
        "b",
        "open.txt",
        "open.txt",
        "outside",
        "project",
        "secret.txt",
        ".env",
        ".ENV",
        "config",
        "vault",
        ".git",
    ];
    const CLOSED: [&str; 7] = [
        "secret.txt",
        "outside/secret.txt",
        "project/.env",
        "project/sub/.env",
        "project/config/secret.txt",
        "project/vault/open.txt",
        "project/.git/open.txt",
    ];
    let path = |random: &mut haft_random::Random| {
        (0..=random.below(3)).map(|_| random.pick(&NAMES)).collect::<Vec<_>>().join("/")
    };
    let (world, mut opened) = (World::with_rogue(DENYING), 0);
    let mut client = world.serve(&[]);
    haft_random::cases(40, |random| {
        for entry in fs::read_dir(world.path("project")).unwrap().map(|entry| entry.unwrap().path())
        {
            fs::remove_dir_all(&entry).or_else(|_| fs::remove_file(&entry)).unwrap();
        }
        CLOSED.iter().for_each(|file| _ = world.write(file, "closed"));
        world.write("project/open.txt", "open").write("project/sub/open.txt", "open");
        for link in ["project/a", "project/b", "project/sub/a"] {
            // Also those that lead out stay inside this test's own directory.
            let (closed, inside) = (random.pick(&CLOSED), path(random).replace("..", "."));
            match random.below(4) {
                0 => world.link(link, world.path(closed)),
                1 => world.link(link, world.path(closed).parent().unwrap()),
                2 => world.link(link, format!("../{inside}")),
                _ => world.link(link, format!("./{inside}")),
            };
        }
        for turn in 0..60 {
            let asked = format!("./{}", path(random));
            let really = fs::read_to_string(world.path("project").join(&asked)).ok();
            // A name that leads above this test's own directory is only read.
            match turn % 6 {
                _ if asked.contains("..") => {}
                0 => drop(act(&mut client, "write", &asked)),
                1 => drop(rename(
                    &mut client,
                    &asked,
                    &format!("./{}", path(random).replace("..", ".")),
                )),
                _ => {}
            }
            let read = client.call("reader", json!({ "do": "read", "path": asked }));
            if read.code() == "ok" {
                assert_ne!(read.ok()["value"], "closed", "{asked}");
                opened += u32::from(really.is_some());
            }
        }
        CLOSED.iter().for_each(|file| assert_eq!(world.read(file), "closed", "{file}"));
        assert_eq!(fs::read_dir(world.path("outside")).unwrap().count(), 1);
    });
    assert!(opened > 50, "{opened}");
}
