//! Constraints on arguments, unlocking, and what `haft check` says of each role.

use serde_json::json;

use super::{Service, TEAM, token, write};
use crate::support::{World, assert_contains, eventually, in_repository};

#[test]
fn a_role_s_constraints_hold_against_a_plugin_that_would_do_anything() {
    let world = World::with_rogue(
        "[roles.clerk]\ntools = ['rogue.writer']\narguments.'rogue.*' = { do.values = ['write'], \
         path.under = ['reports'] }",
    );
    let mut client = world.serve(&["--role", "clerk"]);
    client.call("writer", write("reports/a.txt", "")).ok();
    assert_contains(
        client.call("writer", write("reports/../a.txt", "")).fails("denied"),
        "`path` must be a path under reports",
    );
    client
        .call("writer", json!({ "do": "all", "path": "reports", "acts": [write("a.txt", "")] }))
        .fails("denied");
    client.call("writer", json!({ "do": "write" })).fails("denied");
    assert!(!world.exists("project/a.txt"));
}

#[test]
fn a_hidden_tool_is_unlocked_for_one_caller_for_a_while() {
    let world = World::with_rogue(&format!(
        "tools.writer.hidden = true\ntools.poster.hidden = true\n{TEAM}[roles.narrow]\ntools = \
         ['rogue.bare']"
    ));
    let service = Service::start(&world);
    let [ann, narrow, bob] = [("all", "ann"), ("narrow", "ann"), ("all", "bob")]
        .map(|(role, subject)| service.agent(&token(&world, role, subject)));
    let unlock =
        |more: &[&str]| world.haft(&[&["unlock", "writer", "--subject", "ann"], more].concat());
    let has_it = |agent: &super::Agent| {
        let is_listed = agent.tool_names().contains(&"writer".into());
        assert_eq!(
            agent.call("writer", write("a", "")).code(),
            if is_listed { "ok" } else { "denied" }
        );
        is_listed
    };
    assert!(!has_it(&ann));
    assert_contains(unlock(&[]).exits(0).stderr, "These don't: narrow");
    assert_eq!([&ann, &narrow, &bob].map(has_it), [true, false, false]);
    unlock(&["--end"]).exits(0);
    assert!(!has_it(&ann));
    unlock(&["--for", "1ms"]).exits(0);
    assert!(!has_it(&ann));

    let own = world
        .command(&["unlock", "writer", "--subject", "ann"])
        .env("USER", "ann")
        .output()
        .unwrap();
    assert!(!own.status.success() && !has_it(&ann));
    assert_contains(
        world.haft(&["unlock", "poster", "--subject", "ann"]).exits(2).stderr,
        "has all its grants",
    );
}

#[test]
fn a_client_is_told_when_its_tool_is_unlocked() {
    let world = World::with_rogue("tools.writer.hidden = true");
    let mut client = world.serve(&[]);
    client.call("writer", write("a", "")).fails("not_found");
    world.haft(&["unlock", "rogue.writer", "--subject", "local"]).exits(0);
    eventually("it is announced", || {
        client.tools();
        client.inbox.iter().any(|message| message["method"] == "notifications/tools/list_changed")
    });
    client.call("writer", write("a", "")).ok();
}

#[test]
fn check_warns_of_a_role_that_could_be_talked_into_a_leak() {
    let world = World::with_config(
        r#"
        [auth]
        [plugins.files]
        source = "builtin:files"
        grants.workspace = { dir = "project" }
        [plugins.fetch]
        source = "builtin:fetch"
        grants.web = { http = "*" }
        [plugins.docs]
        source = "builtin:fetch"
        grants.web = { http = "https://docs.test" }
        [roles]
        open = { tools = ["files.*", "fetch.*"], flow = false }
        guarded.tools = ["files.*", "fetch.*"]
        held = { tools = ["files.*", "fetch.*"], approval = ["fetch.*"], rate = "60/m" }
        fixed = { tools = ["files.*", "docs.*"], arguments."files.read_multiple_files".path.under = ["a"] }
        public.tools = ["fetch.*"]
        "#,
    );
    let report = world.haft(&["check", "--json"]).exits(0).json();
    let warnings = report["warnings"].as_array().unwrap();
    assert_eq!(warnings.len(), 2, "{warnings:?}");
    assert_contains(
        warnings[0].as_str().unwrap(),
        "`files.read_multiple_files` has no such argument",
    );
    assert_contains(
        warnings[1].as_str().unwrap(),
        "the role `open` has `flow = false`, and can read private data",
    );
    let shown = world.haft(&["check", "--role", "held"]).stdout;
    assert!(shown.contains("needs approval") && shown.contains("60 calls in 1m"), "{shown}");

    world.write(
        "haft.toml",
        world.read("haft.toml").replace("approval = [\"fetch", "approval = [\"fecth"),
    );
    assert_contains(world.haft(&["check"]).exits(1).stdout, "guards nothing");
}

#[test]
fn the_example_s_roles_can_do_what_its_comments_say() {
    let world = World::new();
    let example = std::fs::read_to_string(in_repository("docs/examples/team/haft.toml")).unwrap();
    world
        .write(
            "haft.toml",
            example
                .replace("\nstate =", "\n# ")
                .replace("/srv/project", "project")
                .replace("/etc/haft/", ""),
        )
        .write("metrics-token", "Metrics-0123456789");
    world.run("git", &["init", "--quiet"]);
    assert_eq!(world.haft(&["check", "--json"]).exits(0).json()["warnings"], json!([]));
    let service = Service::start(&world);
    let [planner, executor, reviewer] =
        ["planner", "executor", "reviewer"].map(|role| service.agent(&token(&world, role, role)));
    let write = |agent: &super::Agent, path: &str| {
        agent.call("files_write_file", json!({ "path": path, "content": "" })).code().to_owned()
    };
    assert_eq!(
        [
            write(&planner, "plans/a.md"),
            write(&planner, "a.rs"),
            write(&executor, "a.rs"),
            write(&reviewer, "a.rs")
        ],
        ["ok", "denied", "ok", "denied"]
    );
    executor.call("git_add", json!({ "files": ["a.rs"] })).ok();
    executor.call("git_commit", json!({ "message": "Add a" })).fails("approval_required");
}

#[test]
fn a_guard_that_names_no_tool_stops_the_start() {
    let world = World::with_rogue("[roles.held]\ntools = ['*']\napproval = ['rogue.wirter']");
    assert_contains(world.haft(&["serve", "--role", "held"]).exits(2).stderr, "guards nothing");
}
