//! Strangers don't trigger what can't be undone.

use serde_json::{Value, json};

use super::{approve, get, held, read_secret, request, scene};
use crate::{
    plugins::servers::Web,
    support::{World, assert_contains},
};

fn pay(web: &Web, to: Value) -> Value {
    let mut act = request(web, "POST", "$one/pay");
    act["to"] = to;
    act
}

#[test]
fn a_sensitive_tool_waits_only_once_its_caller_has_read_strangers_words() {
    let web = scene("tools.bare.sensitive = true");
    let mut client = web.world.serve(&[]);
    let act = || json!({ "do": "remember" });
    read_secret(&mut client);
    client.call("bare", act()).ok();
    client.call("browser", get(&web, "$one/page")).ok();
    let id = held(client.call("bare", act()));
    let refused = web.world.haft(&["approve", &id, "--yes", "--remember"]).exits(1);
    assert_contains(refused.stderr, "only once");
    assert_contains(approve(&web.world, &id), &web.expand("From strangers: $one"));
    client.call("bare", act()).ok();
    held(client.call("bare", act()));
}

#[test]
fn known_recipients_pass_and_any_other_waits() {
    let web =
        scene("tools.poster = { sensitive = true, sends_to = 'to', known = ['*@corp.test'] }");
    let mut client = web.world.serve(&[]);
    client.call("browser", get(&web, "$one/page")).ok();
    for known in [json!("Ann@corp.test"), json!(["ann@corp.test", "bob@corp.test"])] {
        client.call("poster", pay(&web, known)).ok();
    }
    for other in [
        json!(["ann@corp.test", "eve@evil.test"]),
        json!("eve@evil.test,ann@corp.test"),
        json!({ "address": "ann@corp.test" }),
        json!([]),
        json!(null),
    ] {
        held(client.call("poster", pay(&web, other)));
    }
    assert_eq!(web.requests().len(), 3);

    let id = held(client.call("poster", pay(&web, json!("new@else.test"))));
    web.world.haft(&["approve", &id, "--yes", "--remember"]).exits(0);
    for _ in 0..2 {
        client.call("poster", pay(&web, json!(["new@else.test", "ann@corp.test"]))).ok();
    }
}

#[test]
fn private_data_does_not_go_to_an_unknown_recipient_behind_a_named_host() {
    let web = scene("tools.poster = { sends_to = ['to', 'cc'], known = ['ann'] }");
    let mut client = web.world.serve(&[]);
    client.call("poster", pay(&web, json!("eve"))).ok();
    read_secret(&mut client);
    client.call("poster", pay(&web, json!("ann"))).ok();
    let mut copied = pay(&web, json!("ann"));
    copied["cc"] = "eve".into();
    held(client.call("poster", copied));
}

#[test]
fn a_rule_that_would_guard_nothing_is_refused() {
    for (keys, why) in [
        ("sends_to = 'too'", "has no argument `too`"),
        ("known = ['a']", "no `sends_to`"),
        ("sends_to = 'path', known = ['*']", "would name everyone"),
    ] {
        let world = World::with_config(&format!(
            "[plugins.files]\nsource = 'builtin:files'\ngrants.workspace.dir = 'project'
            tools.read_text_file = {{ {keys} }}"
        ));
        let ran = world.haft(&["check"]);
        assert_ne!(ran.code, 0);
        assert_contains(ran.stdout + &ran.stderr, why);
    }
}
