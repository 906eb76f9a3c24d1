//! The global `tools`. Any name on it is a function, and the host says whether there is such a tool.

use boa_engine::{
    Context, JsArgs, JsNativeError, JsObject, JsResult, JsString, JsSymbol, JsValue,
    NativeFunction, js_string,
    object::builtins::{JsArray, JsProxy},
    property::Attribute,
};
use serde_json::Value;

use super::{calls, json, standard};

pub(super) fn install(engine: &mut Context) -> JsResult<()> {
    let tools = JsProxy::builder(JsObject::with_null_proto())
        .get(get)
        .has(has)
        .own_keys(own_keys)
        .get_own_property_descriptor(describe)
        .build(engine)?;
    engine.register_global_property(js_string!("tools"), tools, Attribute::all())
}

/// Keeps a tool's result from being written somewhere as "[object Object]".
pub(super) fn mark_as_result(result: &JsValue, engine: &mut Context) -> JsResult<()> {
    let Some(result) = result.as_object().filter(|result| !result.is_array()) else {
        return Ok(());
    };
    if !engine.has_data::<Results>() {
        let prototype = JsObject::with_object_proto(engine.intrinsics());
        let refusal =
            standard::refusal("this tool's result is an object, not text. Use its fields");
        standard::define(&prototype, JsSymbol::to_primitive(), refusal, engine)?;
        engine.insert_data(Results(prototype));
    }
    result.set_prototype(engine.get_data::<Results>().map(|results| results.0.clone()));
    Ok(())
}

/// The prototype of tools' results.
struct Results(JsObject);

/// The name in a trap's arguments, unless it is a symbol.
fn name_in(arguments: &[JsValue]) -> Option<JsString> {
    arguments.get_or_undefined(1).as_string()
}

fn get(_: &JsValue, arguments: &[JsValue], engine: &mut Context) -> JsResult<JsValue> {
    // The language itself looks for these two on any object.
    let is_tool = |name: &JsString| *name != "then" && *name != "toJSON";
    let Some(name) = name_in(arguments).filter(is_tool) else { return Ok(JsValue::undefined()) };
    let Some(made) = arguments.get_or_undefined(0).as_object() else {
        return Ok(JsValue::undefined());
    };
    let known = made.get(name.clone(), engine)?;
    if !known.is_undefined() {
        return Ok(known);
    }
    let function = NativeFunction::from_copy_closure_with_captures(call, name.clone());
    let function = function.to_js_function(engine.realm());
    made.create_data_property(name, function.clone(), engine)?;
    Ok(function.into())
}

fn call(
    _: &JsValue,
    given: &[JsValue],
    name: &JsString,
    engine: &mut Context,
) -> JsResult<JsValue> {
    let tool = name.to_std_string_lossy();
    let arguments = match json::of_arguments(given.get_or_undefined(0), engine)? {
        None if given.len() < 2 => serde_json::Map::new(),
        Some(Value::Object(arguments)) if given.len() < 2 => arguments,
        _ => {
            let why = format!("a tool takes one object, as in tools.{tool}({{name: value}})");
            return Err(JsNativeError::typ().with_message(why).into());
        }
    };
    Ok(calls::enqueue(tool, arguments, engine).into())
}

fn has(_: &JsValue, arguments: &[JsValue], _: &mut Context) -> JsResult<JsValue> {
    let name = name_in(arguments).map(|name| name.to_std_string_lossy());
    Ok(name.is_some_and(|name| calls::callable().contains(&name)).into())
}

fn own_keys(_: &JsValue, _: &[JsValue], engine: &mut Context) -> JsResult<JsValue> {
    let names = calls::callable();
    let names = names.iter().map(|name| JsString::from(&**name).into());
    Ok(JsArray::from_iter(names, engine).into())
}

fn describe(this: &JsValue, arguments: &[JsValue], engine: &mut Context) -> JsResult<JsValue> {
    if !has(this, arguments, engine)?.to_boolean() {
        return Ok(JsValue::undefined());
    }
    let descriptor = JsObject::with_null_proto();
    let function = get(this, arguments, engine)?;
    descriptor.create_data_property(js_string!("value"), function, engine)?;
    for flag in ["enumerable", "configurable", "writable"] {
        descriptor.create_data_property(JsString::from(flag), true, engine)?;
    }
    Ok(descriptor.into())
}
