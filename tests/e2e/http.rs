//! The protocol on Streamable HTTP.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    process::Stdio,
};

use serde_json::{Value, json};

use crate::support::{Background, Client, World, assert_contains, eventually};

pub struct Server {
    _process: Background,
    /// `127.0.0.1:PORT`
    pub address: String,
}

struct Reply {
    status: u16,
    head: String,
    body: String,
}

impl Reply {
    /// The last message, whether it came alone or in an event stream.
    fn message(&self) -> Value {
        let mut messages = self.body.lines().filter_map(|line| {
            serde_json::from_str::<Value>(line.trim_start_matches("data:")).ok()
        });
        messages
            .rfind(Value::is_object)
            .unwrap_or_else(|| panic!("no message in {}\n{}", self.head, self.body))
    }
}

impl Server {
    pub fn start(world: &World, args: &[&str]) -> Self {
        let mut child = world
            .command(&["serve", "--http", "127.0.0.1:0"])
            .args(args)
            .stdin(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let mut log = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
        let address = log
            .find_map(|line| Some(line.split_once("http://")?.1.strip_suffix("/mcp")?.to_owned()))
            .unwrap();
        std::thread::spawn(move || log.count());
        Self { _process: Background(child), address }
    }

    /// HTTP/1.0, so that the answer isn't chunked. `headers` replace the usual ones.
    fn send(&self, headers: &[(&str, &str)], body: &str) -> TcpStream {
        let usual = [
            ("Host", &*self.address),
            ("Content-Type", "application/json"),
            ("Accept", "application/json, text/event-stream"),
        ];
        let kept = usual.iter().filter(|(name, _)| headers.iter().all(|(other, _)| name != other));
        let head: String =
            kept.chain(headers).map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        let mut stream = TcpStream::connect(&self.address).unwrap();
        stream.set_read_timeout(Some(std::time::Duration::from_secs(120))).unwrap();
        stream
            .write_all(
                format!("POST /mcp HTTP/1.0\r\n{head}Content-Length: {}\r\n\r\n{body}", body.len())
                    .as_bytes(),
            )
            .unwrap();
        stream
    }

    fn post(&self, headers: &[(&str, &str)], body: impl ToString) -> Reply {
        let mut text = String::new();
        self.send(headers, &body.to_string()).read_to_string(&mut text).unwrap();
        let (head, body) = text.split_once("\r\n\r\n").unwrap();
        Reply { status: head[9..12].parse().unwrap(), head: head.into(), body: body.into() }
    }

    fn open_session(&self) -> String {
        let reply = self.post(&[], request("initialize", Client::initialize_params()));
        let session = reply
            .head
            .lines()
            .find_map(|line| line.strip_prefix("mcp-session-id: "))
            .unwrap()
            .to_owned();
        assert_eq!(
            self.post(
                &[("Mcp-Session-Id", &session)],
                json!({ "jsonrpc": "2.0", "method": "notifications/initialized" })
            )
            .status,
            202
        );
        session
    }
}

const STATELESS: [(&str, &str); 3] =
    [("MCP-Protocol-Version", "2026-07-28"), ("Mcp-Method", "tools/call"), ("Mcp-Name", "bare")];

fn request(method: &str, params: Value) -> Value {
    json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params })
}

fn sleep(times: Option<u64>, mut meta: Value) -> Value {
    meta["progressToken"] = 1.into();
    request(
        "tools/call",
        json!({ "name": "bare", "arguments": { "do": "sleep", "times": times }, "_meta": meta }),
    )
}

fn await_progress(stream: &TcpStream) {
    assert!(
        BufReader::new(stream).lines().any(|line| line.unwrap().contains("notifications/progress"))
    );
}

#[test]
fn both_lifecycles_call_tools_with_progress() {
    let world = World::with_rogue("");
    let server = Server::start(&world, &[]);
    let in_session =
        server.post(&[("Mcp-Session-Id", &server.open_session())], sleep(Some(1), json!({})));
    let stateless = server.post(&STATELESS, sleep(Some(1), Client::stateless_meta()));
    for reply in [in_session, stateless] {
        assert_contains(&reply.body, "notifications/progress");
        assert_eq!(reply.message()["result"]["structuredContent"]["value"], "awake");
    }
}

#[test]
fn a_call_is_cancelled_by_a_notification_or_in_2026_by_hanging_up() {
    let world = World::with_rogue("limits.timeout = '1h'");
    let server = Server::start(&world, &[]);
    let cancelled =
        || world.audit().iter().filter(|record| record["outcome"] == "cancelled").count();

    let session = server.open_session();
    let stream = server.send(&[("Mcp-Session-Id", &session)], &sleep(None, json!({})).to_string());
    await_progress(&stream);
    server.post(&[("Mcp-Session-Id", &session)], json!({ "jsonrpc": "2.0", "method": "notifications/cancelled", "params": { "requestId": 1 } }));
    eventually("the first is cancelled", || cancelled() == 1);

    await_progress(&server.send(&STATELESS, &sleep(None, Client::stateless_meta()).to_string()));
    eventually("the second is cancelled", || cancelled() == 2);
}

#[test]
fn a_foreign_host_or_origin_is_forbidden() {
    let world = World::with_rogue("");
    let server = Server::start(&world, &[]);
    let status =
        |header| server.post(&[header], request("initialize", Client::initialize_params())).status;
    for header in [
        ("Host", "rebound.test"),
        ("Host", "localhost.rebound.test"),
        ("Origin", "https://page.test"),
        ("Origin", "null"),
        ("Origin", "http://localhost.page.test"),
    ] {
        assert_eq!(status(header), 403, "{header:?}");
    }
    for header in [
        ("Host", "localhost"),
        ("Host", "[::1]:80"),
        ("Origin", "http://localhost:6274"),
        ("Origin", &format!("http://{}", server.address)),
    ] {
        assert_eq!(status(header), 200, "{header:?}");
    }
}

#[test]
fn it_listens_on_loopback_only() {
    let world = World::with_rogue("");
    for address in ["0.0.0.0:0", "[::]:0"] {
        assert_contains(
            world.haft(&["serve", "--http", address]).exits(2).stderr,
            "not a loopback address",
        );
    }
    assert_contains(world.haft(&["serve", "--http", "eighty"]).exits(2).stderr, "127.0.0.1:8080");
    let taken = Server::start(&world, &[]);
    assert_contains(
        world.haft(&["serve", "--http", &taken.address]).exits(1).stderr,
        "another port",
    );
}

#[test]
fn a_bad_body_is_refused_and_the_server_goes_on() {
    let world = World::with_rogue("");
    let server = Server::start(&world, &[]);
    let large = request("tools/call", json!({ "name": "a".repeat(17 << 20) })).to_string();
    for (body, status, reason) in [
        ("{not json".into(), 400, "Parse error"),
        ("[".repeat(100_000), 400, "64 levels"),
        (large, 413, "16MiB"),
    ] {
        let reply = server.post(&STATELESS, body);
        assert_eq!(reply.status, status);
        assert_contains(reply.message()["error"]["message"].as_str().unwrap(), reason);
    }
    assert_eq!(server.post(&STATELESS, sleep(Some(0), Client::stateless_meta())).status, 200);
}

#[test]
fn sessions_are_capped_without_shutting_out_stateless_clients() {
    let world = World::with_rogue("");
    let server = Server::start(&world, &[]);
    let open = || server.post(&[], request("initialize", Client::initialize_params())).status;
    assert!((0..1024).all(|_| open() == 200));
    assert_eq!(open(), 503);
    assert_eq!(server.post(&STATELESS, sleep(Some(0), Client::stateless_meta())).status, 200);
}
