//! Puts a script's failure into words: the line, what went wrong there, and what to do.

use boa_engine::{Context, JsError, JsString, JsValue, error::EngineError};
use haft_sdk::{Error, fit};

use super::{calls, console, engine::MAX_RECURSION, json, line, markers, repairs::Refusal};

const MESSAGE_CHARS: usize = 1200;
const LOG_CHARS: usize = 800;

/// Globals of browsers and of Node.js that a model may reach for.
const ABSENT: [&str; 15] = [
    "fetch",
    "require",
    "process",
    "fs",
    "Buffer",
    "window",
    "document",
    "Intl",
    "URL",
    "TextEncoder",
    "TextDecoder",
    "setInterval",
    "atob",
    "btoa",
    "structuredClone",
];

pub(super) enum Failure {
    Syntax(JsError),
    Refused(Refusal),
    Thrown(JsError),
    /// What the script returned can't be written as JSON.
    Result(JsError),
    /// It waits for a promise that nothing can settle.
    Stalled,
    /// It has only a timer to wait for, which is due after its time is up.
    LateTimer,
}

impl From<JsError> for Failure {
    fn from(error: JsError) -> Self {
        Self::Thrown(error)
    }
}

impl Failure {
    pub(super) fn explain(self, code: &str, engine: &mut Context) -> Error {
        let mut error = match self {
            Self::Syntax(error) => return syntax(&error, code),
            Self::Refused(Refusal { line, why }) => {
                let place = line::heading(code, Some(line));
                return Error::invalid_arguments(format!(
                    "{place}SyntaxError: {why}. Nothing ran."
                ));
            }
            Self::LateTimer => Error::timeout(
                "the script has a timer that is due after its time limit. Wait less, or use \
                 `clearTimeout` once a timer isn't needed.",
            ),
            Self::Thrown(error) => thrown(error, code, engine),
            Self::Result(error) => Error::failed(format!(
                "the script's result can't be returned: {}",
                sentence(&describe(error, engine))
            )),
            // After an `await`, the engine ends a function that recurses too deeply without a word.
            Self::Stalled => Error::failed(format!(
                "the script can't go on. Its functions call each other more than {MAX_RECURSION} \
                 deep, or it waits for an import or a promise that will never settle."
            )),
        };
        if let Some(approvals) = calls::approvals(&error.message) {
            error.message += &format!(" {approvals}");
        }
        let logged = console::take().join("\n");
        if !logged.is_empty() {
            let last = fit::end(&logged, LOG_CHARS);
            let cut = if last.len() < logged.len() { "…" } else { "" };
            error.message += &format!("\nIt logged:\n{cut}{last}\n");
        }
        error
    }
}

fn syntax(error: &JsError, code: &str) -> Error {
    let said = error.as_native().map_or_else(|| error.to_string(), |it| it.message().into());
    let last = line::all(code).count() as u32;
    let split = said.rsplit_once(" at line ");
    let number = split.and_then(|(_, place)| place.split(',').next()?.parse().ok());
    let what = split.map_or(&*said, |(what, _)| what);
    let is_open = what.contains("abrupt end") || number.is_some_and(|number| number > last);
    let message = match is_open {
        true => format!(
            "{}SyntaxError: the code ends too early. Close each bracket, string and comment.",
            line::heading(code, Some(last))
        ),
        false => {
            let number = number.or_else(|| line::of_syntax_error(code, &said));
            format!("{}SyntaxError: {}", line::heading(code, number), sentence(what))
        }
    };
    Error::invalid_arguments(format!(
        "{message} Nothing ran. Send plain JavaScript, with no types or imports."
    ))
}

fn thrown(error: JsError, code: &str, engine: &mut Context) -> Error {
    let trace = error.to_string();
    let value = error.as_opaque().cloned().unwrap_or_default();
    let text = |name, engine: &mut Context| {
        Some(field(&value, name, engine)?.as_string()?.to_std_string_lossy())
    };
    if let Some(tool) = text("tool", engine)
        && let Some(kind) = text("code", engine)
    {
        let number = field(&value, "line", engine).and_then(|line| line.as_i32());
        let place = line::heading(code, number.map(|number| number as u32));
        let said = sentence(&text("message", engine).unwrap_or_default());
        return Error { code: kind, message: format!("{place}{tool}: {said}") };
    }
    let has_frames = trace.contains("\n    at ");
    let number = if has_frames { line::in_trace(&trace) } else { markers::last_throw() };
    let said = describe(error, engine);
    Error::failed(format!("{}{}{}", line::heading(code, number), sentence(&said), advice(&said)))
}

fn field(value: &JsValue, name: &str, engine: &mut Context) -> Option<JsValue> {
    value.as_object()?.get(JsString::from(name), engine).ok()
}

fn describe(error: JsError, engine: &mut Context) -> String {
    if let Some(EngineError::RuntimeLimit(_)) = error.as_engine() {
        return format!("RangeError: functions call each other more than {MAX_RECURSION} deep");
    }
    match error.into_opaque(engine) {
        Ok(value) if value.is_object() => json::for_reading(&value, engine),
        Ok(value) => format!("the script threw {}", value.display()),
        Err(error) => error.to_string().lines().next().unwrap_or_default().into(),
    }
}

fn advice(said: &str) -> &'static str {
    let name = said.strip_prefix("ReferenceError: ");
    match name.and_then(|rest| rest.strip_suffix(" is not defined")) {
        Some(name) if ABSENT.contains(&name) => " A script has only the language and `tools`.",
        Some(name) if calls::callable().contains(name) => " Write `tools.` before a tool's name.",
        Some(name) if calls::callable().iter().any(|tool| tool.contains(&format!("-{name}"))) => {
            " Call a tool whose name has a hyphen as tools[\"NAME\"]."
        }
        _ if said.contains("'null' or 'undefined' to object") => {
            " Check the field's name, and that each call has its `await`."
        }
        _ if said.ends_with("not a callable function") => {
            " Check its name, and that each call has its `await`. A tool is tools.PLUGIN_tool."
        }
        _ => "",
    }
}

fn sentence(text: &str) -> String {
    let text = fit::clip(text.trim(), MESSAGE_CHARS);
    if text.ends_with(['.', '?', '!', '…', '。']) { text } else { text + "." }
}
