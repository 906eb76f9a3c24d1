//! The sets of slices whose leaves best account for a departure from what was expected.
//!
//! A set's score is how surprising its departure is, times how much of it there is. The first alone
//! picks the worst-hit corner of a cause, and the second alone picks whatever is biggest.

use std::collections::HashMap;

const MAX_CONDITIONS: usize = 3;
const MAX_SLICES: usize = 3;

/// What a score keeps for each further condition in a slice, and for each further slice in a set.
const CONDITION_COST: f64 = 0.95;
const SLICE_COST: f64 = 0.7;

/// Large leaves drift by more than chance would have it, so evidence grows more slowly than size.
const TEMPERING: f64 = -0.25;

/// How many of the best slices are tried as the start of a set.
const SEEDS: usize = 4;

/// One combination of all the dimensions' values, in units of about one event.
pub struct Leaf {
    pub keys: Vec<u32>,
    pub actual: f64,
    pub expected: f64,
}

/// Dimensions by index, each with a value's index.
pub type Slice = Vec<(usize, u32)>;

pub fn holds(slices: &[Slice], keys: &[u32]) -> bool {
    slices.iter().any(|slice| slice.iter().all(|(dimension, value)| keys[*dimension] == *value))
}

#[derive(Clone, Copy, Default)]
struct Sums {
    actual: f64,
    expected: f64,
    tempered_actual: f64,
    tempered_expected: f64,
    leaves: usize,
    /// The same for the same leaves.
    mark: u64,
}

impl std::ops::Add for Sums {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self {
            actual: self.actual + other.actual,
            expected: self.expected + other.expected,
            tempered_actual: self.tempered_actual + other.tempered_actual,
            tempered_expected: self.tempered_expected + other.tempered_expected,
            leaves: self.leaves + other.leaves,
            mark: self.mark.wrapping_add(other.mark),
        }
    }
}

#[derive(Clone, Default)]
pub struct Candidate {
    pub slices: Vec<Slice>,
    score: f64,
    sums: Sums,
}

pub struct Search<'a> {
    leaves: &'a [Leaf],
    sums: Vec<Sums>,
    total: Sums,
    /// Each set of dimensions that a slice may fix.
    cuboids: Vec<Vec<usize>>,
    /// 1 or -1 for the way that a cause must have moved, and 0 for either.
    direction: f64,
}

impl<'a> Search<'a> {
    pub fn new(leaves: &'a [Leaf], direction: f64) -> Self {
        let sums: Vec<_> = (leaves.iter().zip(1_u64..))
            .map(|(leaf, number)| {
                let weight = (leaf.actual + leaf.expected).max(1.0).powf(TEMPERING);
                let mark = number
                    .wrapping_mul(0x9e37_79b9_7f4a_7c15)
                    .rotate_left(29)
                    .wrapping_mul(0xbf58_476d_1ce4_e5b9);
                Sums {
                    actual: leaf.actual,
                    expected: leaf.expected,
                    tempered_actual: leaf.actual * weight,
                    tempered_expected: leaf.expected * weight,
                    leaves: 1,
                    mark,
                }
            })
            .collect();
        let mut cuboids = vec![Vec::new()];
        for dimension in 0..leaves.first().map_or(0, |leaf| leaf.keys.len()) {
            let wider: Vec<_> = cuboids
                .iter()
                .filter(|cuboid| cuboid.len() < MAX_CONDITIONS)
                .map(|cuboid| [&cuboid[..], &[dimension]].concat())
                .collect();
            cuboids.extend(wider);
        }
        cuboids.remove(0);
        Self {
            leaves,
            total: sums.iter().fold(Sums::default(), |total, sums| total + *sums),
            sums,
            cuboids,
            direction,
        }
    }

    /// Best first, and no two with the same leaves.
    pub fn run(&self, wanted: usize) -> Vec<Candidate> {
        let mut found = self.extend(&Candidate::default(), wanted * 8);
        let mut seeds: Vec<_> = found.iter().take(SEEDS).cloned().collect();
        for _ in 1..MAX_SLICES {
            let sets: Vec<_> = seeds.iter().map(|seed| self.extend(seed, wanted)).collect();
            // Only a set that beats its own start is worth adding to.
            seeds = sets
                .iter()
                .zip(&seeds)
                .filter_map(|(sets, seed)| {
                    sets.first().filter(|set| set.score > seed.score * SLICE_COST.sqrt())
                })
                .take(2)
                .cloned()
                .collect();
            found.extend(sets.into_iter().flatten());
        }
        best(found, wanted)
    }

    /// The best sets that have one slice more than `start`.
    fn extend(&self, start: &Candidate, wanted: usize) -> Vec<Candidate> {
        let rest: Vec<_> = self
            .leaves
            .iter()
            .zip(&self.sums)
            .filter(|(leaf, _)| !holds(&start.slices, &leaf.keys))
            .collect();
        let mut found = Vec::new();
        let mut groups = HashMap::<[u32; MAX_CONDITIONS], Sums>::new();
        let departure = |sums: &Sums| sums.actual - sums.expected;
        for cuboid in &self.cuboids {
            for (leaf, sums) in &rest {
                let group = groups
                    .entry(std::array::from_fn(|at| {
                        cuboid.get(at).map_or(0, |dimension| leaf.keys[*dimension])
                    }))
                    .or_default();
                *group = *group + **sums;
            }
            for (values, sums) in groups.drain() {
                // A further slice must go the same way, and matter.
                if !start.slices.is_empty() && departure(&sums) / departure(&start.sums) < 0.1 {
                    continue;
                }
                let score = self.score(start.sums + sums);
                let slice = cuboid.iter().copied().zip(values).collect::<Slice>();
                if score > 0.0
                    && !start
                        .slices
                        .iter()
                        .any(|known| slice.iter().all(|condition| known.contains(condition)))
                {
                    let mut slices = [&start.slices[..], &[slice]].concat();
                    slices.sort();
                    let further = slices.iter().map(|slice| slice.len() as i32 - 1).sum();
                    found.push(Candidate {
                        score: score
                            * CONDITION_COST.powi(further)
                            * SLICE_COST.powi(start.slices.len() as i32),
                        sums: start.sums + sums,
                        slices,
                    });
                }
            }
            if found.len() > 2000 {
                found = best(found, wanted);
            }
        }
        best(found, wanted)
    }

    /// What was expected of these leaves is scaled by how the others moved, if they moved the same way.
    fn score(&self, sums: Sums) -> f64 {
        let way = (sums.actual - sums.expected).signum();
        if sums.leaves == self.total.leaves || way * self.direction < 0.0 {
            return 0.0;
        }
        let others = (self.total.tempered_actual - sums.tempered_actual)
            / (self.total.tempered_expected - sums.tempered_expected);
        let drift = if others.is_finite() && (others - 1.0) * way > 0.0 { others } else { 1.0 };
        let actual = sums.tempered_actual;
        let expected = sums.tempered_expected * drift + sums.tempered_actual * 0.001;
        let surprise = if actual > 0.0 { actual * (actual / expected).ln() } else { 0.0 }
            - (actual - expected);
        surprise * ((sums.actual - sums.expected * drift) * way).max(0.0)
    }
}

/// Whether the slices differ from the other leaves by more than those differ among themselves, allowing for all the slices that were tried.
pub fn stands_out(leaves: &[Leaf], slices: &[Slice]) -> bool {
    let (inside, others): (Vec<_>, Vec<_>) = leaves
        .iter()
        .filter(|leaf| leaf.actual + leaf.expected > 0.0)
        .partition(|leaf| holds(slices, &leaf.keys));
    let sum = |leaves: &[&Leaf]| {
        leaves.iter().fold((0.0, 0.0), |sums, leaf| (sums.0 + leaf.actual, sums.1 + leaf.expected))
    };
    let (actual, expected) = sum(&inside);
    let (others_actual, others_expected) = sum(&others);
    let drift = if others_expected > 0.0 { others_actual / others_expected } else { 1.0 };
    let expected = expected * drift;
    let gap = actual - expected;
    let contrast = gap.abs() / expected.max(1e-9);
    // With so few there is no scatter to go by.
    if others.is_empty() || inside.len() + others.len() <= 3 {
        return contrast > 0.1;
    }
    let freedom = (others.len() - 1).max(1) as f64;
    let squares = others.iter().map(|leaf| {
        (leaf.actual - leaf.expected * drift).powi(2) * 2.0
            / (leaf.actual + leaf.expected * drift).max(1e-12)
    });
    let variance = squares.sum::<f64>() / freedom * (actual + expected) / 2.0
        * (1.0 + expected / others_actual.max(1e-9)).min(1e6);
    let tried = leaves.len() * ((1 << leaves[0].keys.len().min(3)) - 1).min(4);
    let chance = 0.05 / (tried as f64).powi(slices.len() as i32);
    // A bound on the tail of Student's t. One other leaf has no scatter.
    others.len() > 1
        && contrast > 0.01
        && gap * gap > variance * freedom * (chance.powf(-2.0 / freedom) - 1.0)
}

fn best(mut found: Vec<Candidate>, wanted: usize) -> Vec<Candidate> {
    found.sort_by(|a, b| b.score.total_cmp(&a.score).then_with(|| a.slices.cmp(&b.slices)));
    let mut seen = std::collections::HashSet::new();
    found.into_iter().filter(|candidate| seen.insert(candidate.sums.mark)).take(wanted).collect()
}
