//! An MCP client that adds as little as it can to what is measured.

use std::{
    io::{BufRead, BufReader, Write},
    path::Path,
    process::{Child, ChildStdin, ChildStdout, Command, Stdio},
};

use serde_json::{Value, json};

pub struct Client {
    child: Child,
    stdin: ChildStdin,
    stdout: BufReader<ChildStdout>,
    line: String,
    sent: u64,
}

/// Haft with a config, a state and a cache of its own in `scratch`.
pub fn haft_command(haft: &Path, scratch: &Path, config: &str, args: &[&str]) -> Command {
    let mut command = Command::new(haft);
    command.args(args).arg("--config").arg(scratch.join(config));
    command.env("HAFT_STATE", scratch.join("state")).env("HAFT_CACHE", scratch.join("cache"));
    command
}

/// The parameters of a call, written out once.
pub fn call_params(tool: &str, arguments: Value) -> String {
    json!({ "name": tool, "arguments": arguments }).to_string()
}

impl Client {
    pub fn start(command: &mut Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let (stdin, stdout) =
            (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()));
        let mut client = Self { child, stdin, stdout, line: String::new(), sent: 0 };
        let info = json!({ "name": "bench", "version": "0" });
        client.send(
            "initialize",
            &json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": info })
                .to_string(),
        );
        client.stdout.read_line(&mut client.line).unwrap();
        client
            .stdin
            .write_all(b"{\"jsonrpc\":\"2.0\",\"method\":\"notifications/initialized\"}\n")
            .unwrap();
        client
    }

    pub fn send(&mut self, method: &str, params: &str) {
        self.sent += 1;
        let line = format!(
            "{{\"jsonrpc\":\"2.0\",\"id\":{},\"method\":\"{method}\",\"params\":{params}}}\n",
            self.sent
        );
        self.stdin.write_all(line.as_bytes()).unwrap();
    }

    /// Waits for a result, which must be a success that has `expected` in it.
    pub fn receive(&mut self, expected: &str) -> &str {
        self.line.clear();
        self.stdout.read_line(&mut self.line).unwrap();
        assert!(
            self.line.contains(expected) && self.line.contains("\"isError\":false"),
            "{}",
            self.line
        );
        &self.line
    }

    pub fn call(&mut self, params: &str, expected: &str) -> &str {
        self.send("tools/call", params);
        self.receive(expected)
    }

    /// The structured result.
    pub fn ask(&mut self, tool: &str, arguments: Value) -> Value {
        let line = self.call(&call_params(tool, arguments), "structuredContent");
        serde_json::from_str::<Value>(line).unwrap()["result"]["structuredContent"].take()
    }

    pub fn resident_mib(&self) -> f64 {
        resident_mib(&self.child)
    }

    pub fn close(mut self) {
        drop(self.stdin);
        assert!(self.child.wait().unwrap().success());
    }
}

pub fn resident_mib(process: &Child) -> f64 {
    let ps =
        Command::new("ps").args(["-o", "rss=", "-p", &process.id().to_string()]).output().unwrap();
    String::from_utf8_lossy(&ps.stdout).trim().parse::<f64>().unwrap() / 1024.0
}

/// Writes `haft.toml` with these definitions and the metrics plugin, and gives the command for it.
pub fn with_metrics(haft: &Path, scratch: &Path, definitions: &str, args: &[&str]) -> Command {
    let plugin =
        "[plugins.metrics]\nsource = 'builtin:metrics'\ngrants.metrics = { metrics = ['*'] }";
    std::fs::write(scratch.join("haft.toml"), format!("{definitions}\n{plugin}")).unwrap();
    haft_command(haft, scratch, "haft.toml", args)
}
