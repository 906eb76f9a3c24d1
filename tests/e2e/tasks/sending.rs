//! Pushes and mail.

use serde_json::json;

use super::{TakesTasks, approve, provide, serve};
use crate::{
    git::repository,
    mail::office::Office,
    support::{Client, assert_contains},
};

#[test]
fn a_push_to_a_slow_remote_is_a_task() {
    let world = repository("access = ['read', 'push']\npush.url = 'git@code.test:remote.git'");
    world.run("git", &["init", "--bare", "../remote.git"]);
    // It stands in for ssh, and runs the remote command here once it is told to.
    let go = world.path("project/go");
    let ssh = format!(
        "#!/bin/sh\nuntil [ -e {} ]; do sleep 0.1; done\nexec sh -c \"$4\"\n",
        go.display()
    );
    world.write("bin/ssh", ssh).run("chmod", &["+x", "../bin/ssh"]);
    let path = format!("{}:{}", world.path("bin").display(), std::env::var("PATH").unwrap());
    let mut client = Client::start(world.command(&["serve"]).env("PATH", path));
    let task = client.task("git_push", json!({}));
    provide(&world, "go", "");
    assert_contains(client.outcome(&task).text(), "Pushed");
    assert_eq!(
        world.run("git", &["--git-dir=../remote.git", "rev-parse", "main"]),
        world.run("git", &["rev-parse", "main"])
    );
}

#[test]
fn a_send_that_waits_for_a_person_ends_with_what_became_of_the_mail() {
    let mut office = Office::new("access = ['read', 'label', 'draft']");
    let mut client = serve(&office.world);
    let [sent, rejected, cancelled] = ["a", "b", "c"].map(|name| {
        let draft = office.reply_to_new(name)["draft"].take();
        client.task("commit_draft", json!({ "draft": draft, "idempotency_key": name }))
    });

    let approval = client.approval(&cancelled);
    client.cancel(&cancelled);
    office.world.haft(&["approve", &approval, "--yes"]).exits(1);
    client.reaches(&cancelled, "cancelled");

    office.world.haft(&["reject", &client.approval(&rejected), "--reason", "Too curt"]).exits(0);
    assert_contains(client.outcome(&rejected).fails("denied"), "Too curt");
    assert!(office.sent().is_empty());

    approve(&office.world, &client.approval(&sent));
    assert_eq!(client.outcome(&sent).ok()["state"], "sent");
    assert_eq!(office.sent().len(), 1);
}
