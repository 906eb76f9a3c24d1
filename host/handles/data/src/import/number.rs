//! Numbers as spreadsheets write them.

use super::Decimal;

/// Ends the name of the column that has another's currencies.
pub(super) const CURRENCY_SUFFIX: &str = "_currency";

/// Each currency as it is named, with its other spellings.
const CURRENCIES: &[&[&str]] = &[
    &["R$", "BRL"],
    &["HK$", "HKD"],
    &["NT$", "TWD"],
    &["CA$", "C$", "CAD"],
    &["A$", "AU$", "AUD"],
    &["MX$", "MXN"],
    &["NZ$", "NZD"],
    &["SGD"],
    &["$", "US$", "USD"],
    &["€", "EUR"],
    &["£", "GBP"],
    &["¥", "￥", "元", "CNY", "RMB"],
    &["円", "JPY"],
    &["₹", "Rs.", "Rs", "INR"],
    &["₩", "KRW"],
    &["kr", "kr."],
    &["SEK"],
    &["NOK"],
    &["DKK"],
    &["CHF"],
    &["zł", "PLN"],
    &["Kč", "CZK"],
    &["HUF"],
    &["₽", "RUB"],
    &["₺", "TRY"],
    &["₫", "VND"],
    &["₪", "ILS"],
    &["₱", "PHP"],
    &["฿", "THB"],
    &["ZAR"],
];

/// Amounts in these are written with a decimal point.
pub(super) const WITH_A_POINT: [&str; 9] = ["$", "£", "¥", "円", "₹", "₩", "HK$", "NT$", "A$"];

/// Without the spaces and the currency at its ends.
fn undressed(text: &str) -> (&str, Option<&'static str>) {
    let text = text.trim();
    let is_bare = |c: char| c.is_ascii_digit() || "()-+.%".contains(c);
    if (text.starts_with(is_bare) && text.ends_with(|c| is_bare(c) && c != '.'))
        || !text.contains(|c: char| c.is_ascii_digit())
    {
        return (text, None);
    }
    let ends = |text: &str| (text.bytes().next(), text.bytes().next_back());
    let (first, last) = ends(text);
    let strip = |sign: &&str| {
        // This spares most comparisons, which would take a third of an import's time.
        if ends(sign).0 != first && ends(sign).1 != last {
            return None;
        }
        // `USD100` is more likely a product.
        let needs_space = sign.bytes().all(|byte| byte.is_ascii_alphabetic());
        let after = text
            .strip_prefix(sign)
            .filter(|rest| !needs_space || rest.starts_with(char::is_whitespace));
        after.or(text.strip_suffix(sign))
    };
    let each = CURRENCIES
        .iter()
        .flat_map(|signs| signs.iter().filter_map(strip).map(|rest| (rest.trim(), Some(signs[0]))));
    each.min_by_key(|(rest, _)| rest.len()).unwrap_or((text, None))
}

/// Its digits, its currency, and whether it is negative.
fn parts(text: &str) -> (&str, Option<&'static str>, bool) {
    let (bare, outer) = undressed(text);
    let owed = bare
        .strip_prefix('(')
        .and_then(|rest| rest.strip_suffix(')'))
        .or(bare.strip_prefix(['-', '−']))
        .or(bare.strip_suffix('-'));
    let (digits, inner) = owed.or(bare.strip_prefix('+')).map_or((bare, None), undressed);
    (digits, outer.or(inner), owed.is_some())
}

pub(super) fn currency(text: &str) -> Option<&'static str> {
    parts(text).1
}

/// Whether a person would read it as a number, in one country or another.
pub(crate) fn is_written_number(text: &str) -> bool {
    parse(text, Decimal::Point).or(parse(text, Decimal::Comma)).is_some()
}

/// In a column of numbers or dates, these are gaps. In a column of text, NA may be North America.
pub(super) fn is_gap(text: &str) -> bool {
    [
        "", "-", "--", "—", "na", "n/a", "#n/a", "null", "nan", "none", "\\n", "#div/0!",
        "#value!", "#ref!",
    ]
    .iter()
    .any(|gap| text.eq_ignore_ascii_case(gap))
}

/// Digits that are a name: with a leading zero or plus, or too many for a number to keep.
pub(super) fn is_code(text: &str) -> bool {
    let digits = text.strip_prefix('+').filter(|digits| digits.len() >= 8).unwrap_or(text);
    digits.bytes().all(|byte| byte.is_ascii_digit())
        && (digits.len() < text.len()
            || digits.len() > 15
            || (digits.len() > 1 && digits.starts_with('0')))
}

pub(super) fn parse(text: &str, decimal: Decimal) -> Option<f64> {
    if text.len() <= 15
        && let Ok(whole) = text.parse::<i64>()
    {
        return Some(whole as f64);
    }
    if decimal == Decimal::Point && text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.') {
        return text.parse().ok().filter(|number: &f64| number.is_finite());
    }
    let (bare, _, is_negative) = parts(text);
    if !bare.starts_with(|c: char| c.is_ascii_digit() || c == '.' || c == ',') {
        return None;
    }
    let (bare, exponent) = match bare.strip_suffix('%') {
        Some(bare) => (bare.trim_end(), "-2"),
        None => bare.split_once(['e', 'E']).unwrap_or((bare, "0")),
    };
    let (point, mark) = if decimal == Decimal::Point { ('.', ',') } else { (',', '.') };
    let (whole, fraction) = bare.split_once(point).unwrap_or((bare, ""));
    let is_digits = |text: &str| text.bytes().all(|byte| byte.is_ascii_digit());

    let groups: Vec<_> = whole.split([mark, ' ', '\u{a0}', '\u{202f}', '\'', '’']).collect();
    let grouped = match groups[..] {
        [only] => !only.is_empty() || !fraction.is_empty(),
        // India groups in twos before the last three.
        [first, ref middle @ .., last] => {
            (1..=3).contains(&first.len())
                && !first.starts_with('0')
                && last.len() == 3
                && middle.iter().all(|group| group.len() == 3 || (group.len() == 2 && mark == ','))
        }
        [] => false,
    };
    if !grouped || !is_digits(fraction) || !groups.iter().all(|group| is_digits(group)) {
        return None;
    }
    let number: f64 = format!("0{}.{fraction}e{exponent}", groups.concat()).parse().ok()?;
    Some(if is_negative { -number } else { number }).filter(|number| number.is_finite())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_spelling_is_read_only_where_it_is_well_formed() {
        for (text, with_point, with_comma) in [
            ("1,234.50", Some(1234.5), None),
            ("1.234,50 €", None, Some(1234.5)),
            ("1 234,5", None, Some(1234.5)),
            ("1,234", Some(1234.0), Some(1.234)),
            ("0,234", None, Some(0.234)),
            ("($1,23,456.00)", Some(-123_456.0), None),
            ("-¥12", Some(-12.0), Some(-12.0)),
            ("12.5%", Some(0.125), None),
            ("1.5E+3", Some(1500.0), None),
            ("1,2,3", None, None),
            ("1,200.00 kr", Some(1200.0), None),
            ("-US$5", Some(-5.0), Some(-5.0)),
            ("USD100", None, None),
            ("12 kg", None, None),
            ("$", None, None),
        ] {
            assert_eq!(
                [parse(text, Decimal::Point), parse(text, Decimal::Comma)],
                [with_point, with_comma],
                "{text}"
            );
        }
    }
}
