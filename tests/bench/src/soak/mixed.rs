//! A million mixed calls, while backends drop, the config is reloaded and the server is killed.
//!
//! The first process takes most of them, so that a leak has time to show. The run fails if a call
//! ends in a way that it shouldn't, a gauge grows, or an acknowledged write is lost or any is doubled.

use std::{
    collections::{BTreeMap, HashMap},
    fs::{self, File},
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    path::Path,
    time::{Duration, Instant},
};

use haft_random::Random;
use serde_json::Value;

use super::{calls::Call, gauges};
use crate::{
    client::{Client, audited, call_params, haft_command},
    postgres::Postgres,
};

const CALLS: usize = 1_000_000;
const IN_FLIGHT: usize = 32;
const FIRST_KILL: usize = 600_000;
const KILL_EVERY: usize = 40_000;
const RELOAD_EVERY: usize = 30_000;
const CRASH_EVERY: usize = 50_000;
const READ_EVERY: usize = 10_000;

/// Of every four connections it drops one unanswered, and one in the middle of its answer.
fn flaky_web_server() -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for (count, mut stream) in listener.incoming().flatten().enumerate() {
            BufReader::new(&stream).lines().map_while(Result::ok).find(String::is_empty);
            let answer = b"HTTP/1.1 200 OK\r\nconnection: close\r\ncontent-type: text/plain\r\ncontent-length: 4\r\n\r\npage";
            let _ = stream
                .write_all(&answer[..[0, answer.len(), answer.len() - 2, answer.len()][count % 4]]);
        }
    });
    url
}

#[derive(Default)]
struct Books {
    /// By request id.
    open: HashMap<u64, Call>,
    endings: BTreeMap<(&'static str, String), usize>,
    acknowledged: Vec<(&'static str, i64)>,
}

impl Books {
    fn send(&mut self, client: &mut Client, call: Call) {
        self.open.insert(
            client.send("tools/call", &call_params(call.tool, call.arguments.clone())),
            call,
        );
    }

    fn settle_down_to(&mut self, client: &mut Client, open: usize) {
        while self.open.len() > open {
            let message: Value = serde_json::from_str(client.next_line()).unwrap();
            let Some(id) = message["id"].as_u64() else { continue };
            let call = self.open.remove(&id).unwrap();
            let result = &message["result"];
            let text = result["content"][0]["text"].as_str().unwrap_or_else(|| panic!("{message}"));
            let ending =
                if result["isError"] == true { text.split(':').next().unwrap() } else { "ok" };
            assert!(
                call.endings.contains(&ending),
                "{} {} ended with {text}",
                call.tool,
                call.arguments
            );
            self.acknowledged
                .extend(call.write().filter(|_| ending == "ok").map(|number| (call.tool, number)));
            *self.endings.entry((call.tool, ending.into())).or_default() += 1;
        }
    }
}

pub fn run(haft: &Path, scratch: &Path) {
    let mut postgres = Postgres::start(&[]);
    let web = flaky_web_server();
    let started = Instant::now();
    postgres.execute("CREATE TABLE entries (number BIGINT)");
    let config =
        include_str!("haft.toml").replace("$DATABASE", &postgres.url).replace("$WEB", &web);
    fs::create_dir_all(scratch.join("project/written")).unwrap();
    fs::write(scratch.join("project/a.txt"), "a line\n".repeat(100)).unwrap();
    fs::write(scratch.join("haft.toml"), &config).unwrap();
    let log = File::create(scratch.join("log")).unwrap();
    let strangers = gauges::containers();
    let start = || {
        Client::start(
            haft_command(haft, scratch, "haft.toml", &["serve"]).stderr(log.try_clone().unwrap()),
        )
    };

    let mut client = start();
    let mut books = Books::default();
    let mut random = Random(1);
    let mut readings = Vec::new();
    let mut kills = 0;
    let mut repeated = 0;
    for number in 1..=CALLS {
        books.send(&mut client, Call::pick(&mut random, number, &web));
        books.settle_down_to(&mut client, IN_FLIGHT);
        if number % READ_EVERY == 0 {
            readings.push(gauges::read(&client, &scratch.join("state")));
        }
        if number % RELOAD_EVERY == 0 {
            let changed = format!("{config}# {number}");
            fs::write(scratch.join("next"), changed)
                .and_then(|()| fs::rename(scratch.join("next"), scratch.join("haft.toml")))
                .unwrap();
        }
        match number % CRASH_EVERY {
            20_000 => postgres.order("crash"),
            25_000 => postgres.order("start"),
            _ => {}
        }
        if (FIRST_KILL..CALLS).contains(&number) && number % KILL_EVERY == 0 {
            // Writes at every stage of their way.
            for offset in 0..20 {
                books.send(&mut client, Call::book(CALLS + number + offset));
                std::thread::sleep(Duration::from_micros(500));
            }
            client.kill();
            client = start();
            kills += 1;
            // A careful agent repeats each write that got no answer, with its key.
            for call in
                std::mem::take(&mut books.open).into_values().filter(|call| call.write().is_some())
            {
                books.send(&mut client, call);
                repeated += 1;
            }
        }
    }
    books.settle_down_to(&mut client, 0);
    client.close();

    let log = fs::read_to_string(scratch.join("log")).unwrap();
    let reloads = log.matches("reloaded the config").count();
    println!(
        "\n{CALLS} calls in {:.0?}, with {reloads} reloads, {} crashes of PostgreSQL and {kills} \
         kills, after which {repeated} writes were repeated\n",
        started.elapsed(),
        CALLS / CRASH_EVERY
    );
    books
        .endings
        .iter()
        .for_each(|((tool, ending), count)| println!("  {tool:24}{ending:20}{count:>8}"));
    assert!(reloads > 0 && repeated > 0 && !log.contains("panicked"), "{log}");

    let booked = postgres.numbers("SELECT number FROM entries ORDER BY number");
    assert!(booked.is_sorted_by(|a, b| a < b), "an entry was booked twice");
    for (tool, number) in &books.acknowledged {
        let file = || fs::read_to_string(scratch.join(format!("project/written/{number}"))).ok();
        let is_there = if *tool == "sql_book" {
            booked.binary_search(number).is_ok()
        } else {
            file() == Some(number.to_string())
        };
        assert!(is_there, "{tool} acknowledged {number}, which is lost");
    }
    println!(
        "\nAll {} acknowledged writes are there, and none of the {} entries is there twice. The \
         {} audit records that are left verify.",
        books.acknowledged.len(),
        booked.len(),
        audited(haft, scratch)
    );
    let is_first_bounded =
        gauges::are_bounded("Peaks in the first process", &readings[..FIRST_KILL / READ_EVERY]);
    assert!(gauges::are_bounded("Peaks in the whole run", &readings) && is_first_bounded);
    assert_eq!(gauges::containers(), strangers, "containers were left behind");
}
