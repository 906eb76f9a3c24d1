use haft_sdk::{Dir, Read, Result, Slot, tool};

haft_sdk::plugin! {
    name: "__NAME__",
    slots: [Slot::new("workspace", "The files to count.")],
    tools: [count_lines],
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct CountLines {
    /// The file to count.
    path: String,
}

#[derive(serde::Serialize, schemars::JsonSchema)]
struct LineCount {
    lines: usize,
}

/// Count the lines of a text file. Example: {"path": "README.md"}.
#[tool]
fn count_lines(workspace: Dir<Read>, args: CountLines) -> Result<LineCount> {
    let text = workspace.read_to_string(&args.path)?;
    Ok(LineCount { lines: text.lines().count() })
}
