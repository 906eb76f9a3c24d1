//! Two ranges' groups side by side, and what each part of them did to the total.

use std::collections::{BTreeMap, HashMap};

use haft_sdk::metrics::Answer;
use schemars::JsonSchema;
use serde::Serialize;

use super::search::{Candidate, Leaf, Search, Slice, holds, stands_out};
use crate::words::rounded;

pub const MAX_CAUSES: usize = 5;

/// A leaf's own earlier rate counts for as much as the overall one when it rests on this many events.
const PRIOR_EVENTS: f64 = 5.0;

#[derive(Clone, Copy, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Amount,
    Rate,
    Mix,
}

#[derive(Serialize, JsonSchema)]
pub struct Cause {
    /// Together these are the cause. Each maps dimensions to values.
    pub slices: Vec<BTreeMap<String, Option<String>>>,
    /// amount: their sum moved. rate: their own ratio moved. mix: their weight in the whole moved.
    pub kind: Kind,
    /// Of the whole change, where 1 is all of it. It is above 1 if the rest moved the other way.
    pub share: Option<f64>,
    /// The metric within the slices. A sum's `before` is scaled to the length of the later range.
    pub before: Option<f64>,
    pub after: Option<f64>,
    #[serde(flatten)]
    pub parts: Option<Parts>,
}

#[derive(Serialize, JsonSchema)]
pub struct Parts {
    /// What their rates and their weights did to the overall ratio.
    pub rate_effect: f64,
    pub mix_effect: f64,
    /// Their share of the denominator.
    pub weight_before: f64,
    pub weight_after: f64,
}

/// Each pair is before and after. A sum has only numerators.
#[derive(Clone, Copy, Default)]
struct Amounts {
    above: [f64; 2],
    below: [f64; 2],
}

impl Amounts {
    fn add(mut self, other: &Self) -> Self {
        for range in 0..2 {
            self.above[range] += other.above[range];
            self.below[range] += other.below[range];
        }
        self
    }

    fn rate(&self, range: usize) -> Option<f64> {
        Some(self.above[range] / self.below[range]).filter(|rate| rate.is_finite())
    }
}

pub struct Model {
    dimensions: Vec<String>,
    /// For each dimension.
    values: Vec<Vec<Option<String>>>,
    leaves: Vec<(Vec<u32>, Amounts)>,
    total: Amounts,
    pub is_ratio: bool,
    /// The later range's length over the earlier's.
    pub stretch: f64,
    /// The numerator's and the denominator's size for one event.
    units: [f64; 2],
}

impl Model {
    pub fn new(answers: &[Answer; 2], dimensions: Vec<String>) -> Self {
        let is_ratio = answers[1].total.denominator.is_some();
        let stretch = Some(answers[1].seconds as f64 / answers[0].seconds as f64)
            .filter(|stretch| stretch.is_finite() && *stretch > 0.0)
            .unwrap_or(1.0);
        // An hour of daylight saving time is no difference in length.
        let stretch = if (answers[1].seconds - answers[0].seconds).abs() <= 3600
            && answers[0].seconds >= 23 * 3600
        {
            1.0
        } else {
            stretch
        };
        let mut indexes = vec![HashMap::new(); dimensions.len()];
        let mut leaves = BTreeMap::<Vec<u32>, Amounts>::new();
        for (range, answer) in answers.iter().enumerate() {
            for row in &answer.rows {
                let keys = row.keys.iter().zip(&mut indexes).map(|(key, known)| {
                    let next = known.len() as u32;
                    *known.entry(key.clone()).or_insert(next)
                });
                let amounts = leaves.entry(keys.collect()).or_default();
                let scale = if range == 0 && !is_ratio { stretch } else { 1.0 };
                amounts.above[range] =
                    if is_ratio { row.figure.numerator } else { row.figure.value }.unwrap_or(0.0)
                        * scale;
                amounts.below[range] = row.figure.denominator.unwrap_or(0.0);
            }
        }
        let by_index = |known: HashMap<_, u32>| {
            known
                .into_iter()
                .map(|(value, index)| (index, value))
                .collect::<BTreeMap<_, _>>()
                .into_values()
                .collect()
        };
        let leaves: Vec<_> = leaves.into_iter().collect();
        // The smallest amount that there is stands for one event, so the result is the same in cents as in euros.
        let unit = |pick: fn(&Amounts) -> [f64; 2]| {
            leaves
                .iter()
                .flat_map(|(_, amounts)| pick(amounts))
                .map(f64::abs)
                .filter(|size| *size > 0.0)
                .reduce(f64::min)
                .unwrap_or(1.0)
        };
        let units = [unit(|amounts| amounts.above), unit(|amounts| amounts.below)];
        let total =
            leaves.iter().fold(Amounts::default(), |total, (_, amounts)| total.add(amounts));
        Self {
            dimensions,
            values: indexes.into_iter().map(by_index).collect(),
            leaves,
            total,
            is_ratio,
            stretch,
            units,
        }
    }

    fn value(&self, amounts: &Amounts, range: usize) -> Option<f64> {
        if self.is_ratio { amounts.rate(range) } else { Some(amounts.above[range]) }
    }

    pub fn overall(&self) -> [Option<f64>; 2] {
        [0, 1].map(|range| self.value(&self.total, range))
    }

    fn change(&self) -> f64 {
        let [before, after] = self.overall();
        after.unwrap_or(0.0) - before.unwrap_or(0.0)
    }

    /// What these leaves' own rates did to the overall ratio.
    fn rate_effect<'a>(&self, leaves: impl Iterator<Item = &'a Amounts>, fallback: f64) -> f64 {
        leaves
            .map(|amounts| {
                amounts.above[1] - amounts.below[1] * amounts.rate(0).unwrap_or(fallback)
            })
            .sum::<f64>()
            / self.total.below[1]
    }

    /// The whole change of a ratio, as the effects of rates and of mix.
    pub fn effects(&self) -> Option<[f64; 2]> {
        let rate = self.rate_effect(
            self.leaves.iter().map(|(_, amounts)| amounts),
            self.total.rate(0).filter(|_| self.is_ratio)?,
        );
        Some([rate, self.change() - rate])
    }

    fn cause(&self, slices: &[Slice], kind: Kind) -> Cause {
        let members = || {
            self.leaves.iter().filter(|(keys, _)| holds(slices, keys)).map(|(_, amounts)| amounts)
        };
        let inside = members().fold(Amounts::default(), Amounts::add);
        let parts = self.total.rate(0).filter(|_| self.is_ratio).map(|overall| {
            let [weight_before, weight_after] =
                [0, 1].map(|range| inside.below[range] / self.total.below[range]);
            let others = Some(
                (self.total.above[0] - inside.above[0]) / (self.total.below[0] - inside.below[0]),
            )
            .filter(|rate| rate.is_finite())
            .unwrap_or(overall);
            // The overall ratio if only these had changed, and the others had kept their rate.
            let effect =
                inside.above[1] / self.total.below[1] + (1.0 - weight_after) * others - overall;
            // What is new has no earlier rate, so all that it does is mix.
            let rate_effect = if inside.below[0] > 0.0 {
                self.rate_effect(members(), inside.rate(0).unwrap_or(overall))
            } else {
                0.0
            };
            let [rate_effect, mix_effect, weight_before, weight_after] =
                [rate_effect, effect - rate_effect, weight_before, weight_after]
                    .map(|number| rounded((number * 1e12).round() / 1e12, 6));
            Parts { rate_effect, mix_effect, weight_before, weight_after }
        });
        let effect = parts.as_ref().map_or(inside.above[1] - inside.above[0], |parts| {
            parts.rate_effect + parts.mix_effect
        });
        let named = |slice: &Slice| {
            slice
                .iter()
                .map(|(dimension, value)| {
                    (
                        self.dimensions[*dimension].clone(),
                        self.values[*dimension][*value as usize].clone(),
                    )
                })
                .collect()
        };
        let [before, after] =
            [0, 1].map(|range| self.value(&inside, range).map(|value| rounded(value, 10)));
        let kind = if self.is_ratio && inside.below[0] == 0.0 { Kind::Mix } else { kind };
        Cause {
            slices: slices.iter().map(named).collect(),
            kind,
            share: Some(effect / self.change())
                .filter(|share| share.is_finite())
                .map(|share| rounded(share, 4)),
            before,
            after,
            parts,
        }
    }

    /// Negative amounts are moved up, keeping their difference.
    fn departures(&self, unit: f64, pair: impl Fn(&Amounts) -> (f64, f64)) -> Vec<Leaf> {
        let each = self.leaves.iter().map(|(keys, amounts)| {
            let (actual, expected) = pair(amounts);
            let lifted = expected.abs().max(expected - actual);
            Leaf {
                keys: keys.clone(),
                actual: (lifted + actual - expected) / unit,
                expected: lifted / unit,
            }
        });
        each.collect()
    }

    /// Ranks by the smoothed leaves. Empty if nothing stands out among the plain ones, as smoothing makes small departures of its own.
    fn search(
        &self,
        [smoothed, plain]: [&[Leaf]; 2],
        direction: f64,
        kind: Kind,
        keep: impl Fn(&Cause) -> bool,
    ) -> Vec<Cause> {
        let found: Vec<(Cause, Candidate)> = Search::new(smoothed, direction)
            .run(MAX_CAUSES * 2)
            .into_iter()
            .map(|candidate| (self.cause(&candidate.slices, kind), candidate))
            .filter(|(cause, _)| keep(cause))
            .take(MAX_CAUSES)
            .collect();
        if found.iter().any(|(_, candidate)| stands_out(plain, &candidate.slices)) {
            found.into_iter().map(|(cause, _)| cause).collect()
        } else {
            Vec::new()
        }
    }

    pub fn causes(&self) -> Vec<Cause> {
        let overall = self.total.rate(0).unwrap_or(0.0);
        let prior = PRIOR_EVENTS * self.units[0];
        let plain = |amounts: &Amounts| match self.is_ratio {
            true => (amounts.above[1], amounts.below[1] * amounts.rate(0).unwrap_or(overall)),
            false => (amounts.above[1], amounts.above[0]),
        };
        let leaves = self.departures(self.units[0], |amounts| match self.is_ratio {
            true if overall > 0.0 && amounts.above[0] >= 0.0 => {
                // No more than a tenth of a typical leaf, or a few large leaves would all be pulled to the mean.
                let prior = prior.min(self.total.above[0] / self.leaves.len() as f64 / 10.0);
                (
                    amounts.above[1],
                    amounts.below[1] * (amounts.above[0] + prior)
                        / (amounts.below[0] + prior / overall),
                )
            }
            _ => plain(amounts),
        });
        // When the total has barely moved, a slice may have gone either way.
        let (actual, expected) = leaves
            .iter()
            .fold((0.0, 0.0), |sums, leaf| (sums.0 + leaf.actual, sums.1 + leaf.expected));
        let direction =
            if (actual - expected).abs() < (2.0 * f64::sqrt(expected)).min(expected * 0.02) {
                0.0
            } else {
                (actual - expected).signum()
            };
        let mut causes = self.search(
            [&leaves, &self.departures(self.units[0], plain)],
            direction,
            if self.is_ratio { Kind::Rate } else { Kind::Amount },
            |_| true,
        );

        let (change, Some([rate, mix])) = (self.change(), self.effects()) else { return causes };
        if mix / change >= 0.25 && (change / overall).abs() > 1e-9 {
            let volumes = self.departures(self.units[1], |amounts| {
                (amounts.below[1], amounts.below[0] * self.stretch)
            });
            let by_mix = self.search([&volumes; 2], 0.0, Kind::Mix, |cause| {
                cause.parts.as_ref().is_some_and(|parts| parts.mix_effect / mix >= 0.25)
            });
            let (mut first, second) =
                if mix / change > rate / change { (by_mix, causes) } else { (causes, by_mix) };
            // The other kind's best is worth more than this kind's alternatives.
            let mut second: Vec<_> = second
                .into_iter()
                .filter(|cause| {
                    cause.share.is_some_and(|share| share >= 0.1)
                        && first.iter().all(|known| known.slices != cause.slices)
                })
                .collect();
            if !second.is_empty() {
                first.insert(first.len().min(1), second.remove(0));
            }
            causes = first.into_iter().chain(second).take(MAX_CAUSES).collect();
        }
        causes
    }
}
