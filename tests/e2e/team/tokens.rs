//! The tokens that `haft token` prints.

use serde_json::json;

use super::{Service, TEAM, token};
use crate::support::{Client, World, assert_contains, eventually};

#[test]
fn an_empty_auth_table_asks_for_a_token_and_the_call_is_recorded_under_its_subject() {
    let world = World::with_rogue(TEAM);
    let service = Service::start(&world);
    let stranger = service.agent("");
    let known = "/.well-known/oauth-protected-resource/mcp";
    let refused = stranger.list();
    assert_eq!(
        (refused.status, refused.header("www-authenticate")),
        (401, &*format!("Bearer resource_metadata=\"{}{known}\"", service.url))
    );
    assert_eq!(stranger.get(known).message().unwrap()["resource"], format!("{}/mcp", service.url));

    let text = token(&world, "all", "ann");
    service.agent(&text).call("writer", super::write("a", "")).ok();
    let audit = world.audit();
    assert_eq!(
        audit.last().unwrap()["caller"],
        json!({ "issuer": "haft", "subject": "ann", "role": "all" })
    );
    assert_eq!(
        (&audit[0]["tool"], &audit[0]["arguments"]["subject"]),
        (&json!("haft.token"), &json!("ann"))
    );
    for file in ["state/haft.db", "state/haft.db-wal"] {
        assert!(
            !String::from_utf8_lossy(&std::fs::read(world.path(file)).unwrap())
                .contains(&text[5..])
        );
    }
}

#[test]
fn a_token_that_is_made_up_expired_revoked_or_another_config_s_fails() {
    let world = World::with_rogue(&format!("{TEAM}[roles.gone]\ntools = ['*']"));
    world.write("other.toml", TEAM);
    let service = Service::start(&world);
    let issue = |more: &[&str]| {
        let ran = world.haft(&[&["token", "--role", "all", "--subject", "bob"], more].concat());
        ran.exits(0).stdout.trim().to_owned()
    };
    let is_refused = |text: &str, why: &str| {
        let reply = service.agent(text).list();
        reply.status == 401 && reply.header("www-authenticate").contains(why)
    };
    assert!(
        is_refused("haft_0123", "error=\"invalid_token\"") && is_refused("a.b.c", "signed JWT")
    );
    assert!(is_refused(&issue(&["--ttl", "1ms"]), "has expired"));
    assert!(is_refused(&issue(&["--config", "other.toml"]), "another server"));

    let by_text = issue(&[]);
    let by_subject = token(&world, "all", "cy");
    let kept = issue(&[]);
    let gone = token(&world, "gone", "di");
    for (text, which) in [(&by_text, &*by_text), (&by_subject, "cy")] {
        assert_eq!(service.agent(text).list().status, 200);
        world.haft(&["token", "revoke", which]).exits(0);
        eventually("it is refused", || is_refused(text, "revoked"));
    }
    assert_eq!(service.agent(&kept).list().status, 200);
    assert_eq!(world.haft(&["token", "list"]).stdout.matches("revoked").count(), 2);

    world.write("haft.toml", world.read("haft.toml").replace("roles.gone", "roles.other"));
    eventually("a role that is gone gives nothing", || service.agent(&gone).list().status == 403);
    world.write("haft.toml", world.read("haft.toml").replace("[auth]", ""));
    eventually("turning it off is refused", || service.log().contains("Restart Haft"));
    assert_eq!(service.agent("").list().status, 401);
}

#[test]
fn a_session_and_a_kept_result_are_their_caller_s_alone() {
    let world = World::with_rogue(TEAM);
    let service = Service::start(&world);
    let [ann, ann_later, bob] =
        ["ann", "ann", "bob"].map(|subject| service.agent(&token(&world, "all", subject)));
    let opened = ann.send("initialize", Client::initialize_params());
    let status = |agent: &super::Agent| {
        agent
            .with("mcp-session-id", opened.header("mcp-session-id"))
            .send("tools/list", json!({}))
            .status
    };
    assert_eq!([&ann_later, &bob, &service.agent("")].map(status), [200, 404, 401]);

    let cut = ann.call("bare", json!({ "do": "return_large", "times": 50_000 })).ok();
    let read = json!({ "id": cut["haft_cut"]["id"] });
    bob.call("haft_read_result", read.clone()).fails("not_found");
    ann_later.call("haft_read_result", read).ok();

    // A caller that never ends its sessions loses its oldest, and takes nobody's room.
    assert!((0..256).all(|_| ann.send("initialize", Client::initialize_params()).status == 200));
    assert_eq!(status(&ann), 404);
}

#[test]
fn a_setup_that_would_be_open_is_refused_with_its_fix() {
    for (config, args, advice) in [
        ("", "serve --http 0.0.0.0:0", "Add an [auth] table"),
        (TEAM, "serve --http 0.0.0.0:0", "`http.tls`"),
        (TEAM, "serve --http 0 --role all", "Leave out --role"),
        ("http.proxy = true", "serve --http 0", "Add an [auth] table"),
        ("[roles.all]\ntools = []", "token --role all --subject a", "no [auth] table"),
        (TEAM, "token --role al --subject a", "Did you mean `all`?"),
        (TEAM, "token --role all --subject a --ttl 400d", "at most"),
        ("state = 'postgres://a:b@c/d'", "check", "Make it a secret"),
        ("[auth.issuers.a]\nurl = 'https://a.test'\nroles = []", "check", "`audience`"),
        ("[auth.issuers.a]\nurl = 'http://a.test'\nroles = []", "check", "https://"),
        (
            "[auth.issuers.a]\nurl = 'https://a.test'\naudience = 'x'\nroles = [{ role = 'b', \
             when = {} }]",
            "check",
            "no role `b`",
        ),
    ] {
        assert_contains(
            World::with_config(config).haft(&args.split(' ').collect::<Vec<_>>()).exits(2).stderr,
            advice,
        );
    }
}

#[test]
fn a_stream_of_notices_ends_with_its_token() {
    let world = World::with_rogue(TEAM);
    let service = Service::start(&world);
    let agent = service.agent(&token(&world, "all", "ann"));
    let session = agent.send("initialize", Client::initialize_params());
    let listening = agent
        .with("mcp-session-id", session.header("mcp-session-id"))
        .with("accept", "text/event-stream");
    let stream = std::thread::spawn(move || listening.get("/mcp"));
    world.haft(&["token", "revoke", "ann"]).exits(0);
    // A stream that ran into the client's timeout would have an empty body.
    let reply = stream.join().unwrap();
    assert!(!reply.body.is_empty(), "{reply:?}");
}
