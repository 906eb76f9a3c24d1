//! Rows that add up other rows, and so would count them twice.
//!
//! A word such as "Total" isn't enough to go by, as it is also a brand of fuel. The row must also
//! stand where no data could, or have the sum of the rows before or after it. A row with a date may
//! have that sum by chance, so most dated rows with such a word must have it too.

use std::collections::VecDeque;

use super::{
    cell::{Cell, filled},
    column::Evidence,
};
use crate::sql::plain_name;

/// Nothing else goes by these.
const CERTAIN: [&str; 12] = [
    "subtotal",
    "subtotals",
    "sub_total",
    "grand_total",
    "zwischensumme",
    "gesamtsumme",
    "sous_total",
    "小计",
    "合计",
    "总计",
    "小計",
    "合計",
];
const LIKELY: [&str; 7] = ["total", "totals", "totale", "sum", "summe", "gesamt", "總計"];

/// How many earlier totals a total of totals may span.
const REMEMBERED: usize = 400;

/// For each column, with a decimal point and with a decimal comma.
pub(super) type Numbers = [[Option<f64>; 2]];

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Label {
    /// As in "Total Energies", or "Total for March".
    Within,
    /// As in "North total".
    Ending,
    Likely,
    Certain,
}

fn label(text: &str) -> Option<Label> {
    let has = |stem: &str| {
        text.as_bytes().windows(stem.len()).any(|part| part.eq_ignore_ascii_case(stem.as_bytes()))
    };
    if text.len() > 80 || !["total", "sum", "gesamt", "计", "計"].into_iter().any(has) {
        return None;
    }
    let name = plain_name(text);
    let words = || CERTAIN.into_iter().chain(LIKELY);
    let is_in = |word: &str| {
        if word.is_ascii() { name.split('_').any(|own| own == word) } else { name.contains(word) }
    };
    match words().find(|word| name == *word || is_in(word))? {
        _ if CERTAIN.contains(&name.as_str()) => Some(Label::Certain),
        _ if LIKELY.contains(&name.as_str()) => Some(Label::Likely),
        word if name.ends_with(word) || CERTAIN.contains(&word) => Some(Label::Ending),
        _ => Some(Label::Within),
    }
}

/// The sums of all the rows of data up to some place.
#[derive(Clone, Default)]
struct Sums {
    rows: u64,
    columns: Vec<[f64; 2]>,
}

impl Sums {
    fn add(&mut self, numbers: &Numbers, sign: f64) {
        self.columns.resize(self.columns.len().max(numbers.len()), [0.0; 2]);
        for (sums, values) in self.columns.iter_mut().zip(numbers) {
            *sums = [0, 1].map(|way| sums[way] + sign * values[way].unwrap_or(0.0));
        }
        self.rows = self.rows.saturating_add_signed(sign as i64);
    }

    /// Whether one of `numbers` is the sum of at least so many rows since `start`.
    fn is_sum_since(&self, start: &Self, numbers: &Numbers, least: u64) -> bool {
        let sum = |sums: &Self, column: usize, way: usize| {
            sums.columns.get(column).map_or(0.0, |both| both[way])
        };
        let is_sum = |column: usize, way: usize| {
            numbers[column][way].is_some_and(|value| {
                value != 0.0
                    && (sum(self, column, way) - sum(start, column, way) - value).abs()
                        < 0.011 + value.abs() * 1e-9
            })
        };
        self.rows >= start.rows + least
            && (0..numbers.len()).any(|column| is_sum(column, 0) || is_sum(column, 1))
    }
}

#[derive(Default)]
pub(super) struct Totals {
    /// The numbers of the rows that are totals, going by the rows up to them.
    rows: Vec<u64>,
    /// For each label that data may have too, the numbers of the dated rows with it.
    dated: [Vec<u64>; Label::Certain as usize],
    sums: Sums,
    /// As they were at each total, the latest last.
    earlier: VecDeque<Sums>,
    /// A row that may be the total of those after it, with the sums that include it.
    leading: Option<(u64, Box<Numbers>, Sums)>,
    /// How many cells the last row of data has.
    usual: usize,
}

impl Totals {
    /// Returns whether the row is known to be a total. `columns` has what the rows before it hold.
    pub(super) fn take(
        &mut self,
        number: u64,
        row: &[Cell<'_>],
        numbers: &Numbers,
        columns: &[Evidence],
    ) -> bool {
        let words =
            row.iter().zip(numbers).enumerate().filter(|(_, (_, numbers))| **numbers == [None; 2]);
        let found =
            words.filter_map(|(index, (cell, _))| Some((label(&cell.as_text())?, index))).next();
        if let Some((label, _)) = found
            && let Some(dated) = self.dated.get_mut(label as usize)
            && row.iter().any(Cell::is_date)
        {
            dated.push(number);
        }
        let count = filled(row).count();
        let is_sparse = count < self.usual.max(row.len()) || row.len() == 2;
        let adds_up = |least| {
            self.earlier
                .iter()
                .chain([&Sums::default()])
                .any(|start| self.sums.is_sum_since(start, numbers, least))
        };
        let is_total = match found {
            Some((_, index)) if columns.get(index).is_some_and(Evidence::has_only_data) => true,
            Some((Label::Certain, _)) => is_sparse || adds_up(1),
            Some((Label::Likely, _)) if is_sparse => !row.iter().any(Cell::is_date) || adds_up(1),
            Some((Label::Likely | Label::Ending, _)) => adds_up(if is_sparse { 1 } else { 2 }),
            Some((Label::Within, _)) => {
                is_sparse && adds_up(if row.iter().any(Cell::is_date) { 2 } else { 1 })
            }
            // Just the sums, under their columns.
            None => {
                row[0].is_empty()
                    && is_sparse
                    && numbers.iter().filter(|each| **each != [None; 2]).count() == count
                    && adds_up(2)
            }
        };
        if is_total {
            self.rows.push(number);
            self.earlier.push_back(self.sums.clone());
            if self.earlier.len() > REMEMBERED {
                self.earlier.pop_front();
            }
            return true;
        }
        self.sums.add(numbers, 1.0);
        self.usual = count;
        if found.is_some_and(|(label, _)| label >= Label::Likely) {
            self.leading = Some((number, numbers.into(), self.sums.clone()));
        } else if let Some((number, own, _)) =
            self.leading.take_if(|(_, own, start)| self.sums.is_sum_since(start, own, 2))
        {
            self.rows.push(number);
            self.sums.add(&own, -1.0);
        }
        false
    }

    /// The numbers of the rows that are totals, in order.
    pub(super) fn finish(mut self) -> Vec<u64> {
        self.rows.sort_unstable();
        for dated in &self.dated {
            let totals = dated.iter().filter(|row| self.rows.binary_search(row).is_ok()).count();
            if totals * 2 < dated.len() {
                self.rows.retain(|row| dated.binary_search(row).is_err());
            }
        }
        self.rows
    }
}
