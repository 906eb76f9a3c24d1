//! A typed tool for each command in the grant.

use haft_sdk::{
    Family, Member, Result, Task,
    container::{Container, Description, Run},
};
use serde_json::{Value, json};

use crate::outcome::{self, Outcome};

pub struct Commands;

impl Family for Commands {
    const SLOT: &'static str = "box";

    type Handle = Container<Run>;
    type Grant = Description;
    type Output = Outcome;

    fn members(grant: Description) -> Vec<Member> {
        let members = grant.commands.into_iter().map(|command| {
            let mut input_schema = command.parameters;
            input_schema["properties"]["container"] = json!({ "type": ["string", "null"], "description": "From `start`. Default: a new one." });
            let description = format!(
                "{}\n\nRuns in a container, in {}, for up to {}, and {} change the project.",
                command.description.trim(),
                grant.workdir,
                command.timeout,
                if command.writable { "can" } else { "can't" },
            );
            Member { item: command.name, description, input_schema }
        });
        members.collect()
    }

    fn task() -> Option<Task> {
        Some(outcome::task())
    }

    fn call(container: Container<Run>, command: &str, mut arguments: Value) -> Result<Outcome> {
        let started = arguments.as_object_mut().and_then(|arguments| arguments.remove("container"));
        container
            .run(
                command,
                &arguments,
                started.as_ref().and_then(Value::as_str).filter(|id| !id.is_empty()),
            )
            .map(Outcome::from)
    }
}
