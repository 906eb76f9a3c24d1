//! Ask a model at any OpenAI-compatible endpoint, for text or for JSON that fits a schema.

mod claims;
mod dialect;
mod endpoint;
mod schema;

use std::collections::BTreeMap;

use dialect::{Dialect, Format};
use endpoint::{Endpoint, Tokens};
use haft_sdk::{Error, Read, Result, Settings, Slot, fit, http::Http, tool};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

haft_sdk::plugin! {
    name: "model",
    slots: [Slot::new("api", "The endpoint's base URL, with read_posts = [\"/chat/completions\"].")],
    tools: [ask],
}

#[derive(Deserialize, JsonSchema)]
struct Options {
    /// The model for each name, such as strong and cheap.
    tiers: BTreeMap<String, String>,
    /// How often to ask again after an invalid reply, and apart from that after a 429 or a 5xx. Default 2.
    #[schemars(range(max = 5))]
    retries: Option<u32>,
    /// What the endpoint takes as `response_format`. Default: the first that it doesn't refuse.
    format: Option<Format>,
    /// More fields for each request, such as temperature.
    #[serde(default)]
    request: Map<String, Value>,
}

#[derive(Deserialize, JsonSchema)]
struct Ask {
    /// One of the operator's tiers, usually "strong" or "cheap".
    tier: String,
    /// What the model is to do.
    instructions: String,
    /// What it is to work on.
    input: String,
    /// A JSON Schema for the reply. Without it, the reply is text.
    schema: Option<Map<String, Value>>,
    /// Whether the reply also has `claims`, each citing steps in `input`, which is then JSON: {"evidence": [{"step": NAME, "summary": TEXT}]}. Default false.
    #[serde(default)]
    claims: bool,
    /// Whether to succeed with a `problem` if no reply fits, so that `exchange` can be kept. Default false.
    #[serde(default)]
    keep_invalid: bool,
}

/// What the model is asked.
struct Question {
    instructions: String,
    input: String,
    schema: Option<Value>,
}

#[derive(Serialize, JsonSchema)]
struct Answer {
    summary: String,
    reply: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(with = "String")]
    problem: Option<String>,
    model: String,
    /// Over all attempts, as the endpoint counted them.
    tokens: Tokens,
    /// Every prompt and reply, in order.
    exchange: Vec<Value>,
}

/// Ask another model, for a second opinion or to have text sorted or summed up. With `schema`, the
/// reply is JSON that fits it. The input leaves this machine if the operator's endpoint is
/// elsewhere.
#[tool]
fn ask(api: Http<Read>, settings: Settings<Options>, args: Ask) -> Result<Answer> {
    let model = settings.tiers.get(&args.tier).ok_or_else(|| {
        let known = settings.tiers.keys().cloned().collect::<Vec<_>>().join(", ");
        Error::invalid_arguments(format!(
            "there is no tier `{}`. The operator's tiers are: {known}.",
            fit::clip(&args.tier, 60)
        ))
    })?;
    let mut request = Value::from(settings.request.clone());
    let question = Question {
        instructions: args.instructions,
        input: args.input,
        schema: args.schema.map(Value::from),
    };
    let Question { mut instructions, input, schema } =
        if args.claims { claims::ask_for(question)? } else { question };
    if let Some(schema) = &schema {
        schema::check_supported(schema).map_err(Error::invalid_arguments)?;
        instructions +=
            &format!("\n\nReply with JSON alone. It must fit this JSON Schema: {schema}");
    }
    let retries = settings.retries.unwrap_or(2);
    let mut endpoint = Endpoint::new(api, retries, Dialect::new(settings.format, schema.clone()));
    let mut outcome = Err(String::new());
    let mut exchange = vec![
        json!({ "role": "system", "content": instructions }),
        json!({ "role": "user", "content": input }),
    ];
    for attempt in 0..=retries {
        if let (Err(why), 1..) = (&outcome, attempt) {
            exchange.push(json!({ "role": "user", "content": format!("That reply can't be used: {why}. Reply again, and correct that.") }));
        }
        request["model"] = model.as_str().into();
        request["messages"] = exchange.clone().into();
        let (text, is_cut) = endpoint.complete(&request)?;
        // Moonshot refuses a conversation that has an empty message.
        let said = if text.trim().is_empty() { "(no reply)" } else { &text };
        exchange.push(json!({ "role": "assistant", "content": said }));
        outcome = if is_cut {
            Err("it was cut off, so it must be shorter".into())
        } else {
            read(&text, schema.as_ref())
        };
        if outcome.is_ok() {
            break;
        }
    }
    if let (Ok(reply), true) = (&mut outcome, args.claims) {
        claims::drop_repeated_citations(reply);
    }
    let attempts = fit::count(exchange.len() / 2, "attempt", "attempts");
    let tokens = endpoint.tokens;
    let problem = outcome
        .as_ref()
        .err()
        .map(|why| format!("the model gave no valid reply in {attempts}. In the last, {why}."));
    if let (Some(problem), false) = (&problem, args.keep_invalid) {
        return Err(Error::failed(format!("{problem} Try a simpler schema, or another tier.")));
    }
    let summary = problem.clone().unwrap_or_else(|| {
        let used = tokens.prompt + tokens.completion;
        format!("{model} replied in {attempts}, for {used} tokens.{}", endpoint.dialect.advice())
    });
    Ok(Answer {
        summary,
        reply: outcome.unwrap_or_default(),
        problem,
        model: model.clone(),
        tokens,
        exchange,
    })
}

/// Models wrap their JSON in a fence, or think aloud before it.
fn read(text: &str, schema: Option<&Value>) -> Result<Value, String> {
    let text = text
        .trim()
        .strip_prefix("<think>")
        .and_then(|rest| Some(rest.split_once("</think>")?.1))
        .unwrap_or(text)
        .trim();
    let Some(schema) = schema else {
        return if text.is_empty() { Err("it is empty".into()) } else { Ok(text.into()) };
    };
    let bare = text
        .strip_prefix("```")
        .and_then(|rest| rest.strip_suffix("```"))
        .map_or(text, |inner| inner.trim_start_matches("json"));
    let reply = serde_json::from_str(bare).map_err(|error| format!("it is not JSON ({error})"))?;
    schema::validate(schema, &reply, "reply").map(|()| reply)
}
