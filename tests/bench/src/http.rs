//! Calls over HTTP, with a token and the audit log, against a bare rmcp server.

use std::{
    fs,
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    path::Path,
    process::{Child, Command, Stdio},
};

use serde_json::{Value, json};

use crate::{
    client::haft_command,
    native,
    report::{at_most, median, timed},
};

const ROUNDS: usize = 7;
const CONNECTIONS: usize = 16;
const CALLS_EACH: usize = 1000;

const TEXT: &str = "the quick brown fox";
const CONFIG: &str =
    "[auth]\n[roles.agent]\ntools = ['demo.*']\n[plugins.demo]\nsource = 'builtin:demo'\n";

/// Returns it with its address.
fn start(command: &mut Command) -> (Child, String) {
    let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
    let mut log = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
    let address =
        log.find_map(|line| Some(line.split_once("http://")?.1.strip_suffix("/mcp")?.to_owned()));
    std::thread::spawn(move || log.count());
    (child, address.unwrap())
}

/// One connection's calls, in the stateless lifecycle, each after the last one's answer.
fn call_in_turn(address: &str, token: &str) {
    let meta = json!({ "io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {} });
    let params = json!({ "name": "demo_echo", "arguments": { "text": TEXT }, "_meta": meta });
    let body =
        json!({ "jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params }).to_string();
    let head = [
        "POST /mcp HTTP/1.1",
        &format!("Host: {address}"),
        &format!("Authorization: Bearer {token}"),
        &format!("Content-Length: {}", body.len()),
        "Content-Type: application/json",
        "Accept: application/json, text/event-stream",
        "MCP-Protocol-Version: 2026-07-28",
        "Mcp-Method: tools/call",
        "Mcp-Name: demo_echo",
        "",
        &body,
    ];
    let request = head.join("\r\n");
    let mut stream = BufReader::new(TcpStream::connect(address).unwrap());
    let mut line = String::new();
    let mut answer = Vec::new();
    for _ in 0..CALLS_EACH {
        stream.get_mut().write_all(request.as_bytes()).unwrap();
        while stream.read_line(&mut line).unwrap() > 2 {
            if let Some(length) = line.strip_prefix("content-length: ") {
                answer.resize(length.trim().parse().unwrap(), 0);
            }
            line.clear();
        }
        line.clear();
        stream.read_exact(&mut answer).unwrap();
        let answer = str::from_utf8(&answer).unwrap();
        assert!(answer.contains(TEXT) && answer.contains("\"isError\":false"), "{answer}");
    }
}

pub fn run(haft: &Path, scratch: &Path) {
    fs::write(scratch.join("haft.toml"), CONFIG).unwrap();
    let command = |args: &[&str]| haft_command(haft, scratch, "haft.toml", args);
    let printed =
        |args: &[&str]| String::from_utf8(command(args).output().unwrap().stdout).unwrap();
    let token = printed(&["token", "--role", "agent", "--subject", "bench"]);
    let servers = [
        start(Command::new(std::env::current_exe().unwrap()).arg(native::HTTP_FLAG)),
        start(&mut command(&["serve", "--http", "0"])),
    ];
    let per_second = |(_, address): &(Child, String)| {
        let ((), ms) = timed(|| {
            std::thread::scope(|scope| {
                (0..CONNECTIONS)
                    .for_each(|_| _ = scope.spawn(|| call_in_turn(address, token.trim())))
            })
        });
        (CONNECTIONS * CALLS_EACH) as f64 / ms * 1000.0
    };
    let rounds: Vec<_> = (0..ROUNDS).map(|_| servers.each_ref().map(per_second)).collect();
    for (mut server, _) in servers {
        Command::new("kill").arg(server.id().to_string()).status().unwrap();
        server.wait().unwrap();
    }

    // The figures count only if every call was recorded, under the token's subject.
    let stats: Value =
        serde_json::from_str(&printed(&["audit", "stats", "--json", "--caller", "bench"])).unwrap();
    assert_eq!(stats["tools"][0]["calls"], ROUNDS * CONNECTIONS * CALLS_EACH);
    let [native, haft] = [0, 1].map(|which| median(rounds.iter().map(|round| round[which])));
    println!(
        "\nEcho over HTTP, on {CONNECTIONS} connections: the median of {ROUNDS} interleaved rounds"
    );
    println!("  native rmcp {native:.0} calls/s, Haft {haft:.0} calls/s");
    at_most("native's calls per second, against Haft's", native / haft, 1.6, "×");
}
