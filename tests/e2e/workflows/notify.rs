//! The `notify` plugin.

use serde_json::json;

use super::{bodies, paths};
use crate::{mail::office::Office, plugins::servers::Web, support::assert_contains};

#[test]
fn each_chat_gets_its_own_form_in_which_text_stays_text() {
    let web = Web::start();
    let mut config = String::from(
        "[plugins.notify]\nsource = 'builtin:notify'\nsettings.formats = { slack = 'slack', \
             feishu = 'feishu', dingtalk = 'dingtalk', wecom = 'wecom' }\n",
    );
    let channels = ["json", "slack", "feishu", "dingtalk", "wecom"];
    for name in channels {
        config += &format!(
            "[[plugins.notify.grants.hooks]]\nname = '{name}'\nhttp = 'https://{name}.hook'\nurl \
             = {{ file = '{name}.url' }}\nmethods = ['POST']\n"
        );
        web.world
            .write(&format!("{name}.url"), web.expand(&format!("$one/{name}?key=Key-0123456789")));
        web.world.write(&format!("site/{name}"), r#"{"code": 0, "errcode": 0}"#);
    }
    let mut client = web.configure(&config).serve(&[]);
    let mut send = |channel: &str, text: &str| {
        client.call(
            "notify_send",
            json!({ "channel": channel, "title": "Down", "text": text, "data": [1] }),
        )
    };
    let sent = channels.map(|name| {
        send(name, "<!all>").ok();
        bodies(&web, &format!("/{name}?key=Key-0123456789")).remove(0)
    });
    assert_eq!(sent[0], json!({ "title": "Down", "text": "<!all>", "data": [1] }));
    assert_eq!(sent[1]["text"], "Down\n&lt;!all&gt;");
    assert_eq!(sent[2], json!({ "msg_type": "text", "content": { "text": "Down\n＜!all>" } }));
    assert_eq!(sent[3], json!({ "msgtype": "text", "text": { "content": "Down\n＜!all>" } }));
    assert_eq!(sent[4], sent[3]);

    send("wecom", &"长".repeat(5000)).ok();
    let long = bodies(&web, "/wecom?key=Key-0123456789").remove(1);
    assert!((2000..=2048).contains(&long["text"]["content"].as_str().unwrap().len()));
    // With no file, the server answers 200 with the request, and so with the key.
    std::fs::remove_file(web.world.path("site/dingtalk")).unwrap();
    let refusal = send("dingtalk", "").fails("failed");
    assert!(refusal.contains("didn't take") && !refusal.contains("Key-0123"), "{refusal}");
    assert_contains(send("sms", "").fails("not_found"), "json, slack");
    assert_eq!(paths(&web).len(), 7);
}

#[test]
fn mail_goes_by_the_mailbox_s_rules() {
    let mut office = Office::new("access = ['read']");
    office.add_config(
        "[plugins.notify]\nsource = 'builtin:notify'\ngrants.mailbox = { mailbox = 'support', \
         access = ['read', 'draft', 'send'], recipients = ['*@corp.test'] }\nsettings.mail = { \
         team = ['boss@corp.test'], others = ['x@elsewhere.test'] }",
    );
    let notice =
        |channel: &str| json!({ "channel": channel, "title": "Down\r\nBcc: spy@corp.test" });
    office.call("notify_send", notice("others")).fails("denied");
    office.call("notify_send", notice("team")).ok();
    let sent = office.sent();
    assert_eq!(sent.len(), 1);
    assert_contains(sent[0]["raw"].as_str().unwrap(), "Subject: Down Bcc: spy@corp.test");
}
