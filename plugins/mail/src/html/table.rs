//! Which column each cell of a table stands in, where cells span columns and rows.

use scraper::ElementRef;

/// A cell that says it spans more columns is taken to span this many.
const MAX_SPAN: i32 = 100;

/// Cells further right don't reach into later rows.
const MAX_COLUMNS: usize = 1000;

/// One group of rows, such as a `tbody`. No cell reaches out of its group.
#[derive(Default)]
pub struct Grid {
    /// For each column, in how many rows it is taken, counting the current one.
    taken: Vec<u32>,
    next_column: usize,
    /// Whether the last row was one of data.
    has_data: bool,
}

impl Grid {
    /// Returns whether it is a row of data. One with a single cell is for layout, and so is one that
    /// holds a table, unless it follows a row of data.
    pub fn start_row(&mut self, row: ElementRef<'_>) -> bool {
        self.next_column = 0;
        for rows in &mut self.taken {
            *rows = rows.saturating_sub(1);
        }
        let has_columns =
            row.child_elements().nth(1).is_some() || self.taken.iter().any(|rows| *rows > 0);
        let is_flat = || row.descendent_elements().all(|inner| inner.value().name() != "table");
        self.has_data = has_columns && (self.has_data || is_flat());
        self.has_data
    }

    /// Places the row's next cell, and returns its column.
    pub fn place(&mut self, colspan: Option<i32>, rowspan: Option<i32>) -> usize {
        let skipped = self.taken.iter().skip(self.next_column).take_while(|rows| **rows > 0);
        let column = self.next_column + skipped.count();
        self.next_column = column + colspan.unwrap_or(1).clamp(1, MAX_SPAN) as usize;
        let rows = match rowspan {
            Some(0) => u32::MAX,
            rows => rows.unwrap_or(1).max(1) as u32,
        };
        if rows > 1 && self.next_column <= MAX_COLUMNS {
            self.taken.resize(self.taken.len().max(self.next_column), 0);
            self.taken[column..self.next_column].fill(rows);
        }
        column
    }
}
