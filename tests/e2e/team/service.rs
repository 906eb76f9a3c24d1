//! `haft serve --http`, and an agent that calls it.

use std::{fs::File, process::Stdio, time::Duration};

use serde_json::{Value, json};

use crate::support::{Background, Client, Outcome, World, eventually};

pub struct Service {
    pub process: Background,
    /// Without a path.
    pub url: String,
    log: std::path::PathBuf,
}

impl Service {
    pub fn start(world: &World) -> Self {
        Self::with(world, &["--http", "127.0.0.1:0"])
    }

    pub fn headless(world: &World) -> Self {
        Self::spawn(world, &["--triggers"])
    }

    fn spawn(world: &World, args: &[&str]) -> Self {
        let log = world.path(&format!("{}.log", haft_types::id::new()));
        let mut command = world.command(&["serve"]);
        let process = Background(
            command
                .args(args)
                .stdin(Stdio::null())
                .stderr(File::create(&log).unwrap())
                .spawn()
                .unwrap(),
        );
        Self { process, url: String::new(), log }
    }

    pub fn with(world: &World, args: &[&str]) -> Self {
        let mut service = Self::spawn(world, args);
        eventually("it serves", || {
            assert!(service.process.0.try_wait().unwrap().is_none(), "{}", service.log());
            let url = |log: String| {
                Some(
                    log.split_once("serving")?.1.split_once(" at ")?.1.split_once("/mcp")?.0.into(),
                )
            };
            service.url = url(service.log()).unwrap_or_default();
            !service.url.is_empty()
        });
        service
    }

    pub fn log(&self) -> String {
        std::fs::read_to_string(&self.log).unwrap()
    }

    pub fn agent(&self, token: &str) -> Agent {
        Agent::new(&self.url, token)
    }

    pub fn signal(&self, signal: rustix::process::Signal) {
        rustix::process::kill_process(rustix::process::Pid::from_child(&self.process.0), signal)
            .unwrap();
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("the server's log:\n{}", self.log());
        }
    }
}

#[derive(Clone)]
pub struct Agent {
    url: String,
    headers: Vec<(String, String)>,
    http: haft_net::Agent,
}

#[derive(Debug, Default)]
pub struct Reply {
    /// Zero if there was no answer.
    pub status: u16,
    headers: Vec<(String, String)>,
    pub body: String,
}

impl Reply {
    pub fn header(&self, name: &str) -> &str {
        self.headers.iter().find(|(known, _)| known == name).map_or("", |(_, value)| value)
    }

    /// The last message, whether it came alone or in an event stream.
    pub fn message(&self) -> Option<Value> {
        let messages = self
            .body
            .lines()
            .filter_map(|line| serde_json::from_str(line.trim_start_matches("data:")).ok());
        messages.into_iter().rfind(Value::is_object)
    }

    #[track_caller]
    pub fn result(&self) -> Value {
        self.message()
            .and_then(|message| message.get("result").cloned())
            .unwrap_or_else(|| panic!("{self:?}"))
    }
}

impl Agent {
    /// An empty token is none.
    pub fn new(url: &str, token: &str) -> Self {
        let config = haft_net::Trust::default().http_config().unwrap().proxy(None).max_redirects(0);
        let http = config.timeout_global(Some(Duration::from_secs(120))).build().into();
        let agent = Self { url: url.into(), headers: Vec::new(), http };
        if token.is_empty() {
            agent
        } else {
            agent.with("authorization", &format!("Bearer {token}"))
        }
    }

    pub fn with(&self, name: &str, value: &str) -> Self {
        let mut agent = self.clone();
        agent.headers.push((name.into(), value.into()));
        agent
    }

    pub fn get(&self, path: &str) -> Reply {
        self.exchange(path, None)
    }

    pub fn post(&self, path: &str, body: &str) -> Reply {
        self.exchange(path, Some(body.into()))
    }

    pub fn delete(&self, path: &str) {
        let _ = self.http.delete(format!("{}{path}", self.url)).call();
    }

    /// As a client of the 2025 lifecycle does.
    pub fn send(&self, method: &str, params: Value) -> Reply {
        let message = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
        let agent = self
            .with("content-type", "application/json")
            .with("accept", "application/json, text/event-stream");
        agent.exchange("/mcp", Some(message.to_string()))
    }

    /// In the stateless lifecycle.
    pub fn request(&self, method: &str, mut params: Value) -> Reply {
        let own = params["_meta"].as_object().cloned().unwrap_or_default();
        params["_meta"] = Client::stateless_meta();
        params["_meta"].as_object_mut().unwrap().extend(own);
        let agent = self.with("mcp-protocol-version", "2026-07-28").with("mcp-method", method);
        params["name"]
            .as_str()
            .map_or(agent.clone(), |name| agent.with("mcp-name", name))
            .send(method, params)
    }

    pub fn try_call(&self, tool: &str, arguments: Value) -> Reply {
        self.request("tools/call", json!({ "name": tool, "arguments": arguments }))
    }

    #[track_caller]
    pub fn call(&self, tool: &str, arguments: Value) -> Outcome {
        Outcome(self.try_call(tool, arguments).result())
    }

    pub fn begin(&self, tool: &'static str, arguments: Value) -> std::thread::JoinHandle<Outcome> {
        let agent = self.clone();
        std::thread::spawn(move || agent.call(tool, arguments))
    }

    pub fn list(&self) -> Reply {
        self.request("tools/list", json!({}))
    }

    #[track_caller]
    pub fn tool_names(&self) -> Vec<String> {
        self.list().result()["tools"]
            .as_array()
            .unwrap()
            .iter()
            .map(|tool| tool["name"].as_str().unwrap().into())
            .collect()
    }

    /// The value of one series at `/metrics`.
    pub fn metric(&self, series: &str) -> Option<f64> {
        self.get("/metrics")
            .body
            .lines()
            .find_map(|line| line.strip_prefix(series)?.trim().parse().ok())
    }

    fn exchange(&self, path: &str, body: Option<String>) -> Reply {
        let url = format!("{}{path}", self.url);
        let headers = self.headers.iter();
        let sent = match body {
            Some(body) => headers
                .fold(self.http.post(url), |request, (name, value)| request.header(name, value))
                .send(body),
            None => headers
                .fold(self.http.get(url), |request, (name, value)| request.header(name, value))
                .call(),
        };
        let Ok(mut response) = sent else { return Reply::default() };
        Reply {
            status: response.status().as_u16(),
            headers: response
                .headers()
                .iter()
                .map(|(name, value)| (name.to_string(), value.to_str().unwrap().into()))
                .collect(),
            body: response.body_mut().read_to_string().unwrap_or_default(),
        }
    }
}
