//! Fuzzing by mutation. It has no guidance from coverage, so the examples must reach each branch.

use crate::{Random, Trying, cases};

/// What parsers tend to stumble over: signs, the edges of integers, and letters whose length changes with their case.
const ODD: &str = "\0|\r\n|\n|\r|\t| |\"|'|\\|{|}|[|(|)|<|$|%|&|-|+|.|,|:|;|/|=|?|@|0|9|-1|127|-128|32768|\
                   2147483648|-2147483648|9223372036854775807|-9223372036854775808|99999999999999999999|\
                   1e308|NaN|inf|é|İ|ß|\u{212a}|語|😀|３|\u{feff}|\u{a0}|\u{301}";

fn mutate(random: &mut Random, bytes: &mut Vec<u8>, examples: &[&[u8]], odd: &[&str]) {
    let span = |random: &mut Random, length: usize| {
        let start = random.index(length + 1);
        start..length.min(start + random.pick(&[0, 1, 1, 2, 4, 8, 30]))
    };
    let range = span(random, bytes.len());
    let new = match random.below(12) {
        0 => return bytes.truncate(range.start),
        1 => Vec::new(),
        2 => vec![random.below(256) as u8],
        3 | 4 => random.below(10).to_string().into(),
        5 => bytes[range.clone()].repeat(random.pick(&[2, 3, 70])),
        6..9 => random.pick(odd).into(),
        _ => {
            let other = random.pick(examples);
            other[span(random, other.len())].to_vec()
        }
    };
    bytes.splice(range, new);
}

pub fn fuzz(count: u64, examples: &[&[u8]], mut check: impl FnMut(&[u8])) {
    let mut attempt = |bytes: &[u8]| {
        let _trying = Trying(|| format!("the input was b\"{}\"", bytes.escape_ascii()));
        check(bytes);
    };
    examples.iter().for_each(|example| attempt(example));
    let odd: Vec<_> = ODD.split('|').collect();
    cases(count, |random| {
        let mut bytes = random.pick(examples).to_vec();
        for _ in 0..random.pick(&[1, 1, 2, 3, 6]) {
            mutate(random, &mut bytes, examples, &odd);
        }
        attempt(&bytes);
    });
}

pub fn fuzz_text(count: u64, examples: &[&str], mut check: impl FnMut(&str)) {
    let examples: Vec<_> = examples.iter().map(|example| example.as_bytes()).collect();
    fuzz(count, &examples, |bytes| check(&String::from_utf8_lossy(bytes)));
}
