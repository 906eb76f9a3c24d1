//! Mends the parts of the engine that would quietly answer otherwise than a browser or Node.js does.

use std::cell::RefCell;

use boa_engine::{
    Context, JsArgs, JsNativeError, JsObject, JsResult, JsString, JsValue, NativeFunction,
    js_string,
    object::builtins::{JsArray, JsProxy},
};
use haft_sdk::fit;
use jiff::{Timestamp, civil::DateTime, fmt::rfc2822, tz::TimeZone};
use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

/// The forms without a zone that have only one reading. A script's zone is UTC.
const LOCAL_FORMS: [&str; 8] = [
    "%Y/%m/%d %H:%M:%S",
    "%Y/%m/%d %H:%M",
    "%Y/%m/%d",
    "%Y-%m-%d",
    "%b %d, %Y",
    "%B %d, %Y",
    "%d %b %Y",
    "%d %B %Y",
];

thread_local! {
    static UNREAD_DATE: RefCell<Option<String>> = const { RefCell::new(None) };
}

pub(super) fn install(engine: &mut Context) -> JsResult<()> {
    let all = engine.intrinsics().constructors();
    let date = all.date().constructor();
    let dates = all.date().prototype();
    let numbers = all.number().prototype();
    let strings = all.string().prototype();
    for name in ["toLocaleString", "toLocaleDateString", "toLocaleTimeString"] {
        let refuse =
            move |_: &_, _: &_, _: &mut _| no_locales(name, "Use toISOString(), which is in UTC");
        replace(&dates, name, NativeFunction::from_copy_closure(refuse), engine)?;
    }
    replace(&numbers, "toLocaleString", NativeFunction::from_fn_ptr(number_as_text), engine)?;
    replace(&strings, "localeCompare", NativeFunction::from_fn_ptr(compare), engine)?;
    replace(&date, "parse", NativeFunction::from_fn_ptr(parse_date), engine)?;
    let date = JsProxy::builder(date).construct(new_date).build(engine)?;
    engine.global_object().set(js_string!("Date"), date, true, engine).map(drop)
}

/// An invalid date compares as false with everything, so a filter would drop it without a word.
pub(super) fn caveat() -> Option<String> {
    let text = UNREAD_DATE.take()?;
    Some(format!(
        "`Date` couldn't read `{text}`, and gave an invalid date. Write it as 2026-01-31."
    ))
}

fn replace(
    owner: &JsObject,
    name: &str,
    with: NativeFunction,
    engine: &mut Context,
) -> JsResult<()> {
    let function = with.to_js_function(engine.realm());
    owner.set(JsString::from(name), function, true, engine).map(drop)
}

fn no_locales(name: &str, advice: &str) -> JsResult<JsValue> {
    let why = format!("{name} needs locales, which a script doesn't have. {advice}");
    Err(JsNativeError::typ().with_message(why).into())
}

fn number_as_text(this: &JsValue, given: &[JsValue], engine: &mut Context) -> JsResult<JsValue> {
    match given {
        [] => Ok(this.to_string(engine)?.into()),
        _ => no_locales("toLocaleString", "Use toFixed()"),
    }
}

/// Letters sort before their accents and case do, so "a" comes before "B".
fn compare(this: &JsValue, given: &[JsValue], engine: &mut Context) -> JsResult<JsValue> {
    if given.len() > 1 {
        return no_locales("localeCompare", "Leave out the locale and options");
    }
    let key = |text: JsString| {
        let text = text.to_std_string_lossy();
        let accented: String = text.to_lowercase().nfd().collect();
        let letters: String = accented.chars().filter(|c| !is_combining_mark(*c)).collect();
        (letters, accented, text.nfd().map(char::is_uppercase).collect::<Vec<_>>())
    };
    let own = key(this.to_string(engine)?);
    Ok((own.cmp(&key(given.get_or_undefined(0).to_string(engine)?)) as i32).into())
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

/// The engine reads only the one form that the standard names, which has no microseconds.
fn other_form(text: &str) -> Option<Timestamp> {
    let in_mail = || rfc2822::DateTimeParser::new().parse_timestamp(text).ok();
    let local = || {
        let named = || LOCAL_FORMS.iter().find_map(|form| DateTime::strptime(form, text).ok());
        TimeZone::UTC.to_timestamp(text.parse().ok().or_else(named)?).ok()
    };
    text.parse().ok().or_else(in_mail).or_else(local)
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
