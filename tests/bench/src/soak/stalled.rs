//! Clients that ask for large answers and read none. Memory must stay bounded, and they must be closed.

use std::{
    fs::{self, File},
    io::{Read, Write},
    net::TcpStream,
    path::Path,
    process::Child,
    time::{Duration, Instant},
};

use serde_json::{Value, json};

use super::rogue;
use crate::client::{Client, haft_command};

const CALLS: usize = 60;

/// The 64 MiB that may be unread, four running calls with their copies, and what sessions keep.
const MOST_MIB: f64 = 640.0;

/// Haft closes a client after 30 s.
const PATIENCE: Duration = Duration::from_secs(50);

const CLOSED: &str = "read none of its answers";

/// Its answer has 16 MiB, as the text is there twice.
fn large() -> Value {
    json!({ "name": "bare", "arguments": { "do": "return_large", "times": 8 << 20 } })
}

fn small() -> Value {
    json!({ "name": "bare", "arguments": { "do": "return_large", "times": 10 } })
}

pub fn run(haft: &Path, scratch: &Path) {
    rogue::configure(scratch, "", "limits = { result = 10_000_000, concurrency = 4 }");
    println!("\n{CALLS} answers of 16 MiB that nobody reads");
    on_stdio(haft, scratch);
    on_http(haft, scratch);
}

/// Returns the first text in the log that `find` picks.
fn await_log(log: &Path, what: &str, find: impl Fn(&str) -> Option<&str>) -> String {
    let started = Instant::now();
    loop {
        let text = fs::read_to_string(log).unwrap();
        if let Some(found) = find(&text) {
            return found.into();
        }
        assert!(started.elapsed() < PATIENCE, "gave up waiting until {what}:\n{text}");
        std::thread::sleep(Duration::from_millis(100));
    }
}

fn await_closing(log: &Path) {
    let started = Instant::now();
    await_log(log, "a client is closed", |text| text.contains(CLOSED).then_some(CLOSED));
    println!("  closed after {:.0?}", started.elapsed());
}

fn on_stdio(haft: &Path, scratch: &Path) {
    let log = scratch.join("stdio.log");
    let mut command = haft_command(haft, scratch, "haft.toml", &["serve"]);
    let mut client = Client::start(command.stderr(File::create(&log).unwrap()));
    client.call(&small().to_string(), "xxx");
    rogue::within_memory("one client on stdio", client.pid(), MOST_MIB, || {
        for _ in 0..CALLS {
            client.send("tools/call", &large().to_string());
        }
        await_closing(&log);
    });
    assert_eq!(client.wait().code(), Some(1));
}

/// Ends with the phase, however that ends.
struct Server(Child);

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

fn on_http(haft: &Path, scratch: &Path) {
    let log = scratch.join("http.log");
    let mut command = haft_command(haft, scratch, "haft.toml", &["serve", "--http", "0"]);
    let server = Server(command.stderr(File::create(&log).unwrap()).spawn().unwrap());
    let address = await_log(&log, "it serves", |text| {
        Some(text.split_once("http://")?.1.split_once("/mcp")?.0)
    });
    let call_and_read = || assert!(read(stateless(&address, small())).contains("xxx"));
    call_and_read();
    let what = format!("{CALLS} clients over HTTP, half of them in sessions");
    rogue::within_memory(&what, server.0.id(), MOST_MIB, || {
        let sessions: Vec<_> = (0..CALLS / 2).map(|_| open_session(&address)).collect();
        let mut streams = Vec::new();
        for session in &sessions {
            streams.push(stateless(&address, large()));
            streams.push(post(&address, session, "tools/call", large()));
        }
        await_closing(&log);
        // A session's calls go on without their connections, and this one waits behind them.
        drop(streams);
        call_and_read();
    });
}

/// HTTP/1.0, so that the connection ends with the answer.
fn post(address: &str, headers: &str, method: &str, params: Value) -> TcpStream {
    let body = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params }).to_string();
    let request = format!(
        "POST /mcp HTTP/1.0\r\nHost: {address}\r\nContent-Type: application/json\r\nAccept: \
         application/json, text/event-stream\r\n{headers}Content-Length: {}\r\n\r\n{body}",
        body.len()
    );
    let mut stream = TcpStream::connect(address).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    stream.write_all(request.as_bytes()).unwrap();
    stream
}

fn read(mut stream: TcpStream) -> String {
    let mut text = String::new();
    stream.read_to_string(&mut text).unwrap();
    text
}

fn stateless(address: &str, mut params: Value) -> TcpStream {
    params["_meta"] = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    let headers =
        "MCP-Protocol-Version: 2026-07-28\r\nMcp-Method: tools/call\r\nMcp-Name: bare\r\n";
    post(address, headers, "tools/call", params)
}

/// Returns the new session's header line.
fn open_session(address: &str) -> String {
    let info = json!({ "name": "bench", "version": "0" });
    let params = json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": info });
    let reply = read(post(address, "", "initialize", params));
    format!("{}\r\n", reply.lines().find(|line| line.starts_with("mcp-session-id")).unwrap())
}
