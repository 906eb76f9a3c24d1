//! Reading dates. The engine knows only the one form that the standard names, which has no microseconds.

use std::cell::RefCell;

use boa_engine::{
    Context, JsArgs, JsResult, JsValue, NativeFunction, js_string,
    object::builtins::{JsArray, JsProxy},
};
use haft_sdk::fit;
use jiff::{Timestamp, civil::DateTime, fmt::rfc2822, tz::TimeZone};

use super::define;

/// The forms beside ISO 8601 and mail's that have only one reading. A script's own zone is UTC.
const FORMS: [&str; 14] = [
    "%Y-%m-%d %H:%M:%S%.f",
    "%Y-%m-%d %H:%M",
    "%Y-%m-%d",
    "%Y/%m/%d %H:%M:%S",
    "%Y/%m/%d %H:%M",
    "%Y/%m/%d",
    "%a %b %d %H:%M:%S %Y",
    "%b %d, %Y %H:%M:%S",
    "%b %d, %Y %I:%M %p",
    "%b %d, %Y",
    "%B %d, %Y %I:%M %p",
    "%B %d, %Y",
    "%d %b %Y",
    "%d %B %Y",
];

thread_local! {
    static UNREAD_DATE: RefCell<Option<String>> = const { RefCell::new(None) };
}

pub(super) fn install(engine: &mut Context) -> JsResult<()> {
    let own = engine.intrinsics().constructors().date();
    let dates = own.prototype();
    let date = own.constructor();
    define(&date, js_string!("parse"), NativeFunction::from_fn_ptr(parse_date), engine)?;
    let date = JsValue::from(JsProxy::builder(date).construct(new_date).build(engine)?);
    dates.set(js_string!("constructor"), date.clone(), true, engine)?;
    engine.global_object().set(js_string!("Date"), date, true, engine).map(drop)
}

/// An invalid date compares as false with everything, so a filter would drop it without a word.
pub(in crate::js) fn caveat() -> Option<String> {
    let text = UNREAD_DATE.take()?;
    Some(format!(
        "`Date` couldn't read `{text}`, and gave an invalid date. Put it into the form \
         2026-01-31T09:30:00+01:00 first."
    ))
}

fn parse_date(_: &JsValue, given: &[JsValue], engine: &mut Context) -> JsResult<JsValue> {
    let text = given.get_or_undefined(0).to_string(engine)?;
    let date = engine.intrinsics().constructors().date().constructor();
    let own =
        JsValue::from(date.construct(&[text.clone().into()], None, engine)?).to_number(engine)?;
    if !own.is_nan() {
        return Ok(own.into());
    }
    let text = text.to_std_string_lossy();
    let time = other_form(text.trim());
    if time.is_none() && text.contains(|c: char| c.is_ascii_digit()) {
        UNREAD_DATE.with_borrow_mut(|first| _ = first.get_or_insert_with(|| fit::clip(&text, 60)));
    }
    Ok(time.map_or(f64::NAN, |time| time.as_nanosecond().div_euclid(1_000_000) as f64).into())
}

fn other_form(text: &str) -> Option<Timestamp> {
    let in_mail = || rfc2822::DateTimeParser::new().parse_timestamp(text).ok();
    let with_zone =
        || FORMS.iter().find_map(|form| Timestamp::strptime(format!("{form} %z"), text).ok());
    let in_utc = || {
        let text = text.trim_end_matches(" UTC").trim_end_matches(" GMT");
        let named = || FORMS.iter().find_map(|form| DateTime::strptime(form, text).ok());
        TimeZone::UTC.to_timestamp(text.parse().ok().or_else(named)?).ok()
    };
    text.parse().ok().or_else(in_mail).or_else(with_zone).or_else(in_utc)
}

/// The trap for `new Date(…)`. It is given the real `Date`, the arguments, and the class to make.
fn new_date(this: &JsValue, given: &[JsValue], engine: &mut Context) -> JsResult<JsValue> {
    let [date, list, class] = [0, 1, 2].map(|at| given.get_or_undefined(at).to_object(engine));
    let list = JsArray::from_object(list?)?;
    let each = (0..list.length(engine)?).map(|at| list.get(at, engine));
    let mut arguments = each.collect::<JsResult<Vec<_>>>()?;
    if matches!(&arguments[..], [only] if only.is_string()) {
        arguments = vec![parse_date(this, &arguments, engine)?];
    }
    Ok(date?.construct(&arguments, Some(&class?), engine)?.into())
}
