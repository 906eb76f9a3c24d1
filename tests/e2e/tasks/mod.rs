//! MCP's tasks extension: calls that go on after their request has been answered.

mod approvals;
mod calls;
mod jobs;
mod restarts;
mod sending;
mod teams;

use serde_json::{Value, json};

use crate::{
    support::{Client, Outcome, World, eventually},
    team::service::Agent,
};

/// A client that declares the extension in each request.
trait TakesTasks {
    /// Returns the whole message that answers it.
    fn exchange(&mut self, method: &str, params: Value) -> Value;

    /// Its capabilities beside the extension.
    fn abilities(&self) -> Value {
        json!({})
    }

    fn ask(&mut self, method: &str, mut params: Value) -> Value {
        let mut abilities = self.abilities();
        abilities["extensions"] = json!({ "io.modelcontextprotocol/tasks": {} });
        params["_meta"] = Client::stateless_meta();
        params["_meta"]["io.modelcontextprotocol/clientCapabilities"] = abilities;
        self.exchange(method, params)
    }

    #[track_caller]
    fn result_of(&mut self, method: &str, params: Value) -> Value {
        let mut answer = self.ask(method, params);
        assert!(answer["result"].is_object(), "{answer}");
        answer["result"].take()
    }

    #[track_caller]
    fn offer(&mut self, tool: &str, arguments: Value) -> Value {
        self.result_of("tools/call", json!({ "name": tool, "arguments": arguments }))
    }

    /// Makes a call that must become a task, and returns its id.
    #[track_caller]
    fn task(&mut self, tool: &str, arguments: Value) -> String {
        let created = self.offer(tool, arguments);
        assert_eq!(created["resultType"], "task", "{created}");
        created["taskId"].as_str().unwrap().into()
    }

    #[track_caller]
    fn look(&mut self, task: &str) -> Value {
        self.result_of("tasks/get", json!({ "taskId": task }))
    }

    #[track_caller]
    fn cancel(&mut self, task: &str) {
        self.result_of("tasks/cancel", json!({ "taskId": task }));
    }

    #[track_caller]
    fn answer(&mut self, task: &str, key: &str, answer: Value) {
        self.result_of(
            "tasks/update",
            json!({ "taskId": task, "inputResponses": { key: answer } }),
        );
    }

    /// Polls until the task is as wanted. It must not end in another way.
    #[track_caller]
    fn until(&mut self, task: &str, wanted: impl Fn(&Value) -> bool) -> Value {
        let mut seen = Value::Null;
        eventually("the task gets there", || {
            seen = self.look(task);
            let goes_on = seen["status"] == "working" || seen["status"] == "input_required";
            assert!(goes_on || wanted(&seen), "{seen}");
            wanted(&seen)
        });
        seen
    }

    #[track_caller]
    fn reaches(&mut self, task: &str, status: &str) -> Value {
        self.until(task, |seen| seen["status"] == status)
    }

    #[track_caller]
    fn outcome(&mut self, task: &str) -> Outcome {
        Outcome(self.reaches(task, "completed")["result"].take())
    }

    /// The id of the approval that the task comes to wait for.
    #[track_caller]
    fn approval(&mut self, task: &str) -> String {
        let seen = self.until(task, |seen| seen["_meta"]["haft/approval"].is_string());
        seen["_meta"]["haft/approval"].as_str().unwrap().into()
    }
}

impl TakesTasks for Client {
    fn exchange(&mut self, method: &str, params: Value) -> Value {
        self.request(method, params)
    }
}

impl TakesTasks for Agent {
    fn exchange(&mut self, method: &str, params: Value) -> Value {
        let agent = params["taskId"].as_str().map_or(self.clone(), |id| self.with("mcp-name", id));
        let reply = agent.request(method, params);
        reply.message().unwrap_or_else(|| panic!("{reply:?}"))
    }
}

/// A client that can also show forms.
struct WithForms(Client);

impl TakesTasks for WithForms {
    fn exchange(&mut self, method: &str, params: Value) -> Value {
        self.0.request(method, params)
    }

    fn abilities(&self) -> Value {
        json!({ "elicitation": {} })
    }
}

/// `haft serve`, for the stateless lifecycle.
fn serve(world: &World) -> Client {
    Client::start(&mut world.command(&["serve"]))
}

/// One of the rogue plugin's tools, with these rights on `project`.
fn tool(name: &str, rights: &[&str], task: Value) -> Value {
    let uses = json!([{ "slot": "workspace", "rights": rights }]);
    json!({ "name": name, "inputSchema": { "type": "object" }, "uses": uses, "task": task })
}

/// The rogue plugin with these tools. `more` goes on in its table.
fn with_tools(tools: Value, more: &str) -> World {
    World::with_rogue(&format!(
        "limits.timeout = '3m'\nsettings.list = {{ do = 'return', text = '{tools}' }}\n{more}"
    ))
}

/// `slow_reader` and `slow_writer` say that they take long, and `reader` and `writer` don't.
fn world(more: &str) -> World {
    let tools = json!([
        tool("slow_reader", &["read"], json!({})),
        tool("slow_writer", &["read", "write"], json!({})),
        tool("reader", &["read"], Value::Null),
        tool("writer", &["read", "write"], Value::Null),
    ]);
    with_tools(tools, more)
}

/// A call that runs until `project/NAME` exists, and then reads it.
fn reading(name: &str) -> Value {
    json!({ "do": "all", "acts": [{ "do": "await_file", "path": name }, { "do": "read", "path": name }] })
}

/// Makes a file whole, so that a call which waits for it never reads a part.
fn provide(world: &World, name: &str, text: &str) {
    world.write("provided", text);
    std::fs::rename(world.path("provided"), world.path(&format!("project/{name}"))).unwrap();
}

#[track_caller]
fn approve(world: &World, approval: &str) {
    world.haft(&["approve", approval, "--yes"]).exits(0);
}

fn status_message(task: &Value) -> &str {
    task["statusMessage"].as_str().unwrap_or_default()
}
