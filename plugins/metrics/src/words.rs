//! Numbers in sentences. The exact ones are in the fields beside them.

/// To so many significant digits, but never fewer than its whole part has.
pub fn rounded(value: f64, digits: usize) -> f64 {
    if value.abs() >= 10_f64.powi(digits as i32) {
        return value.round();
    }
    format!("{value:.*e}", digits - 1).parse().unwrap_or(value)
}

pub fn number(value: impl Into<Option<f64>>) -> String {
    let shown = |value: f64| {
        let to = |decimals| (value * 10_f64.powi(decimals)).round() / 10_f64.powi(decimals);
        let short = if value.abs() >= 100.0 { to(2) } else { rounded(value, 4) };
        // 99.9991 is not 100.
        let mut finer = [short].into_iter().chain((3..=6).map(to));
        finer.find(|it| it.fract() != 0.0).filter(|_| value.abs() < 1e9).unwrap_or(short)
    };
    value.into().map_or("no value".into(), |value| shown(value).to_string())
}

/// In percent of `before`. `None` if that is 0.
pub fn change(before: Option<f64>, after: Option<f64>) -> Option<f64> {
    Some((after? - before?) / before?.abs() * 100.0)
        .filter(|change| change.is_finite())
        .map(|change| rounded(change, 12))
}

pub fn signed(percent: Option<f64>) -> String {
    percent.map_or("n/a".into(), |percent| format!("{percent:+.1}%"))
}

pub fn range(from: &str, to: &str) -> String {
    format!("from {from} up to {to}")
}
