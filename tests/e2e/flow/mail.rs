//! Mail under `send`.

use serde_json::{Value, json};

use super::{approve, held, reset};
use crate::{
    mail::office::{Letter, Office},
    plugins::servers::Web,
    support::{assert_contains, eventually},
    team::service::Service,
};

const FILES: &str = "[plugins.files]\nsource = 'builtin:files'\ngrants.workspace.dir = 'project'";

fn office(more: &str) -> Office {
    let mut office = Office::new(&format!("access = ['read', 'draft', 'send']{more}"));
    office.world.write("project/secret.txt", "4711");
    office.add_config(FILES);
    office
}

fn read_secret(office: &mut Office) {
    office.call("files_read_text_file", json!({ "path": "secret.txt" })).ok();
}

fn draft_to(office: &mut Office, to: &str) -> Value {
    office.try_draft(json!({ "to": [to], "subject": "Figures" })).ok()
}

#[test]
fn after_a_private_read_mail_goes_unasked_only_to_named_recipients() {
    let mut office = office(", recipients = ['*@partner.test', 'eve@*', '*']");
    let early = draft_to(&mut office, "first@evil.test");
    office.commit(&early).ok();
    read_secret(&mut office);
    for named in ["boss@corp.test", "pat@partner.test"] {
        let draft = draft_to(&mut office, named);
        office.commit(&draft).ok();
    }
    let draft = draft_to(&mut office, "eve@evil.test");
    // The draft keeps its author's marks.
    reset(&office.world);
    let id = held(office.commit(&draft));
    assert_eq!(office.sent().len(), 3);
    let shown = office.world.haft(&["approve", &id, "--yes", "--remember"]).exits(0).stdout;
    for part in ["Private: the directory", "Goes to   eve@evil.test", " | It is paid."] {
        assert_contains(&shown, part);
    }
    let again = office.try_draft(json!({ "to": ["eve@evil.test"], "subject": "More" })).ok();
    office.commit(&again).ok();
    assert_eq!(office.sent().len(), 5);
}

#[test]
fn a_reply_passes_while_its_thread_is_all_that_was_read() {
    let mut office = office("");
    let other = office.receive(Letter::new("other").with("From", "bob@else.test"));
    let ids = ["a", "b", "c"].map(|name| office.receive(Letter::new(name)));
    let reads: [&dyn Fn(&mut Office); 3] = [
        &|_| {},
        &|office| _ = office.call("get_message", json!({ "id": other })).ok(),
        &read_secret,
    ];
    let mut codes = Vec::new();
    for (id, read_more) in ids.iter().zip(reads) {
        reset(&office.world);
        office.call("get_thread", json!({ "id": id })).ok();
        read_more(&mut office);
        let draft = office.reply(id, json!({}));
        codes.push(office.commit(&draft).code().to_owned());
    }
    assert_eq!(codes, ["ok", "approval_required", "approval_required"]);
}

#[test]
fn a_link_in_a_stranger_s_mail_is_followed_and_one_in_the_agent_s_own_draft_is_not() {
    let web = Web::start();
    let mut office = office("");
    office.add_config("[plugins.web]\nsource = 'builtin:fetch'\ngrants.web = { http = '*', networks = ['loopback'] }");
    let [theirs, ours] = ["$two/invoice?a=b", "$two/?4711"].map(|url| web.expand(url));
    let letter = Letter::new("a").with("Content-Transfer-Encoding", "quoted-printable");
    let id =
        office.receive(letter.body(format!("See {} now.\r\n", theirs.replace('=', "=\r\n=3D"))));
    office.call("get_message", json!({ "id": id })).ok();
    office.call("web_fetch", json!({ "url": theirs })).ok();

    office.try_draft(json!({ "to": ["boss@corp.test"], "subject": "Note", "text": ours })).ok();
    let id = office.newest("Drafts");
    assert_contains(office.call("get_message", json!({ "id": id })).text(), &ours);
    held(office.call("web_fetch", json!({ "url": ours })));
}

#[test]
fn an_approval_of_a_commit_shows_the_mail_and_is_the_only_question() {
    let mut office = office("");
    let config = office.world.read("haft.toml");
    office.write_config(
        &config.replace("prefix = ''", "prefix = ''\ntools.commit_draft.approval = true"),
    );
    read_secret(&mut office);
    let draft = draft_to(&mut office, "eve@evil.test");
    let id = held(office.commit(&draft));
    let shown = approve(&office.world, &id);
    for part in ["Commit a mail to eve@evil.test", " | Subject: Figures", "Private: the directory"]
    {
        assert_contains(&shown, part);
    }
    assert!(office.sent().is_empty());
    assert_eq!(office.commit(&draft).ok()["state"], "sent");
}

#[test]
fn a_colleague_s_note_in_the_thread_is_not_told_to_an_outsider_unasked() {
    let mut office = office("");
    let id = office.receive(Letter::new("a"));
    office
        .receive(Letter::new("b").between("boss@corp.test", "support@corp.test").answering(&["a"]));
    reset(&office.world);
    let draft = office.reply(&id, json!({}));
    assert_contains(office.commit(&draft).fails("approval_required"), "the mailbox support");
}

#[test]
fn a_run_that_new_mail_starts_has_read_only_that_message_and_so_can_answer_it() {
    let mut office = office("");
    office.world.write(
        "answer.toml",
        "inputs.message = { type = 'object' }
        steps.claim = { tool = 'mail.claim_thread', args.id = '${inputs.message.id}' }
        steps.draft = { tool = 'mail.create_draft', args = { claim = '${steps.claim.claim}', text = 'Noted.', evidence = 'None.' } }
        steps.send = { tool = 'mail.commit_draft', args.draft = '${steps.draft.draft}' }",
    );
    office.add_config(
        "[roles.r]\ntools = ['mail.*']
        [workflows.answer]\nsource = 'answer.toml'\non = 'mail'\nevery = '1s'\nrole = 'r'",
    );
    let _service = Service::headless(&office.world);
    eventually("it looks for mail", || {
        office.world.audit().iter().any(|record| record["tool"] == "mail.list_messages")
    });
    office.put("INBOX", Letter::new("a"));
    office.put("INBOX", Letter::new("b").with("From", "bob@else.test"));
    eventually("both are answered", || office.sent().len() == 2);
}
