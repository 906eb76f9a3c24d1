//! The tighter config that `haft check` prints.

use serde_json::{Value, json};

use crate::{
    mail::office::Office,
    plugins::servers::Web,
    support::{World, assert_contains},
    team::write,
};

fn suggested(world: &World) -> Value {
    world.haft(&["check", "--json"]).exits(0).json()["unused"]["plugins"].take()
}

#[test]
fn what_it_prints_allows_the_same_calls_and_opens_nothing() {
    let web = Web::start();
    let head = "[plugins.rogue]\nsource = '$ROGUE'\nprefix = ''\n";
    let world = web.configure(&format!(
        "{head}grants.workspace = [
            {{ dir = 'project', access = ['read', 'write'], public = true }},
            {{ dir = 'project/frozen' }},
            {{ dir = 'notes', access = ['read', 'write'], public = true }},
            {{ dir = 'spare' }},
            {{ dir = 'fenced', deny = ['*.log'] }},
        ]
        grants.web = [{{ http = '$one', methods = ['GET', 'POST'] }}, {{ http = '$two' }}]
        grants.store = {{ keyvalue = 'k' }}
        [plugins.idle]\nsource = 'builtin:memory'\ngrants.store = {{ keyvalue = 'm' }}"
    ));
    for folder in ["project/frozen", "notes", "spare", "fenced"] {
        world.write(&format!("{folder}/a"), "");
    }
    let work = || {
        let mut client = world.serve(&[]);
        client.call("writer", write("a", "")).ok();
        client.call("reader", json!({ "do": "read", "path": world.path("notes/a") })).ok();
        client
            .call("browser", json!({ "do": "http", "method": "GET", "url": web.expand("$one/") }))
            .ok();
        client.close().exits(0);
    };
    assert_eq!(suggested(world), json!(null));
    work();
    let printed = world.haft(&["check"]).exits(0).stdout;
    assert_contains(&printed, "the same 3 calls");
    assert_contains(&printed, "# Remove [plugins.idle]");
    assert_contains(&printed, "# Remove grants.store");
    let slots = suggested(world)[0]["slots"].take();
    let expected = json!([
        { "dir": "project", "access": ["read", "write"], "public": true },
        { "dir": "project/frozen" },
        { "dir": "notes", "access": ["read"], "public": true },
        { "dir": "fenced", "deny": ["*.log"] },
    ]);
    assert_eq!(slots[0]["grants"], expected);
    assert_eq!(slots[1]["grants"], json!([{ "http": web.expand("$one"), "methods": ["GET"] }]));

    let lines: Vec<_> = printed.lines().filter(|line| line.starts_with("  grants.")).collect();
    web.configure(&format!("{head}{}", lines.join("\n")));
    work();
    assert_eq!(suggested(world), json!(null));
}

#[test]
fn it_keeps_a_default_a_narrower_url_and_a_plugin_that_the_config_names() {
    let web = Web::start();
    let world = web.configure(
        "[plugins.rogue]\nsource = '$ROGUE'\nprefix = ''
        grants.workspace = [{ dir = 'project', access = ['read', 'write'] }, { dir = 'notes', public = true }]
        grants.web = [{ http = '$one' }, { http = '$one/comments', untrusted = true }, { http = '$two' }]
        [plugins.memory]\nsource = 'builtin:memory'\ngrants.store = { keyvalue = 'm', access = ['read', 'write'] }
        [plugins.todos]\nsource = 'builtin:todos'\ngrants.store = { keyvalue = 't', access = ['read', 'write'] }
        [workflows.w]\nsource = 'w.toml'\n[roles.r]\ntools = ['*']\napproval = ['memory.*']",
    );
    world.write("notes/a", "").write("w.toml", "steps.a.tool = 'todos.list'");
    let mut client = world.serve(&[]);
    client.call("reader", json!({ "do": "read", "path": "../notes/a" })).ok();
    client
        .call("browser", json!({ "do": "http", "method": "GET", "url": web.expand("$one/") }))
        .ok();
    client.close().exits(0);
    let all = suggested(world);
    assert_eq!(all.as_array().unwrap().len(), 1, "{all}");
    let [dirs, urls] = [0, 1].map(|slot| all[0]["slots"][slot]["grants"].clone());
    assert_eq!(
        dirs,
        json!([{ "dir": "project", "access": ["read"] }, { "dir": "notes", "public": true }])
    );
    let narrower = json!({ "http": web.expand("$one/comments"), "untrusted": true });
    assert_eq!(urls, json!([{ "http": web.expand("$one") }, narrower]));
}

#[test]
fn a_right_that_a_called_tool_only_looks_at_is_kept() {
    let mut office = Office::new(
        "access = ['read', 'label', 'organize', 'draft', 'send'], recipients = ['*@customer.test']",
    );
    let draft = office.reply_to_new("a");
    office.commit(&draft).ok();
    office.add_config("");
    crate::support::eventually("the calls are recorded", || !suggested(&office.world).is_null());
    let access = suggested(&office.world)[0]["slots"][0]["grants"][0]["access"].to_string();
    assert!(access.contains("send") && !access.contains("organize"), "{access}");
}
