//! `haft tools`

use haft_dispatch::Tool;
use haft_types::{Caller, text};

use crate::{config::Config, failure::Result, host, print};

pub async fn run(config: &Config, caller: &Caller, json: bool) -> Result {
    let registry = host::load_registry(config, None).await?;
    host::warn_of_plugins(&registry);
    let tools = registry.listed_for(caller);
    if json {
        print::json(&tools.map(haft_mcp::to_mcp_tool).collect::<Vec<_>>());
    } else {
        print::table(
            "",
            tools.map(|tool| {
                [tool.name.clone(), effects(tool).into(), first_sentence(&tool.description)]
            }),
        );
        let unlisted = registry.tools_for(caller).count() - registry.listed_for(caller).count();
        if unlisted > 0 {
            let tools = print::count(unlisted, "more tool");
            print::line(format!("\nThe role may also call {tools}, which `haft check` names."));
        }
    }
    Ok(())
}

fn effects(tool: &Tool) -> &'static str {
    match (tool.effects.writes, tool.effects.reaches_outside) {
        (false, false) => "reads",
        (false, true) => "reads, outside",
        (true, false) => "writes",
        (true, true) => "writes, outside",
    }
}

fn first_sentence(description: &str) -> String {
    let line = description.lines().next().unwrap_or_default();
    text::clip(line.find(". ").map_or(line, |end| &line[..=end]), 100).into_owned()
}
