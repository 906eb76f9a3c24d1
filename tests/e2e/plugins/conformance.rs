//! The official MCP conformance suite.

use std::process::Command;

use super::CONFORMANCE;
use crate::{
    http::Server,
    support::{Ran, World, in_repository},
};

/// `tasks` is how many scenarios of that extension the suite has. It runs them, but doesn't require them.
fn passes(revision: &str, scenarios: usize, tasks: usize) {
    let world = World::with_config(CONFORMANCE);
    let server = Server::start(&world, &[]);
    let modules = in_repository("tests/conformance/node_modules");
    let mut suite = Command::new(modules.join(".bin/node"));
    suite.arg(modules.join(".bin/conformance")).current_dir(&world.root).env("NO_COLOR", "1");
    suite.args([
        "server",
        "--url",
        &format!("http://{}/mcp", server.address),
        "--requirements",
        revision,
    ]);
    let said = Ran::from(suite.output().expect("`./x setup` installs the suite")).exits(0).stdout;

    let listed = std::fs::read_to_string(
        modules.join(format!("@modelcontextprotocol/conformance/requirements/{revision}.yaml")),
    )
    .unwrap();
    let required = listed
        .lines()
        .skip_while(|line| *line != "server:")
        .skip(1)
        .map_while(|line| line.strip_prefix("  - "));
    let has_passed = |name: &&str| {
        said.lines()
            .any(|line| line.starts_with(&format!("✓ {name}: ")) && line.ends_with(" 0 failed"))
    };
    assert_eq!(required.filter(has_passed).count(), scenarios, "{said}");
    let optional = listed.lines().filter_map(|line| line.strip_prefix("  - scenario: "));
    let of_tasks = optional.filter(|name| name.starts_with("tasks-"));
    assert_eq!(of_tasks.filter(has_passed).count(), tasks, "{said}");
}

#[test]
fn all_37_scenarios_of_2026_07_28_and_the_10_of_tasks_pass() {
    passes("2026-07-28", 37, 10);
}

#[test]
fn all_30_scenarios_of_2025_11_25_pass() {
    passes("2025-11-25", 30, 0);
}
