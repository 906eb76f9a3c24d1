//! One request, with the server's questions on the way.

use haft_sdk::bindings::haft::plugin::{
    client::Client,
    context,
    server::{Outcome, Reply, Server},
    types::Error,
};
use serde_json::Value;

use crate::{CLIENT, QUESTIONS, Result, SERVER, error, parse};

/// Of questions that don't end the call, as when they are all refused.
const MAX_ROUNDS: usize = 16;

pub struct Answer {
    pub result: Value,
    /// The host's sentences, such as which hosts were refused.
    pub notes: Vec<String>,
}

pub fn request(item: &str, params: &str) -> Result<Answer> {
    let server = Server::open(SERVER)?;
    let mut reply = server.request(item, params).inspect_err(announce)?;
    let mut all_notes = Vec::new();
    for _ in 0..MAX_ROUNDS {
        let Reply { outcome, notes } = reply;
        all_notes.extend(notes);
        reply = match outcome {
            Outcome::Done(result) => {
                return Ok(Answer { result: parse(&result)?, notes: all_notes });
            }
            Outcome::Error(failure) => return Err(protocol_error(&parse(&failure)?, &all_notes)),
            Outcome::Questions(questions) => server.answer(&ask(&questions)?)?,
        };
    }
    Err(error("failed", format!("the server still had questions after {MAX_ROUNDS} rounds.")))
}

/// A denial may mean that the host has just found a change, and has withheld something.
fn announce(failure: &Error) {
    if failure.code == "denied" {
        context::changed("tools");
        context::changed("prompts");
    }
}

/// The client's answers. It is asked nothing unless it can be asked all.
fn ask(questions: &str) -> Result<String> {
    let rights = |question: &Value| {
        // A link to open is more than a form, and more than the right gives.
        let is_link = question["params"]["mode"] == "url";
        let known = QUESTIONS.iter().find(|[_, method]| question["method"] == *method && !is_link);
        known.map(|[right, _]| right.to_string())
    };
    let parsed = parse(questions)?;
    let rights: Option<Vec<_>> =
        parsed.as_object().and_then(|all| all.values().map(rights).collect());
    if let Some(rights) =
        rights.filter(|rights| !rights.is_empty() && context::holds(CLIENT, rights))
    {
        let client = Client::open(CLIENT)?;
        if rights.iter().all(|right| client.can(right))
            && let Ok(answers) = client.ask(questions)
        {
            return Ok(answers);
        }
    }
    Ok("{}".into())
}

fn protocol_error(failure: &Value, notes: &[String]) -> Error {
    let code = match failure["code"].as_i64() {
        Some(-32602) => "invalid_arguments",
        Some(-32601 | -32002) => "not_found",
        _ => "failed",
    };
    server_error(code, failure["message"].as_str().unwrap_or_default(), notes)
}

/// The host's notes come first, as a long message is cut at its end.
pub fn server_error(code: &str, said: &str, notes: &[String]) -> Error {
    let said = if said.trim().is_empty() { "the server gave no reason." } else { said };
    match notes {
        [] => error(code, said),
        notes => error(code, format!("{} The server said: {said}", notes.join(" "))),
    }
}

/// A server that can't complete has no suggestions.
pub fn complete(item: &str, params: &str) -> Result<Vec<String>> {
    let server = Server::open(SERVER)?;
    let Outcome::Done(result) = server.complete(item, params)?.outcome else {
        return Ok(Vec::new());
    };
    let result = parse(&result)?;
    let values = result["completion"]["values"].as_array().into_iter().flatten();
    Ok(values.filter_map(|value| value.as_str().map(String::from)).collect())
}
