//! Keeping the values of a PDF's table in their columns. A page draws nothing for an empty cell, so
//! only a value's place says which column it is in.

/// Text on one line, with a wide gap on each side.
pub struct Cell {
    pub text: String,
    pub left: f64,
    pub right: f64,
}

/// The cells of the last line that filled all columns, such as a table's heading.
#[derive(Default)]
pub struct Columns(Vec<Cell>);

impl Cell {
    /// How far it is from `other`. Below zero, they overlap by that much.
    fn distance(&self, other: &Self) -> f64 {
        self.left.max(other.left) - self.right.min(other.right)
    }
}

impl Columns {
    /// The next line as text, with a tab between columns.
    pub fn line(&mut self, cells: Vec<Cell>) -> String {
        let places = self.places(&cells);
        let mut line = String::new();
        let mut column = 0;
        for (index, cell) in cells.iter().enumerate() {
            let place = places.as_ref().map_or(index, |places| places[index]);
            line += &"\t".repeat(place - column);
            line += cell.text.trim();
            column = place;
        }
        if places.is_none() && cells.len() > 1 {
            self.0 = cells;
        }
        line
    }

    /// The column of each cell, if the line leaves some empty and fits the rest.
    fn places(&self, cells: &[Cell]) -> Option<Vec<usize>> {
        if cells.len() >= self.0.len() {
            return None;
        }
        let mut places: Vec<usize> = Vec::new();
        for cell in cells {
            let distances = self.0.iter().map(|column| cell.distance(column));
            let (nearest, distance) = distances.enumerate().min_by(|a, b| a.1.total_cmp(&b.1))?;
            let is_prose = cells.len() == 1
                && (distance > 0.0
                    || self.0.iter().filter(|column| cell.distance(column) < 0.0).count() > 1);
            if is_prose || places.last().is_some_and(|last| *last >= nearest) {
                return None;
            }
            places.push(nearest);
        }
        Some(places)
    }
}
