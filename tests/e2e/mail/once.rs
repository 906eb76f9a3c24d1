//! A mail goes at most once, whatever fails.

use std::net::{TcpListener, TcpStream};

use serde_json::{Value, json};

use super::{ALL_RIGHTS, ANN, Letter, Office, TO_CUSTOMERS, each};
use crate::support::{assert_contains, eventually};

/// Commits each draft in a process of its own, all at once.
fn race(office: &Office, drafts: &[&Value]) -> Vec<crate::support::Outcome> {
    let mut clients: Vec<_> = drafts.iter().map(|_| office.world.serve(&[])).collect();
    let calls: Vec<_> = clients
        .iter_mut()
        .zip(drafts)
        .map(|(client, draft)| client.begin("commit_draft", json!({ "draft": draft["draft"] })))
        .collect();
    clients.iter_mut().zip(calls).map(|(client, call)| client.finish(call)).collect()
}

#[test]
fn processes_that_commit_one_draft_at_once_all_get_the_one_result() {
    let mut office = Office::new(ALL_RIGHTS);
    let draft = office.reply_to_new("a");
    let results: Vec<_> = race(&office, &[&draft; 4]).iter().map(|outcome| outcome.ok()).collect();
    assert!(results.iter().all(|result| *result == results[0]));
    assert_eq!((office.sent().len(), office.folder("Sent").len()), (1, 1));
}

#[test]
fn of_two_drafts_for_one_thread_one_is_sent_even_with_no_copy_in_sent() {
    let mut office = Office::new(ALL_RIGHTS);
    office.configure("file_sent = false", ALL_RIGHTS);
    let id = office.receive(Letter::new("a"));
    let [first, second, third] = [(); 3].map(|()| office.reply(&id, json!({})));
    let outcomes = race(&office, &[&first, &second]);
    let mut codes: Vec<_> = outcomes.iter().map(|outcome| outcome.code()).collect();
    codes.sort_unstable();
    assert_eq!(codes, ["conflict", "ok"]);
    assert_contains(
        office.commit(&third).fails("conflict"),
        "another draft for this thread was sent",
    );
    assert_eq!((office.sent().len(), office.folder("Sent").len()), (1, 0));

    let follow_up = office.reply(&id, json!({ "text": "One more thing." }));
    office.commit(&follow_up).ok();
}

#[test]
fn an_agent_that_starts_over_does_not_send_the_same_mail_again() {
    let mut office = Office::new(TO_CUSTOMERS);
    let id = office.receive(Letter::new("a"));
    for (text, to) in [("It is paid.", ANN), ("It is  paid.\n", "Ann@customer.test")] {
        let reply = office.reply(&id, json!({ "text": text }));
        let new = office.try_draft(json!({ "text": text, "to": [to], "subject": "Hi" })).ok();
        [reply, new].iter().for_each(|draft| drop(office.commit(draft).ok()));
    }
    assert_eq!(office.sent().len(), 2);
}

#[test]
fn a_lost_reply_is_unknown_until_a_person_settles_it() {
    let mut office = Office::new(ALL_RIGHTS);
    let id = office.receive(Letter::new("a"));
    let draft = office.reply(&id, json!({}));
    office.ask(json!(["smtp_fault", "hang up"]));
    let first = office.commit(&draft).fails("failed");
    assert_contains(&first, "the outcome is unknown");
    assert_eq!(office.commit(&draft).fails("failed"), first);
    let another = office.reply(&id, json!({}));
    assert_contains(office.commit(&another).fails("conflict"), "may have gone already");
    assert_eq!(office.seen("data_commands"), 1);

    assert_contains(office.world.haft(&["approvals"]).exits(0).stdout, "haft mail unknown");
    let name = draft["draft"].as_str().unwrap();
    assert_eq!(each(&office.world.haft(&["mail", "unknown", "--json"]).json(), "id"), [name]);
    office.world.haft(&["mail", "settle", name, "unsent"]).exits(0);
    office.world.haft(&["mail", "settle", name, "sent"]).exits(1);
    office.commit(&draft).fails("conflict");
    office.commit(&another).ok();
}

#[test]
fn a_kill_during_a_send_leaves_it_unknown_and_never_repeats_it() {
    let mut office = Office::new(ALL_RIGHTS);
    let draft = office.reply_to_new("a");
    office.ask(json!(["smtp_fault", "stall"]));
    let mut doomed = office.world.serve(&[]);
    doomed.begin("commit_draft", json!({ "draft": draft["draft"] }));
    eventually("the server has the message", || office.sent().len() == 1);
    doomed.kill();
    assert_contains(
        office.commit(&draft).fails("failed"),
        "unknown: Haft stopped while it was sending",
    );
    assert_eq!(
        office.call("preview_draft", json!({ "draft": draft["draft"] })).ok()["state"],
        "unknown"
    );
    office.world.haft(&["mail", "settle", draft["draft"].as_str().unwrap(), "sent"]).exits(0);
    office.commit(&draft).ok();
    assert_eq!(office.seen("data_commands"), 1);
}

#[test]
fn a_send_that_has_begun_outlives_its_cancelled_call() {
    let mut office = Office::new(ALL_RIGHTS);
    let draft = office.reply_to_new("a");
    office.ask(json!(["smtp_fault", "stall"]));
    let call = office.client().begin("commit_draft", json!({ "draft": draft["draft"] }));
    eventually("the server has the message", || office.sent().len() == 1);
    office.client().notify("notifications/cancelled", json!({ "requestId": call }));
    eventually("the call has ended", || {
        office.world.audit().iter().any(|record| record["outcome"] == "cancelled")
    });
    office.ask(json!(["release"]));
    office.commit(&draft).ok();
    eventually("the copy is filed", || office.folder("Sent").len() == 1);
    assert_eq!(office.sent().len(), 1);
}

#[test]
fn a_call_answers_when_its_wait_is_up_and_the_send_that_has_begun_goes_on() {
    let mut office = Office::new(ALL_RIGHTS);
    office.configure("wait = '3s'", ALL_RIGHTS);
    let draft = office.reply_to_new("a");
    office.ask(json!(["smtp_fault", "stall"]));
    // On a busy machine, the wait may be up before the send has begun.
    eventually("the send has begun", || office.commit(&draft).code() == "failed");
    assert_contains(office.commit(&draft).fails("failed"), "still being sent");
    eventually("the server has the message", || office.sent().len() == 1);
    office.ask(json!(["release"]));
    eventually("the result is known", || office.commit(&draft).code() == "ok");
    assert_eq!(office.seen("data_commands"), 1);
}

#[test]
fn a_send_that_has_not_begun_when_the_wait_is_up_is_called_off() {
    let mut office = Office::new(ALL_RIGHTS);
    let slow = TcpListener::bind("127.0.0.1:0").unwrap();
    let smtp = format!("smtp = 'smtp+starttls://localhost:{}'", slow.local_addr().unwrap().port());
    office.configure(&format!("wait = '3s'\n{smtp}"), ALL_RIGHTS);
    let draft = office.reply_to_new("a");
    assert_contains(office.commit(&draft).fails("unavailable"), "nothing was sent");

    // Only now does the server get to answer. This lasts until Haft hangs up.
    let haft = slow.accept().unwrap().0;
    let server = TcpStream::connect(office.expand("127.0.0.1:$smtp")).unwrap();
    std::thread::scope(|scope| {
        scope.spawn(|| std::io::copy(&mut &server, &mut &haft));
        let _ = std::io::copy(&mut &haft, &mut &server);
        let _ = server.shutdown(std::net::Shutdown::Both);
    });
    assert_eq!(office.seen("data_commands"), 0);
    assert_eq!(
        office.call("preview_draft", json!({ "draft": draft["draft"] })).ok()["state"],
        "open"
    );
}

#[test]
fn one_refused_recipient_stops_the_mail_for_all() {
    let mut office = Office::new(ALL_RIGHTS);
    let draft =
        office.try_draft(json!({ "to": [ANN, "nobody@customer.test"], "subject": "Hi" })).ok();
    assert_contains(office.commit(&draft).fails("failed"), "the recipient nobody@customer.test");
    assert_eq!(office.seen("data_commands"), 0);
}

#[test]
fn a_clear_refusal_is_not_unknown() {
    let mut office = Office::new(TO_CUSTOMERS);
    let draft = office.reply_to_new("a");
    office.ask(json!(["smtp_fault", "451 4.3.0 busy"]));
    assert_contains(office.commit(&draft).fails("unavailable"), "busy");
    office.commit(&draft).ok();

    let draft = office.reply_to_new("b");
    office.ask(json!(["smtp_fault", "554 5.7.1 looks like spam"]));
    assert_contains(office.commit(&draft).fails("failed"), "spam");
    office.commit(&draft).fails("conflict");
    assert_eq!(office.sent().len(), 1);
}

#[test]
fn sent_gets_one_copy_and_failing_to_file_it_is_no_failure() {
    let mut office = Office::relayed(TO_CUSTOMERS);
    let draft = office.reply_to_new("a");
    office.ask(json!(["smtp_fault", "file in sent"]));
    office.commit(&draft).ok();
    assert_eq!(office.folder("Sent").len(), 1);

    let draft = office.reply_to_new("b");
    office.ask(json!(["imap_faults", { "^APPEND": "refuse" }]));
    assert_contains(
        office.commit(&draft).ok()["summary"].as_str().unwrap(),
        "no copy could be put in Sent",
    );
    assert_eq!(office.sent().len(), 2);
}

#[test]
fn a_mailbox_with_no_drafts_or_sent_folder_gets_them() {
    let mut office = Office::with_folders(Some(json!({})), ALL_RIGHTS);
    let draft = office.reply_to_new("a");
    office.commit(&draft).ok();
    assert_eq!(office.folder("Sent").len(), 1);
}

#[test]
fn sends_per_hour_holds_across_processes() {
    let mut office = Office::new(&format!("{TO_CUSTOMERS}, sends_per_hour = 2"));
    let drafts = ["a", "b", "c"].map(|name| office.reply_to_new(name));
    let outcomes = race(&office, &drafts.each_ref());
    let late = outcomes.iter().position(|outcome| outcome.code() != "ok").unwrap();
    assert_contains(outcomes[late].fails("denied"), "2 an hour");
    assert_eq!(office.sent().len(), 2);
    office.world.sql("UPDATE mail_drafts SET started_at = started_at - 3600000");
    office.commit(&drafts[late]).ok();
}
