//! The metrics that are drafted for one table.

use std::{
    collections::{BTreeSet, HashSet},
    fmt::Write,
};

use super::{
    column::{Use, is_holder, use_of},
    key, text,
};
use crate::{define::RESERVED, source::Table, sql::plain_name};

pub(super) struct Draft<'a> {
    pub database: &'a str,
    pub table: &'a str,
    pub sample: &'a Table,
    /// Its metrics' names then start with its own.
    pub is_one_of_many: bool,
}

impl Draft<'_> {
    /// Whether a column is two others multiplied, as a line's total is.
    fn is_product(&self, column: usize, factors: &[usize]) -> bool {
        let rows = &self.sample.rows[..self.sample.rows.len().min(50)];
        let is_of = |one: usize, other: usize| {
            let numbers = || {
                rows.iter().map(|row| {
                    [column, one, other].map(|index| row[index].as_f64().unwrap_or(f64::NAN))
                })
            };
            numbers().all(|[product, one, other]| (product - one * other).abs() < 0.011)
                && numbers().any(|[product, one, other]| product != one && product != other)
        };
        let others = || factors.iter().filter(|factor| **factor != column).take(30);
        others().any(|one| others().any(|other| one < other && is_of(*one, *other)))
    }

    fn is_unique(&self, columns: &[usize]) -> bool {
        let keys = self
            .sample
            .rows
            .iter()
            .map(|row| columns.iter().map(|index| row[*index].to_string()).collect::<Vec<_>>());
        keys.collect::<HashSet<_>>().len() == self.sample.rows.len()
    }

    /// Returns how many metrics it wrote.
    pub(super) fn write(&self, config: &mut String, masks: &mut BTreeSet<String>) -> usize {
        let names = &self.sample.columns;
        let values = |index: usize| {
            self.sample
                .rows
                .iter()
                .map(|row| &row[index])
                .filter(|value| !value.is_null())
                .collect::<Vec<_>>()
        };
        let uses: Vec<_> =
            names.iter().enumerate().map(|(index, name)| use_of(name, &values(index))).collect();
        let those = |wanted: &[Use]| {
            (0..names.len()).filter(|index| wanted.contains(&uses[*index])).collect::<Vec<_>>()
        };
        for (name, own) in names.iter().zip(&uses) {
            if let Use::Masked(kind) = own {
                masks.insert(format!("{} = \"{kind}\"", key(&plain_name(name))));
            }
        }
        // A column of years is the time only where there is no finer one.
        let is_coarse = |index: &usize| {
            values(*index).iter().all(|value| value.as_f64().is_some_and(|number| number < 2200.0))
        };
        let Some(time) = those(&[Use::Time])
            .into_iter()
            .min_by_key(|index| (plain_name(&names[*index]).contains("birth"), is_coarse(index)))
        else {
            let _ = writeln!(
                config,
                "\n# The table {} has no column of dates, so it has no metrics.",
                text(self.table)
            );
            return 0;
        };
        let mut dimensions = those(&[Use::Dimension]);
        dimensions.retain(|index| !RESERVED.contains(&names[*index].as_str()));
        let holders: Vec<_> = (0..names.len())
            .filter(|index| {
                matches!(uses[*index], Use::Dimension | Use::Nothing) && is_holder(&names[*index])
            })
            .collect();

        let prefix = if self.is_one_of_many {
            format!("{}_", plain_name(self.table))
        } else {
            String::new()
        };
        let mut metrics = vec![(
            format!("{}_rows", plain_name(self.table)),
            "count = \"*\"".to_owned(),
            &dimensions,
        )];
        let numbers = those(&[Use::Amount, Use::Level, Use::Balance]);
        for index in numbers.iter().copied() {
            let (aggregate, dimensions) = match uses[index] {
                Use::Level if !self.is_product(index, &numbers) => ("avg", &dimensions),
                Use::Balance if self.is_unique(&[&[time], &holders[..]].concat()) => {
                    ("last", &holders)
                }
                Use::Balance => {
                    let _ = writeln!(
                        config,
                        "\n# {} looks like a balance, and has several values at one time, so it has no \
                         metric.\n# Write one with `last`, and with `dimensions` or a `sequence` that tell them apart.",
                        text(&names[index]).replace('\n', " ")
                    );
                    continue;
                }
                _ => ("sum", &dimensions),
            };
            metrics.push((
                format!("{prefix}{}", plain_name(&names[index])),
                format!("{aggregate} = {}", text(&names[index])),
                dimensions,
            ));
        }
        for (name, aggregate, dimensions) in &metrics {
            let dimensions: Vec<_> = dimensions.iter().map(|index| text(&names[*index])).collect();
            let _ = writeln!(
                config,
                "\n[metrics.{}]\ndatabase = {}\nfrom = {}\ntime = {}\ndimensions = [{}]\n{aggregate}",
                key(name),
                text(self.database),
                text(self.table),
                text(&names[time]),
                dimensions.join(", ")
            );
        }
        metrics.len()
    }
}
