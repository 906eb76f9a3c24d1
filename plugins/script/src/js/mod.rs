//! Runs one script to its end.
//!
//! A call in the script only joins a queue. When the script can go no further, the loop here starts
//! what is queued, waits for a call to end or a timer to fall due, and lets the script go on.

mod calls;
mod console;
mod engine;
mod failure;
mod json;
mod line;
mod markers;
mod repairs;
mod source;
mod standard;
mod timers;
mod tools_object;

use boa_engine::{
    Context, JsError, JsResult, JsValue, Source, builtins::promise::PromiseState,
    object::builtins::JsPromise,
};
use haft_sdk::{
    Result, context,
    toolbox::{Call, Toolbox},
};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use self::failure::Failure;

/// It is on the first line, so that lines keep their numbers. It declares [`markers::ANY`], and its
/// own statement is where the engine puts an error that has no position.
const OPENING: &str = "(async function (__haft_at) { 0;";
const CLOSING: &str = "\n})()";

#[derive(Serialize, JsonSchema)]
pub struct Finished {
    #[serde(skip_serializing_if = "Option::is_none")]
    value: Option<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    logs: Vec<String>,
    /// What the caller should know besides, such as a call that waits for an approval.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    notes: Vec<String>,
}

pub fn run(toolbox: Toolbox<Call>, code: &str) -> Result<Finished> {
    let code = &tidy(code);
    calls::use_toolbox(toolbox);
    // The sandbox is thrown away afterwards, which is quicker than freeing each object.
    let engine = Box::leak(Box::new(engine::new()?));
    let source = [OPENING, code, CLOSING].concat();
    match finish(source, engine) {
        Ok(value) => {
            let logs = console::take();
            let mut notes = calls::notes()?;
            for caveat in calls::caveats().into_iter().chain(standard::dates::caveat()) {
                context::caveat(&caveat);
                notes.push(caveat);
            }
            if value.is_none() && logs.is_empty() {
                notes.push(
                    "Its value is undefined. Use `return`, and check the fields' names.".into(),
                );
            }
            Ok(Finished { value, logs, notes })
        }
        Err(failure) => {
            calls::wind_down()?;
            Err(failure.explain(code, engine))
        }
    }
}

/// Takes a Markdown fence away, and gives each line one kind of ending, as the language does in a template.
fn tidy(code: &str) -> String {
    let code = code.replace("\r\n", "\n").replace('\r', "\n");
    let fenced = code.trim().strip_prefix("```").and_then(|rest| rest.strip_suffix("```"));
    match fenced.and_then(|inside| inside.split_once('\n')) {
        Some((_language, body)) => format!("\n{body}"),
        None => code,
    }
}

/// Gives what the script returned, as JSON.
fn finish(source: String, engine: &mut Context) -> Result<Option<Value>, Failure> {
    let source = repairs::apply_to(source).map_err(Failure::Refused)?;
    let source = markers::add_to(&source).unwrap_or(source);
    let script = boa_engine::Script::parse(Source::from_bytes(&source), None, engine);
    let started = script.map_err(Failure::Syntax)?.evaluate(engine)?;
    let body = JsPromise::resolve(started, engine)?;
    let returned = drive(&body, engine)?;
    json::of_result(&returned, engine).map_err(Failure::Result)
}

/// Runs until the body has returned, and so have the calls and timers that it didn't wait for.
fn drive(body: &JsPromise, engine: &mut Context) -> Result<JsValue, Failure> {
    loop {
        engine.run_jobs()?;
        let returned = match body.state() {
            PromiseState::Rejected(reason) => return Err(JsError::from_opaque(reason).into()),
            PromiseState::Fulfilled(value) => Some(value),
            PromiseState::Pending => None,
        };
        if calls::are_pending() {
            if returned.is_some() {
                calls::note_unawaited();
            }
            step(engine)?;
        } else if let Some(wait) = timers::next_wait() {
            if wait >= context::time_left() {
                return Err(Failure::LateTimer);
            }
            std::thread::sleep(wait);
            timers::fire_due(engine)?;
        } else if let Some(error) = engine::unhandled_rejection() {
            return Err(error.into());
        } else {
            return returned.ok_or(Failure::Stalled);
        }
    }
}

fn step(engine: &mut Context) -> JsResult<()> {
    calls::advance(timers::next_wait(), engine)?;
    timers::fire_due(engine)
}
