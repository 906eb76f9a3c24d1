//! An operator's PromQL, on a Prometheus with three days of samples.

use std::{
    io::{BufRead, BufReader},
    process::{Command, Stdio},
};

use serde_json::json;

use super::PLUGIN;
use crate::support::{Background, World, assert_contains, eventually, target_dir};

/// It asks for the user `ann` with the password `sesame`.
const WEB_CONFIG: &str =
    "basic_auth_users: { ann: '$2b$04$xTWAobfb8DL.rwfMTfqBw.e1OEygn3hMZDpwB2X77aQ9TS0ZprfvO' }";

fn database(world: &World, url: &str) -> String {
    world.write("password", "sesame");
    format!(
        "[databases.d]\nprometheus = '{url}'\nusername = 'ann'\npassword = {{ file = 'password' }}\n"
    )
}

/// Returns it with its URL. The north sells one a minute, and the south two.
fn start(world: &World, first: i64, config: &str) -> (Background, String) {
    let programs = target_dir().join("rigs/prometheus/usr/bin");
    let series = |name: &str, value: fn(i64, i64) -> i64| -> String {
        let samples = [("north", 1), ("south", 2)].into_iter().flat_map(|(region, pace)| {
            (-10..3 * 1440 + 10).map(move |minute| (region, pace, minute))
        });
        samples
            .map(|(region, pace, minute)| {
                format!(
                    "{name}{{region=\"{region}\"}} {} {}\n",
                    value(pace, minute),
                    first + minute * 60
                )
            })
            .collect()
    };
    let text = [
        series("sold", |pace, minute| pace * (minute + 1000)),
        series("queue", |pace, minute| pace * (minute / 1440 + 1)),
        "# EOF\n".into(),
    ];
    world.write("project/samples", text.concat()).write("project/prometheus.yml", config);
    world.write("project/web.yml", WEB_CONFIG);
    world.run(
        programs.join("promtool").to_str().unwrap(),
        &[
            "tsdb",
            "create-blocks-from",
            "openmetrics",
            "--max-block-duration=100h",
            "samples",
            "data",
        ],
    );

    let mut command = Command::new(programs.join("prometheus"));
    command.args([
        "--config.file=prometheus.yml",
        "--web.config.file=web.yml",
        "--storage.tsdb.path=data",
        "--web.listen-address=127.0.0.1:0",
    ]);
    let mut server = Background(
        command.current_dir(world.path("project")).stderr(Stdio::piped()).spawn().unwrap(),
    );
    let mut log = BufReader::new(server.0.stderr.take().unwrap()).lines().map_while(Result::ok);
    let address = log
        .find_map(|line| {
            Some(line.split_once("Listening on")?.1.split_once("address=")?.1.trim().to_owned())
        })
        .unwrap();
    std::thread::spawn(move || log.count());
    (server, format!("http://{address}"))
}

#[test]
fn labels_are_dimensions_and_a_scope_needs_its_label() {
    let world = World::new();
    let first = (jiff::Timestamp::now().as_second() / 86_400 - 6) * 86_400;
    let (server, url) = start(&world, first, "global: { query_log_file: queries }");
    let metrics = [
        ("sold", "promql = 'sum by (region) (sold - sold offset $step)'"),
        ("queue", "promql = 'queue'\naggregate = 'max'\nstep = '10s'"),
        ("merged", "promql = 'sum(queue)'"),
        ("share", "promql = 'queue / scalar(sum(queue))'"),
        ("nan", "promql = 'queue * 0 / 0'"),
        ("broken", "promql = 'sum('"),
    ];
    let metrics = metrics
        .map(|(name, keys)| {
            format!("[metrics.{name}]\ndatabase = 'd'\ndimensions = ['region']\n{keys}\n")
        })
        .concat();
    world.write(
        "haft.toml",
        format!(
            "{}{metrics}{PLUGIN}[roles.north]\ntools = ['*']\nscope = {{ region = ['north'] }}",
            database(&world, &url)
        ),
    );
    let day = |index: i64| {
        jiff::Timestamp::from_second(first + index * 86_400).unwrap().strftime("%F").to_string()
    };
    let question = |metric, more| {
        let mut question = super::question(metric, more);
        question["from"] = day(0).into();
        question["to"] = day(3).into();
        question
    };
    let mut client = world.serve(&[]);
    eventually("Prometheus is ready", || {
        client.call("query", question("sold", json!({}))).code() == "ok"
    });

    let sold = client
        .call("query", question("sold", json!({ "grain": "day", "group_by": ["region"] })))
        .ok();
    assert_eq!(
        (&sold["total"], &sold["rows"][3]),
        (&json!(3 * 3 * 1440), &json!({ "period": day(1), "region": "north", "value": 1440 }))
    );
    // This takes several requests.
    let queue = client
        .call(
            "query",
            question("queue", json!({ "grain": "day", "filters": { "region": ["south"] } })),
        )
        .ok();
    assert_eq!(
        queue["rows"].as_array().unwrap().iter().map(|row| &row["value"]).collect::<Vec<_>>(),
        [2, 4, 6]
    );
    let nan = client.call("query", question("nan", json!({}))).ok();
    assert_eq!((&nan["total"], &nan["quality"]["nulls"]), (&json!(null), &json!(2 * 3 * 288)));
    assert_contains(
        client.call("query", question("broken", json!({}))).fails("failed"),
        "parse error",
    );

    let mut north = world.serve(&["--role", "north"]);
    assert_eq!(north.call("query", question("sold", json!({}))).ok()["total"], 3 * 1440);
    assert_eq!(
        north.call("describe", json!({ "metric": "sold" })).ok()["values"][0]["commonest"],
        json!(["north"])
    );
    assert_contains(
        north.call("query", question("merged", json!({}))).fails("denied"),
        "doesn't keep that label",
    );
    assert_contains(
        north.call("query", question("share", json!({}))).fails("denied"),
        "a total over all",
    );
    for sent in [r#"queue{region=\"south\"}"#, r#"sold{region=\"north\"} offset 5m"#] {
        assert_contains(world.read("project/queries"), sent);
    }
    drop(server);
    client.call("query", question("sold", json!({}))).fails("unavailable");
}

#[test]
fn an_answer_that_lacks_a_store_is_not_passed_on() {
    // It hangs up on everyone.
    let store = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let config = format!(
        "remote_read: [{{ url: 'http://{}', read_recent: true }}]",
        store.local_addr().unwrap()
    );
    std::thread::spawn(move || store.incoming().count());
    let world = World::new();
    let (_server, url) = start(&world, jiff::Timestamp::now().as_second() - 4 * 86_400, &config);
    let metric = "[metrics.queue]\ndatabase = 'd'\npromql = 'queue'\n";
    world.write("haft.toml", format!("{}{metric}{PLUGIN}", database(&world, &url)));
    let mut client = world.serve(&[]);
    eventually("Prometheus is ready", || {
        let asked = json!({ "metric": "queue", "from": "now-3d", "to": "now-2d" });
        client.call("query", asked).fails("unavailable").contains("a partial answer")
    });
}
