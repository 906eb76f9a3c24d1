//! Numbers as people read them, and the round ones for an axis.

/// Rounded to two decimals, or below 1 to three significant digits. From 10,000 on it has commas.
/// One that would then look whole, such as 99.9991, keeps up to six decimals.
pub fn number(value: f64) -> String {
    let size = value.abs();
    if size == 0.0 {
        return "0".into();
    }
    if !(1e-9..1e18).contains(&size) {
        return format!("{value:.2e}");
    }
    let least = if size >= 1.0 { 2 } else { (2.0 - size.log10().floor()) as usize };
    let mut finer = (least..=6).map(|decimals| with_decimals(value, decimals));
    finer.find(|text| text.contains('.')).unwrap_or_else(|| with_decimals(value, least))
}

fn with_decimals(value: f64, decimals: usize) -> String {
    // Formatting alone would round a half to the even digit, unlike the tools' own sentences.
    let scale = 10_f64.powi(decimals as i32);
    let size = if value.abs() < 1e12 { (value.abs() * scale).round() / scale } else { value.abs() };
    let digits = format!("{size:.decimals$}");
    let (whole, fraction) = digits.split_once('.').unwrap_or((&digits, ""));
    let mut text = String::from(if value < 0.0 { "-" } else { "" });
    for (at, digit) in whole.char_indices() {
        if at > 0 && whole.len() > 4 && (whole.len() - at) % 3 == 0 {
            text.push(',');
        }
        text.push(digit);
    }
    match fraction.trim_end_matches('0') {
        "" => text,
        fraction => format!("{text}.{fraction}"),
    }
}

/// From two to six round values, evenly spaced, from at most `low` to at least `high`.
pub(super) fn ticks(low: f64, high: f64) -> Vec<f64> {
    // Halves, so that the distance between two huge values is finite.
    let least_step = (high / 2.0 - low / 2.0) / 2.0;
    let power = 10_f64.powf(least_step.log10().floor());
    let mut steps = [1.0, 2.0, 5.0, 10.0].into_iter().map(|times| times * power);
    let Some(step) = steps.find(|step| *step >= least_step && step.is_normal()) else {
        return vec![low, high];
    };
    let first = (low / step).floor() as i32;
    let last = (high / step).ceil() as i32;
    (first..=last).map(|times| (f64::from(times) * step).clamp(f64::MIN, f64::MAX)).collect()
}

/// A tick's label, which is short whatever its size.
pub(super) fn tick_label(value: f64) -> String {
    let units = [(1e12, "T"), (1e9, "B"), (1e6, "M")];
    match units.into_iter().find(|(unit, _)| value.abs() >= *unit) {
        _ if value != 0.0 && !(1e-4..1e15).contains(&value.abs()) => format!("{value:.1e}"),
        Some((unit, letter)) => format!("{}{letter}", number(value / unit)),
        None => number(value),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_rounded_for_people() {
        let values =
            [400_838.0, -1_234_567.891, 0.1 + 0.2, 2026.0, 0.000_123_456, 99.999, -0.0, 9.125];
        let expected =
            ["400,838", "-1,234,567.89", "0.3", "2026", "0.000123", "99.999", "0", "9.13"];
        assert_eq!(values.map(number), expected);
    }

    #[test]
    fn ticks_of_any_range_cover_it_with_few_short_and_distinct_labels() {
        for power in -300..300 {
            for (low, high) in [(0.0, 1.0), (0.0, 4.00838), (-7.3, 0.0), (-2.1, 9.9)] {
                let [low, high] = [low, high].map(|end| end * 10_f64.powi(power));
                let ticks = ticks(low, high);
                let slack = (high - low) * 1e-9;
                assert!(ticks[0] <= low + slack && high - slack <= ticks[ticks.len() - 1]);
                let mut labels: Vec<_> = ticks.iter().map(|tick| tick_label(*tick)).collect();
                labels.dedup();
                assert!(labels.len() == ticks.len() && labels.len() <= 6, "{labels:?}");
                assert!(labels.iter().all(|label| label.len() <= 9), "{labels:?}");
            }
        }
    }
}
