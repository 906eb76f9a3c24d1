//! Commands that print, fork or allocate without end.

use serde_json::json;

use super::{sh, world};
use crate::support::{Client, assert_contains};

fn resident_kib(client: &Client) -> u64 {
    let ps = std::process::Command::new("ps")
        .args(["-o", "rss=", "-p", &client.pid().to_string()])
        .output()
        .unwrap();
    String::from_utf8(ps.stdout).unwrap().trim().parse().unwrap()
}

#[test]
fn a_gigabyte_with_no_line_end_is_counted_and_not_held() {
    let world = world("limits = { wait = '100s', timeout = '100s' }");
    let mut client = world.serve(&[]);
    sh(&mut client, "head -c 9000000 /dev/zero");
    let before = resident_kib(&client);
    let id = client.begin(
        "exec_run",
        super::script("printf start; head -c 1073741816 /dev/zero | tr '\\0' x; printf end"),
    );
    let during = (0..20).map(|_| {
        std::thread::sleep(std::time::Duration::from_millis(200));
        resident_kib(&client)
    });
    let peak = during.max().unwrap();
    let outcome = client.finish(id);
    let result = outcome.ok();
    assert_eq!((&result["stdout_bytes"], &result["exit_code"]), (&json!(1 << 30), &json!(0)));
    assert!(
        result["stdout_head"].as_str().unwrap().starts_with("startxxx")
            && result["stdout_tail"].as_str().unwrap().ends_with("xxxend")
    );
    assert!(outcome.text().len() < 14_000);
    assert!(
        peak.max(resident_kib(&client)) < before + (64 << 10),
        "{before} KiB grew to {peak} KiB"
    );
    assert_contains(
        client.call("exec_read_log", json!({ "id": result["id"], "pattern": "not kept" })).text(),
        "1071644672 bytes were not kept",
    );
}

#[test]
fn invalid_utf8_is_replaced_and_said_to_be() {
    let world = world("");
    let result = sh(&mut world.serve(&[]), r"printf 'a\377\000b\346\227\245'");
    assert_eq!(
        (&result["stdout_head"], &result["stdout_bytes"]),
        (&json!("a\u{fffd}\0b日"), &json!(7))
    );
    assert_contains(result["summary"].as_str().unwrap(), "aren't UTF-8");
}

#[test]
fn colour_codes_are_taken_out_even_when_they_come_in_pieces() {
    let world = world("");
    let text = r"printf '\033[1;3'; sleep 0.3; printf '1mred\033[0m \033]8;;http://a\007link\n'
        printf '\033]never ended\n\033[2K\033(Bplain' >&2";
    let mut client = world.serve(&[]);
    let result = sh(&mut client, text);
    assert_eq!([&result["stdout_head"], &result["stderr_head"]], ["red link\n", "\nplain"]);
    let log = client.call("exec_read_log", json!({ "id": result["id"] })).ok();
    assert_eq!(log["text"], "red link\n");
}

#[test]
fn the_log_is_paged_and_searched_by_its_owner_alone_even_after_a_restart() {
    let world = world("[roles.other]\ntools = ['*']");
    let result = sh(&mut world.serve(&[]), "seq 30000; echo oops >&2");
    let head = result["stdout_head"].as_str().unwrap();
    let tail = result["stdout_tail"].as_str().unwrap();
    assert!(
        head.starts_with("1\n2\n")
            && head.ends_with('\n')
            && tail.ends_with("29999\n30000\n")
            && result["stderr_head"] == "oops\n"
    );

    let mut client = world.serve(&[]);
    let id = &result["id"];
    let mut text = |arguments| {
        client
            .pages("exec_read_log", arguments)
            .iter()
            .map(|page| page["text"].as_str().unwrap().to_owned())
            .collect::<String>()
    };
    assert!(
        text(json!({ "id": id }))
            == (1..=30_000).map(|number| format!("{number}\n")).collect::<String>()
    );
    assert_eq!(text(json!({ "id": id, "pattern": "^1500[01]$" })), "15000: 15000\n15001: 15001\n");
    assert_eq!(text(json!({ "id": id, "pattern": "0$" })).lines().count(), 3000);
    assert_eq!(
        [
            text(json!({ "id": id, "offset": 30_000 })),
            text(json!({ "id": id, "stream": "stderr" }))
        ],
        ["30000\n", "oops\n"]
    );
    world.serve(&["--role", "other"]).call("exec_read_log", json!({ "id": id })).fails("not_found");
}

#[test]
fn a_fork_loop_stops_at_the_pid_limit() {
    let world = world("limits.pids = 32");
    let result = sh(&mut world.serve(&[]), "while :; do sleep 100 & echo; done");
    assert_contains(result["stderr_head"].as_str().unwrap().to_lowercase(), "fork");
    assert!(
        (20..32).contains(&result["stdout_bytes"].as_u64().unwrap()) && result["exit_code"] != 0,
        "{result}"
    );
}

#[test]
fn a_memory_hog_is_killed_and_said_to_be_in_either_kind_of_container() {
    let world = world("limits.memory = '48MiB'");
    let mut client = world.serve(&[]);
    let started = client.call("exec_start", json!({})).ok()["id"].clone();
    for container in [json!(null), started] {
        let mut run = |script: &str| {
            client
                .call("exec_run", json!({ "argv": ["sh", "-c", script], "container": container }))
                .ok()
        };
        let hog = run("exec python3 -c 'x = b\"x\" * 500_000_000'");
        assert_eq!((&hog["oom_killed"], &hog["exit_code"]), (&json!(true), &json!(137)), "{hog}");
        assert_contains(hog["summary"].as_str().unwrap(), "48MiB");
        assert_eq!(run("python3 -c 'x = b\"x\" * 500_000_000' | cat")["oom_killed"], true);
        assert_eq!(run("exit 137")["oom_killed"], json!(null));
    }
    client.close();
}

#[test]
fn a_model_is_spared_empty_fields_which_a_workflow_and_a_script_still_get() {
    let world = world(
        "commands.many.argv = ['seq', '10000']
        [plugins.script]\nsource = 'builtin:script'\ngrants.tools.tools = ['exec.*']",
    );
    world.write("w.toml", "[steps.many]\ntool = 'exec.many'");
    let run = world.haft(&["run", "w.toml", "--json"]).json();
    assert_eq!(run["result"]["timed_out"], false, "{run}");

    let mut client = world.serve(&[]);
    assert_eq!(client.call("exec_many", json!({})).ok().get("timed_out"), None);
    let code = "const { timed_out, stdout_head } = await tools.exec_many();
        return [timed_out, stdout_head.trim().split('\\n').length]";
    let result = client.call("script_run", json!({ "code": code })).ok();
    assert_eq!(result["value"], json!([false, 10_000]));
}
