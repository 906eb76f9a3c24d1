//! `setTimeout` and `clearTimeout`, for a script that polls or gives a call only so long.

use std::{
    cell::RefCell,
    collections::BTreeMap,
    time::{Duration, Instant},
};

use boa_engine::{
    Context, JsArgs, JsNativeError, JsObject, JsResult, JsValue, NativeFunction, js_string,
};

#[derive(Default)]
struct Timers {
    /// Each callback with its arguments, by when it is due and then by its number.
    waiting: BTreeMap<(Instant, u32), (JsObject, Vec<JsValue>)>,
    due_at: Vec<Instant>,
}

thread_local! {
    static TIMERS: RefCell<Timers> = RefCell::default();
}

pub(super) fn install(engine: &mut Context) -> JsResult<()> {
    let setter = NativeFunction::from_fn_ptr(set);
    engine.register_global_builtin_callable(js_string!("setTimeout"), 2, setter)?;
    let clearer = NativeFunction::from_fn_ptr(clear);
    engine.register_global_builtin_callable(js_string!("clearTimeout"), 1, clearer)
}

/// How long until a timer is due, if there is any.
pub(super) fn next_wait() -> Option<Duration> {
    let due = TIMERS.with_borrow(|timers| timers.waiting.keys().next().map(|(due, _)| *due))?;
    Some(due.saturating_duration_since(Instant::now()))
}

/// Runs the first timer, if it is due. Promises' callbacks come before the next one.
pub(super) fn fire_due(engine: &mut Context) -> JsResult<()> {
    if next_wait() == Some(Duration::ZERO)
        && let Some((_, (callback, arguments))) =
            TIMERS.with_borrow_mut(|timers| timers.waiting.pop_first())
    {
        callback.call(&JsValue::undefined(), &arguments, engine)?;
    }
    Ok(())
}

fn set(_: &JsValue, arguments: &[JsValue], engine: &mut Context) -> JsResult<JsValue> {
    let Some(callback) = arguments.get_or_undefined(0).as_callable() else {
        return Err(JsNativeError::typ().with_message("setTimeout takes a function").into());
    };
    let milliseconds = arguments.get_or_undefined(1).to_number(engine)? as u32;
    let due = Instant::now() + Duration::from_millis(milliseconds.into());
    let rest = arguments.get(2..).unwrap_or_default().to_vec();
    TIMERS.with_borrow_mut(|timers| {
        timers.due_at.push(due);
        let number = timers.due_at.len() as u32;
        timers.waiting.insert((due, number), (callback, rest));
        Ok(number.into())
    })
}

fn clear(_: &JsValue, arguments: &[JsValue], engine: &mut Context) -> JsResult<JsValue> {
    let number = arguments.get_or_undefined(0).to_u32(engine)?;
    TIMERS.with_borrow_mut(|timers| {
        if let Some(due) = timers.due_at.get((number as usize).wrapping_sub(1)) {
            timers.waiting.remove(&(*due, number));
        }
    });
    Ok(JsValue::undefined())
}
