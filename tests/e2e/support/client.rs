use std::{
    collections::VecDeque,
    io::{BufRead, BufReader, Read, Write},
    process::{Child, ChildStdin, Command, Stdio},
    sync::mpsc,
    thread::JoinHandle,
    time::Duration,
};

use serde_json::{Value, json};

use super::{Ran, eventually};

/// Not a measure of speed: it only turns a hang into a failure.
pub const PATIENCE: Duration = Duration::from_secs(120);

pub struct Client {
    child: Child,
    stdin: Option<ChildStdin>,
    lines: mpsc::Receiver<String>,
    stderr: Option<JoinHandle<String>>,
    /// Received, and not yet asked for.
    pub inbox: VecDeque<Value>,
    next_id: u64,
}

/// A `tools/call` result.
#[derive(Debug)]
pub struct Outcome(pub Value);

impl Outcome {
    pub fn text(&self) -> &str {
        self.0["content"][0]["text"].as_str().unwrap()
    }

    pub fn trace(&self) -> &str {
        self.0["_meta"]["haft/trace"].as_str().unwrap()
    }

    /// `ok`, or the error code.
    pub fn code(&self) -> &str {
        if self.0["isError"] == true { self.text().split(':').next().unwrap() } else { "ok" }
    }

    /// The structured content of a call that must have succeeded. Beside media it is the first text.
    #[track_caller]
    pub fn ok(&self) -> Value {
        assert_eq!(self.code(), "ok", "{}", self.text());
        let blocks = self.0["content"].as_array().unwrap();
        if blocks
            .iter()
            .any(|block| block["data"].is_string() || block["resource"]["blob"].is_string())
        {
            assert_eq!(self.0.get("structuredContent"), None);
            let text = blocks[0]["text"].as_str().unwrap_or_default();
            return serde_json::from_str(text).unwrap_or_default();
        }
        self.0["structuredContent"].clone()
    }

    /// The message of a call that must have failed with `code`.
    #[track_caller]
    pub fn fails(&self, code: &str) -> String {
        assert_eq!(self.code(), code, "{}", self.text());
        self.text().into()
    }
}

impl Client {
    pub fn start(command: &mut Command) -> Self {
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let stdout = child.stdout.take().unwrap();
        let mut stderr = child.stderr.take().unwrap();
        let (sender, lines) = mpsc::channel();
        std::thread::spawn(move || {
            BufReader::new(stdout).lines().try_for_each(|line| sender.send(line.unwrap()))
        });
        let stderr = std::thread::spawn(move || {
            let mut text = String::new();
            stderr.read_to_string(&mut text).unwrap();
            text
        });
        Self {
            stdin: child.stdin.take(),
            child,
            lines,
            stderr: Some(stderr),
            inbox: VecDeque::new(),
            next_id: 0,
        }
    }

    pub fn initialize_params() -> Value {
        json!({ "protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": { "name": "test", "version": "0" } })
    }

    /// What each request carries in the 2026-07-28 lifecycle.
    pub fn stateless_meta() -> Value {
        json!({
            "io.modelcontextprotocol/protocolVersion": "2026-07-28",
            "io.modelcontextprotocol/clientCapabilities": {},
            "io.modelcontextprotocol/clientInfo": { "name": "test", "version": "0" },
        })
    }

    pub fn initialized(mut self) -> Self {
        assert_eq!(
            self.request("initialize", Self::initialize_params())["result"]["serverInfo"]["name"],
            "haft"
        );
        self.notify("notifications/initialized", json!({}));
        self
    }

    pub fn send_line(&mut self, line: impl AsRef<[u8]>) {
        self.stdin.as_mut().unwrap().write_all(&[line.as_ref(), b"\n"].concat()).unwrap();
    }

    pub fn notify(&mut self, method: &str, params: Value) {
        self.send_line(json!({ "jsonrpc": "2.0", "method": method, "params": params }).to_string());
    }

    pub fn send(&mut self, method: &str, params: Value) -> u64 {
        self.next_id += 1;
        self.send_line(
            json!({ "jsonrpc": "2.0", "id": self.next_id, "method": method, "params": params })
                .to_string(),
        );
        self.next_id
    }

    /// Every line on stdout must be a JSON-RPC message.
    #[track_caller]
    pub fn receive(&mut self, wanted: impl Fn(&Value) -> bool) -> Value {
        if let Some(at) = self.inbox.iter().position(&wanted) {
            return self.inbox.remove(at).unwrap();
        }
        loop {
            let Ok(line) = self.lines.recv_timeout(PATIENCE) else {
                panic!("no answer; the server said:\n{}", self.kill())
            };
            let message: Value = serde_json::from_str(&line)
                .unwrap_or_else(|_| panic!("not JSON on stdout: {line}"));
            assert_eq!(message["jsonrpc"], "2.0");
            if wanted(&message) {
                return message;
            }
            self.inbox.push_back(message);
        }
    }

    #[track_caller]
    pub fn request(&mut self, method: &str, params: Value) -> Value {
        let id = self.send(method, params);
        self.receive(|message| message["id"] == id)
    }

    pub fn begin(&mut self, tool: &str, arguments: Value) -> u64 {
        self.send("tools/call", json!({ "name": tool, "arguments": arguments }))
    }

    /// Returns once the tool has reported progress, and so is running.
    pub fn begin_and_await_progress(&mut self, tool: &str, arguments: Value) -> u64 {
        let token = format!("token-{}", self.next_id);
        let id = self.send(
            "tools/call",
            json!({ "name": tool, "arguments": arguments, "_meta": { "progressToken": token } }),
        );
        self.receive(|message| message["params"]["progressToken"] == token);
        id
    }

    #[track_caller]
    pub fn finish(&mut self, id: u64) -> Outcome {
        let mut response = self.receive(|message| message["id"] == id);
        assert!(response["result"].is_object(), "{response}");
        Outcome(response["result"].take())
    }

    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Value) -> Outcome {
        let id = self.begin(tool, arguments);
        self.finish(id)
    }

    /// Follows `cursor` to the end. No page may need cutting by the host.
    #[track_caller]
    pub fn pages(&mut self, tool: &str, mut arguments: Value) -> Vec<Value> {
        let mut pages = Vec::new();
        loop {
            let page = self.call(tool, arguments.clone()).ok();
            assert!(page.get("haft_cut").is_none(), "the host had to cut page {}", pages.len());
            assert_ne!(
                page.get("cursor"),
                arguments.get("cursor").or(Some(&Value::Null)),
                "the cursor stands still"
            );
            arguments["cursor"] = page["cursor"].clone();
            pages.push(page);
            if arguments["cursor"].is_null() {
                return pages;
            }
        }
    }

    pub fn tools(&mut self) -> Vec<Value> {
        let listed = self.request("tools/list", json!({}));
        assert!(listed["result"].get("nextCursor").is_none());
        listed["result"]["tools"].as_array().unwrap().clone()
    }

    pub fn tool_names(&mut self) -> Vec<String> {
        self.tools().iter().map(|tool| tool["name"].as_str().unwrap().into()).collect()
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    pub fn terminate(&self) {
        rustix::process::kill_process(
            rustix::process::Pid::from_child(&self.child),
            rustix::process::Signal::TERM,
        )
        .unwrap();
    }

    /// Closes stdin, and waits for the server to exit by itself.
    pub fn close(mut self) -> Ran {
        self.stdin = None;
        self.wait()
    }

    pub fn wait(&mut self) -> Ran {
        eventually("the server exits", || self.child.try_wait().unwrap().is_some());
        let code = self.child.wait().unwrap().code().unwrap_or(-1);
        Ran { code, stdout: self.lines.iter().collect::<Vec<_>>().join("\n"), stderr: self.kill() }
    }

    /// SIGKILL. Returns the server's stderr.
    pub fn kill(&mut self) -> String {
        let _ = self.child.kill();
        self.child.wait().unwrap();
        self.stderr.take().map(|stderr| stderr.join().unwrap()).unwrap_or_default()
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        let stderr = self.kill();
        if std::thread::panicking() {
            eprintln!("the server's stderr:\n{stderr}");
        }
    }
}
