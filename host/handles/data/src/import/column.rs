//! What a column holds, from all of its values.

use super::{Decimal, Type, number, rows::Cell};
use crate::moment::{Moment, Order};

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
        slot.into_iter().for_each(|first| *first = first.or(Some(row)));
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

/// One column of one file.
#[derive(Clone, Default)]
pub(super) struct Evidence {
    pub numbers: Votes,
    pub dates: Votes,
    /// The first row that is no number, and the first that is no date.
    pub no_number: Option<u64>,
    pub no_date: Option<u64>,
    /// Whether a value that could be either has a comma in it, rather than a point.
    pub either_has_comma: bool,
    has_code: bool,
    has_fraction: bool,
    values: u64,
}

impl Evidence {
    pub(super) fn add(&mut self, row: u64, cell: &Cell<'_>) {
        let readings = match cell {
            Cell::Number(number) => [Some(*number); 2],
            Cell::Text(text) if number::is_gap(text) => return,
            Cell::Text(text) => {
                [Decimal::Point, Decimal::Comma].map(|decimal| number::parse(text, decimal))
            }
        };
        self.values += 1;
        self.has_fraction |= readings.iter().flatten().any(|number| number.fract() != 0.0);
        if let Cell::Text(text) = cell {
            self.has_code |= number::is_code(text);
            self.either_has_comma |=
                matches!(readings, [Some(one), Some(other)] if one != other) && text.contains(',');
        }
        let is_number = self.numbers.add(row, readings);
        self.no_number = self.no_number.or((!is_number).then_some(row));
        let is_date = match readings[0] {
            Some(number) => Moment::from_number(number).is_some(),
            None => self.dates.add(row, Moment::readings(&cell.as_text())),
        };
        self.no_date = self.no_date.or((!is_date).then_some(row));
    }
}

/// What most of a column's values are, over all its files.
pub(super) fn likely_type<'a>(files: impl Iterator<Item = &'a Evidence> + Clone) -> Type {
    let sum = |count: fn(&Evidence) -> u64| files.clone().map(count).sum::<u64>();
    let (values, numbers, dates) =
        (sum(|file| file.values), sum(|file| file.numbers.count), sum(|file| file.dates.count));
    if dates * 2 > values || (dates > 0 && files.clone().all(|file| file.no_date.is_none())) {
        Type::Date
    } else if numbers * 2 > values && !files.clone().any(|file| file.has_code && !file.has_fraction)
    {
        Type::Number
    } else {
        Type::Text
    }
}

/// How one column of one file is stored.
#[derive(Clone, Copy)]
pub(super) enum Reading {
    Text,
    Number(Decimal),
    Date(Order),
}

impl Reading {
    pub(super) fn convert(self, cell: &Cell<'_>) -> rusqlite::types::Value {
        use rusqlite::types::Value;
        match (self, cell) {
            (Self::Number(_), Cell::Number(number)) => Value::Real(*number),
            (Self::Number(decimal), Cell::Text(text)) => {
                number::parse(text, decimal).map_or(Value::Null, Value::Real)
            }
            (Self::Date(order), cell) => {
                let text = cell.as_text();
                let moment = Moment::readings(&text)[usize::from(order == Order::MonthFirst)]
                    .or_else(|| Moment::from_number(text.parse().ok()?));
                moment.map_or(Value::Null, |moment| Value::Text(moment.to_text()))
            }
            (Self::Text, cell) => Some(cell.as_text())
                .filter(|text| !text.is_empty() && text != "\\N")
                .map_or(Value::Null, |text| Value::Text(text.into())),
        }
    }
}

/// As SQLite should hold it, so that whole numbers show without a point and fractions divide as such.
pub(super) fn affinity<'a>(
    kind: Type,
    mut files: impl Iterator<Item = &'a Evidence>,
) -> &'static str {
    match kind {
        Type::Number if files.any(|file| file.has_fraction && file.numbers.either.is_none()) => {
            "REAL"
        }
        Type::Number => "NUMERIC",
        Type::Text | Type::Date => "TEXT",
    }
}
