//! Secrets rotate, and show nowhere.

use serde_json::json;

use super::{Service, prepend};
use crate::support::{Postgres, World, assert_contains, eventually};

const SECRET: &str = "sk-live-\"9f3/a1";

#[test]
fn no_result_error_record_or_log_has_a_secret_that_haft_has_read() {
    let world = World::with_rogue("settings.key = { file = 'key', expose = true }");
    let service = Service::with(world.write("key", SECRET), &["--http", "0", "--debug"]);
    let agent = service.agent("");
    let said = format!("{}{SECRET}.", "x".repeat(150));
    let result = json!({ "content": [{ "type": "text", "text": said }], "structuredContent": { SECRET: [said] } });
    let seen = [
        json!({ "do": "return", "text": result.to_string() }),
        json!({ "do": "fail", "code": "failed", "text": said }),
        json!({ "do": "all", "acts": [{ "do": "print", "times": 1, "text": said }, { "do": "read", "path": SECRET }] }),
    ]
    .map(|arguments| agent.call("writer", arguments).0.to_string());
    // The debug log has the first call's text escaped twice, which is past what is looked for.
    let log: String =
        service.log().lines().filter(|line| !line.contains(r#""do":"return""#)).collect();
    for text in seen.into_iter().chain([json!(world.audit()).to_string(), log]) {
        assert!(text.contains("[secret]") && !text.contains("sk-live"), "{text}");
    }
}

#[test]
fn a_setting_s_secret_is_read_again_when_it_rotates() {
    let world = World::with_config(
        "[plugins.sample]\nsource = '$SAMPLE'\nsettings.greeting = { file = 'key', expose = true }",
    );
    // These are too short to be struck out.
    let mut client = world.write("key", "one").serve(&[]);
    assert_eq!(client.call("sample_greet", json!({})).text(), "one");
    world.write("key", "two\n");
    eventually("it has the new one", || client.call("sample_greet", json!({})).text() == "two");
}

#[test]
fn the_state_s_password_rotates_too() {
    let world = World::with_rogue("");
    let mut postgres = Postgres::start();
    let url = postgres.url.replace("user=test", "user=guarded&password=");
    postgres.order("CREATE ROLE guarded SUPERUSER LOGIN PASSWORD 'First-1234'");
    prepend(&world, "state = { file = 'project/url' }");
    let wrong =
        world.write("project/url", format!("{url}Wrong-1234")).haft(&["check"]).exits(1).stdout;
    assert!(
        wrong.contains("password authentication failed") && !wrong.contains("Wrong-1234"),
        "{wrong}"
    );

    let mut client = world.write("project/url", format!("{url}First-1234\n")).serve(&[]);
    assert_contains(client.call("reader", json!({ "do": "read", "path": "url" })).text(), "denied");
    postgres.order("ALTER ROLE guarded PASSWORD 'Second-1234'");
    postgres.order("crash");
    postgres.order("start");
    client.call("writer", super::write("a", "")).fails("unavailable");
    world.write("project/url", format!("{url}Second-1234"));
    eventually("it connects again", || client.call("writer", super::write("a", "")).code() == "ok");
}

#[test]
fn a_secret_that_a_cut_goes_through_leaves_no_part() {
    let secret = "sk-live-9f3a1c77e0b24d6aa8135fe9Qx4bd02c61e7";
    let world = World::with_rogue("settings.key = { file = 'key', expose = true }");
    let mut client = world.write("key", secret).serve(&[]);
    let dots = |count: usize| ".".repeat(count);
    for kept in [12, 30, secret.len() - 1] {
        let across = |limit: usize| format!("{}{secret}{}", dots(limit - kept), dots(9000));
        let at_the_tail = format!("{}{secret}{}", dots(9000), dots(4096 - kept));
        for text in [across(4096), at_the_tail] {
            client.call("bare", json!({ "do": "print", "times": 1, "text": text })).ok();
        }
        for limit in [64, 200, 300, 500, 4000] {
            let text = across(limit);
            client.call("reader", json!({ "do": "read", "path": text, &text: 1 }));
            client.call("reader", json!({ "do": "read", "slot": text }));
            client.call("bare", json!({ "do": "fail", "code": "failed", "text": text }));
        }
    }
    client.close();
    let audit = json!(world.audit()).to_string();
    assert!(audit.contains("bytes left out"));
    for part in [&secret[..8], &secret[secret.len() - 8..]] {
        assert!(!audit.contains(part), "{part} is in the audit log");
    }
}
