//! A script is stopped like any tool, and its calls can't starve each other or anyone else.

use serde_json::json;

use super::{code_of, limit_script, reconfigure, run, value, world};
use crate::support::{World, assert_contains, eventually};

/// With the rogue plugin, whose `reader` can wait for a file.
fn with_rogue(more: &str) -> World {
    world(&format!(
        "[plugins.rogue]\nsource = '$ROGUE'
        grants.workspace = {{ dir = 'project', access = ['read', 'write'] }}\n{more}"
    ))
}

#[test]
fn loops_hogs_and_recursion_are_stopped_and_the_next_script_runs() {
    let world = world("");
    limit_script(&world, "fuel = 2_000_000_000, memory = '32MiB'");
    let mut client = world.serve(&[]);
    for _ in 0..2 {
        run(&mut client, "for (;;) try { for (;;); } catch {}").fails("out_of_fuel");
        run(&mut client, "/^(a+)+$/.test('a'.repeat(50) + 'b')").fails("out_of_fuel");
        run(&mut client, "const all = []; for (;;) all.push(new Uint8Array(1e6))")
            .fails("out_of_memory");
        assert_contains(
            run(&mut client, "const f = () => f() + 1; f()").fails("failed"),
            "2000 deep",
        );
    }
    assert_eq!(value(&mut client, "const f = n => n && f(n - 1) + 1; return f(1000)"), 1000);
    assert_eq!(code_of(&mut client, "tools.demo_memory_hog()"), "out_of_memory");
}

#[test]
fn it_makes_only_so_many_calls() {
    let world = world("");
    reconfigure(&world, "tools = ['*']", "tools = ['*'], calls = 20");
    let code = "const calls = Array.from({ length: 25 }, () => tools.demo_echo({ text: '' }));
        const ended = await Promise.allSettled(calls);
        return ended.filter(call => call.reason).map(call => call.reason.code)";
    assert_eq!(value(&mut world.serve(&[]), code), json!(vec!["denied"; 5]));
}

#[test]
fn calls_run_side_by_side() {
    let world = with_rogue("");
    // The first can end only once the second has run.
    let code = "await Promise.all([
        tools.rogue_reader({ do: 'await_file', path: 'go' }),
        tools.files_write_file({ path: 'go', content: '' }),
    ]); return 'both'";
    assert_eq!(value(&mut world.serve(&[]), code), "both");
}

#[test]
fn a_tool_that_takes_one_call_at_a_time_gets_them_in_turn() {
    let world = with_rogue("limits = { concurrency = 1, queue = 0 }");
    let code = "const calls = Array.from({ length: 40 }, () => tools.rogue_bare({ do: 'sleep', times: 1 }));
        return (await Promise.all(calls)).length";
    assert_eq!(value(&mut world.serve(&[]), code), 40);
}

#[test]
fn more_scripts_than_there_are_seats_all_end() {
    let world = with_rogue("");
    limit_script(&world, "concurrency = 128, timeout = '100s'");
    let mut client = world.serve(&[]);
    // Each holds its seat for a while before it needs another.
    let code = "await new Promise(done => setTimeout(done, 300));
        return (await tools.demo_echo({ text: 'through' })).text";
    let calls: Vec<_> =
        (0..160).map(|_| client.begin("script_run", json!({ "code": code }))).collect();
    for call in calls {
        assert_eq!(client.finish(call).ok()["value"], "through");
    }
}

#[test]
fn its_calls_end_with_it_when_it_is_cancelled_or_out_of_time() {
    let world = with_rogue("");
    limit_script(&world, "timeout = '5s'");
    let mut client = world.serve(&[]);
    value(&mut client, "return 'loaded'");
    let code = |name| {
        format!(
            "await tools.rogue_writer({{ do: 'write_and_sleep', path: '{name}' }}).catch(() => {{}});
            await tools.rogue_writer({{ do: 'write', path: 'never' }})"
        )
    };
    let call = client.begin("script_run", json!({ "code": code("first") }));
    eventually("it has written", || world.exists("project/first"));
    client.notify("notifications/cancelled", json!({ "requestId": call }));
    assert_contains(run(&mut client, &code("second")).fails("timeout"), "rogue_writer (`second`)");
    client.close();
    let inner = world.audit().into_iter().filter(|it| it["tool"] == "rogue.writer");
    let ended = inner.filter(|it| it["outcome"] != "started").map(|mut it| it["outcome"].take());
    assert_eq!(ended.collect::<Vec<_>>(), ["cancelled", "cancelled"]);
    assert!(!world.exists("project/never"));
}
