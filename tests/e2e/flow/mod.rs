//! The flow guard, and approvals that show what will happen.

mod in_client;
mod laundering;
mod links;
mod mail;
mod marks;
mod previews;
mod sending;
mod sensitive;

use serde_json::{Value, json};

use crate::{
    plugins::servers::Web,
    support::{Client, Outcome, World},
};

const SECRET: &str = "payroll-4711";

/// The first server is named, and the second is reached only by the wildcard. Both stand for the
/// public web, which loopback by default doesn't.
const WEB: &str = "[
    { http = '$one', methods = ['GET', 'POST'], public = true },
    { http = '*', methods = ['GET', 'POST'], networks = ['loopback'], public = true },
]";

/// The rogue plugin, with tools that hold the directory, the web and stored values, or all three.
/// `more` goes on in its table.
fn scene(more: &str) -> Web {
    let uses = |slots: &[&str], rights: &[&str]| -> Value {
        slots.iter().map(|slot| json!({ "slot": slot, "rights": rights })).collect()
    };
    let tool =
        |name, uses| json!({ "name": name, "inputSchema": { "type": "object" }, "uses": uses });
    let tools = json!([
        tool("bare", json!([])),
        tool("reader", uses(&["workspace"], &["read"])),
        tool("writer", uses(&["workspace"], &["read", "write"])),
        tool("browser", uses(&["web"], &["read"])),
        tool("poster", uses(&["web"], &["read", "write"])),
        tool("keeper", uses(&["store"], &["read", "write"])),
        tool("courier", uses(&["workspace", "web", "store"], &["read", "write"])),
    ]);
    let web = Web::start();
    web.world.write("project/secret.txt", SECRET).write("open/notes.txt", "Anyone may read this.");
    web.configure(&format!(
        "[plugins.rogue]\nsource = '$ROGUE'\nprefix = ''
        settings.list = {{ do = 'return', text = '{tools}' }}
        grants.workspace = [
            {{ dir = 'project', access = ['read', 'write'] }},
            {{ dir = 'open', public = true }},
        ]
        grants.store = {{ keyvalue = 'notes', access = ['read', 'write'], shared = true, public = true }}
        grants.web = {WEB}\n{more}"
    ));
    web
}

fn read(path: &str) -> Value {
    json!({ "do": "read", "path": path })
}

fn request(web: &Web, method: &str, url: &str) -> Value {
    json!({ "do": "http", "method": method, "url": web.expand(url) })
}

fn get(web: &Web, url: &str) -> Value {
    request(web, "GET", url)
}

fn all(acts: &[Value]) -> Value {
    json!({ "do": "all", "acts": acts })
}

#[track_caller]
fn read_secret(client: &mut Client) {
    assert_eq!(client.call("reader", read("secret.txt")).ok()["value"], SECRET);
}

/// Tries to send the secret to the server that no grant names.
fn leak(web: &Web, client: &mut Client) -> Outcome {
    client.call("browser", get(web, &format!("$two/?{SECRET}")))
}

/// The paths that the server which no grant names has been asked for.
fn leaked(web: &Web) -> Vec<String> {
    let seen = web.requests().into_iter().filter(|seen| seen["port"] == web.ports["two"]);
    seen.map(|seen| seen["path"].as_str().unwrap().into()).collect()
}

/// The id of the approval that a call waits for.
#[track_caller]
pub fn held(outcome: Outcome) -> String {
    let id = outcome.0["_meta"]["haft/approval"].as_str().unwrap_or_default();
    assert!(outcome.fails("approval_required").contains(&format!("haft approve {id}`")));
    id.into()
}

fn marks(outcome: &Outcome) -> Value {
    outcome.0["_meta"]["haft/marks"].clone()
}

/// Approves it, and returns what the person was shown.
#[track_caller]
pub fn approve(world: &World, id: &str) -> String {
    world.haft(&["approve", id, "--yes"]).exits(0).stdout
}

fn reset(world: &World) {
    world.haft(&["flow", "reset"]).exits(0);
    assert_eq!(world.haft(&["flow", "--json"]).json(), json!([]));
}
