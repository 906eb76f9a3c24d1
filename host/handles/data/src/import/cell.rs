//! One cell of a file.

use std::borrow::Cow;

use super::{Decimal, number};
use crate::moment::Moment;

#[derive(Clone, PartialEq)]
pub(super) enum Cell<'a> {
    Text(Cow<'a, str>),
    /// A spreadsheet's own, so there is no doubt about it.
    Number(f64),
    /// A number in a merged cell, below that cell's first row. An amount counts only once, while a
    /// year or a code is true of each row.
    Again(Box<Cell<'static>>),
}

/// Takes a row's number and its cells.
pub(super) type Sink<'a> = &'a mut dyn FnMut(u64, &[Cell<'_>]) -> Result<(), String>;

/// What a sink fails with when it has seen all that it needs.
pub(super) const ENOUGH: &str = "enough";

impl<'a> Cell<'a> {
    pub(super) const EMPTY: Cell<'static> = Cell::Text(Cow::Borrowed(""));

    pub(super) fn text(text: &'a str) -> Self {
        let text = text.trim_matches(|c: char| {
            c.is_whitespace() || matches!(c, '\u{feff}' | '\u{200b}' | '\0' | '\u{1a}')
        });
        // Exports write ="007" or '007 so that Excel keeps the zeros.
        let guarded = text.strip_prefix("=\"").and_then(|rest| rest.strip_suffix('"')).or(text
            .strip_prefix(['\'', '`'])
            .filter(|rest| rest.bytes().all(|byte| byte.is_ascii_digit())));
        Self::Text(guarded.unwrap_or(text).into())
    }

    pub(super) fn into_owned(self) -> Cell<'static> {
        match self {
            Self::Text(text) => Cell::Text(text.into_owned().into()),
            Self::Number(number) => Cell::Number(number),
            Self::Again(cell) => Cell::Again(cell),
        }
    }

    pub(super) fn as_text(&self) -> Cow<'_, str> {
        match self {
            Self::Text(text) => Cow::Borrowed(text),
            Self::Number(number) => number.to_string().into(),
            Self::Again(cell) => cell.as_text(),
        }
    }

    /// Its value with a decimal point, and with a decimal comma.
    pub(super) fn numbers(&self) -> [Option<f64>; 2] {
        match self {
            Self::Text(text) => {
                [Decimal::Point, Decimal::Comma].map(|way| number::parse(text, way))
            }
            Self::Number(number) => [Some(*number); 2],
            Self::Again(cell) => cell.numbers(),
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        matches!(self, Self::Text(text) if text.is_empty())
    }

    pub(super) fn is_date(&self) -> bool {
        Moment::readings(&self.as_text()) != [None; 2]
    }

    pub(super) fn is_data(&self) -> bool {
        self.numbers() != [None; 2] || self.is_date()
    }
}

pub(super) fn filled<'a>(row: &'a [Cell<'a>]) -> impl Iterator<Item = &'a Cell<'a>> {
    row.iter().filter(|cell| !cell.is_empty())
}
