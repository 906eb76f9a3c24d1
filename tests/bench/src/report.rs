//! Summaries, and the verdict on a target.

use std::ops::RangeInclusive;

pub fn percentile(mut values: Vec<f64>, fraction: f64) -> f64 {
    values.sort_by(f64::total_cmp);
    values[((values.len() - 1) as f64 * fraction).round() as usize]
}

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    percentile(values.into_iter().collect(), 0.5)
}

pub fn at_most(what: &str, measured: f64, target: f64, unit: &str) {
    println!(
        "{}  {what}: {measured:.2}{unit} (target: at most {target}{unit})",
        verdict(measured <= target)
    );
}

pub fn at_least(what: &str, measured: f64, target: f64, unit: &str) {
    println!(
        "{}  {what}: {measured:.2}{unit} (target: at least {target}{unit})",
        verdict(measured >= target)
    );
}

/// The verdict on how many of `total` did something.
pub fn count(what: &str, counted: usize, total: usize, target: RangeInclusive<usize>) {
    let wanted = match (target.start(), target.end()) {
        (0, most) => format!("at most {most}"),
        (least, _) => format!("at least {least}"),
    };
    let met = target.contains(&counted);
    println!("{}  {what}: {counted} of {total} (target: {wanted})", verdict(met));
}

fn verdict(met: bool) -> &'static str {
    if met { "   met" } else { "MISSED" }
}

/// What `work` returns, and the milliseconds that it took.
pub fn timed<T>(work: impl FnOnce() -> T) -> (T, f64) {
    let started = std::time::Instant::now();
    (work(), started.elapsed().as_secs_f64() * 1000.0)
}
