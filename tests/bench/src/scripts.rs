//! Three jobs with and without a script, and what a call in a script costs.
//!
//! Without a script, each job is done by an agent that makes no mistake: it asks for large pages,
//! and reads nothing that it doesn't need.

use std::{collections::BTreeSet, fs, path::Path};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use crate::{
    client::{Client, call_params, haft_command},
    mail::Servers,
    report::{at_most, median, timed},
};

const FILES: usize = 200;
const MESSAGES: usize = 40;
const CUSTOMERS: usize = 300;
const SOURCES: usize = 120;

const ROUNDS: usize = 9;
const CALLS: usize = 1000;

/// A client that counts what a model would write and read.
struct Agent<'a> {
    client: &'a mut Client,
    characters: usize,
    round_trips: usize,
}

impl Agent<'_> {
    fn ask(&mut self, tool: &str, arguments: Value) -> Value {
        self.characters += tool.len() + arguments.to_string().chars().count();
        self.round_trips += 1;
        let result = self.client.ask(tool, arguments);
        self.characters += result.to_string().chars().count();
        result
    }

    /// The items of a list, from all its pages.
    fn all(&mut self, tool: &str, mut arguments: Value, list: &str) -> Vec<Value> {
        let mut items = Vec::new();
        loop {
            let mut page = self.ask(tool, arguments.clone());
            items.append(page[list].as_array_mut().unwrap());
            if page["cursor"].is_null() {
                return items;
            }
            arguments["cursor"] = page["cursor"].take();
        }
    }

    fn script(&mut self, code: &str) -> Value {
        self.ask("script_run", json!({ "code": code }))["value"].take()
    }
}

struct Job {
    name: &'static str,
    /// Makes its files afresh, and gives the right answer.
    prepare: fn(&Path) -> Value,
    by_hand: fn(&mut Agent<'_>) -> Value,
    script: &'static str,
}

const SUM: &str =
    "const {entries} = await tools.files_search_files({path: 'orders', pattern: '*.json'});
const files = await Promise.all(entries.map(path => tools.files_read_text_file({path})));
return files.reduce((sum, file) => sum + JSON.parse(file.content).total, 0);";

const JOBS: [Job; 4] = [
    Job { name: "sum a field over 200 files", prepare: write_orders, by_hand: sum_by_hand, script: SUM },
    Job { name: "the same, reading 50 at once", prepare: write_orders, by_hand: sum_in_batches, script: SUM },
    Job {
        name: "join mail with a metric",
        prepare: |_| (0..MESSAGES).step_by(4).map(|at| revenue(complainant(at))).sum::<usize>().into(),
        by_hand: join_by_hand,
        script: "const {messages} = await tools.mail_list_messages({query: 'cancel'});
const mails = await Promise.all(messages.map(({id}) => tools.mail_get_message({id})));
const customer = mails.map(m => m.text.match(/C\\d+/)[0]);
const {total} = await tools.metrics_query({metric: 'revenue', from: '2026-01-01', to: '2026-02-01', filters: {customer}});
return total;",
    },
    Job {
        name: "rename across a project",
        prepare: write_sources,
        by_hand: rename_by_hand,
        script: "const {matches} = await tools.files_search_code({path: 'src', pattern: 'fetchOrder'});
const paths = new Set(matches.map(match => match.path));
const edits = [{oldText: 'fetchOrder', newText: 'loadOrder', replaceAll: true}];
await Promise.all([...paths].map(path => tools.files_edit_file({path, edits})));
return paths.size;",
    },
];

fn write_orders(project: &Path) -> Value {
    fs::create_dir_all(project.join("orders")).unwrap();
    let total = |number: usize| 100 + number * 37 % 900;
    for number in 0..FILES {
        let order = json!({
            "id": format!("ORD-{number:05}"),
            "customer": format!("C{}", number % CUSTOMERS),
            "placed": "2026-01-05T10:00:00Z",
            "status": "paid",
            "items": [{ "sku": format!("SKU-{}", number % 17), "quantity": 1 + number % 3 }],
            "total": total(number),
        });
        fs::write(project.join(format!("orders/{number:05}.json")), format!("{order:#}\n"))
            .unwrap();
    }
    (0..FILES).map(total).sum::<usize>().into()
}

fn orders(agent: &mut Agent<'_>) -> Vec<Value> {
    let search = json!({ "path": "orders", "pattern": "*.json", "limit": 1000 });
    agent.all("files_search_files", search, "entries")
}

fn total(file: &Value) -> u64 {
    let order: Value = serde_json::from_str(file["content"].as_str().unwrap()).unwrap();
    order["total"].as_u64().unwrap()
}

fn sum_by_hand(agent: &mut Agent<'_>) -> Value {
    let paths = orders(agent);
    let each = paths.iter().map(|path| agent.ask("files_read_text_file", json!({ "path": path })));
    each.map(|file| total(&file)).sum::<u64>().into()
}

/// Fifty are as many as fit into one result.
fn sum_in_batches(agent: &mut Agent<'_>) -> Value {
    let mut sum = 0;
    for paths in orders(agent).chunks(50) {
        let read = agent.ask("files_read_multiple_files", json!({ "paths": paths }));
        sum += read["files"].as_array().unwrap().iter().map(total).sum::<u64>();
    }
    sum.into()
}

fn complainant(message: usize) -> usize {
    message * 7 % CUSTOMERS
}

fn revenue(customer: usize) -> usize {
    50 + customer * 13 % 400
}

/// Every fourth message threatens to cancel. Only its text has the customer's number.
fn letter(number: usize) -> String {
    let wish = match number % 4 {
        0 => "If this happens again we will cancel our contract.",
        _ => "Could you tell us when the rest will arrive?",
    };
    format!(
        "From: Buyer {number} <buyer{number}@customer.test>\r\nSubject: Our last delivery\r\n\
         Date: Mon, 5 Jan 2026 10:00:00 +0000\r\n\r\nHello,\r\n\r\nOur customer number is C{}. Two of \
         the boxes in our last delivery were missing. {wish}\r\n",
        complainant(number)
    )
}

/// The revenue from the customers who threaten to cancel. The server's search finds their messages.
fn join_by_hand(agent: &mut Agent<'_>) -> Value {
    let mut customers = Vec::new();
    for message in
        agent.all("mail_list_messages", json!({ "query": "cancel", "limit": 200 }), "messages")
    {
        let mail = agent.ask("mail_get_message", json!({ "id": message["id"] }));
        let after = mail["text"].as_str().unwrap().split("number is ").nth(1).unwrap();
        customers.push(after.split('.').next().unwrap().to_owned());
    }
    let filters = json!({ "customer": customers });
    let question = json!({ "metric": "revenue", "from": "2026-01-01", "to": "2026-02-01", "filters": filters });
    agent.ask("metrics_query", question)["total"].take()
}

/// A third of the files use the function.
fn write_sources(project: &Path) -> Value {
    fs::create_dir_all(project.join("src")).unwrap();
    for number in 0..SOURCES {
        let name = if number % 3 == 0 { "fetchOrder" } else { "fetchUser" };
        let source = format!(
            "import {{ {name} }} from './api';\n\nexport async function view{number}(id) {{\n  const \
             found = await {name}(id);\n  if (!found) {{\n    return null;\n  }}\n  return \
             render(found);\n}}\n"
        );
        fs::write(project.join(format!("src/view{number}.js")), source).unwrap();
    }
    (SOURCES / 3).into()
}

fn rename_by_hand(agent: &mut Agent<'_>) -> Value {
    let search = json!({ "path": "src", "pattern": "fetchOrder", "limit": 1000 });
    let matches = agent.all("files_search_code", search, "matches");
    let paths: BTreeSet<_> = matches.iter().map(|it| it["path"].as_str().unwrap()).collect();
    let edits = json!([{ "oldText": "fetchOrder", "newText": "loadOrder", "replaceAll": true }]);
    for path in &paths {
        agent.ask("files_edit_file", json!({ "path": path, "edits": edits }));
    }
    paths.len().into()
}

/// Starts Haft with files, mail, a metric and scripts.
fn start(haft: &Path, scratch: &Path, servers: &mut Servers) -> Client {
    let ports = servers.answer();
    for number in 0..MESSAGES {
        servers.ask(json!(["put", "INBOX", BASE64_STANDARD.encode(letter(number))]));
    }
    let sales =
        (0..CUSTOMERS).map(|customer| format!("2026-01-05,C{customer},{}\n", revenue(customer)));
    fs::write(
        scratch.join("sales.csv"),
        format!("day,customer,amount\n{}", sales.collect::<String>()),
    )
    .unwrap();
    fs::write(scratch.join("password"), ports["password"].as_str().unwrap()).unwrap();
    fs::create_dir(scratch.join("project")).unwrap();
    let config = format!(
        "[mailboxes.support]\naddress = 'support@corp.test'\npassword = {{ file = 'password' }}
        imap = 'imaps://localhost:{}'\nca_file = {}
        [databases.shop]\ntables.sales = 'sales.csv'
        [metrics.revenue]\ndatabase = 'shop'\nfrom = 'sales'\ntime = 'day'
        dimensions = ['customer']\nsum = 'amount'
        [plugins]
        demo = {{ source = 'builtin:demo' }}
        files = {{ source = 'builtin:files', grants.workspace = {{ dir = 'project', access = ['read', 'write'] }} }}
        mail = {{ source = 'builtin:mail', grants.mailbox.mailbox = 'support' }}
        metrics = {{ source = 'builtin:metrics', grants.metrics.metrics = ['*'] }}
        script = {{ source = 'builtin:script', grants.tools.tools = ['*'] }}",
        ports["imaps"], ports["ca"]
    );
    fs::write(scratch.join("haft.toml"), config).unwrap();
    Client::start(&mut haft_command(haft, scratch, "haft.toml", &["serve"]))
}

/// The mean time of a call in µs: over stdio, and in a script, which includes the script's own start.
fn costs(client: &mut Client, tool: &str, arguments: Value) -> [f64; 2] {
    let direct = call_params(tool, arguments.clone());
    let code =
        format!("for (let i = 0; i < {CALLS}; i++) await tools.{tool}({arguments}); return 'done'");
    let script = call_params("script_run", json!({ "code": code }));
    let round = |_| {
        let over_stdio = timed(|| (0..CALLS).for_each(|_| _ = client.call(&direct, "content"))).1;
        [over_stdio, timed(|| _ = client.call(&script, "done")).1]
    };
    let rounds: Vec<_> = (0..=ROUNDS).map(round).skip(1).collect();
    [0, 1].map(|way| median(rounds.iter().map(|round| round[way])) * 1000.0 / CALLS as f64)
}

pub fn run(haft: &Path, scratch: &Path) {
    let mut servers = Servers::start(haft.ancestors().nth(2).unwrap());
    let mut client = start(haft, scratch, &mut servers);
    println!("\n{:30}{:>22}{:>22}", "Without and with a script", "characters", "round trips");
    let shares = JOBS.map(|job| {
        let [by_hand, scripted] = [false, true].map(|has_script| {
            let right = (job.prepare)(&scratch.join("project"));
            let mut agent = Agent { client: &mut client, characters: 0, round_trips: 0 };
            let answer =
                if has_script { agent.script(job.script) } else { (job.by_hand)(&mut agent) };
            assert_eq!(answer.as_f64(), right.as_f64(), "{}", job.name);
            [agent.characters, agent.round_trips]
        });
        println!(
            "{:30}{:>14}{:>8}{:>14}{:>8}",
            job.name, by_hand[0], scripted[0], by_hand[1], scripted[1]
        );
        (job.name, [0, 1].map(|at| 100.0 * scripted[at] as f64 / by_hand[at] as f64))
    });

    println!("\n{:30}{:>14}{:>14}", "A call, of 1,000 in a row", "over stdio", "in a script");
    let calls = [
        ("demo_echo", json!({ "text": "the quick brown fox" })),
        ("files_read_text_file", json!({ "path": "orders/00000.json" })),
    ];
    let ratios = calls.map(|(tool, arguments)| {
        let [direct, inner] = costs(&mut client, tool, arguments);
        println!("{tool:30}{direct:>11.0} µs{inner:>11.0} µs");
        (tool, inner / direct)
    });
    let empty =
        client.p50(200, &call_params("script_run", json!({ "code": "return 1 + 1" })), "value");
    println!("A script that calls nothing takes {empty:.0} µs.\n");
    client.close();
    servers.stop();

    for (name, [characters, round_trips]) in shares {
        at_most(&format!("{name}, characters"), characters, 10.0, "%");
        at_most(&format!("{name}, round trips"), round_trips, 10.0, "%");
    }
    for (tool, ratio) in ratios {
        at_most(&format!("{tool} in a script, against over stdio"), ratio, 1.0, "×");
    }
}
