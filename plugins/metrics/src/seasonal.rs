//! The range in which a series is expected to be, from its own past.
//!
//! Each earlier period is forecast from those before it, with and without a daily or weekly cycle,
//! and the way that missed least is kept. The range is as wide as its misses say that it must be.
//! Medians are used throughout, so an earlier incident moves neither the forecast nor the range.

use haft_sdk::metrics::Grain;

/// With fewer earlier values than this, nothing is expected.
const FEWEST: usize = 7;

/// A period is forecast from so many of the same weekday or hour before it.
const CYCLES: usize = 6;

/// Misses within so many of their usual spreads are noise.
const SPREADS: f64 = 4.0;

/// The same, going by just this hour's or weekday's misses. It only ever widens the range.
const OWN_SPREADS: f64 = 3.25;

/// How much larger than those that a series keeps having a burst must be.
const MARGIN: f64 = 1.5;

/// Even a series that never moved may move by this share.
const LEAST_SHARE: f64 = 0.05;

pub struct Expected {
    pub value: f64,
    pub low: f64,
    pub high: f64,
}

/// The lengths that a cycle may have, and how many periods are looked back over.
pub fn cycles_and_history(grain: Option<Grain>) -> (&'static [usize], usize) {
    match grain {
        Some(Grain::Minute) => (&[60, 1440], 4 * 1440),
        Some(Grain::Hour) => (&[24, 168], 6 * 168),
        Some(Grain::Day) => (&[7], 26 * 7),
        Some(Grain::Week) => (&[52], 3 * 52),
        Some(Grain::Month) => (&[12], 5 * 12),
        Some(Grain::Quarter) => (&[4], 8 * 4),
        Some(Grain::Year) => (&[], 20),
        None => (&[7], 8 * 7),
    }
}

/// `None` for no values.
fn quantile(values: impl Iterator<Item = f64>, share: f64) -> Option<f64> {
    let mut values: Vec<_> = values.collect();
    values.sort_unstable_by(f64::total_cmp);
    let place = share * values.len().checked_sub(1)? as f64;
    let below = values[place.floor() as usize];
    let above = values[place.ceil() as usize];
    Some(below + (above - below) * place.fract())
}

/// Of up to `count` values that lie `step` apart before `at`. At the series' start there are too
/// few, so the ones after it make up for them.
fn median_before(series: &[Option<f64>], at: usize, step: usize, count: usize) -> Option<f64> {
    let earlier = (1..=at / step).filter_map(|back| series[at - back * step]).take(count);
    let later = series.iter().skip(at + step).step_by(step).flatten().copied();
    let known = earlier.clone().count();
    quantile(earlier.chain(later.take(3_usize.saturating_sub(known))), 0.5)
}

/// For each period and the one after the last. A `cycle` of 1 is none.
fn forecasts(series: &[Option<f64>], cycle: usize) -> Vec<Option<f64>> {
    let periods = 0..=series.len();
    if cycle == 1 {
        return periods.map(|at| median_before(series, at, 1, FEWEST)).collect();
    }
    let usual: Vec<_> = periods.map(|at| median_before(series, at, cycle, CYCLES)).collect();
    // Growth lifts every weekday or hour alike.
    let lifts: Vec<_> =
        series.iter().zip(&usual).map(|(value, usual)| Some((*value)? - (*usual)?)).collect();
    let lift = |at| median_before(&lifts, at, 1, cycle.clamp(FEWEST, 24)).unwrap_or(0.0);
    usual.iter().enumerate().map(|(at, usual)| Some((*usual)? + lift(at))).collect()
}

/// The deviation of a normal distribution that has such misses, whatever the largest of them are.
fn spread(misses: &[f64]) -> f64 {
    let size = |share| quantile(misses.iter().map(|miss| miss.abs()), share).unwrap_or(0.0);
    (size(0.5) / 0.674).max(size(0.75) / 1.15)
}

/// How far a value may lie above its forecast. `misses` are in order, and those below it are negative.
/// With `echoes`, one incident may have caused several.
fn allowance(misses: &[f64], echoes: bool) -> f64 {
    // From few misses it is less certain.
    let noise = SPREADS * spread(misses) * (1.0 + 2.0 / misses.len() as f64);
    let runs = misses.split(|miss| *miss <= noise).filter(|run| !run.is_empty());
    let mut bursts: Vec<_> = runs.map(|run| run.iter().copied().fold(0.0, f64::max)).collect();
    bursts.sort_unstable_by(|a, b| b.total_cmp(a));
    // A few were incidents. More are the series' nature, and then only the largest were. In its
    // first two weeks, what looks like one is more likely a weekend.
    let apart = if echoes { 20 } else { 60 };
    let incidents = if misses.len() < 2 * FEWEST { 0 } else { 1 + misses.len() / apart };
    let is_nature = bursts.len() > incidents + usize::from(incidents > 0);
    let usual_burst = bursts.get(incidents).filter(|_| is_nature);
    usual_burst.map_or(noise, |burst| burst * MARGIN)
}

/// For the period after `past`. `None` if there are too few values.
pub fn expect(past: &[Option<f64>], cycles: &[usize]) -> Option<Expected> {
    let past = &past[past.iter().position(Option::is_some)?..];
    let values = || past.iter().flatten();
    values().nth(FEWEST - 1)?;
    // Amounts scatter more the larger they are. Their roots scatter alike, and can't go below zero.
    let is_amount = values().all(|value| *value >= 0.0);
    let series: Vec<_> = past
        .iter()
        .map(|value| value.map(|value| if is_amount { value.sqrt() } else { value }))
        .collect();
    let restored = |value: f64| if is_amount { value.max(0.0).powi(2) } else { value };

    let ways =
        [1].iter().chain(cycles).filter(|cycle| **cycle * 2 <= past.len()).filter_map(|cycle| {
            let forecasts = forecasts(&series, *cycle);
            let misses: Vec<_> = series
                .iter()
                .zip(&forecasts)
                .filter_map(|(value, forecast)| Some((*value)? - (*forecast)?))
                .collect();
            let cap = quantile(misses.iter().map(|miss| miss.abs()), 0.95)?;
            let error =
                misses.iter().map(|miss| miss.abs().min(cap)).sum::<f64>() / misses.len() as f64;
            Some((error, forecasts[past.len()]?, misses, forecasts, *cycle))
        });
    let (_, forecast, misses, forecasts, cycle) = ways.min_by(|a, b| a.0.total_cmp(&b.0))?;
    // A median of one or two values follows an incident, which then shows as three misses.
    let echoes = past.len() < 4 * cycle;
    let value = restored(forecast);
    let mirrored = misses.iter().map(|miss| -miss).collect::<Vec<_>>();
    // A count that is nearly always 0 may well be 1 or 2.
    let is_small_count = values().all(|value| value.fract() == 0.0) && value < 10.0;
    let least =
        (value.abs() * LEAST_SHARE).max(if is_small_count { 2.0 + value / 4.0 } else { 0.0 });
    // Some hours or weekdays, such as the rush hour, scatter more than the rest.
    let alike = cycles.first().map_or(Vec::new(), |cycle| {
        let earlier = (past.len() % cycle..past.len()).step_by(*cycle);
        earlier.filter_map(|at| Some(series[at]? - forecasts[at]?)).collect()
    });
    let own = if alike.len() >= 2 * FEWEST { OWN_SPREADS * spread(&alike) } else { 0.0 };
    // Of just two earlier values, either may have been an incident.
    let same: Vec<_> = series.iter().skip(past.len() % cycle).step_by(cycle).flatten().collect();
    let doubt = if let [one, other] = same[..] { (one - other).abs() / 2.0 } else { 0.0 };
    let low = restored(forecast - doubt - allowance(&mirrored, echoes).max(own)).min(value - least);
    let high = restored(forecast + doubt + allowance(&misses, echoes).max(own)).max(value + least);
    Some(Expected { value, low: if is_amount { low.max(0.0) } else { low }, high })
}

/// Whether the period after `past` is one that has had no rows in most cycles, as a Sunday may be.
pub fn is_usually_empty(past: &[Option<f64>], cycles: &[usize]) -> bool {
    let past = &past[past.iter().position(Option::is_some).unwrap_or(past.len())..];
    cycles.iter().any(|cycle| {
        let same: Vec<_> = past.iter().rev().skip(cycle - 1).step_by(*cycle).take(CYCLES).collect();
        let is_alive = past.iter().rev().take(*cycle).any(Option::is_some);
        is_alive
            && same.len() >= 2
            && same.iter().filter(|value| value.is_none()).count() * 4 >= same.len() * 3
    })
}

#[cfg(test)]
mod tests {
    use haft_random::Random;

    use super::*;

    /// A kind of series, with the length of its cycles and its value in one period.
    type Kind = (&'static str, Grain, fn(usize, &mut Random) -> f64);

    fn even(random: &mut Random) -> f64 {
        (random.below(1_000_000) as f64 + 0.5) / 1e6
    }

    fn normal(random: &mut Random) -> f64 {
        (0..12).map(|_| even(random)).sum::<f64>() - 6.0
    }

    fn weekly(day: usize) -> f64 {
        if day % 7 < 5 { 1000.0 } else { 300.0 }
    }

    const KINDS: [Kind; 8] = [
        ("steady", Grain::Day, |_, random| 500.0 + 25.0 * normal(random)),
        ("weekdays", Grain::Day, |day, random| weekly(day) * (1.0 + 0.06 * normal(random))),
        ("growing", Grain::Day, |day, random| {
            weekly(day) * 1.01_f64.powi(day as i32) * (1.0 + 0.05 * normal(random))
        }),
        ("skewed", Grain::Day, |_, random| 100.0 * (0.2 * normal(random)).exp()),
        ("bursty", Grain::Day, |_, random| {
            20.0 + normal(random)
                + if random.one_in(8) { 30.0 * even(random).powf(-0.4) } else { 0.0 }
        }),
        ("rare", Grain::Day, |_, random| (0..20).filter(|_| random.one_in(40)).count() as f64),
        ("signed", Grain::Day, |_, random| 10.0 * normal(random)),
        ("hours", Grain::Hour, |hour, random| {
            weekly(hour / 24)
                * (1.2 + (hour as f64 * std::f64::consts::TAU / 24.0).sin())
                * (1.0 + 0.06 * normal(random))
        }),
    ];

    #[test]
    fn incidents_are_caught_after_earlier_ones_and_ordinary_periods_are_left_alone() {
        for (name, grain, make) in KINDS {
            let (cycles, _) = cycles_and_history(Some(grain));
            let (start, length, seeds) =
                if grain == Grain::Hour { (400, 500, 3) } else { (21, 120, 20) };
            // For ordinary periods and for incidents: how many there were, and how many fired.
            let mut counts = [[0.0; 2]; 2];
            for seed in 1..=seeds {
                let mut random = Random(seed);
                let mut series = Vec::new();
                for at in 0..length {
                    let usual = make(at, &mut random);
                    let is_incident = random.one_in(40);
                    let value = match name {
                        _ if !is_incident => usual,
                        "bursty" | "rare" | "signed" => {
                            usual.abs() * 10.0 + if name == "bursty" { 100.0 } else { 30.0 }
                        }
                        _ => usual * random.pick(&[0.2, 3.0]),
                    };
                    if let Some(range) = (at >= start).then(|| expect(&series, cycles)).flatten() {
                        counts[usize::from(is_incident)][0] += 1.0;
                        counts[usize::from(is_incident)][1] +=
                            f64::from(!(range.low..=range.high).contains(&value));
                    }
                    series.push(Some(value));
                }
            }
            let [false_alarms, caught] = counts.map(|[all, fired]| fired / all);
            println!("{name}: {false_alarms:.4} {caught:.2}");
            assert!(false_alarms < 0.02 && caught > 0.5, "{name}: {false_alarms}, {caught}");
        }
    }
}
