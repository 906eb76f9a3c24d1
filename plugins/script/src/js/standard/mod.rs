//! Mends the built-in functions that would quietly answer otherwise than a browser or Node.js does.

pub(super) mod dates;
mod locales;
mod sorting;

use boa_engine::{
    Context, JsNativeError, JsObject, JsResult, JsString, JsSymbol, JsValue, NativeFunction,
    js_string,
    property::{PropertyDescriptor, PropertyKey},
};

pub(super) fn install(engine: &mut Context) -> JsResult<()> {
    dates::install(engine)?;
    locales::install(engine)?;
    sorting::install(engine)?;

    // As text, a promise would be written into a file as "[object Promise]".
    let promises = engine.intrinsics().constructors().promise().prototype();
    define(&promises, JsSymbol::to_primitive(), refusal(NOT_AWAITED), engine)?;
    define(&promises, js_string!("toJSON"), refusal(NOT_AWAITED), engine)?;

    let regexes = engine.intrinsics().constructors().regexp().constructor();
    let getter = refusal("RegExp.$1 and its kin aren't kept. Use the match's own groups");
    let getter = getter.to_js_function(engine.realm());
    for name in (1..=9).map(|group| format!("${group}")).chain(["lastMatch".into()]) {
        let property = PropertyDescriptor::builder().get(getter.clone());
        regexes.define_property_or_throw(JsString::from(name), property, engine)?;
    }
    Ok(())
}

const NOT_AWAITED: &str = "a value is still a promise. Use `await`, or `Promise.all`";

/// Gives an object a method, as the language's own are: not among its keys.
pub(super) fn define(
    owner: &JsObject,
    name: impl Into<PropertyKey>,
    method: NativeFunction,
    engine: &mut Context,
) -> JsResult<()> {
    let method = method.to_js_function(engine.realm());
    let property = PropertyDescriptor::builder().value(method).writable(true).configurable(true);
    owner.define_property_or_throw(name, property, engine).map(drop)
}

/// A function that throws.
pub(super) fn refusal(why: &'static str) -> NativeFunction {
    NativeFunction::from_copy_closure(move |_, _, _| refuse(why))
}

fn refuse(why: &'static str) -> JsResult<JsValue> {
    Err(JsNativeError::typ().with_message(why).into())
}
