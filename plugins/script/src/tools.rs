//! The plugin's two tools.

use haft_sdk::{
    Result, Slot, Task, context, fit, tool,
    toolbox::{Call, Find, Toolbox},
};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    js::{self, Finished},
    search::{self, Entry},
    signature::{self, Schemas},
};

haft_sdk::plugin! {
    name: "script",
    slots: [Slot::new("tools", "The tools that a script may call, with its caller's own rights.")],
    tools: [run, find_tools],
}

const MAX_CODE_CHARS: usize = 1_000_000;

#[derive(Deserialize, JsonSchema)]
struct Run {
    /// The body of an async function. `return` the answer.
    #[schemars(length(min = 1, max = MAX_CODE_CHARS))]
    code: String,
}

/// Run JavaScript that calls your other tools, and get back only what it returns or logs. Use it
/// for a job of many calls or much data, or to call a tool that isn't listed. For one listed tool,
/// call that. `await tools.NAME({...})` gives the tool's whole result as an object, or as text if
/// it has no fields, or throws an error with its `code`. `Promise.all` runs calls side by side. There is no `fetch`, `require` or `Intl`.
#[tool(fuel = 200_000_000_000, task = Task::long())]
fn run(tools: Toolbox<Call>, args: Run) -> Result<Finished> {
    js::run(tools, &args.code)
}

#[derive(Deserialize, JsonSchema)]
struct FindTools {
    /// What you want to do, in English or Chinese, or a tool's name.
    #[schemars(length(min = 1, max = 500))]
    query: String,
    /// Default 5.
    #[schemars(range(min = 1, max = 20))]
    limit: Option<usize>,
}

/// Search all your tools, including those that aren't listed. Returns the best matches as
/// TypeScript signatures. Use it when no listed tool fits, or to see a result's fields before you
/// write a script.
#[tool]
fn find_tools(tools: Toolbox<Find>, args: FindTools) -> Result<String> {
    let all: Vec<Entry> = tools.available()?;
    let found = search::rank(&all, &args.query);
    let mut shown = String::new();
    for entry in found.into_iter().take(args.limit.unwrap_or(5)) {
        let schemas: Schemas = tools.schemas(&entry.name)?;
        let signature = signature::of(entry, &schemas);
        if !shown.is_empty() && fit::cost(&shown) + fit::cost(&signature) > context::result_budget()
        {
            break;
        }
        shown += &signature;
        shown += "\n\n";
    }
    if shown.is_empty() {
        return Ok(format!("No tool matches. Try other words. {}", search::overview(&all)));
    }
    Ok(shown.trim_end().into())
}
