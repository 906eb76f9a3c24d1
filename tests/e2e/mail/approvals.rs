//! A person's decisions.

use std::{io::Write, process::Stdio};

use serde_json::json;

use super::{ANN, DRAFT_ONLY, Letter, Office, each};
use crate::support::{Ran, assert_contains};

fn answer(office: &Office, id: &str, word: &str) -> Ran {
    let mut command = office.world.command(&["approve", id]);
    let mut child = command
        .env("USER", "pat")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    child.stdin.take().unwrap().write_all(word.as_bytes()).unwrap();
    child.wait_with_output().unwrap().into()
}

#[test]
fn without_the_send_right_a_person_sees_the_exact_mail_and_sends_it_once() {
    let mut office = Office::new(DRAFT_ONLY);
    let id = office.receive(Letter::new("a"));
    let draft = office.reply(&id, json!({ "text": "Paid.\nTo        nobody", "html": "<b>Not paid</b>", "bcc": ["spy@elsewhere.test"], "evidence": "Line 7\u{1b}[2J" }));
    let approval = office.queue(&draft);
    assert_eq!(office.queue(&draft), approval);
    let listed = office.world.haft(&["approvals", "--json"]).exits(0).json();
    assert_eq!(
        (each(&listed, "id"), &listed[0]["summary"]),
        (vec![&*approval], &json!("To ann@customer.test +1: Re: Invoice"))
    );
    assert_contains(office.world.haft(&["approvals"]).stdout, "new_recipient");

    let shown = answer(&office, &approval, "").exits(1).stdout;
    for part in [
        " | To        nobody",
        " | <b>Not paid</b>",
        "Line 7\\u{1b}[2J",
        "Bcc       spy@elsewhere.test  (external)",
        "WARNING   spy@elsewhere.test is new",
    ] {
        assert_contains(&shown, part);
    }
    answer(&office, &approval, "n\n").exits(1);
    assert!(office.sent().is_empty());

    answer(&office, &approval, "y\n").exits(0);
    office.world.haft(&["approve", &approval, "--yes"]).exits(0);
    assert_eq!(office.commit(&draft).ok()["state"], "sent");
    assert_eq!(
        each(&json!(office.sent()), "raw"),
        [office.world.haft(&["approvals", &approval, "--eml"]).stdout]
    );
    assert_eq!(office.world.haft(&["approvals", "--json"]).json(), json!([]));
    assert_contains(office.world.haft(&["reject", &approval]).exits(1).stderr, "pat approved it");
    let decided = office
        .world
        .audit()
        .into_iter()
        .find(|record| record["tool"] == "haft.approve" && record["outcome"] == "ok")
        .unwrap();
    assert_eq!(
        (&decided["caller"]["subject"], &decided["arguments"]["id"]),
        (&json!("pat"), &json!(approval))
    );
}

#[test]
fn a_rejection_is_final_and_the_agent_is_told_why() {
    let mut office = Office::new(DRAFT_ONLY);
    let draft = office.reply_to_new("a");
    let approval = office.queue(&draft);
    office.world.haft(&["reject", &approval, "--reason", "Wrong amount"]).exits(0);
    assert_contains(office.commit(&draft).fails("denied"), "Wrong amount");
    office.world.haft(&["approve", &approval, "--yes"]).exits(1);
    assert_contains(
        office.world.haft(&["approve", "nonsense", "--yes"]).exits(1).stderr,
        "no approval has the id",
    );
    assert!(office.sent().is_empty());

    // Even with the right to send, the next try waits for a person.
    office.configure("", super::ALL_RIGHTS);
    let id = office.newest("INBOX");
    let again = office.reply(&id, json!({}));
    assert_eq!(each(&again["warnings"], "code"), ["after_rejection"]);
    let approval = office.queue(&again);
    office.world.haft(&["approve", &approval, "--yes"]).exits(0);
    assert_eq!(office.reply(&id, json!({ "text": "More." }))["warnings"], json!([]));
}

#[test]
fn a_draft_that_went_stale_in_the_queue_cannot_be_approved() {
    let mut office = Office::new(DRAFT_ONLY);
    let draft = office.reply_to_new("a");
    let approval = office.queue(&draft);
    office.put("INBOX", Letter::new("b").answering(&["a"]));
    assert_contains(
        office.world.haft(&["approve", &approval, "--yes"]).exits(1).stderr,
        "conflict: this draft was not sent, and can't be: there is new mail",
    );
    assert_eq!(office.world.haft(&["approvals", "--json"]).json(), json!([]));
    assert!(office.sent().is_empty());
}

#[test]
fn an_approval_holds_only_for_the_grant_and_the_plugin_that_asked() {
    let mut office = Office::new(DRAFT_ONLY);
    let draft = office.reply_to_new("a");
    let approval = office.queue(&draft);
    let refused = |office: &Office, why| {
        assert_contains(office.world.haft(&["approve", &approval, "--yes"]).exits(1).stderr, why)
    };

    office.configure("", &format!("{DRAFT_ONLY}, recipients = ['*@corp.test']"));
    refused(&office, "the grant of `mail` has changed");
    assert_contains(
        office.commit(&draft).fails("denied"),
        &format!("{ANN} is not a granted recipient"),
    );
    office.configure("", DRAFT_ONLY);
    office.write_config(&office.world.read("haft.toml").replace("builtin:mail", "$ROGUE"));
    refused(&office, "the plugin `mail` has changed");
    assert!(office.sent().is_empty());

    // Asked again under a new grant, it gets a new approval.
    office.configure("", &format!("{DRAFT_ONLY}, recipients = ['{ANN}']"));
    let again = office.queue(&draft);
    refused(&office, "queued again");
    office.world.haft(&["approve", &again, "--yes"]).exits(0);
}

#[test]
fn two_people_who_approve_at_once_from_anywhere_send_one_mail() {
    let mut office = Office::new(DRAFT_ONLY);
    let draft = office.reply_to_new("a");
    let approval = office.queue(&draft);
    office.ask(json!(["smtp_fault", "451 4.3.0 busy"]));
    office.world.haft(&["approve", &approval, "--yes"]).exits(1);
    assert_eq!(each(&office.world.haft(&["approvals", "--json"]).json(), "id"), [&approval]);

    let start = |()| {
        let mut command = office.world.command(&["approve", &approval, "--yes", "--json"]);
        command.current_dir(office.world.path("project")).stdout(Stdio::piped()).spawn().unwrap()
    };
    let [first, second] = [(), ()]
        .map(start)
        .map(|child| Ran::from(child.wait_with_output().unwrap()).exits(0).json());
    assert_eq!((first, office.sent().len()), (second, 1));
}
