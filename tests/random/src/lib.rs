//! Seeded input for tests, the same in every run.
//!
//! [`cases`] gives a property test a [`Random`] for each case. [`fuzz`] gives a parser its examples,
//! and then mutations of them; add an input that failed to the examples. Such tests are named
//! `random_…` and `mutated_…`. `just fuzz` runs them with another `HAFT_SEED`, and `HAFT_EFFORT` times as many cases.
//!
//! ```
//! haft_random::cases(100, |random| assert!(random.text(&["a", "é"], 3).chars().count() <= 3));
//! ```

mod mutation;

pub use mutation::{fuzz, fuzz_text};
use serde_json::Value;

/// The same numbers for the same seed.
pub struct Random(pub u64);

impl Random {
    pub fn below(&mut self, bound: u64) -> u64 {
        self.0 =
            self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) % bound
    }

    pub fn index(&mut self, bound: usize) -> usize {
        self.below(bound as u64) as usize
    }

    pub fn one_in(&mut self, chances: u64) -> bool {
        self.below(chances) == 0
    }

    pub fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.index(items.len())]
    }

    /// From none to `most` of what `make` makes.
    pub fn some<T>(&mut self, most: u64, mut make: impl FnMut(&mut Self) -> T) -> Vec<T> {
        (0..self.below(most + 1)).map(|_| make(self)).collect()
    }

    pub fn text(&mut self, pieces: &[&str], most: u64) -> String {
        self.some(most, |random| random.pick(pieces)).concat()
    }

    /// With up to `size` characters in a string, and fewer items the deeper it goes.
    pub fn json(&mut self, size: u64) -> Value {
        const LETTERS: [&str; 8] = ["a", " ", "é", "語", "😀", "\"", "\n", "\u{1}"];
        let inner = size / 2;
        match self.below(if size < 4 { 4 } else { 7 }) {
            0 => self.pick(&[None, Some(true), Some(false)]).into(),
            1 => self.pick(&[0, 1, -1, 256, i64::MIN, i64::MAX]).into(),
            2 => self.pick(&[0.5, 5.0, -1e300]).into(),
            3 | 4 => self.text(&LETTERS, size).into(),
            5 => self.some(size.ilog2().into(), |random| random.json(inner)).into(),
            _ => {
                let field = |random: &mut Self| (random.text(&LETTERS, 4), random.json(inner));
                self.some(size.ilog2().into(), field).into_iter().collect()
            }
        }
    }
}

/// Says what was being tried, if the test fails.
struct Trying<F: Fn() -> String>(F);

impl<F: Fn() -> String> Drop for Trying<F> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("{}", self.0());
        }
    }
}

fn setting(name: &str, usual: u64) -> u64 {
    std::env::var(name).map_or(usual, |text| text.parse().expect(name))
}

pub fn cases(count: u64, mut check: impl FnMut(&mut Random)) {
    let seed = setting("HAFT_SEED", 0);
    let effort = setting("HAFT_EFFORT", 1);
    let mut random = Random(seed);
    for case in 0..count * effort {
        let _trying = Trying(|| format!("case {case}, with HAFT_SEED={seed} HAFT_EFFORT={effort}"));
        check(&mut random);
    }
}
