//! One tool that behaves and two that don't, for `haft demo` and for trying out limits.

use std::hint::black_box;

use haft_sdk::{Result, tool};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

haft_sdk::plugin! {
    name: "demo",
    tools: [echo, endless_loop, memory_hog],
}

#[derive(Deserialize, Serialize, JsonSchema)]
struct Echo {
    /// Any text.
    text: String,
}

/// Return the text unchanged, to see that calls get through.
#[tool]
fn echo(args: Echo) -> Result<Echo> {
    Ok(args)
}

/// Loop for ever, to see the fuel limit stop a tool. It never returns a result.
#[tool(fuel = 2_000_000_000)]
fn endless_loop() -> Result<()> {
    loop {
        black_box(());
    }
}

/// Allocate without end, to see the memory limit stop a tool. It never returns a result.
#[tool(memory = "64MiB")]
fn memory_hog() -> Result<()> {
    loop {
        black_box(vec![1_u8; 1 << 20].leak());
    }
}
