//! Haft's own TLS, as Python's client sees it.

use super::{Service, TEAM, token};
use crate::support::{Background, Client, Ran, World, assert_contains, eventually, target_dir};

/// An authority, and a certificate from it for each side.
fn certify(world: &World, authority: &str) {
    let new = "req -x509 -days 2 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1";
    let leaf = format!(
        "-CA {authority}.pem -CAkey {authority}.key -addext subjectAltName=IP:127.0.0.1 -addext \
         basicConstraints=CA:FALSE"
    );
    for (name, more) in [
        (authority, "-addext keyUsage=keyCertSign"),
        ("server", &leaf),
        (&format!("of-{authority}"), &leaf),
    ] {
        let line = format!("{new} -subj /CN={name} -out {name}.pem -keyout {name}.key {more}");
        world.run("openssl", &line.split(' ').collect::<Vec<_>>());
    }
}

/// The status, or nothing if the handshake fails.
fn status(world: &World, url: &str, authority: &str, client: &str) -> String {
    let script = "import http.client, ssl, sys\n_, url, authority, client = sys.argv\ntls = \
                  ssl.create_default_context(cafile=f'project/{authority}.pem')\nif client: \
                  tls.load_cert_chain(f'project/{client}.pem', f'project/{client}.key')\nserver = \
                  http.client.HTTPSConnection(url[8:], context=tls)\nserver.request('POST', \
                  '/mcp')\nprint(server.getresponse().status, end='')";
    let mut command = world.program(target_dir().join("python/bin/python"));
    Ran::from(command.args(["-c", script, url, authority, client]).output().unwrap()).stdout
}

fn config(more: &str) -> String {
    format!(
        "{TEAM}[http.tls]\ncertificate = 'project/server.pem'\nkey = 'project/server.key'\n{more}"
    )
}

#[test]
fn a_renewed_certificate_is_picked_up_and_no_tool_can_read_the_key() {
    let world = World::with_rogue(&config(""));
    certify(&world, "first");
    let service = Service::start(&world);
    assert_eq!(status(&world, &service.url, "first", ""), "401");
    assert_eq!(
        super::Agent::new(&service.url.replace("https", "http"), &token(&world, "all", "a"))
            .list()
            .status,
        0
    );
    certify(&world, "second");
    eventually("the new one is served", || status(&world, &service.url, "second", "") == "401");
    world
        .serve(&[])
        .call("reader", serde_json::json!({ "do": "read", "path": "server.key" }))
        .fails("denied");

    world.write("project/server.key", world.read("project/first.key"));
    assert_eq!(status(&world, &service.url, "second", ""), "401");
    assert_contains(world.haft(&["serve", "--http", "0"]).exits(2).stderr, "is not the key of");
}

#[test]
fn with_a_client_authority_only_its_certificates_get_as_far_as_the_token() {
    let world = World::with_config(&config("client_ca = 'project/ours.pem'"));
    certify(&world, "theirs");
    certify(&world, "ours");
    let service = Service::start(&world);
    assert_eq!(
        ["of-ours", "of-theirs", ""].map(|client| status(&world, &service.url, "ours", client)),
        ["401", "", ""]
    );
}

#[test]
fn a_client_that_stops_reading_is_closed() {
    let world = World::with_rogue(&format!("limits.result = 10_000_000\n{}", config("")));
    certify(&world, "ours");
    let service = Service::start(&world);
    let script = r#"
import http.client, ssl, sys, time
_, url, token, body = sys.argv
tls = ssl.create_default_context(cafile='project/ours.pem')
server = http.client.HTTPSConnection(url[8:], context=tls)
server.request('POST', '/mcp', body, {
    'Authorization': f'Bearer {token}', 'Content-Type': 'application/json',
    'Accept': 'application/json, text/event-stream', 'MCP-Protocol-Version': '2026-07-28',
    'Mcp-Method': 'tools/call', 'Mcp-Name': 'bare'})
time.sleep(600)"#;
    let params = serde_json::json!({
        "name": "bare",
        "arguments": { "do": "return_large", "times": 4 << 20 },
        "_meta": Client::stateless_meta(),
    });
    let body =
        serde_json::json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params });
    let mut command = world.program(target_dir().join("python/bin/python"));
    command.args(["-c", script, &service.url, &token(&world, "all", "a"), &body.to_string()]);
    let _client = Background(command.spawn().unwrap());
    eventually("it is closed", || service.log().contains(crate::unread::CLOSED));
}
