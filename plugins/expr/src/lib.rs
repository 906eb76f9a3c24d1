//! CEL expressions over JSON. It holds no handle, so an expression can only compute.

use std::{collections::HashMap, sync::Arc};

use cel::{Context, Env, Program, extensions, objects::Key};
use haft_sdk::{Error, Result, fit, tool};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

haft_sdk::plugin! {
    name: "expr",
    slots: [],
    tools: [eval, check],
}

const MAX_CHARS: usize = 20_000;

fn environment() -> Result<Env> {
    let mut env = Env::stdlib().with_optional_support(true);
    for extension in [extensions::strings, extensions::lists, extensions::math] {
        env.add_extension(extension)?;
    }
    Ok(env)
}

fn compile(env: &Env, expression: &str) -> Result<Program, String> {
    if expression.chars().count() > MAX_CHARS {
        return Err(format!("it has more than {MAX_CHARS} characters. Split it into steps"));
    }
    env.compile(expression).map_err(|errors| {
        let text = errors.to_string();
        format!(
            "it is not valid CEL: {}",
            fit::clip(
                text.lines().next().unwrap_or_default().trim_start_matches("ERROR: <input>:"),
                300
            )
        )
    })
}

fn to_cel(value: Value) -> cel::Value {
    match value {
        Value::Null => cel::Value::Null,
        Value::Bool(flag) => flag.into(),
        Value::Number(number) => {
            number.as_i64().map_or_else(|| number.as_f64().unwrap_or_default().into(), Into::into)
        }
        Value::String(text) => text.into(),
        Value::Array(items) => items.into_iter().map(to_cel).collect::<Vec<_>>().into(),
        Value::Object(fields) => fields
            .into_iter()
            .map(|(key, field)| (key, to_cel(field)))
            .collect::<HashMap<_, _>>()
            .into(),
    }
}

fn to_json(value: &cel::Value) -> Result<Value> {
    Ok(match value {
        cel::Value::Null => Value::Null,
        cel::Value::Bool(flag) => (*flag).into(),
        cel::Value::Int(number) => (*number).into(),
        cel::Value::UInt(number) => (*number).into(),
        cel::Value::Float(number) if number.is_finite() => (*number).into(),
        cel::Value::String(text) => text.as_str().into(),
        cel::Value::List(items) => items.iter().map(to_json).collect::<Result<_>>()?,
        cel::Value::Map(fields) => {
            let each = fields.map.iter().map(|(key, field)| match key {
                Key::String(key) => Ok((key.to_string(), to_json(field)?)),
                _ => Err(Error::invalid_arguments(
                    "the expression gives a map whose keys aren't text. Use string().",
                )),
            });
            // CEL's maps have no order, and the same input must give the same JSON.
            let mut fields = each.collect::<Result<Map<_, _>>>()?;
            fields.sort_keys();
            fields.into()
        }
        _ => {
            return Err(Error::invalid_arguments(
                "the expression gives what JSON can't hold, as after a division by zero. Guard \
                 against that.",
            ));
        }
    })
}

#[derive(Deserialize, JsonSchema)]
struct Eval {
    /// CEL, with its optional values and its strings, lists and math extensions.
    #[schemars(length(min = 1, max = MAX_CHARS))]
    expression: String,
    /// Each name that the expression uses, with its value.
    #[serde(default)]
    variables: Map<String, Value>,
}

#[derive(Serialize, JsonSchema)]
struct Evaluated {
    summary: String,
    value: Value,
}

/// Compute a CEL expression over JSON values: exact arithmetic, comparisons, and filtering or
/// reshaping lists. Whole numbers and decimals don't mix in arithmetic, so write double(n) * 0.5.
/// For example: rows.filter(r, r.value > 10).size()
#[tool(fuel = 2_000_000_000, timeout = "10s")]
fn eval(args: Eval) -> Result<Evaluated> {
    let env = environment()?;
    let program = compile(&env, &args.expression)
        .map_err(|why| Error::invalid_arguments(format!("{why}.")))?;
    let mut context = Context::with_env(Arc::new(env));
    args.variables
        .into_iter()
        .for_each(|(name, value)| context.add_variable_from_value(name, to_cel(value)));
    let value = to_json(&program.execute(&context).map_err(|error| {
        let hint = match error {
            cel::ExecutionError::NoSuchKey(_) => {
                "Check that name, or use has() if it may be missing"
            }
            cel::ExecutionError::UndeclaredReference(_) => "Check that name",
            _ => "If it mixes whole numbers and decimals, use double()",
        };
        Error::invalid_arguments(format!(
            "the expression failed: {}. {hint}.",
            fit::clip(&error.to_string(), 300)
        ))
    })?)?;
    Ok(Evaluated { summary: fit::clip(&value.to_string(), 100), value })
}

#[derive(Deserialize, JsonSchema)]
struct Check {
    #[schemars(length(max = 4000))]
    expressions: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
struct Mistake {
    index: usize,
    message: String,
}

#[derive(Serialize, JsonSchema)]
struct Checked {
    summary: String,
    mistakes: Vec<Mistake>,
}

/// Check the syntax of CEL expressions, and run none. Workflows do this before they start. To
/// compute one, use eval.
#[tool]
fn check(args: Check) -> Result<Checked> {
    let env = environment()?;
    let each = args.expressions.iter().enumerate();
    let mistakes: Vec<_> = each
        .filter_map(|(index, text)| Some(Mistake { index, message: compile(&env, text).err()? }))
        .take(20)
        .collect();
    Ok(Checked {
        summary: format!("{}.", fit::count(mistakes.len(), "mistake", "mistakes")),
        mistakes,
    })
}
