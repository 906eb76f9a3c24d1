//! Clients that read their answers slowly, or stop. Haft closes one that reads nothing for 30 s.

use std::{
    fs::File,
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    process::{ChildStdout, Stdio},
    time::Duration,
};

use serde_json::{Value, json};

use crate::{
    support::{Background, Client, World, assert_contains, eventually},
    team::{service::Service, token},
};

const MIB: usize = 1 << 20;

const LIMITS: &str = "limits = { result = 10_000_000, concurrency = 2 }\n";
const AUTH: &str = "[auth]\n[roles.all]\ntools = ['*']\n";

pub const CLOSED: &str = "the client read none of its answers for 30s";

/// A call whose answer has this many MiB, as its text is there twice.
fn large(mib: usize) -> Value {
    json!({ "name": "bare", "arguments": { "do": "return_large", "times": mib * MIB / 2 } })
}

fn small() -> Value {
    json!({ "do": "sleep", "times": 0 })
}

fn recorded(world: &World, outcome: &str) -> usize {
    world.audit().iter().filter(|record| record["outcome"] == outcome).count()
}

/// Reads 32 KiB a second, for longer than a client may read nothing.
fn read_slowly(from: &mut impl Read) -> Vec<u8> {
    let mut bytes = vec![0; 35 * (32 << 10)];
    for piece in bytes.chunks_mut(32 << 10) {
        from.read_exact(piece).unwrap();
        std::thread::sleep(Duration::from_secs(1));
    }
    bytes
}

/// `haft serve` on stdio, whose stdout is read only when the test does so.
struct Piped {
    process: Background,
    stdout: BufReader<ChildStdout>,
}

impl Piped {
    fn start(world: &World) -> Self {
        let mut command = world.command(&["serve"]);
        command.stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut child = command.stderr(File::create(world.path("log")).unwrap()).spawn().unwrap();
        let stdout = BufReader::new(child.stdout.take().unwrap());
        let mut piped = Self { process: Background(child), stdout };
        piped.send(
            json!({ "id": 0, "method": "initialize", "params": Client::initialize_params() }),
        );
        piped.stdout.read_line(&mut String::new()).unwrap();
        piped
    }

    fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        let stdin = self.process.0.stdin.as_mut().unwrap();
        stdin.write_all(format!("{message}\n").as_bytes()).unwrap();
    }

    fn call(&mut self, id: usize, params: Value) {
        self.send(json!({ "id": id, "method": "tools/call", "params": params }));
    }

    fn cancel(&mut self, id: usize) {
        self.send(json!({ "method": "notifications/cancelled", "params": { "requestId": id } }));
    }
}

#[test]
fn a_stdio_client_that_stops_reading_gets_few_more_calls_and_is_closed() {
    let world = World::with_rogue(LIMITS);
    let mut client = Piped::start(&world);
    for id in 1..=200 {
        client.call(id, large(4));
    }
    eventually("it exits", || client.process.0.try_wait().unwrap().is_some());
    assert_eq!(client.process.0.wait().unwrap().code(), Some(1));
    assert_contains(world.read("log"), CLOSED);
    // 16 answers fill the backlog, and the calls that were running still end.
    let answered = recorded(&world, "ok");
    assert!((1..=20).contains(&answered), "{answered}");
}

#[test]
fn a_slow_stdio_client_gets_every_answer_and_its_cancellations_get_through() {
    let world = World::with_rogue(&format!("{LIMITS}tools.reader.limits.timeout = '1h'"));
    let mut client = Piped::start(&world);
    client.call(9000, json!({ "name": "reader", "arguments": { "do": "sleep" } }));
    for id in 1..=24 {
        client.call(id, large(4));
    }
    let mut start = Vec::new();
    eventually("the backlog is full", || {
        client.stdout.by_ref().take(32 << 10).read_to_end(&mut start).unwrap();
        std::thread::sleep(Duration::from_secs(1));
        recorded(&world, "ok") >= 16
    });
    // More than the tool's queue holds.
    for id in 25..=1500 {
        client.call(id, json!({ "name": "bare", "arguments": small() }));
    }
    let write = json!({ "do": "write", "path": "late", "text": "" });
    client.call(9001, json!({ "name": "writer", "arguments": write }));
    client.cancel(9001);
    client.cancel(9000);
    start.extend(read_slowly(&mut client.stdout));
    assert_eq!(recorded(&world, "cancelled"), 1);
    assert!(recorded(&world, "ok") <= 20);

    let mut ids = Vec::new();
    for line in start.as_slice().chain(&mut client.stdout).lines().take(1500) {
        let answer: Value = serde_json::from_str(&line.unwrap()).unwrap();
        assert_eq!(answer["result"]["isError"], false, "{answer}");
        ids.push(answer["id"].as_u64().unwrap());
    }
    ids.sort();
    assert_eq!(ids, Vec::from_iter(1..=1500));
    assert!(!world.exists("project/late"));
}

/// A caller over HTTP, who reads only as much as the test does.
struct Caller<'a> {
    service: &'a Service,
    token: String,
}

impl<'a> Caller<'a> {
    fn new(world: &World, service: &'a Service, subject: &str) -> Self {
        Self { service, token: token(world, "all", subject) }
    }

    /// HTTP/1.0, so that the answer isn't chunked. It returns once the answer has begun.
    fn send(&self, verb: &str, headers: &str, body: &str) -> BufReader<TcpStream> {
        let address = self.service.url.trim_start_matches("http://");
        let request = format!(
            "{verb} /mcp HTTP/1.0\r\nHost: {address}\r\nAuthorization: Bearer {}\r\nContent-Type: \
             application/json\r\nAccept: application/json, text/event-stream\r\n{headers}\
             Content-Length: {}\r\n\r\n{body}",
            self.token,
            body.len()
        );
        let mut stream = TcpStream::connect(address).unwrap();
        stream.set_read_timeout(Some(Duration::from_secs(120))).unwrap();
        stream.write_all(request.as_bytes()).unwrap();
        BufReader::new(stream)
    }

    /// Makes a call, and reads no further than the start of its large answer. Also returns what it read.
    fn begin(&self, headers: &str, params: Value) -> (BufReader<TcpStream>, String) {
        let message =
            json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params });
        let mut stream = self.send("POST", headers, &message.to_string());
        let mut start = String::new();
        stream.by_ref().take(4096).read_to_string(&mut start).unwrap();
        assert_contains(&start, "xxxx");
        (stream, start)
    }

    fn begin_stateless(&self, mut params: Value) -> (BufReader<TcpStream>, String) {
        let mut meta = Client::stateless_meta();
        meta["progressToken"] = 1.into();
        params["_meta"] = meta;
        let headers =
            "MCP-Protocol-Version: 2026-07-28\r\nMcp-Method: tools/call\r\nMcp-Name: bare\r\n";
        self.begin(headers, params)
    }

    /// Returns the new session's header line.
    fn open_session(&self) -> String {
        let reply = self.service.agent(&self.token).send("initialize", Client::initialize_params());
        format!("Mcp-Session-Id: {}\r\n", reply.header("mcp-session-id"))
    }

    fn call(&self) {
        self.service.agent(&self.token).call("bare", small()).ok();
    }
}

/// How much more comes before the connection ends.
fn rest(mut stream: impl Read) -> usize {
    let mut bytes = Vec::new();
    let _ = stream.read_to_end(&mut bytes);
    bytes.len()
}

#[test]
fn http_clients_that_stop_reading_hold_up_only_their_caller_and_are_closed() {
    let world = World::with_rogue(&format!("{LIMITS}{AUTH}"));
    let service = Service::start(&world);
    let stalled = Caller::new(&world, &service, "stalled");
    let slow = Caller::new(&world, &service, "slow");
    let (mut slow_stream, _) = slow.begin_stateless(large(8));
    let slow_reader =
        std::thread::spawn(move || read_slowly(&mut slow_stream).len() + rest(slow_stream));

    let acts = json!([small(), large(16)["arguments"]]);
    let with_progress = json!({ "name": "bare", "arguments": { "do": "all", "acts": acts } });
    let streams = [
        stalled.begin_stateless(large(16)),
        stalled.begin_stateless(with_progress),
        stalled.begin(&stalled.open_session(), large(16)),
        stalled.begin(&stalled.open_session(), large(16)),
    ];
    assert_contains(&streams[0].1, "application/json");
    assert_contains(&streams[1].1, "text/event-stream");
    slow.call();
    stalled.call();
    // Had that call not waited, it would have ended long before any was closed.
    std::thread::sleep(Duration::from_secs(1));
    assert_contains(service.log(), CLOSED);

    eventually("all are closed", || service.log().matches(CLOSED).count() == streams.len());
    for (stream, _) in streams {
        assert!(rest(stream) < 15 * MIB);
    }
    assert!(slow_reader.join().unwrap() > 8 * MIB - 4096);
}

#[test]
fn once_all_callers_together_have_too_much_unread_every_call_waits() {
    let world = World::with_rogue(&format!("{LIMITS}{AUTH}"));
    let service = Service::start(&world);
    let callers = ["a", "b", "c", "d", "e"].map(|subject| Caller::new(&world, &service, subject));
    let mut streams: Vec<BufReader<TcpStream>> = Vec::new();
    for number in 0..16 {
        streams.push(callers[number % 4].begin_stateless(large(16)).0);
        // So that none is closed before the last has its answer.
        for stream in &mut streams {
            stream.read_exact(&mut vec![0; 256 << 10]).unwrap();
        }
    }
    callers[4].call();
    std::thread::sleep(Duration::from_secs(1));
    assert_contains(service.log(), CLOSED);
}

#[test]
fn sessions_keep_only_the_newest_large_answers_for_resuming() {
    let world = World::with_rogue(&format!("{LIMITS}{AUTH}"));
    let service = Service::start(&world);
    let caller = Caller::new(&world, &service, "a");
    let session = caller.open_session();
    let first_events: Vec<String> = (0..5)
        .map(|_| {
            let (_, start) = caller.begin(&session, large(16));
            start.lines().find_map(|line| line.strip_prefix("id: ")).unwrap().into()
        })
        .collect();
    let resume =
        |event: &str| rest(caller.send("GET", &format!("{session}Last-Event-ID: {event}\r\n"), ""));
    assert!(resume(&first_events[0]) < MIB);
    assert!(resume(&first_events[4]) > 16 * MIB);
}
