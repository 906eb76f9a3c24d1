//! Holds a plan against the tools that its caller has, before anything runs.

use std::collections::HashMap;

use haft_dispatch::Tool;
use haft_types::text;
use serde_json::Value;

use crate::{Mistake, Plan, capability::KIND, definition::Step, reference::Reference};

/// By id. A tool that starts runs is never among them, or one run could start runs without end.
pub(crate) fn usable<'a>(tools: impl IntoIterator<Item = &'a Tool>) -> HashMap<&'a str, &'a Tool> {
    tools
        .into_iter()
        .filter(|tool| !tool.holds(KIND, "start"))
        .map(|tool| (&*tool.id, tool))
        .collect()
}

/// `tools` are those that the caller is offered.
pub fn problems<'a>(plan: &Plan, tools: impl IntoIterator<Item = &'a Tool>) -> Vec<Mistake> {
    let tools = usable(tools);
    let definition = &plan.definition;
    let mut outputs = HashMap::new();
    let mut check_field = |reference: &Reference| {
        let source = reference
            .step()
            .map(|name| &definition.steps[name])
            .filter(|step| step.tool.is_some() && step.fallback.is_none());
        let Some((step, tool)) =
            source.and_then(|step| Some((step, tools.get(&*definition.tool_of(step))?)))
        else {
            return Ok(());
        };
        let schema = outputs
            .entry(&tool.id)
            .or_insert_with(|| Value::from(tool.output_schema().unwrap_or_default()));
        let path = reference.path.iter().skip(if step.for_each.is_some() { 3 } else { 2 });
        if reference.optional {
            Ok(())
        } else {
            follow(schema, path).map_err(|why| format!("`{reference}` can't be there: {why}"))
        }
    };
    let mut mistakes = Vec::new();
    for ((name, step), node) in definition.steps.iter().zip(&plan.nodes) {
        let evaluator = step
            .condition()
            .map(|_| definition.evaluator())
            .filter(|id| !tools.contains_key(&**id));
        let checked = match (evaluator, tools.get(&*definition.tool_of(step))) {
            (Some(evaluator), _) => Err(lacking(&evaluator, &tools)),
            (None, Some(tool)) => check_arguments(step, tool),
            (None, None) if step.optional => Ok(()),
            (None, None) => Err(lacking(&definition.tool_of(step), &tools)),
        };
        let message =
            checked.and_then(|()| node.references.iter().try_for_each(&mut check_field)).err();
        mistakes.extend(message.map(|message| Mistake { step: Some(name.clone()), message }));
    }
    let mut references = Vec::new();
    let checked = crate::reference::in_template(&plan.result, &mut references)
        .and_then(|()| references.iter().try_for_each(check_field));
    mistakes.extend(
        checked.err().map(|why| Mistake { step: None, message: format!("in `result`, {why}") }),
    );
    mistakes
}

/// It says the same of a tool that is closed to the caller as of one that doesn't exist.
fn lacking(id: &str, tools: &HashMap<&str, &Tool>) -> String {
    let next = match (id.split_once('.'), text::nearest(id, tools.keys().copied())) {
        (Some((plugin @ ("expr" | "model"), _)), _) => {
            format!(
                "The config needs [plugins.{plugin}] with source = \"builtin:{plugin}\", and a \
                 role needs \"{plugin}.*\""
            )
        }
        (_, Some(near)) => format!("The nearest is `{near}`"),
        _ => "Check its plugin, its grants and the role".into(),
    };
    format!("the caller has no tool `{}` that this run can use. {next}", text::clip(id, 140))
}

fn check_arguments(step: &Step, tool: &Tool) -> Result<(), String> {
    if step.tool.is_none() {
        return Ok(());
    }
    let schema = tool.input_schema();
    let known =
        schema["properties"].as_object().into_iter().flatten().map(|(name, _)| name.as_str());
    let is_closed = schema.get("additionalProperties") == Some(&Value::Bool(false));
    if let Some(name) =
        step.args.keys().find(|name| is_closed && schema["properties"].get(name).is_none())
    {
        return Err(format!(
            "`{}` has no argument `{}`. {}",
            tool.id,
            text::clip(name, 80),
            text::suggest(name, known)
        ));
    }
    let mut required = schema
        .get("required")
        .and_then(Value::as_array)
        .into_iter()
        .flatten()
        .filter_map(Value::as_str);
    required
        .find(|name| !step.args.contains_key(*name))
        .map_or(Ok(()), |name| Err(format!("`{}` needs `{name}` in `args`", tool.id)))
}

/// As far as the schema says what there is.
fn follow<'a>(mut schema: &Value, path: impl Iterator<Item = &'a String>) -> Result<(), String> {
    for name in path {
        schema = match schema["properties"]
            .as_object()
            .filter(|fields| fields.keys().any(|name| name != "haft_cut"))
        {
            Some(fields) => fields.get(name).ok_or_else(|| {
                let known = fields.keys().map(String::as_str).filter(|name| *name != "haft_cut");
                format!("its tool's result has no `{name}`. {}", text::suggest(name, known))
            })?,
            None => &schema["items"],
        };
    }
    Ok(())
}
