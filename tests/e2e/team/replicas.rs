//! Two replicas on one PostgreSQL, behind nginx with the example's config.

use std::{
    collections::HashSet,
    sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
};

use serde_json::{Value, json};

use super::{
    Agent, Service, TEAM, approvals::queued, held, post, prepend, token, with_backend, write,
};
use crate::{
    plugins::servers::{Web, on_free_port, rig},
    support::{Background, Client, Outcome, Postgres, assert_contains, eventually, in_repository},
};

struct Cluster {
    _nginx: Background,
    replicas: [Service; 2],
    postgres: Postgres,
    web: Web,
    front: String,
    token: String,
}

impl Cluster {
    fn start(more: &str) -> Self {
        let web = with_backend(&format!("limits.timeout = '2m'\n{more}\n{TEAM}"));
        let postgres = Postgres::start();
        let world = &web.world;
        prepend(world, &format!("state = '{}'\nhttp.proxy = true", postgres.url));
        let replicas = [(); 2].map(|()| Service::start(world));
        let (port, nginx) = on_free_port(|port| {
            let example =
                std::fs::read_to_string(in_repository("docs/examples/team/nginx.conf")).unwrap();
            let site = example
                .replace("10.0.0.11:8080", &replicas[0].url[7..])
                .replace("10.0.0.12:8080", &replicas[1].url[7..])
                .replace("listen 443 ssl", &format!("listen 127.0.0.1:{port}"))
                .replace("ssl_certificate", "#");
            let scratch = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
                .map(|name| format!("{name}_temp_path {name};"))
                .concat();
            world.write(
                "nginx.conf",
                format!(
                    "daemon off; master_process off; pid nginx.pid; events {{}} http {{ \
                     access_log off; {scratch}\n{site} }}"
                ),
            );
            let mut command = world.program(rig("nginx"));
            command.args(["-e", "nginx.log", "-c", "nginx.conf", "-p"]).arg(&world.root);
            command
        });
        let token = token(world, "all", "ann");
        Self {
            _nginx: nginx,
            replicas,
            postgres,
            web,
            front: format!("http://127.0.0.1:{port}"),
            token,
        }
    }

    fn direct(&self) -> [Agent; 2] {
        self.replicas.each_ref().map(|replica| replica.agent(&self.token))
    }
}

/// Repeats a call with its key, as a careful client would, until it has a result or is told that there is none.
fn keep_trying(agent: &Agent, name: &str) -> Option<Outcome> {
    let mut last = None;
    eventually("the call has an end", || {
        let message =
            agent.try_call("poster", post(&format!("/{name}?delay=0.02"), name)).message();
        last = message.and_then(|message| message.get("result").cloned()).map(Outcome);
        last.as_ref().is_some_and(|outcome| outcome.code() != "unavailable")
    });
    last.filter(|outcome| outcome.code() == "ok" || !outcome.fails("conflict").contains("unknown"))
}

#[test]
fn under_load_a_killed_replica_and_a_restarted_database_double_nothing_and_lose_nothing() {
    let mut cluster = Cluster::start("");
    let agent = Agent::new(&cluster.front, &cluster.token);
    let done = AtomicUsize::new(0);
    let ending = AtomicBool::new(false);
    let work = |worker: usize| {
        let names = (0..).map(|n| format!("{worker}-{n}")).take_while(|_| !ending.load(SeqCst));
        names
            .map(|name| (keep_trying(&agent, &name), name))
            .inspect(|_| _ = done.fetch_add(1, SeqCst))
            .collect::<Vec<_>>()
    };
    let calls: Vec<_> = std::thread::scope(|scope| {
        let workers: Vec<_> = (0..8).map(|worker| scope.spawn(move || work(worker))).collect();
        let trouble = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
            let go_on = || {
                let goal = done.load(SeqCst) + 60;
                eventually("calls go on", || done.load(SeqCst) >= goal);
            };
            for round in 0..2 {
                go_on();
                let replica = &mut cluster.replicas[round];
                replica.process.0.kill().unwrap();
                go_on();
                *replica = Service::with(&cluster.web.world, &["--http", &replica.url[7..]]);
                cluster.postgres.order("crash");
                cluster.postgres.order("start");
            }
            go_on();
        }));
        ending.store(true, SeqCst);
        trouble.unwrap();
        workers.into_iter().flat_map(|worker| worker.join().unwrap()).collect()
    });

    let effects: Vec<_> = cluster
        .web
        .requests()
        .iter()
        .map(|request| request["path"].as_str().unwrap().to_owned())
        .collect();
    assert_eq!(
        effects.iter().collect::<HashSet<_>>().len(),
        effects.len(),
        "an effect happened twice"
    );
    let audit = cluster.web.world.audit();
    let intents: Vec<_> = audit
        .iter()
        .filter(|record| record["kind"] == "intent")
        .map(|record| &record["arguments"]["url"])
        .collect();
    assert!(
        effects.iter().all(|path| intents.iter().any(|url| *url == path)),
        "an effect has no record"
    );
    let acknowledged: Vec<_> = calls.iter().filter(|(outcome, _)| outcome.is_some()).collect();
    for (outcome, name) in &acknowledged {
        let path = format!("/{name}?delay=0.02");
        assert!(
            effects.contains(&path) && outcome.as_ref().unwrap().text().contains(&path),
            "{name}"
        );
    }
    // Each of the four blows can cut off one call of each worker.
    assert!(calls.len() - acknowledged.len() <= 32);
    eprintln!(
        "{} calls, {} acknowledged, {} effects",
        calls.len(),
        acknowledged.len(),
        effects.len()
    );
    let chains = cluster.web.world.haft(&["audit", "verify", "--json"]).exits(0).json();
    assert!(chains["chains"].as_array().unwrap().len() >= 4);
}

#[test]
fn what_one_replica_has_begun_the_other_goes_on_with() {
    let cluster = Cluster::start(
        "tools.dropper.approval = true\ngrants.store = { keyvalue = 'n', access = ['read', \
         'write'] }\ngrants.client.client = ['elicit']",
    );
    let [one, two] = cluster.direct();
    let world = &cluster.web.world;
    let cut = one.call("bare", json!({ "do": "return_large", "times": 50_000 })).ok();
    two.call("haft_read_result", json!({ "id": cut["haft_cut"]["id"] })).ok();
    one.call("keeper", json!({ "do": "value", "name": "set", "key": "k", "value": "v" })).ok();
    assert_eq!(
        two.call("peeker", json!({ "do": "value", "name": "get", "key": "k" })).ok()["value"][0],
        "v"
    );
    world.haft(&["approve", &queued(one.call("dropper", write("a", ""))), "--yes"]).exits(0);
    two.call("dropper", write("a", "")).ok();
    assert_eq!(
        one.call("poster", post("/pay", "k")).ok(),
        two.call("poster", post("/pay", "k")).ok()
    );
    assert_eq!(cluster.web.requests().len(), 1);

    let form = json!({ "method": "elicitation/create", "params": { "message": "Sure?", "requestedSchema": { "type": "object", "properties": {} } } });
    let meta = json!({ "io.modelcontextprotocol/clientCapabilities": { "elicitation": {} } });
    let mut params = json!({ "name": "asker", "arguments": { "do": "ask", "questions": { "q": form }, "idempotency_key": "asks" }, "_meta": meta });
    params["requestState"] =
        one.request("tools/call", params.clone()).result()["requestState"].take();
    params["inputResponses"] = json!({ "q": { "action": "decline" } });
    assert_eq!(
        Outcome(two.request("tools/call", params).result()).ok()["value"]["q"]["action"],
        "decline"
    );

    // A client of the 2025 lifecycle gets no session, so either replica can answer it.
    let legacy = Agent::new(&cluster.front, &cluster.token);
    assert_eq!(legacy.send("initialize", Client::initialize_params()).header("mcp-session-id"), "");
    for _ in 0..4 {
        let call = json!({ "name": "bare", "arguments": { "do": "remember" } });
        Outcome(
            legacy.with("mcp-protocol-version", "2025-11-25").send("tools/call", call).result(),
        )
        .ok();
    }
}

#[test]
fn while_the_database_is_down_reads_go_on_and_a_turn_that_cannot_be_kept_is_given_up() {
    let mut cluster = Cluster::start("tools.writer.serialize = true");
    let [one, two] = cluster.direct();
    let holding = one.begin("writer", held("first"));
    eventually("it runs", || cluster.web.world.exists("project/first"));
    let waiting = two.begin("writer", write("second", ""));
    two.list().result();
    cluster.postgres.order("crash");

    assert_contains(one.call("poster", post("/pay", "")).fails("unavailable"), "was not run");
    one.call("reader", json!({ "do": "read", "path": "first" })).ok();
    assert_eq!(["/healthz", "/readyz"].map(|path| one.get(path).status), [200, 503]);
    assert_eq!(cluster.replicas[0].agent("haft_unseen").list().status, 503);
    holding.join().unwrap().fails("cancelled");
    waiting.join().unwrap().fails("unavailable");
    assert!(cluster.web.requests().is_empty() && !cluster.web.world.exists("project/second"));

    cluster.postgres.order("start");
    eventually("it is ready", || one.get("/readyz").status == 200);
    let outcomes: Vec<Value> =
        cluster.web.world.audit().into_iter().map(|mut record| record["outcome"].take()).collect();
    assert!(outcomes.contains(&json!("cancelled")), "{outcomes:?}");
    two.call("writer", write("second", "")).ok();
}
