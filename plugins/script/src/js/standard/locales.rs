//! The methods that take a locale. The engine has none, and would ignore a time zone or a numeric order.

use boa_engine::{Context, JsArgs, JsResult, JsString, JsValue, NativeFunction, js_string};
use unicode_normalization::{UnicodeNormalization, char::is_combining_mark};

use super::{define, refusal, refuse};

pub(super) fn install(engine: &mut Context) -> JsResult<()> {
    let all = engine.intrinsics().constructors();
    let dates = all.date().prototype();
    let numbers = all.number().prototype();
    let strings = all.string().prototype();
    for name in ["toLocaleString", "toLocaleDateString", "toLocaleTimeString"] {
        let method = refusal("a script has no locales. Use toISOString(), which is in UTC");
        define(&dates, JsString::from(name), method, engine)?;
    }
    define(&numbers, js_string!("toLocaleString"), NativeFunction::from_fn_ptr(grouped), engine)?;
    define(&strings, js_string!("localeCompare"), NativeFunction::from_fn_ptr(compare), engine)
}

/// A number as in American English, such as `1,234.568`.
fn grouped(this: &JsValue, given: &[JsValue], engine: &mut Context) -> JsResult<JsValue> {
    if !given.is_empty() {
        return refuse("a script has no locales. Use toFixed()");
    }
    let number = this.to_number(engine)?;
    let digits = format!("{:.3}", number.abs());
    let Some((whole, fraction)) = digits.split_once('.') else {
        return Ok(this.to_string(engine)?.into());
    };
    let mut text = String::from(if number < 0.0 { "-" } else { "" });
    for (at, digit) in whole.char_indices() {
        if at > 0 && (whole.len() - at).is_multiple_of(3) {
            text.push(',');
        }
        text.push(digit);
    }
    let text = format!("{text}.{}", fraction.trim_end_matches('0'));
    Ok(JsString::from(text.trim_end_matches('.')).into())
}

/// Signs come before digits and letters, and letters sort before their accents and case do.
fn compare(this: &JsValue, given: &[JsValue], engine: &mut Context) -> JsResult<JsValue> {
    if given.len() > 1 {
        return refuse("a script has no locales. Give localeCompare no locale or options");
    }
    let key = |text: JsString| {
        let text = text.to_std_string_lossy();
        let accented: String = text.to_lowercase().nfd().collect();
        let letters: Vec<_> =
            accented.chars().filter(|c| !is_combining_mark(*c)).map(rank).collect();
        (letters, accented, text.nfd().map(char::is_uppercase).collect::<Vec<_>>())
    };
    let own = key(this.to_string(engine)?);
    Ok((own.cmp(&key(given.get_or_undefined(0).to_string(engine)?)) as i32).into())
}

fn rank(character: char) -> usize {
    /// In the order of the Unicode Collation Algorithm.
    const SIGNS: &str = "\t\n\r _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$";
    SIGNS.find(character).unwrap_or(SIGNS.len() + character as usize)
}
