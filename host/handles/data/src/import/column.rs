//! What a column holds, from all of its values.

use rusqlite::types::Value;

use super::{Dates, Decimal, Type, cell::Cell, number};
use crate::moment::Moment;

/// What one file's values say about two ways of reading them: decimal point or comma, day or month first.
#[derive(Clone, Copy, Default)]
pub(super) struct Votes {
    /// For each way, the first row that can be read only so.
    pub only: [Option<u64>; 2],
    /// The first row that means something else in each.
    pub either: Option<u64>,
    count: u64,
}

impl Votes {
    fn add<T: PartialEq>(&mut self, row: u64, readings: [Option<T>; 2]) -> bool {
        let slot = match &readings {
            [None, None] => return false,
            [Some(_), None] => Some(&mut self.only[0]),
            [None, Some(_)] => Some(&mut self.only[1]),
            [one, other] => (one != other).then_some(&mut self.either),
        };
        if let Some(first) = slot {
            *first = first.or(Some(row));
        }
        self.count += 1;
        true
    }

    /// The way that all these agree on.
    pub(super) fn agreed<'a>(all: impl Iterator<Item = &'a Self>) -> Option<usize> {
        match all.fold([false; 2], |seen, votes| {
            [0, 1].map(|way| seen[way] || votes.only[way].is_some())
        }) {
            [true, false] => Some(0),
            [false, true] => Some(1),
            _ => None,
        }
    }
}

/// What dates with a year of two digits say about where it is.
#[derive(Default)]
pub(super) struct ShortYears {
    /// The first row that is a date, and another one, with its year first.
    pub could_be_first: Option<u64>,
    /// The first row that is a date only so.
    pub only_first: Option<u64>,
    /// One is no date so, or one that is over a year away.
    pub not_first: bool,
    /// Of values like `Jan-26`: a bit for each month, and for each number.
    months: u16,
    numbers: u128,
}

impl ShortYears {
    /// Returns whether it is a date with its year first.
    fn add(&mut self, row: u64, text: &str, readings: [Option<Moment>; 2]) -> bool {
        if let Some((month, year)) = Moment::month_and_short_year(text) {
            self.months |= 1 << month;
            self.numbers |= 1 << year;
        }
        let Some(first) = Moment::with_year_first(text) else { return false };
        let is_otherwise_none = readings == [None; 2];
        let is_far = |moment: Moment| {
            moment.day_number().is_some_and(|day| day > haft_types::id::now_ms() / 86_400_000 + 366)
        };
        match first {
            Some(_) if is_otherwise_none => {
                self.only_first.get_or_insert(row);
                self.could_be_first.get_or_insert(row);
            }
            Some(first)
                if is_far(first) && readings.iter().flatten().any(|other| !is_far(*other)) =>
            {
                self.not_first = true
            }
            Some(_) if readings.iter().flatten().all(|other| Some(*other) == first) => {}
            Some(_) => drop(self.could_be_first.get_or_insert(row)),
            None => self.not_first |= !is_otherwise_none,
        }
        first.is_some()
    }

    /// A table of months has about twelve of them for each year.
    pub(super) fn may_be_days(&self) -> bool {
        self.numbers.count_ones() > self.months.count_ones().max(2) && self.numbers >> 32 == 0
    }
}

/// One column of one file.
#[derive(Default)]
pub(super) struct Evidence {
    pub numbers: Votes,
    pub dates: Votes,
    pub short_years: ShortYears,
    /// The first row that is no number, and the first that is no date.
    pub no_number: Option<u64>,
    pub no_date: Option<u64>,
    /// Whether a value that could be either has a comma in it, rather than a point.
    pub either_has_comma: bool,
    pub currencies: Vec<&'static str>,
    /// A number has more than digits, a sign and a point, such as a currency or a thousands mark.
    pub is_dressed: bool,
    /// A number would be written back in another way, as `1.10` or `1E3` would.
    pub is_respelt: bool,
    pub has_fraction: bool,
    pub has_whole: bool,
    pub has_dotted_date: bool,
    has_code: bool,
    values: u64,
}

impl Evidence {
    /// `readings` are the cell's numbers.
    pub(super) fn add(&mut self, row: u64, cell: &Cell<'_>, readings: [Option<f64>; 2]) {
        let text = if let Cell::Text(text) = cell { Some(&**text) } else { None };
        if readings == [None; 2] && text.is_some_and(number::is_gap) {
            return;
        }
        self.values += 1;
        self.has_fraction |= readings.iter().flatten().any(|number| number.fract() != 0.0);
        let is_number = self.numbers.add(row, readings);
        if let Some(text) = text.filter(|_| is_number) {
            self.add_spelling(text, readings);
        }
        self.no_number = self.no_number.or((!is_number).then_some(row));
        let is_date = match (readings[0], text) {
            (Some(number), _) => Moment::from_number(number).is_some(),
            (None, text) => self.add_date(row, text.unwrap_or_default()),
        };
        self.no_date = self.no_date.or((!is_date).then_some(row));
    }

    fn add_spelling(&mut self, text: &str, readings: [Option<f64>; 2]) {
        self.has_code |= number::is_code(text);
        self.has_whole |= readings[0] == readings[1];
        self.either_has_comma |=
            matches!(readings, [Some(one), Some(other)] if one != other) && text.contains(',');
        if text.parse::<f64>().is_ok() {
            self.is_respelt |=
                text.contains(['e', 'E']) || (text.contains('.') && text.ends_with('0'));
        } else {
            self.is_dressed = true;
            let new = number::currency(text).filter(|sign| !self.currencies.contains(sign));
            self.currencies.extend(new);
        }
    }

    fn add_date(&mut self, row: u64, text: &str) -> bool {
        let readings = Moment::readings(text);
        let is_date = self.dates.add(row, readings);
        self.has_dotted_date |= is_date && text.bytes().take(3).any(|byte| byte == b'.');
        let has_year_first = self.short_years.add(row, text, readings);
        self.dates.count += u64::from(has_year_first && !is_date);
        is_date || has_year_first
    }

    /// Whether all its values so far are dates, or all are numbers.
    pub(super) fn has_only_data(&self) -> bool {
        self.values > 0 && (self.no_date.is_none() || self.no_number.is_none())
    }
}

/// What most of a column's values are, over all its files.
pub(super) fn likely_type(files: &[&Evidence]) -> Type {
    let sum = |count: fn(&Evidence) -> u64| files.iter().map(|file| count(file)).sum::<u64>();
    let values = sum(|file| file.values);
    let numbers = sum(|file| file.numbers.count);
    let dates = sum(|file| file.dates.count);
    if dates * 2 > values || (dates > 0 && files.iter().all(|file| file.no_date.is_none())) {
        Type::Date
    } else if numbers * 2 > values && !files.iter().any(|file| file.has_code && !file.has_fraction)
    {
        Type::Number
    } else {
        Type::Text
    }
}

/// How one column of one file is stored.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Reading {
    Text,
    Number(Decimal),
    /// A number, as it is spelt.
    Code,
    /// The currency of a number.
    Currency,
    Date(Dates),
}

impl Reading {
    pub(super) fn convert(self, cell: &Cell<'_>) -> Value {
        if let (Self::Number(_), Cell::Number(number)) = (self, cell) {
            return Value::Real(*number);
        }
        let text = cell.as_text();
        match self {
            Self::Number(decimal) => number::parse(&text, decimal).into(),
            Self::Currency => number::currency(&text).map(String::from).into(),
            Self::Date(order) => {
                let year_first =
                    if order == Dates::YearFirst { Moment::with_year_first(&text) } else { None };
                let moment = year_first.unwrap_or_else(|| match (order, Moment::readings(&text)) {
                    (Dates::YearFirst, [one, other]) if one != other => None,
                    (_, readings) => readings[usize::from(order == Dates::MonthFirst)],
                });
                moment
                    .or_else(|| Moment::from_number(text.parse().ok()?))
                    .map(Moment::to_text)
                    .into()
            }
            Self::Code if number::is_gap(&text) => Value::Null,
            Self::Text | Self::Code if text.is_empty() || text == "\\N" => Value::Null,
            Self::Text | Self::Code => Value::Text(text.into()),
        }
    }
}
