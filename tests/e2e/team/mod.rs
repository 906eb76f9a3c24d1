//! One Haft for many callers: who may do what, what happens when things fail, and replicas.

mod approvals;
mod backups;
mod caching;
mod failures;
mod issuers;
mod monitoring;
mod once;
mod replicas;
mod rights;
mod secrets;
pub mod service;
mod tls;
mod tokens;

use serde_json::{Value, json};
use service::{Agent, Service};

use crate::{plugins::servers::Web, support::World};

const TEAM: &str = "[auth]\n[roles.all]\ntools = ['*']\n";

#[track_caller]
pub fn token(world: &World, role: &str, subject: &str) -> String {
    world.haft(&["token", "--role", role, "--subject", subject]).exits(0).stdout.trim().into()
}

/// The rogue plugin, which can send anything to the first web server. `more` goes on in its table.
pub fn with_backend(more: &str) -> Web {
    let web = Web::start();
    web.configure(&format!(
        "[plugins.rogue]\nsource = '$ROGUE'\nprefix = ''\ngrants.web = {{ http = '$one', methods \
         = ['GET', 'POST'] }}\ngrants.workspace = {{ dir = 'project', access = ['read', 'write'] \
         }}\n{more}"
    ));
    web
}

/// Puts top-level keys before the config's tables.
pub fn prepend(world: &World, keys: &str) {
    world.write("haft.toml", format!("{keys}\n{}", world.read("haft.toml")));
}

/// An effect that the web server notes down.
fn post(url: &str, key: &str) -> Value {
    json!({ "do": "http", "method": "POST", "url": url, "idempotency_key": key })
}

pub fn write(path: &str, text: &str) -> Value {
    json!({ "do": "write", "path": path, "text": text })
}

/// Marks its start with a file, and then runs until `NAME.go` exists.
pub fn held(name: &str) -> Value {
    json!({ "do": "all", "acts": [write(name, ""), { "do": "await_file", "path": format!("{name}.go") }] })
}
