//! A sheet's header and its data, without the titles, blank rows and notes around them.

use super::{
    TableSpec, Uses,
    cell::{Cell, ENOUGH, Sink, filled},
};
use crate::sql::plain_name;

/// The header is looked for among this many rows.
const SAMPLE_ROWS: usize = 100;
pub(super) const MAX_COLUMNS: usize = 1000;

pub(super) fn too_wide() -> String {
    format!("it has more than {MAX_COLUMNS} columns. Save a copy with those that you need")
}

#[derive(Default)]
pub(super) struct Frame {
    /// Plain names, each once.
    pub columns: Vec<String>,
    /// Notes and repeated headers among the data.
    pub skipped: u64,
}

struct Framer<'a> {
    spec: &'a TableSpec,
    uses: &'a Uses,
    /// A spreadsheet's rows have no length, so a cell past the header is just a column with no name.
    is_grid: bool,
    sample: Vec<(u64, Vec<Cell<'static>>)>,
    header: Option<Vec<Cell<'static>>>,
    /// How many columns have a name or a value.
    width: usize,
    /// Where the first row of data has its first date.
    date_column: Option<usize>,
    skipped: u64,
    sink: Sink<'a>,
}

/// Gives `sink` each row of data among those that `read` gives.
pub(super) fn frame<'a>(
    (spec, uses): (&'a TableSpec, &'a Uses),
    is_grid: bool,
    sink: Sink<'a>,
    read: impl FnOnce(Sink<'_>) -> Result<(), String>,
) -> Result<Frame, String> {
    let mut framer = Framer {
        spec,
        uses,
        is_grid,
        sample: Vec::new(),
        header: None,
        width: 0,
        date_column: None,
        skipped: 0,
        sink,
    };
    match read(&mut |number, row| framer.take(number, row)).and_then(|()| framer.settle()) {
        Err(why) if why != ENOUGH => return Err(why),
        _ => {}
    }
    let mut columns = Vec::new();
    for index in 0..framer.width {
        let name = framer.name(index);
        if columns.contains(&name) {
            return Err(format!(
                "two of its columns are named `{name}`, so it isn't clear which is meant. Rename \
                 one"
            ));
        }
        columns.push(name);
    }
    Ok(Frame { columns, skipped: framer.skipped })
}

fn width(row: &[Cell<'_>]) -> usize {
    row.iter().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
}

impl Framer<'_> {
    fn name(&self, index: usize) -> String {
        let own = self.header.iter().flatten().nth(index).map(|cell| plain_name(&cell.as_text()));
        own.filter(|name| !name.is_empty()).unwrap_or_else(|| format!("column_{}", index + 1))
    }

    fn take(&mut self, number: u64, row: &[Cell<'_>]) -> Result<(), String> {
        if filled(row).next().is_none()
            || self.spec.header_row.is_some_and(|header| number < header)
        {
            return Ok(());
        }
        if self.header.is_some() {
            return self.pass(number, row);
        }
        self.sample.push((number, row.iter().cloned().map(Cell::into_owned).collect()));
        if self.sample.len() == SAMPLE_ROWS { self.settle() } else { Ok(()) }
    }

    /// Picks the header from the sample: the first row that is about as full as the data, and is no title.
    fn settle(&mut self) -> Result<(), String> {
        if self.header.is_some() {
            return Ok(());
        }
        let sample = std::mem::take(&mut self.sample);
        let counts: Vec<_> = sample.iter().map(|(_, row)| filled(row).count()).collect();
        let usual = counts
            .iter()
            .copied()
            .max_by_key(|count| (counts.iter().filter(|other| *other == count).count(), *count))
            .ok_or("it is empty")?;
        let is_words = |index: usize| {
            sample.get(index).is_some_and(|(_, row)| !filled(row).any(Cell::is_data))
        };
        let is_header = |index: &usize| {
            let count = counts[*index];
            let is_before_words = is_words(index + 1);
            let is_full = count + 1 >= usual && count * 2 > usual;
            // Several of its columns may have no name, if the data starts right under it.
            let is_partly_named = count >= 2
                && is_words(*index)
                && !is_before_words
                && counts.get(index + 1).is_some_and(|next| *next >= usual)
                && sample[index + 1].1.iter().filter(|cell| cell.is_data()).count() * 3 > usual;
            is_partly_named
                || (is_full
                    && !(is_before_words && (counts[index + 1] > count || !is_words(*index))))
        };
        let index = match self.spec.header_row {
            Some(_) => 0,
            None => (0..sample.len()).find(is_header).unwrap_or(0),
        };
        let (number, header) = sample[index].clone();
        if self.spec.header_row.is_none()
            && filled(&header).filter(|cell| cell.is_data()).count() * 3 > counts[index]
        {
            return Err(format!(
                "row {number} looks like data, and no row before it names the columns. Add such a \
                 row, or give the table a `header_row`"
            ));
        }
        self.width = width(&header);
        self.header = Some(header);
        self.date_column =
            sample.get(index + 1).and_then(|(_, row)| row.iter().position(Cell::is_date));
        sample[index + 1..].iter().try_for_each(|(number, row)| self.pass(*number, row))
    }

    /// Words under or among the data, such as "Exported by,Ann".
    fn is_note(&self, row: &[Cell<'_>]) -> bool {
        let count = filled(row).count();
        let named = self.header.as_deref().map_or(0, width);
        let is_short = count == 2
            && named > 2
            && !row[0].is_empty()
            && self.date_column.is_some_and(|column| column == 0 || (!self.is_grid && row.len() * 2 <= named))
            && (named > 3 || !row.iter().any(Cell::is_data))
            && !row.iter().any(Cell::is_date)
            // A date that is mistyped is a slip to be told of.
            && row[0].as_text().chars().filter(char::is_ascii_digit).count() < 4;
        (is_short || (count == 1 && named > 2))
            && filled(row).next().is_some_and(|first| !first.is_data())
    }

    fn pass(&mut self, number: u64, row: &[Cell<'_>]) -> Result<(), String> {
        let header = self.header.as_deref().unwrap_or_default();
        let named = width(header);
        let used = width(row);
        if !self.is_grid && used > named && row.len() > header.len() {
            return Err(format!(
                "row {number} has more cells than the header's {named}. A value with the delimiter in \
                 it needs quotes; if the header is further down, give the table a `header_row`"
            ));
        }
        if !self.is_grid
            && row.len() < named
            && row.last().is_some_and(|last| last.as_text().contains('\n'))
        {
            return Err(format!("row {number} opens a quote that is never closed"));
        }
        if self.is_note(row) || row[..used] == header[..named] {
            self.skipped += 1;
            return Ok(());
        }
        self.width = self.width.max(used);
        if self.width > MAX_COLUMNS {
            return Err(too_wide());
        }
        if !row.iter().any(|cell| matches!(cell, Cell::Again(_))) {
            return (self.sink)(number, &row[..used]);
        }
        let unmerged = row[..used].iter().enumerate().map(|(index, cell)| match cell {
            Cell::Again(own)
                if self.uses.is_label(&self.name(index))
                    || self.uses.times.contains(&self.name(index)) =>
            {
                (**own).clone()
            }
            Cell::Again(_) => Cell::EMPTY,
            other => other.clone(),
        });
        let unmerged: Vec<_> = unmerged.collect();
        (self.sink)(number, &unmerged)
    }
}
