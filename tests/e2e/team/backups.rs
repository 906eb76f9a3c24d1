//! `haft backup` and `haft restore`.

use serde_json::json;

use super::prepend;
use crate::{
    mail::office::Office,
    support::{Postgres, World, assert_contains},
};

#[test]
fn a_restore_has_the_log_and_never_resends_what_went_out_after_the_backup() {
    let mut postgres = Postgres::start();
    let mut office = Office::new("access = ['read', 'label', 'draft']");
    let config = office.world.read("haft.toml");
    office.write_config(&format!("state = '{}'\n{config}", postgres.url));
    let draft = office.reply_to_new("a");
    let approval = office.queue(&draft);
    office.world.haft(&["backup", "backup.db"]).exits(0);
    let backup = std::fs::read(office.world.path("backup.db")).unwrap();
    let recorded = office.world.audit();
    office.write_config(&office.world.read("haft.toml"));
    postgres.order("CREATE DATABASE snapshot TEMPLATE postgres");
    office.world.haft(&["approve", &approval, "--yes"]).exits(0);
    assert_contains(
        office.world.haft(&["restore", "backup.db"]).exits(1).stderr,
        "already has data",
    );

    postgres.order("CREATE DATABASE fresh");
    let at = |name: &str| postgres.url.replace("///postgres", &format!("///{name}"));
    for (state, from) in
        [(at("fresh"), "backup.db"), (at("snapshot"), "--in-place"), ("unused".into(), "backup.db")]
    {
        office.write_config(&format!("state = '{state}'\n{config}"));
        office.world.haft(&["restore", from]).exits(0);
        assert_eq!(office.world.audit()[..recorded.len()], recorded);
        office.world.haft(&["audit", "verify"]).exits(0);
        assert_contains(
            office.world.haft(&["approve", &approval, "--yes"]).exits(1).stderr,
            "from a backup",
        );
        assert_ne!(office.commit(&draft).code(), "approval_required");
        assert_eq!(
            office.world.haft(&["mail", "unknown", "--json"]).json()[0]["id"],
            draft["draft"]
        );
    }
    assert_eq!(office.sent().len(), 1);
    assert!(backup == std::fs::read(office.world.path("backup.db")).unwrap());
}

#[test]
fn a_backup_overwrites_nothing_and_only_a_backup_is_restored() {
    let world = World::with_rogue("grants.store = { keyvalue = 'n', access = ['read', 'write'] }");
    let mut client = world.serve(&[]);
    client.call("keeper", json!({ "do": "value", "name": "set", "key": "k", "value": "v" })).ok();
    let keyed = json!({ "do": "write", "path": "a", "idempotency_key": "k" });
    client.call("writer", keyed.clone()).ok();
    std::fs::remove_file(world.path("project/a")).unwrap();
    world.haft(&["backup", "backup.db"]).exits(0);
    assert_contains(world.haft(&["backup", "backup.db"]).exits(2).stderr, "never overwrites");
    client.close();
    std::fs::remove_dir_all(world.path("state")).unwrap();

    let whole = std::fs::read(world.path("backup.db")).unwrap();
    for bytes in [
        &b""[..],
        b"not a database, but long enough to be taken for one",
        &whole[..whole.len() / 2],
    ] {
        assert_contains(
            world.write("wrong.db", bytes).haft(&["restore", "wrong.db"]).exits(1).stderr,
            "can't be restored",
        );
    }
    world.haft(&["restore", "backup.db"]).exits(0);
    assert_eq!(
        world.serve(&[]).call("peeker", json!({ "do": "value", "name": "get", "key": "k" })).ok()["value"]
            [0],
        "v"
    );
    let postgres = Postgres::start();
    prepend(&world, &format!("state = '{}'", postgres.url));
    world.haft(&["restore", "backup.db"]).exits(0);
    world.serve(&[]).call("writer", keyed).ok();
    assert!(!world.exists("project/a"), "the key didn't move with the state");
    prepend(&world, "retention.drafts = '1h'");
    assert_contains(world.haft(&["check"]).exits(2).stderr, "at least \"1d\"");
}
