//! `cache = true`.

use serde_json::json;

use super::{Agent, Service, TEAM, token, write};
use crate::support::{World, eventually};

fn read(agent: &Agent) -> String {
    agent.call("reader", json!({ "do": "read", "path": "a" })).ok()["value"]
        .as_str()
        .unwrap()
        .into()
}

#[test]
fn an_entry_is_one_caller_s_and_a_write_in_any_process_clears_it() {
    let others = "[plugins.files]\nsource = 'builtin:files'\ngrants.workspace = { dir = '.', \
                  access = ['read', 'write'] }\n[plugins.apart]\nsource = \
                  '$ROGUE'\ngrants.workspace = { dir = 'apart', access = ['read', 'write'] }";
    let world = World::with_rogue(&format!("tools.reader.cache = '1h'\n{TEAM}"));
    world.write_config("haft.toml", &(world.read("haft.toml") + others));
    world.write("apart/a", "");
    let [one, two] = [(); 2].map(|()| Service::start(&world));
    let [ann, bob] = ["ann", "bob"].map(|subject| token(&world, "all", subject));
    let ann = one.agent(&ann);
    let far = two.agent(&bob);
    let bob = one.agent(&bob);

    ann.call("reader", json!({ "do": "read", "path": "a" })).fails("not_found");
    world.write("project/a", "1");
    assert_eq!(read(&ann), "1");
    world.write("project/a", "2");
    far.call("apart_writer", write("a", "")).ok();
    assert_eq!([read(&ann), read(&bob)], ["1", "2"]);
    assert_eq!(ann.metric("haft_cache_hits_total{tool=\"rogue.reader\"}"), Some(1.0));

    far.call("writer", write("a", "3")).ok();
    assert_eq!([read(&ann), read(&bob)], ["3", "3"]);
    far.call("files_write_file", json!({ "path": "project/a", "content": "4" })).ok();
    assert_eq!(read(&ann), "4");
}

#[test]
fn an_entry_expires() {
    let world = World::with_rogue("tools.reader.cache = '200ms'");
    let service = Service::start(world.write("project/a", "1"));
    assert_eq!(read(&service.agent("")), "1");
    world.write("project/a", "2");
    eventually("it is read again", || read(&service.agent("")) == "2");
}
