//! Connecting, signing in, and setting up.

use serde_json::json;

use super::{ALL_RIGHTS, Letter, Office, TO_CUSTOMERS, each};
use crate::support::{World, assert_contains};

#[test]
fn mail_is_read_and_sent_over_both_kinds_of_tls() {
    let mut office = Office::new(ALL_RIGHTS);
    office.configure(
        "imap = 'imap+starttls://localhost:$imap'\nsmtp = 'smtps://localhost:$smtps'",
        ALL_RIGHTS,
    );
    let draft = office.reply_to_new("a");
    office.commit(&draft).ok();
    assert_eq!(office.sent().len(), 1);
}

#[test]
fn mail_test_names_each_fault_and_its_fix() {
    let mut office = Office::new(ALL_RIGHTS);
    assert_contains(
        office.world.haft(&["mail", "test"]).exits(0).stdout,
        "sent: Sent, drafts: Drafts",
    );
    office.world.write("wrong", "not-the-password");
    let stranger = Office::new(ALL_RIGHTS);
    for (account, advice) in [
        (&*stranger.expand("ca_file = '$ca'"), "its certificate is not"),
        ("imap = 'imaps://127.0.0.1:$imaps'", "certificate is not valid"),
        ("imap = 'imaps://localhost:$imap'", "Write imap+starttls://"),
        ("smtp = 'smtp+starttls://localhost:$smtp_without_tls'", "won't start TLS"),
        ("password = { file = 'wrong' }", "IMAP server refused the password for support@corp.test"),
        ("password = { file = 'wrong' }", "SMTP server refused the password"),
        ("password = { env = 'NOT_SET' }", "NOT_SET is not set"),
        ("ca_file = 'wrong'", "holds no certificate"),
    ] {
        office.configure(account, ALL_RIGHTS);
        let said = office.world.haft(&["mail", "test", "support"]).exits(1).stdout;
        assert_contains(&said, advice);
        assert!(!said.contains("not-the-password"));
    }
    assert_contains(office.world.haft(&["check"]).exits(1).stdout, "holds no certificate");
}

#[test]
fn a_wrong_mailbox_table_stops_haft_and_says_how_to_write_it() {
    let usual = "address = 'a@qq.com'\npassword = { env = 'P' }";
    for (account, grant, advice) in [
        (&*format!("{usual}\nimap = 'imap://localhost'"), "", "never sent or read in the clear"),
        ("address = 'a@qq.com'\npassword = 'hunter2'", "", "never written in the config"),
        ("address = 'a@corp.test'\npassword = { env = 'P' }", "", "servers aren't known"),
        ("address = 'a@qq.com'", "", "exactly one of `password`"),
        (&format!("{usual}\nprovider = 'gmial'"), "", "Did you mean `gmail`?"),
        (&format!("{usual}\ndisplay_name = \"A\\r\\nBcc: x\""), "", "one short line"),
        (usual, ", access = ['read', 'delete']", "unknown value `delete`"),
        (usual, ", access = ['send']", "needs `draft`"),
        (usual, ", access = ['draft'], recipients = ['corp.test']", "not a pattern"),
    ] {
        let plugin = format!(
            "[plugins.mail]\nsource = 'builtin:mail'\ngrants.mailbox = {{ mailbox = 'a'{grant} }}"
        );
        let said = World::with_config(&format!("[mailboxes.a]\n{account}\n{plugin}"))
            .haft(&["tools"])
            .exits(2)
            .stderr;
        assert_contains(&said, advice);
        assert!(!said.contains("hunter2"));
    }
}

#[test]
fn a_token_command_signs_in_to_every_protocol() {
    let mut office = Office::new(ALL_RIGHTS);
    for incoming in ["", "pop3 = 'pop3s://localhost:$pop3s'"] {
        office.configure(
            &format!("token = {{ command = ['/bin/echo', 'fixed-token'] }}\n{incoming}"),
            ALL_RIGHTS,
        );
        office.world.haft(&["mail", "test"]).exits(0);
    }
    office.configure("token = { command = ['/bin/echo', 'expired'] }", ALL_RIGHTS);
    assert_contains(
        office.call("list_messages", json!({})).fails("unavailable"),
        "refused the token",
    );
}

#[test]
fn the_host_renews_a_token_and_keeps_each_new_refresh_token() {
    let mut office = Office::new(ALL_RIGHTS);
    office.world.write("refresh", "first-refresh-token\n");
    let oauth = "oauth = { token_url = 'http://127.0.0.1:$issuer/token', client_id = 'haft', \
                 refresh_token = { file = 'refresh' } }";
    office.configure(oauth, ALL_RIGHTS);
    let draft = office.reply_to_new("a");
    assert_eq!(office.seen("tokens_issued"), 1);
    office.ask(json!(["revoke_tokens"]));
    office.commit(&draft).ok();
    assert_eq!(office.seen("tokens_issued"), 2);
    // The configured refresh token is used up by now.
    office.world.haft(&["mail", "test"]).exits(0);
}

#[test]
fn a_connection_is_reused_and_replaced_when_it_drops() {
    let mut office = Office::relayed(ALL_RIGHTS);
    let id = office.receive(Letter::new("a"));
    office.call("get_thread", json!({ "id": id })).ok();
    assert_eq!(office.seen("connections"), 1);
    office.ask(json!(["cut_connections"]));
    office.call("get_message", json!({ "id": id })).ok();
    office.ask(json!(["imap_faults", { "BODY.PEEK\\[\\]": "cut" }]));
    assert_eq!(office.call("get_message", json!({ "id": id })).ok()["text"], "Is it paid?");
    assert_eq!(office.seen("connections"), 3);

    let commands = office.seen("commands");
    let first = |word| {
        commands
            .as_array()
            .unwrap()
            .iter()
            .position(|command| command.as_str().unwrap().starts_with(word))
            .unwrap()
    };
    assert!(first("ID (\"name\"") < first("EXAMINE"), "NetEase wants a client's name first");
}

#[test]
fn many_calls_at_once_share_a_few_connections() {
    let mut office = Office::relayed(ALL_RIGHTS);
    let id = office.receive(Letter::new("a"));
    let calls: Vec<_> =
        (0..20).map(|_| office.client().begin("get_message", json!({ "id": id }))).collect();
    calls.into_iter().for_each(|call| drop(office.client().finish(call).ok()));
    assert!(office.seen("connections").as_u64().unwrap() <= 4);
}

#[test]
fn several_accounts_keep_their_own_mail_names_and_signatures() {
    let mut office = Office::new(TO_CUSTOMERS);
    let billing = "address = 'billing@corp.test'\nusername = 'finance@corp.test'\ndisplay_name = \
                   '财务, Corp'\nsignature = 'Billing <team>'";
    office.write_config(&format!(
        "[mailboxes.support]\n{}\n[mailboxes.billing]\n{}\n[plugins.mail]\nsource = \
         'builtin:mail'\nprefix = ''\ngrants.mailbox = [{{ mailbox = 'support', {TO_CUSTOMERS} }}, \
         {{ mailbox = 'billing', {TO_CUSTOMERS} }}]",
        office.account(""),
        office.account(billing)
    ));
    office.put("INBOX", Letter::new("a").with("Subject", "For support"));
    office.ask(json!(["act_as", "finance@corp.test"]));
    office.put(
        "INBOX",
        Letter::new("b").with("To", "billing@corp.test").with("Subject", "For billing"),
    );
    assert_eq!(
        each(&office.call("list_messages", json!({})).ok()["messages"], "subject"),
        ["For support"]
    );
    let listed = office.call("list_messages", json!({ "account": "billing" })).ok();
    let draft = office.reply(
        listed["messages"][0]["id"].as_str().unwrap(),
        json!({ "html": "<body>Paid.</body>" }),
    );
    office.commit(&draft).ok();

    let sent = &office.sent()[0];
    assert_eq!(
        (&sent["from"], &sent["headers"]["from"]),
        (&json!("billing@corp.test"), &json!("\"财务, Corp\" <billing@corp.test>"))
    );
    assert_eq!(sent["text"], "It is paid.\n\n-- \nBilling <team>");
    assert_contains(sent["html"].as_str().unwrap(), "Billing &lt;team&gt;</p>\r\n</body>");
    assert_contains(
        office.try_draft(json!({ "to": [super::ANN], "subject": "Hi" })).fails("invalid_arguments"),
        "`account`: support, billing",
    );
}

#[test]
fn pop3_is_read_without_marking_anything_and_its_replies_wait_for_a_person() {
    let mut office = Office::new(ALL_RIGHTS);
    office.configure("pop3 = 'pop3+starttls://localhost:$pop3'", ALL_RIGHTS);
    office.put("INBOX", Letter::new("a").body(".one\r\n.\r\n..two\r\n"));
    office.put("INBOX", Letter::new("other").with("Subject", "Other"));
    let id = office.receive(Letter::new("b").answering(&["a"]).attaching(&[("a.txt", b"hello")]));
    let thread = office.call("get_thread", json!({ "id": id })).ok();
    assert_eq!(each(&thread["messages"], "text"), [".one\n.\n..two", "See attached."]);
    assert_eq!(
        office.call("get_attachment_text", json!({ "id": id, "attachment": 0 })).ok()["text"],
        "hello"
    );
    assert_eq!(
        office.call("apply_label", json!({ "id": id, "label": "done" })).ok()["kept_by"],
        "haft"
    );
    let pages = office
        .client()
        .pages("list_messages", json!({ "query": "invoice", "without_label": "done", "limit": 1 }));
    assert_eq!(
        pages.iter().flat_map(|page| each(&page["messages"], "subject")).collect::<Vec<_>>(),
        ["Invoice"]
    );
    assert!(
        office.folder("INBOX").iter().all(|message| !message["flags"].to_string().contains("Seen"))
    );
    assert_contains(
        office.call("list_messages", json!({ "unread": true })).fails("invalid_arguments"),
        "POP3",
    );

    let [first, second] = [(), ()].map(|()| office.reply(&id, json!({})));
    assert_eq!(each(&first["warnings"], "code"), ["sent_unchecked"]);
    let approval = office.queue(&first);
    office.world.haft(&["approve", &approval, "--yes"]).exits(0);
    office.put("INBOX", Letter::new("c").answering(&["a", "b"]));
    assert_contains(office.commit(&second).fails("conflict"), "new mail");
    assert_eq!(office.sent().len(), 1);
}

#[test]
fn setup_appends_an_account_that_works() {
    let mut office = Office::new(ALL_RIGHTS);
    office.write_config("# Mine.\r\ndebug = false");
    let line = office.expand(
        "mail setup support@corp.test --imap imaps://localhost:$imaps --smtp \
         smtps://localhost:$smtps --ca-file $ca --password-file password",
    );
    let arguments: Vec<_> = line.split(' ').collect();
    office.world.haft(&arguments).exits(0);
    assert!(
        office
            .world
            .read("haft.toml")
            .starts_with("# Mine.\r\ndebug = false\r\n\r\n[mailboxes.support]\r\n")
    );
    office.world.haft(&["check"]).exits(0);
    assert!(office.client().tool_names().contains(&"mail_commit_draft".into()));
    assert_contains(office.world.haft(&arguments).exits(2).stderr, "another --name");

    let said = office.world.haft(&["mail", "setup", "12345@163.com"]).exits(0).stdout;
    assert!(said.contains("authorisation code") && said.contains("MAIL_12345_PASSWORD"), "{said}");
    assert_contains(office.world.haft(&["tools"]).exits(0).stdout, "mail_12345_list_messages");
    let before = office.world.read("haft.toml");
    assert_contains(
        office.world.haft(&["mail", "setup", "a@unknown.test"]).exits(2).stderr,
        "--imap",
    );
    assert_contains(
        office.world.haft(&["mail", "setup", "a@qq.com", "--imap", "imap.qq.com"]).exits(2).stderr,
        "imaps://HOST:993",
    );
    assert_eq!(office.world.read("haft.toml"), before);
}
