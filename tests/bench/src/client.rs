//! An MCP client that adds as little as it can to what is measured.

use std::{
    io::{BufRead, BufReader, Write},
    path::Path,
    process::{Child, ChildStdin, ChildStdout, Command, ExitStatus, Stdio},
};

use serde_json::{Value, json};

use crate::report::{median, timed};

pub struct Client {
    child: Child,
    stdin: ChildStdin,
    stdout: BufReader<ChildStdout>,
    line: String,
    sent: u64,
}

/// How a call ended.
pub struct Ending {
    /// `ok`, or the error's code.
    pub code: String,
    pub text: String,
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
        let stdin = child.stdin.take().unwrap();
        let stdout = BufReader::new(child.stdout.take().unwrap());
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

    /// Returns its id.
    pub fn send(&mut self, method: &str, params: &str) -> u64 {
        self.sent += 1;
        let line = format!(
            "{{\"jsonrpc\":\"2.0\",\"id\":{},\"method\":\"{method}\",\"params\":{params}}}\n",
            self.sent
        );
        self.stdin.write_all(line.as_bytes()).unwrap();
        self.sent
    }

    /// The next message, whatever it is.
    pub fn next_line(&mut self) -> &str {
        self.line.clear();
        assert_ne!(self.stdout.read_line(&mut self.line).unwrap(), 0, "the server has ended");
        &self.line
    }

    /// The next message but for notifications, such as those that follow a plugin's first compile.
    fn next_answer(&mut self) -> &str {
        while self.next_line().starts_with(r#"{"jsonrpc":"2.0","method":"notifications/"#) {}
        &self.line
    }

    /// The next call to end, however it does.
    pub fn next_ending(&mut self) -> Ending {
        let message: Value = serde_json::from_str(self.next_answer()).unwrap();
        let result = &message["result"];
        let text = result["content"][0]["text"].as_str().unwrap_or_else(|| panic!("{message}"));
        let code = if result["isError"] == true { text.split(':').next().unwrap() } else { "ok" };
        Ending { code: code.into(), text: text.into() }
    }

    /// Waits for a result, which must be a success that has `expected` in it.
    pub fn receive(&mut self, expected: &str) -> &str {
        self.next_answer();
        assert!(
            self.line.contains(expected)
                && !self.line.contains("\"isError\":true")
                && !self.line.contains("\"error\":{"),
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

    /// The part of that which no other process can share. Only Linux tells.
    pub fn private_mib(&self) -> f64 {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.pid()));
        let status = status.unwrap_or_default();
        let line =
            status.lines().find_map(|line| line.strip_prefix("RssAnon:")?.strip_suffix("kB"));
        line.map_or(f64::NAN, |kib| kib.trim().parse::<f64>().unwrap() / 1024.0)
    }

    /// The median time of one call in µs, after a tenth as many to warm up.
    pub fn p50(&mut self, calls: usize, params: &str, expected: &str) -> f64 {
        median(self.times(calls, params, expected))
    }

    pub fn times(&mut self, calls: usize, params: &str, expected: &str) -> Vec<f64> {
        let time = |_| timed(|| _ = self.call(params, expected)).1 * 1000.0;
        (0..calls + calls / 10).map(time).collect::<Vec<_>>().split_off(calls / 10)
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn kill(mut self) {
        self.child.kill().and_then(|()| self.child.wait()).unwrap();
    }

    /// Waits for the server to exit by itself.
    pub fn wait(mut self) -> ExitStatus {
        self.child.wait().unwrap()
    }

    pub fn close(mut self) {
        drop(self.stdin);
        assert!(self.child.wait().unwrap().success());
    }
}

pub fn resident_mib(process: &Child) -> f64 {
    resident_mib_of(process.id()).unwrap()
}

/// `None` if there is no such process.
pub fn resident_mib_of(pid: u32) -> Option<f64> {
    let ps = Command::new("ps").args(["-o", "rss=", "-p", &pid.to_string()]).output().unwrap();
    Some(String::from_utf8_lossy(&ps.stdout).trim().parse::<f64>().ok()? / 1024.0)
}

/// Writes `haft.toml` with these definitions and the metrics plugin, and gives the command for it.
pub fn with_metrics(haft: &Path, scratch: &Path, definitions: &str, args: &[&str]) -> Command {
    let plugin =
        "[plugins.metrics]\nsource = 'builtin:metrics'\ngrants.metrics = { metrics = ['*'] }";
    std::fs::write(scratch.join("haft.toml"), format!("{definitions}\n{plugin}")).unwrap();
    haft_command(haft, scratch, "haft.toml", args)
}

/// How many records the audit log has. Every chain must verify.
pub fn audited(haft: &Path, scratch: &Path) -> usize {
    let verified =
        haft_command(haft, scratch, "haft.toml", &["audit", "verify", "--json"]).output().unwrap();
    assert!(verified.status.success(), "{verified:?}");
    let report: Value = serde_json::from_slice(&verified.stdout).unwrap();
    report["chains"]
        .as_array()
        .unwrap()
        .iter()
        .map(|chain| chain["records"].as_u64().unwrap() as usize)
        .sum()
}
