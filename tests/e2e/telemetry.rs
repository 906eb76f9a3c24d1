//! Spans, as a collector gets them.

use std::{
    io::{BufRead, BufReader},
    process::{Command, Stdio},
};

use serde_json::{Value, json};

use crate::{
    plugins::servers::Web,
    support::{Background, Client, World, assert_contains, in_repository, target_dir},
    workflows::{posting, with_workflow},
};

const TRACE: &str = "4bf92f3577b34da6a3ce929d0e0e4736";
const PARENT: &str = "00f067aa0ba902b7";

struct Collector<'a> {
    world: &'a World,
    url: String,
    _process: Background,
}

impl<'a> Collector<'a> {
    fn start(world: &'a World) -> Self {
        world.write("spans.jsonl", "");
        let mut command = Command::new(target_dir().join("python/bin/python"));
        command.arg("-B").arg(in_repository("tests/python/collector.py")).current_dir(&world.root);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let port = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Self { world, url: format!("http://127.0.0.1:{port}"), _process: Background(child) }
    }

    fn serve(&self, variables: &[(&str, &str)]) -> Client {
        let mut command = self.world.command(&["serve"]);
        command.env("OTEL_EXPORTER_OTLP_ENDPOINT", &self.url).envs(variables.iter().copied());
        Client::start(&mut command).initialized()
    }

    fn spans(&self) -> Vec<Value> {
        let all = self.world.read("spans.jsonl");
        all.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    /// The first span with this name, and then each above it.
    #[track_caller]
    fn upward(&self, name: &str) -> Vec<Value> {
        let all = self.spans();
        let first = all.iter().find(|span| span["name"] == name);
        let first = first.unwrap_or_else(|| panic!("no {name} among {:?}", names(&all)));
        let parent = |span: &&Value| {
            all.iter().find(|it| it["id"] == span["parent"] && it["trace"] == span["trace"])
        };
        std::iter::successors(Some(first), parent).cloned().collect()
    }
}

fn names(spans: &[Value]) -> Vec<&str> {
    spans.iter().map(|span| span["name"].as_str().unwrap()).collect()
}

fn traceparent(span: &Value) -> String {
    format!("00-{}-{}-01", span["trace"].as_str().unwrap(), span["id"].as_str().unwrap())
}

fn call_within_trace(client: &mut Client, tool: &str, arguments: Value, flags: &str) -> Value {
    let meta =
        json!({ "traceparent": format!("00-{TRACE}-{PARENT}-{flags}"), "tracestate": "a=1" });
    client.request("tools/call", json!({ "name": tool, "arguments": arguments, "_meta": meta }))
}

fn two_backends() -> Web {
    let web = Web::start();
    web.configure(
        "[plugins.rogue]\nsource = '$ROGUE'\nprefix = ''\ngrants.workspace.dir = 'project'
        grants.web = [{ http = '$one', public = true }, { http = '*', networks = ['loopback'], public = true }]",
    );
    web
}

fn get(web: &Web, url: &str) -> Value {
    json!({ "do": "http", "method": "GET", "url": web.expand(url) })
}

#[test]
fn a_call_has_a_span_in_its_caller_s_trace_which_only_a_named_backend_gets() {
    let web = two_backends();
    let collector = Collector::start(&web.world);
    let mut client = collector.serve(&[
        ("OTEL_EXPORTER_OTLP_HEADERS", "x-key=k1"),
        ("OTEL_EXPORTER_OTLP_COMPRESSION", "gzip"),
    ]);
    for url in ["$one/private-path", "$two/private-path"] {
        call_within_trace(&mut client, "browser", get(&web, url), "01");
    }
    let failed = client.call("reader", json!({ "do": "read", "path": "private-path" }));
    client
        .call("reader", json!({ "do": "read", "slot": "private-slot", "path": "a" }))
        .fails("denied");
    client.request("tools/call", json!({ "name": "private_name" }));
    call_within_trace(&mut client, "bare", json!({ "do": "remember" }), "00");
    client.close().exits(0);

    let [request, call] = &collector.upward("GET")[..] else { panic!() };
    assert_eq!(
        (&request["kind"], &request["attributes"]["http.response.status_code"]),
        (&json!("SPAN_KIND_CLIENT"), &json!(200))
    );
    for (key, value) in [
        ("name", "tools/call browser"),
        ("kind", "SPAN_KIND_SERVER"),
        ("trace", TRACE),
        ("parent", PARENT),
        ("key", "k1"),
    ] {
        assert_eq!(call[key], value);
    }
    for (key, value) in [
        ("mcp.method.name", "tools/call"),
        ("gen_ai.tool.name", "browser"),
        ("gen_ai.operation.name", "execute_tool"),
        ("network.transport", "pipe"),
    ] {
        assert_eq!(call["attributes"][key], value);
    }
    assert!(
        call["attributes"]["jsonrpc.request.id"].is_string()
            && call["resource"]["service.name"] == "haft"
    );
    let sent: Vec<_> = web
        .requests()
        .iter()
        .map(|it| json!([it["headers"]["traceparent"], it["headers"]["tracestate"]]))
        .collect();
    assert_eq!(sent, [json!([traceparent(request), "a=1"]), json!([null, null])]);

    let [read, call] = &collector.upward("workspace read")[..] else { panic!() };
    assert_eq!(
        [read, call].map(|span| span["attributes"]["error.type"].clone()),
        ["not_found", "tool_error"]
    );
    assert_eq!(call["trace"], failed.trace());
    let all = web.world.read("spans.jsonl");
    assert!(!all.contains("private") && !all.contains("tools/call bare"), "{all}");
}

#[test]
fn steps_and_inner_calls_stand_below_the_call_that_caused_them() {
    let web = with_workflow(
        &posting("a", ""),
        "[plugins.research]\nsource = 'builtin:research'\ngrants.workflows = { workflows = ['w'], access = ['start'] }
        [plugins.script]\nsource = 'builtin:script'\ngrants.tools.tools = ['rogue.*']",
    );
    let collector = Collector::start(&web.world);
    let mut client = collector.serve(&[]);
    let started = client.call("research_start", json!({ "workflow": "w" })).ok();
    client.call("research_get_result", json!({ "run": started["run"], "wait": 25 })).ok();
    let code =
        "await tools.reader({ do: 'all', acts: Array(200).fill({ do: 'list', path: '.' }) })";
    client.call("script_run", json!({ "code": code })).ok();
    client.close().exits(0);
    assert_eq!(
        names(&collector.upward("POST")),
        [
            "POST",
            "execute_tool poster",
            "step a",
            "invoke_workflow w",
            "workflows start",
            "tools/call research_start"
        ]
    );
    let inner = collector.upward("workspace read");
    assert_eq!(names(&inner), ["workspace read", "execute_tool reader", "tools/call script_run"]);
    assert_eq!(inner[1]["attributes"]["haft.host_calls_left_out"], 200 - 128);
}

#[test]
fn another_mcp_server_gets_the_context_of_its_request_s_span() {
    let world = crate::servers::wayward("", "");
    let collector = Collector::start(&world);
    let mut client = collector.serve(&[]);
    let status: Value = serde_json::from_str(client.call("status", json!({})).text()).unwrap();
    client.close().exits(0);
    let [request, call] = &collector.upward("tools/call status")[..] else { panic!() };
    assert_eq!([&request["kind"], &call["kind"]], ["SPAN_KIND_CLIENT", "SPAN_KIND_SERVER"]);
    assert_eq!(status["traceparent"], traceparent(request));
}

#[test]
fn when_it_is_off_or_cannot_work_calls_go_on_and_nothing_is_passed_on() {
    let web = two_backends();
    let collector = Collector::start(&web.world);
    let failing = web.expand("$two/?status=400");
    for (variable, value, said) in [
        ("OTEL_SDK_DISABLED", "true", ""),
        ("OTEL_TRACES_EXPORTER", "none", ""),
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "grpc", "http/protobuf"),
    ] {
        let mut client = collector.serve(&[(variable, value)]);
        call_within_trace(&mut client, "browser", get(&web, "$one/"), "01");
        assert_contains(client.close().exits(0).stderr, said);
    }
    assert!(collector.spans().is_empty() && web.requests().len() == 3);
    assert!(web.requests().iter().all(|seen| seen["headers"]["traceparent"].is_null()));

    let mut client = collector.serve(&[
        ("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", &failing),
        ("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json"),
    ]);
    client.call("bare", json!({ "do": "remember" })).ok();
    assert_contains(client.close().exits(0).stderr, "the collector takes no spans");
    assert_contains(web.requests()[3]["body"].as_str().unwrap(), "tools/call bare");
}
