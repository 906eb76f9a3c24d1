//! `console.log` and its kin, which keep a bounded number of lines.

use std::cell::RefCell;

use boa_engine::{
    Context, JsResult, JsString, JsValue, NativeFunction, js_string, object::ObjectInitializer,
    property::Attribute,
};
use haft_sdk::fit;

use super::json;

const MAX_LINES: usize = 200;
const MAX_CHARS: usize = 8000;

#[derive(Default)]
struct Log {
    lines: Vec<String>,
    chars: usize,
    dropped: usize,
}

thread_local! {
    static LOG: RefCell<Log> = RefCell::default();
}

pub(super) fn install(engine: &mut Context) -> JsResult<()> {
    let mut console = ObjectInitializer::new(engine);
    for name in ["log", "info", "warn", "error", "debug", "table", "dir"] {
        console.function(NativeFunction::from_fn_ptr(log), JsString::from(name), 0);
    }
    let console = console.build();
    engine.register_global_property(js_string!("console"), console, Attribute::all())
}

/// The lines so far. The last one says how many more there were.
pub(super) fn take() -> Vec<String> {
    let Log { mut lines, dropped, .. } = LOG.take();
    if dropped > 0 {
        let more = fit::count(dropped, "more line", "more lines");
        lines.push(format!("[{more} left out. Return what you need instead of logging it.]"));
    }
    lines
}

fn log(_: &JsValue, arguments: &[JsValue], engine: &mut Context) -> JsResult<JsValue> {
    if LOG.with_borrow(|log| log.lines.len() == MAX_LINES || log.chars >= MAX_CHARS) {
        LOG.with_borrow_mut(|log| log.dropped += 1);
        return Ok(JsValue::undefined());
    }
    let words: Vec<_> = arguments.iter().map(|value| json::for_reading(value, engine)).collect();
    LOG.with_borrow_mut(|log| {
        let line = fit::clip(&words.join(" "), (MAX_CHARS - log.chars).max(100));
        log.chars += line.chars().count();
        log.lines.push(line);
    });
    Ok(JsValue::undefined())
}
