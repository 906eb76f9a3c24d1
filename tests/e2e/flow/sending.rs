//! Private data goes only where the operator said.

use serde_json::json;

use super::{
    SECRET, all, approve, get, held, leak, leaked, read, read_secret, request, reset, scene,
};
use crate::{plugins::servers::Web, support::assert_contains, team::write};

#[test]
fn after_a_private_read_only_named_hosts_are_reached_and_a_person_is_shown_both_ends() {
    let web = scene("");
    let mut client = web.world.serve(&[]);
    client.call("reader", read(web.world.path("open/notes.txt").to_str().unwrap())).ok();
    client.call("browser", get(&web, "$two/before")).ok();

    read_secret(&mut client);
    client.call("poster", request(&web, "POST", &format!("$one/?{SECRET}"))).ok();
    client.call("writer", write("more.txt", SECRET)).ok();
    let id = held(leak(&web, &mut client));
    assert_eq!(held(leak(&web, &mut client)), id);
    assert_eq!(leaked(&web), ["/before"]);

    let shown = approve(&web.world, &id);
    for part in [
        "rogue.reader: secret.txt",
        "Private: the directory",
        "Goes to   $two",
        "GET $two/?payroll-4711",
    ] {
        assert_contains(&shown, &web.expand(part));
    }
    held(client.call("browser", get(&web, "$two/?other")));
    leak(&web, &mut client).ok();
    assert_ne!(held(leak(&web, &mut client)), id);
    assert_eq!(leaked(&web).len(), 2);
}

#[test]
fn a_plugin_that_holds_both_can_not_read_and_send_in_one_call_or_hide_that_it_tried() {
    let web = scene("");
    let mut client = web.world.serve(&[]);
    let mut in_header = get(&web, "$two/");
    in_header["headers"] = json!({ "accept": SECRET });
    let mut in_body = request(&web, "POST", "$two/");
    in_body["body"] = SECRET.into();
    let mut hushed = get(&web, "$two/hushed");
    hushed["do"] = "http_hushed".into();
    let through_redirect = get(&web, &format!("$one/?status=302&location=$two/{SECRET}"));
    // It is held before its name is looked up, or the error would be that there is no such host.
    let in_name = get(&web, &format!("http://{SECRET}.invalid/"));
    for send in [in_header, in_body, hushed, through_redirect, in_name] {
        reset(&web.world);
        held(client.call("courier", all(&[read("secret.txt"), send])));
    }
    assert_eq!(leaked(&web), [""; 0]);
}

#[test]
fn wasi_http_is_held_too() {
    let web = Web::start();
    web.world.write("project/secret.txt", SECRET);
    web.configure(
        "[plugins.files]\nsource = 'builtin:files'\ngrants.workspace.dir = 'project'
        [plugins.plain]\nsource = '$PLAIN'
        grants.web = { http = '*', methods = ['POST'], networks = ['loopback'] }",
    );
    let mut client = web.world.serve(&[]);
    client.call("files_read_text_file", json!({ "path": "secret.txt" })).ok();
    let authority = format!("127.0.0.1:{}", web.ports["two"]);
    let post = json!({ "method": "POST", "authority": authority, "path": "/", "body": SECRET });
    let id = held(client.call("plain_request", post.clone()));
    assert!(web.requests().is_empty());
    assert_contains(approve(&web.world, &id), &format!(" | {SECRET}"));
    client.call("plain_request", post).ok();
    assert_eq!(web.requests()[0]["body"], SECRET);
}

#[test]
fn a_destination_can_be_allowed_for_as_long_as_the_marks_last_or_refused() {
    let web = scene("");
    let world = &web.world;
    let mut client = world.serve(&[]);
    read_secret(&mut client);
    world.haft(&["reject", &held(leak(&web, &mut client)), "--reason", "No."]).exits(0);
    assert_contains(leak(&web, &mut client).fails("denied"), "rejected this call: No.");

    let id = held(client.call("browser", get(&web, "$two/a")));
    world.haft(&["approve", &id, "--yes", "--remember"]).exits(0);
    assert_contains(world.haft(&["flow"]).stdout, "allowed");
    for path in ["$two/b", "$two/c"] {
        client.call("poster", request(&web, "POST", path)).ok();
    }
    held(client.call("browser", get(&web, "$proxy/d")));
    reset(world);
    read_secret(&mut client);
    held(client.call("browser", get(&web, "$two/b")));
    assert_eq!(leaked(&web), ["/b", "/c"]);
}

#[test]
fn a_call_with_two_requests_gets_through_after_two_approvals_and_keeps_its_key() {
    let web = scene("");
    let mut client = web.world.serve(&[]);
    read_secret(&mut client);
    let mut both = all(&[get(&web, "$two/a"), request(&web, "POST", "$two/b")]);
    both["idempotency_key"] = "k".into();
    for _ in 0..2 {
        approve(&web.world, &held(client.call("poster", both.clone())));
    }
    for _ in 0..2 {
        client.call("poster", both.clone()).ok();
    }
    assert_eq!(leaked(&web), ["/a", "/a", "/b"]);
}

#[test]
fn what_is_read_from_this_machine_s_servers_is_private_and_may_stay_on_it() {
    let web = Web::start();
    web.configure(
        "[plugins.web]\nsource = 'builtin:fetch'\ngrants.web = { http = '*', networks = ['loopback'] }",
    );
    let mut client = web.world.serve(&[]);
    for url in ["$one/a", "$two/b"] {
        client.call("web_fetch", json!({ "url": web.expand(url) })).ok();
    }
    held(client.call("web_fetch", json!({ "url": "https://stranger.invalid/" })));
}

#[test]
fn a_role_can_turn_the_guard_off_and_the_check_says_so() {
    let web = scene("[roles.free]\ntools = ['*']\nflow = false\n[roles.usual]\ntools = ['*']");
    let checked = web.world.haft(&["check", "--json"]).exits(0).json();
    let [warning] = &checked["warnings"].as_array().unwrap()[..] else { panic!("{checked}") };
    assert_contains(warning.as_str().unwrap(), "the role `free` has `flow = false`");
    let mut client = web.world.serve(&["--role", "free"]);
    read_secret(&mut client);
    leak(&web, &mut client).ok();
}

#[test]
fn random_agents_reach_the_stranger_exactly_while_they_have_read_nothing_private() {
    let web = scene("");
    let mut client = web.world.serve(&[]);
    let public = web.world.path("open/notes.txt");
    let mut counts = [0; 2];
    haft_random::cases(25, |random| {
        // Each call's own marks are enough to decide, so no process may remember an earlier case's.
        web.world.sql("DELETE FROM flow_marks; DELETE FROM approvals");
        let mut is_private = false;
        let mut expected = leaked(&web);
        let mut is_held = false;
        let acts = random.some(5, |random| match random.below(6) {
            0 => {
                is_private = true;
                let verb = random.pick(&["read", "stat"]);
                json!({ "do": verb, "path": "secret.txt" })
            }
            1 => read(public.to_str().unwrap()),
            2 => get(&web, "$one/named"),
            _ => {
                let path = format!("/{}", random.below(1 << 40));
                is_held |= is_private;
                expected.extend((!is_held).then(|| path.clone()));
                request(&web, random.pick(&["GET", "POST"]), &format!("$two{path}"))
            }
        });
        let outcome = client.call("courier", all(&acts));
        assert_eq!(outcome.code(), if is_held { "approval_required" } else { "ok" }, "{acts:?}");
        assert_eq!(leaked(&web), expected);
        counts[usize::from(is_held)] += 1;
    });
    assert!(counts.iter().all(|count| *count > 0));
}

#[test]
fn an_approved_request_follows_its_redirects_and_a_person_is_told_of_a_write_that_would_be_repeated()
 {
    let web = scene("");
    let mut client = web.world.serve(&[]);
    read_secret(&mut client);
    let post = request(&web, "POST", "$two/pay?status=307&location=$proxy/second");
    approve(&web.world, &held(client.call("poster", post.clone())));
    client.call("poster", post).ok();
    assert_eq!(web.requests().len(), 2);

    let both = all(&[request(&web, "POST", "$one/first"), request(&web, "POST", "$two/")]);
    let outcome = client.call("poster", both);
    assert_eq!(outcome.0["_meta"]["haft/writes"], "partial");
    assert_contains(approve(&web.world, &held(outcome)), "Repeating it does that again");
}
