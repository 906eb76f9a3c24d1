//! A server on loopback, with keys and a real OAuth flow.

use std::{
    io::{BufRead, BufReader, Write},
    process::{Command, Stdio},
    time::Duration,
};

use serde_json::{Value, json};

use super::{config, node, text};
use crate::{
    plugins::{
        asking::{able_client, accepted, answer},
        servers::{Web, on_free_port},
    },
    support::{Background, World, assert_contains},
};

pub struct Remote {
    pub origin: String,
    _server: Background,
}

impl Remote {
    pub fn start() -> Self {
        let (port, server) = on_free_port(|port| {
            let words = node("remote.mjs");
            let mut command = Command::new(words[0].as_str().unwrap());
            command.args([words[1].as_str().unwrap(), &port.to_string()]);
            command
        });
        Self { origin: format!("http://127.0.0.1:{port}"), _server: server }
    }

    fn world(&self, more: &str) -> World {
        let server = format!("url = '{}/mcp'\nuntrusted = false\n{more}", self.origin);
        World::with_config(&config(&server, "grants.client.client = ['elicit']"))
    }

    fn ask(&self, path: &str) -> Value {
        serde_json::from_str(&get(&format!("{}/{path}", self.origin)).1).unwrap()
    }
}

/// The location, and the body.
fn get(url: &str) -> (String, String) {
    let agent = haft_net::Trust::default().http(Duration::from_secs(60)).unwrap();
    let response = agent.get(url).call().unwrap();
    let location = response.headers().get("location").map(|it| it.to_str().unwrap().to_owned());
    (location.unwrap_or_default(), response.into_body().read_to_string().unwrap())
}

/// Plays the operator and the browser.
fn log_in(world: &World, is_pasted: bool) {
    let mut command = world.command(&["login", "s"]);
    let mut login = Background(
        command.stderr(Stdio::null()).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap(),
    );
    let mut lines = BufReader::new(login.0.stdout.take().unwrap()).lines().map(Result::unwrap);
    let url = lines.find(|line| line.starts_with("http")).unwrap();
    assert_contains(&url, "code_challenge_method=S256");
    let (redirect, _) = get(&url);
    assert_contains(get(&format!("{redirect}x")).1, "not the login");
    match is_pasted {
        true => writeln!(login.0.stdin.as_mut().unwrap(), "{redirect}").unwrap(),
        false => assert_contains(get(&redirect).1, "close this page"),
    }
    assert!(lines.any(|line| line.starts_with("Logged in")));
    assert!(login.0.wait().unwrap().success());
}

fn hello() -> Value {
    json!({ "message": "hi" })
}

#[test]
fn a_login_is_kept_renewed_and_asked_for_again_when_it_is_revoked() {
    let remote = Remote::start();
    let world = remote.world("");
    assert_contains(world.haft(&["update", "--yes"]).exits(1).stderr, "haft login s");
    log_in(&world, false);
    world.haft(&["update", "--yes"]).exits(0);
    let mut clients = [(); 3].map(|()| world.serve(&[]));
    for _ in 0..2 {
        let calls = clients.each_mut().map(|client| client.begin("echo", hello()));
        for (client, call) in clients.iter_mut().zip(calls) {
            assert_eq!(client.finish(call).text(), "Echo: hi");
        }
        remote.ask("expire");
    }
    let counts = remote.ask("counts");
    assert!(counts["issued"][1].is_string() && counts["refused"] == 0, "{counts}");
    let [client, ..] = &mut clients;
    let token = &counts["issued"][0];
    assert_eq!(text(client, "echo", json!({ "message": token })), "Echo: [secret]");

    remote.ask("revoke");
    let message = client.call("echo", hello()).fails("unavailable");
    assert!(message.contains("haft login s") && !message.contains("may"), "{message}");
    log_in(&world, true);
    text(client, "echo", hello());
    world.haft(&["backup", "copy.db"]).exits(0);
    let token = remote.ask("counts")["issued"].as_array_mut().unwrap().pop().unwrap();
    let copy = std::fs::read(world.path("copy.db")).unwrap();
    assert!(!String::from_utf8_lossy(&copy).contains(token.as_str().unwrap()));
    assert_contains(world.haft(&["login", "s", "--forget"]).exits(0).stdout, "Forgot");
    client.call("echo", hello()).fails("unavailable");
}

#[test]
fn a_login_goes_only_to_the_url_that_it_is_for() {
    let remote = Remote::start();
    let world = remote.world("");
    log_in(&world, false);
    let web = Web::start();
    world.write("haft.toml", config(&web.expand("url = '$one/mcp'"), ""));
    world.haft(&["update", "--yes"]).exits(1);
    let requests = json!(web.requests()).to_string();
    assert!(requests.contains("/mcp") && !requests.contains("Bearer"), "{requests}");
}

#[test]
fn a_key_is_sent_questions_pass_and_a_lost_session_is_made_again() {
    let remote = Remote::start();
    let world = remote.world("headers.Authorization = { file = 'key', prefix = 'Bearer ' }");
    world.write("key", "wrong-key");
    assert_contains(world.haft(&["update", "--yes"]).exits(1).stderr, "refused its key");
    world.write("key", "right-key\n");
    world.haft(&["update", "--yes"]).exits(0);
    world.haft(&["check"]).exits(0);
    let mut client = able_client(&world, &[]);
    let call = client.begin("trigger-elicitation-request", json!({}));
    answer(&mut client, accepted(json!({ "name": "Ann" })));
    assert_contains(client.finish(call).0.to_string(), "Ann");
    remote.ask("restart");
    text(&mut client, "echo", hello());
    drop(remote);
    client.call("echo", hello()).fails("unavailable");
}

#[test]
fn a_redirect_is_followed_only_within_the_server() {
    let remote = Remote::start();
    let web = Web::start();
    for (target, code) in [("/mcp".into(), 0), (web.expand("$one/mcp"), 1)] {
        let server = format!(
            "url = '{}/moved?to={target}'\nheaders.Authorization = {{ file = 'key', prefix = 'Bearer ' }}",
            remote.origin
        );
        let world = World::with_config(&config(&server, ""));
        world.write("key", "right-key").haft(&["update", "--yes"]).exits(code);
    }
    assert_eq!(web.requests(), Vec::<Value>::new());
}
