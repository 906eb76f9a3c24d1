//! Values between JavaScript and JSON.
//!
//! `JSON.stringify` would write `NaN` as `null`, and a `Map` as `{}`. Each of
//! those is a wrong answer that looks right, so here they are either kept or refused.

use boa_engine::{
    Context, JsBigInt, JsError, JsNativeError, JsObject, JsResult, JsString, JsValue, JsVariant,
    builtins::error::Error as ErrorData,
    js_string,
    object::builtins::{JsArray, JsMap, JsSet, JsTypedArray},
};
use serde_json::{Map, Number, Value};

/// The host takes JSON that is 64 deep, and a result has a few levels round it.
const MAX_DEPTH: usize = 60;

/// The largest whole number that a JavaScript number holds exactly.
const MAX_EXACT: u64 = (1 << 53) - 1;

/// A whole number that is too large to be exact becomes a `BigInt`, so that no id is rounded.
pub(super) fn to_js(value: Value, engine: &mut Context) -> JsResult<JsValue> {
    Ok(match value {
        Value::Null => JsValue::null(),
        Value::Bool(flag) => flag.into(),
        Value::Number(number) => match number.as_i128() {
            Some(whole) if whole.unsigned_abs() > MAX_EXACT.into() => JsBigInt::new(whole).into(),
            Some(whole) => (whole as i64).into(),
            None => number.as_f64().unwrap_or_default().into(),
        },
        Value::String(text) => JsString::from(text).into(),
        Value::Array(items) => {
            let items = items.into_iter().map(|item| to_js(item, engine));
            JsArray::from_iter(items.collect::<JsResult<Vec<_>>>()?, engine).into()
        }
        Value::Object(fields) => {
            let object = JsObject::with_object_proto(engine.intrinsics());
            for (name, field) in fields {
                let field = to_js(field, engine)?;
                object.create_data_property(JsString::from(name), field, engine)?;
            }
            object.into()
        }
    })
}

/// A tool's arguments. What JSON can't hold is refused, as the tool would act on something else.
pub(super) fn of_arguments(value: &JsValue, engine: &mut Context) -> JsResult<Option<Value>> {
    Writer { engine, is_for_tool: true }.any(value, 0)
}

/// A script's result. `NaN` and `Infinity` become those words.
pub(super) fn of_result(value: &JsValue, engine: &mut Context) -> JsResult<Option<Value>> {
    Writer { engine, is_for_tool: false }.any(value, 0)
}

/// A value in a line of text.
pub(super) fn for_reading(value: &JsValue, engine: &mut Context) -> String {
    if value.as_object().is_some_and(|object| object.is::<ErrorData>())
        && let Ok(text) = value.to_string(engine)
    {
        return text.to_std_string_lossy();
    }
    match of_result(value, engine) {
        Ok(Some(Value::String(text))) => text,
        Ok(Some(json)) => json.to_string(),
        Ok(None) | Err(_) => value.display().to_string(),
    }
}

fn refusal(why: impl Into<String>) -> JsError {
    JsNativeError::typ().with_message(why.into()).into()
}

struct Writer<'a> {
    engine: &'a mut Context,
    is_for_tool: bool,
}

impl Writer<'_> {
    /// `None` is for what JSON leaves out, such as `undefined`.
    fn any(&mut self, value: &JsValue, depth: usize) -> JsResult<Option<Value>> {
        Ok(Some(match value.variant() {
            JsVariant::Undefined | JsVariant::Symbol(_) => return Ok(None),
            JsVariant::Null => Value::Null,
            JsVariant::Boolean(flag) => flag.into(),
            JsVariant::Integer32(whole) => whole.into(),
            JsVariant::Float64(number) => self.number(number, value)?,
            JsVariant::BigInt(whole) => self.big(&whole)?,
            JsVariant::String(text) => self.text(&text)?.into(),
            JsVariant::Object(object) if object.is_callable() => return Ok(None),
            JsVariant::Object(_) if depth == MAX_DEPTH => {
                return Err(refusal(format!(
                    "a value contains itself, or is more than {MAX_DEPTH} levels deep"
                )));
            }
            JsVariant::Object(object) => return self.object(&object, depth + 1),
        }))
    }

    fn number(&self, number: f64, value: &JsValue) -> JsResult<Value> {
        if number.fract() == 0.0 && number.abs() <= MAX_EXACT as f64 {
            return Ok((number as i64).into());
        }
        match Number::from_f64(number) {
            Some(finite) => Ok(finite.into()),
            None if self.is_for_tool => Err(refusal(format!("an argument is {}", value.display()))),
            None => Ok(value.display().to_string().into()),
        }
    }

    fn big(&self, whole: &JsBigInt) -> JsResult<Value> {
        let digits = whole.to_string();
        match digits.parse().ok().and_then(Number::from_i128) {
            Some(number) => Ok(number.into()),
            None if self.is_for_tool => Err(refusal("a whole number has more than 64 bits")),
            None => Ok(digits.into()),
        }
    }

    fn text(&self, text: &JsString) -> JsResult<String> {
        match text.to_std_string() {
            Ok(text) => Ok(text),
            Err(_) if self.is_for_tool => Err(refusal(
                "a string has half of a character, as after cutting through an emoji. Cut \
                 [...text] instead",
            )),
            Err(_) => Ok(text.to_std_string_lossy()),
        }
    }

    fn object(&mut self, object: &JsObject, depth: usize) -> JsResult<Option<Value>> {
        if let Some(to_json) = object.get(js_string!("toJSON"), self.engine)?.as_callable() {
            let converted = to_json.call(&object.clone().into(), &[], self.engine)?;
            // Only a date that isn't valid says so with null.
            if converted.is_null() && object.has_property(js_string!("getTime"), self.engine)? {
                return match self.is_for_tool {
                    true => Err(refusal("an argument is an invalid date")),
                    false => Ok(Some("Invalid Date".into())),
                };
            }
            return self.any(&converted, depth);
        }
        if let Ok(map) = JsMap::from_object(object.clone()) {
            return self.map(&map, depth).map(Some);
        }
        let is_list = object.is_array()
            || JsSet::from_object(object.clone()).is_ok()
            || JsTypedArray::from_object(object.clone()).is_ok()
            || object.get(js_string!("next"), self.engine)?.is_callable();
        if is_list {
            let items = self.items(object)?;
            let each = items.iter().map(|item| Ok(self.any(item, depth)?.unwrap_or_default()));
            return each.collect::<JsResult<_>>().map(Some);
        }
        let mut names = self.built_in("Object", "keys", object)?;
        if object.is::<ErrorData>() {
            names.splice(0..0, [js_string!("name").into(), js_string!("message").into()]);
        }
        let mut fields = Map::new();
        for name in names.iter().filter_map(JsValue::as_string) {
            let field = object.get(name.clone(), self.engine)?;
            if let Some(field) = self.any(&field, depth)? {
                fields.insert(self.text(&name)?, field);
            }
        }
        Ok(Some(fields.into()))
    }

    /// An object if its keys are all different as text, and otherwise a list of pairs.
    fn map(&mut self, map: &JsMap, depth: usize) -> JsResult<Value> {
        let mut entries = Vec::new();
        map.for_each_native(|key, value| {
            entries.push([key, value]);
            Ok(())
        })?;
        let mut pairs = Vec::new();
        for [key, value] in &entries {
            let key = self.any(key, depth)?.unwrap_or_default();
            pairs.push([key, self.any(value, depth)?.unwrap_or_default()]);
        }
        let named = pairs.iter().filter_map(|[key, value]| match key {
            Value::String(key) => Some((key.clone(), value.clone())),
            Value::Number(key) => Some((key.to_string(), value.clone())),
            _ => None,
        });
        let fields: Map<_, _> = named.collect();
        Ok(if fields.len() == pairs.len() { fields.into() } else { pairs.into() })
    }

    fn items(&mut self, list: &JsObject) -> JsResult<Vec<JsValue>> {
        if !list.is_array() {
            return self.built_in("Array", "from", list);
        }
        let length = list.get(js_string!("length"), self.engine)?.to_length(self.engine)?;
        (0..length).map(|at| list.get(at, self.engine)).collect()
    }

    /// The items of the array that a function such as `Object.keys` gives for `object`.
    fn built_in(&mut self, owner: &str, name: &str, object: &JsObject) -> JsResult<Vec<JsValue>> {
        let owner = self.engine.global_object().get(JsString::from(owner), self.engine)?;
        let function = owner.to_object(self.engine)?.get(JsString::from(name), self.engine)?;
        let function = function.to_object(self.engine)?;
        let array = function.call(&owner, &[object.clone().into()], self.engine)?;
        let array = JsArray::from_object(array.to_object(self.engine)?)?;
        self.items(&array)
    }
}
