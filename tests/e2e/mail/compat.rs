//! `haft serve --mail`, for users of mcp-email.

use std::process::Command;

use serde_json::json;

use super::{ALL_RIGHTS, ANN, Letter, Office, each};
use crate::support::{Client, Ran, World, assert_contains};

const SERVERS: &str = "EMAIL_USER=support@corp.test EMAIL_CA_FILE=$ca EMAIL_SMTP_HOST=localhost \
                       EMAIL_SMTP_PORT=$smtp EMAIL_SMTP_SECURE=false";

fn command(office: &Office, args: &[&str], variables: &str) -> Command {
    let mut command = office.world.command(args);
    let variables = office.expand(variables);
    command
        .current_dir(office.world.path("project"))
        .env("EMAIL_PASSWORD", office.ports["password"].as_str().unwrap());
    command.envs(variables.split_whitespace().map(|pair| pair.split_once('=').unwrap()));
    command
}

#[test]
fn the_variables_alone_give_tools_that_read_and_queue() {
    let mut office = Office::new(ALL_RIGHTS);
    office.put("INBOX", Letter::new("a"));
    office.world.write("project/a.txt", "file");
    let variables = format!(
        "{SERVERS} EMAIL_IMAP_HOST=localhost EMAIL_IMAP_PORT=$imaps EMAIL_IMAP_SECURE=true"
    );
    let mut client =
        Client::start(&mut command(&office, &["serve", "--mail", "--dir", "."], &variables))
            .initialized();
    let recent = client.call("get_recent_emails", json!({ "limit": 5, "days": 3 })).ok();
    assert_eq!(
        client.call("get_email_content", json!({ "uid": recent["messages"][0]["uid"] })).ok()["text"],
        "Is it paid?"
    );
    assert_eq!(
        client.call("test_email_connection", json!({})).ok()["summary"],
        "IMAP works. SMTP works."
    );
    assert_eq!(
        each(
            &client.call("test_email_connection", json!({ "testType": "smtp" })).ok()["servers"],
            "protocol"
        ),
        ["smtp"]
    );

    let mail = json!({ "to": [ANN], "subject": "Hi", "text": "Hello.", "attachments": [{ "path": "a.txt" }] });
    let queued = client.call("send_email", mail.clone()).fails("approval_required");
    assert_eq!(client.call("send_email", mail.clone()).fails("approval_required"), queued);
    let listed = office.world.haft(&["approvals", "--json"]).json();
    let approve = ["approve", listed[0]["id"].as_str().unwrap(), "--yes"];
    assert_contains(office.world.haft(&approve).exits(2).stderr, "EMAIL_PASSWORD");
    Ran::from(command(&office, &approve, "").output().unwrap()).exits(0);
    assert_eq!(client.call("send_email", mail).ok()["state"], "sent");
    assert_eq!((office.sent().len(), &office.sent()[0]["files"]), (1, &json!({ "a.txt": "file" })));
}

#[test]
fn pop3_variables_choose_pop3() {
    let office = Office::new(ALL_RIGHTS);
    let variables = format!(
        "{SERVERS} EMAIL_POP3_HOST=localhost EMAIL_POP3_PORT=$pop3 EMAIL_POP3_SECURE=false"
    );
    assert_contains(
        Ran::from(command(&office, &["mail", "test"], &variables).output().unwrap())
            .exits(0)
            .stdout,
        "pop3+starttls://localhost",
    );
}

#[test]
fn presets_are_found_by_address_or_by_name_and_no_password_is_taken() {
    let world = World::new();
    let run = |args: &[&str], variables: &[(&str, &str)]| {
        Ran::from(
            world
                .command(args)
                .env("EMAIL_PASSWORD", "x")
                .envs(variables.iter().copied())
                .output()
                .unwrap(),
        )
    };
    let call = |tool, arguments: serde_json::Value| {
        run(
            &["call", "--mail", tool, &arguments.to_string()],
            &[("EMAIL_USER", "a@corp.test"), ("EMAIL_TYPE", "exmail")],
        )
    };
    for (arguments, imap, smtp) in [
        (json!({ "email": "a@126.com" }), "imaps://imap.126.com:993", "smtps://smtp.126.com:465"),
        (
            json!({ "email": "a@Hotmail.com" }),
            "imaps://outlook.office365.com:993",
            "smtp+starttls://smtp-mail.outlook.com:587",
        ),
        (
            json!({ "email": "a@corp.test", "provider": "exmail" }),
            "imaps://imap.exmail.qq.com:993",
            "smtps://smtp.exmail.qq.com:465",
        ),
    ] {
        let answer = call("setup_email_account", arguments).exits(0).json();
        assert_eq!([&answer["servers"]["imap"], &answer["servers"]["smtp"]], [imap, smtp]);
        assert_contains(answer["steps"].to_string(), "haft mail setup a@");
    }
    assert_eq!(
        call("list_supported_providers", json!({})).exits(0).json()["providers"]
            .as_array()
            .unwrap()
            .len(),
        9
    );
    call("setup_email_account", json!({ "email": "a@qq.com; reboot" })).exits(1);
    call("setup_email_account", json!({ "email": "a@qq.com", "password": "hunter2" })).exits(1);
    assert!(!json!(world.audit()).to_string().contains("hunter2"));

    for (variables, advice) in [
        (&[][..], "set EMAIL_USER"),
        (&[("EMAIL_USER", "a@corp.test")], "EMAIL_IMAP_HOST"),
        (&[("EMAIL_USER", "a@qq.com"), ("EMAIL_SMTP_PORT", "ssl")], "EMAIL_SMTP_PORT"),
    ] {
        assert_contains(run(&["tools", "--mail"], variables).exits(2).stderr, advice);
    }
}
