//! Deciding how a column is read, or why that can't be told.
//!
//! A message names rows and never values, which a caller may have no right to.

use super::{
    Dates, Decimal, TableSpec, Type,
    column::{Evidence, Reading, Votes},
    load::Survey,
};

pub(super) struct Unclear {
    /// Its values could be read in two ways. Otherwise some are simply not like the rest.
    pub is_ambiguous: bool,
    pub message: String,
}

/// One column of one file.
struct Subject<'a> {
    spec: &'a TableSpec,
    all: &'a [Survey],
    survey: &'a Survey,
    column: &'a str,
    evidence: &'a Evidence,
}

pub(super) fn reading(
    spec: &TableSpec,
    all: &[Survey],
    survey: &Survey,
    column: &str,
    kind: Type,
) -> Result<Reading, Unclear> {
    let Some(evidence) = survey.column(column).filter(|_| kind != Type::Text) else {
        return Ok(Reading::Text);
    };
    let subject = Subject { spec, all, survey, column, evidence };
    let (noun, stray) = if kind == Type::Date {
        ("date", evidence.no_date)
    } else {
        ("number", evidence.no_number)
    };
    if let Some(row) = stray.filter(|_| !spec.types.contains_key(column)) {
        let message = subject.ambiguous(format!(
            "mostly has {noun}s, but row {row} has something else. Correct it, or give the table \
             types = {{ {column} = \"{noun}\" }} to leave such values out, or \"text\" to keep them \
             all as text"
        ));
        return Err(Unclear { is_ambiguous: false, ..message });
    }
    if kind == Type::Date {
        subject.dates().map(Reading::Date)
    } else {
        subject.decimal().map(Reading::Number)
    }
}

impl Subject<'_> {
    fn ambiguous(&self, why: String) -> Unclear {
        Unclear {
            is_ambiguous: true,
            message: format!("in {}, the column `{}` {why}.", self.survey.name(), self.column),
        }
    }

    fn dates(&self) -> Result<Dates, Unclear> {
        let years = &self.evidence.short_years;
        if years.may_be_days() && !self.spec.types.contains_key(self.column) {
            return Err(self.ambiguous(format!(
                "is ambiguous: in a value like `Jan-26`, the number could be a day or a year. Write \
                 the dates in full or, if they are months, give the table types = {{ {} = \"date\" }}",
                self.column
            )));
        }
        // A column of the same table that can't have the year first speaks for this one too.
        let like_it = self
            .all
            .iter()
            .flat_map(|survey| &survey.evidence)
            .filter(|other| other.no_date.is_none());
        let is_ruled_out = like_it.clone().any(|other| other.short_years.not_first);
        match (
            self.spec.dates,
            years.could_be_first,
            like_it.clone().any(|other| other.short_years.only_first.is_some()),
        ) {
            (Some(Dates::YearFirst), ..) => return Ok(Dates::YearFirst),
            (None, Some(_), true) if !is_ruled_out => return Ok(Dates::YearFirst),
            (None, Some(row), _) if !is_ruled_out || years.only_first.is_some() => {
                return Err(self.ambiguous(format!(
                    "is ambiguous: a date like that in row {row} could have its year first or last. \
                     Give the table dates = \"year-first\", \"day-first\" or \"month-first\""
                )));
            }
            _ => {}
        }
        let told = self.spec.dates.map(|order| usize::from(order == Dates::MonthFirst));
        let words = (
            "date",
            "the day first, or the month first",
            "dates = \"day-first\" or \"month-first\"",
        );
        let way = self.way(told, |other| (&other.dates, other.no_date), None, words)?;
        Ok([Dates::DayFirst, Dates::MonthFirst][way])
    }

    fn decimal(&self) -> Result<Decimal, Unclear> {
        let mut signs: Vec<_> = self
            .all
            .iter()
            .filter_map(|file| file.column(self.column))
            .flat_map(|each| each.currencies.clone())
            .collect();
        signs.sort_unstable();
        signs.dedup();
        if signs.len() > 1 && self.spec.currencies.is_none() {
            return Err(self.ambiguous(format!(
                "mixes the currencies {}, which can't be added up. Give the table currencies = \
                 \"split\", and then pick or convert them by the new column `{}_currency`",
                signs.join(", "),
                self.column
            )));
        }
        let evidence = self.evidence;
        // Where a point may well mark thousands, the delimiter says nothing. Nor does it for `950`
        // beside `12.500`, as no program writes one number with three places and another with none.
        let is_continental = self.survey.evidence.iter().any(|other| other.has_dotted_date)
            || signs.iter().any(|sign| !super::number::WITH_A_POINT.contains(sign))
            || (!evidence.either_has_comma && evidence.has_whole && signs.is_empty());
        let by_delimiter =
            self.survey.layout.delimiter.filter(|_| !is_continental).and_then(|delimiter| {
                (delimiter == b',' || (delimiter != b';' && !evidence.either_has_comma))
                    .then_some(0)
            });
        let told = self.spec.decimal.map(|decimal| decimal as usize);
        let words = ("number", "a decimal point, or a decimal comma", "decimal = \".\" or \",\"");
        let way = self.way(told, |other| (&other.numbers, other.no_number), by_delimiter, words)?;
        Ok([Decimal::Point, Decimal::Comma][way])
    }

    /// Which of two ways it is written in. Where its values don't say, the file's other columns may,
    /// then the delimiter, then the other files. `votes` also gives a column's first stray row.
    fn way(
        &self,
        told: Option<usize>,
        votes: fn(&Evidence) -> (&Votes, Option<u64>),
        by_delimiter: Option<usize>,
        (noun, ways, setting): (&str, &str, &str),
    ) -> Result<usize, Unclear> {
        let own = votes(self.evidence).0;
        let neighbours =
            self.survey.evidence.iter().map(votes).filter(|(_, stray)| stray.is_none());
        let other_files =
            self.all.iter().filter(|other| other.layout.delimiter == self.survey.layout.delimiter);
        let way = told
            .or(Votes::agreed([own].into_iter()))
            .or(Votes::agreed(neighbours.map(|(votes, _)| votes)))
            .or(by_delimiter)
            .or(Votes::agreed(
                other_files.filter_map(|other| other.column(self.column)).map(|each| votes(each).0),
            ));
        match (way, own.only, own.either) {
            (_, [Some(one), Some(other)], _) => Err(self.ambiguous(format!(
                "mixes two ways of writing {noun}s, in rows {one} and {other}: with {ways}. Make them the same"
            ))),
            (Some(way), only, _) if let Some(row) = only[1 - way] => Err(self.ambiguous(format!(
                "has a {noun} in row {row} that doesn't fit the table's `{}`. Correct one of them",
                setting.split(' ').next().unwrap_or_default()
            ))),
            (None, _, Some(row)) => Err(self.ambiguous(format!(
                "is ambiguous: a {noun} like that in row {row} could have {ways}. Give the table {setting}"
            ))),
            (way, ..) => Ok(way.unwrap_or(0)),
        }
    }
}
