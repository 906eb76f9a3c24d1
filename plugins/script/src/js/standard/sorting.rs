//! `sort` and `toSorted` with a function that compares.
//!
//! The engine's own panics if that isn't consistent, as when one row lacks the field, or in a shuffle.

use boa_engine::{
    Context, JsArgs, JsObject, JsResult, JsString, JsValue, NativeFunction, js_string,
    object::builtins::JsArray,
};

use super::define;

pub(super) fn install(engine: &mut Context) -> JsResult<()> {
    let arrays = engine.intrinsics().constructors().array().prototype();
    for (name, is_in_place) in [("sort", true), ("toSorted", false)] {
        let original = arrays.get(JsString::from(name), engine)?.to_object(engine)?;
        let method = NativeFunction::from_copy_closure_with_captures(
            move |this, given, original: &JsObject, engine| {
                let Some(compare) = given.get_or_undefined(0).as_callable() else {
                    return original.call(this, given, engine);
                };
                let list = this.to_object(engine)?;
                let items = sorted(&list, &compare, engine)?;
                if !is_in_place {
                    return Ok(JsArray::from_iter(items, engine).into());
                }
                for (at, item) in items.into_iter().enumerate() {
                    list.set(at, item, true, engine)?;
                }
                Ok(list.into())
            },
            original,
        );
        define(&arrays, JsString::from(name), method, engine)?;
    }
    Ok(())
}

/// `undefined` comes last, and is never compared.
fn sorted(list: &JsObject, compare: &JsObject, engine: &mut Context) -> JsResult<Vec<JsValue>> {
    let length = list.get(js_string!("length"), engine)?.to_length(engine)?;
    let mut items = (0..length).map(|at| list.get(at, engine)).collect::<JsResult<Vec<_>>>()?;
    let count = items.len();
    items.retain(|item| !item.is_undefined());
    let mut items = merge_sort(items, &mut |later, earlier| {
        let order =
            compare.call(&JsValue::undefined(), &[later.clone(), earlier.clone()], engine)?;
        Ok(order.to_number(engine)? < 0.0)
    })?;
    items.resize(count, JsValue::undefined());
    Ok(items)
}

/// It is stable, and ends whatever `is_before` says.
fn merge_sort(
    mut items: Vec<JsValue>,
    is_before: &mut impl FnMut(&JsValue, &JsValue) -> JsResult<bool>,
) -> JsResult<Vec<JsValue>> {
    if items.len() < 2 {
        return Ok(items);
    }
    let mut merged = Vec::with_capacity(items.len());
    let second = items.split_off(items.len() / 2);
    let first = merge_sort(items, is_before)?;
    let mut second = merge_sort(second, is_before)?.into_iter().peekable();
    for earlier in first {
        while let Some(later) = second.peek()
            && is_before(later, &earlier)?
        {
            merged.extend(second.next());
        }
        merged.push(earlier);
    }
    merged.extend(second);
    Ok(merged)
}
