//! A mask as SQL, so that a database applies it before a statement sees the value.
//!
//! SQLite calls [`Cover::apply`] itself. PostgreSQL gets the same rules in its own words. MySQL has
//! no way to decide match by match, so within text it shows nothing of what it finds.

use haft_types::Personal;

use super::{Cover, HIDDEN};
use crate::{source::Bound, sql::Dialect};

/// What is outside ASCII counts as a letter, but for the punctuation of Chinese and Japanese.
const LETTER: &str = "A-Za-z\u{c0}-\u{1fff}\u{3040}-\u{d7ff}";
const DIGIT: &str = "0-9\u{660}-\u{669}\u{6f0}-\u{6f9}\u{966}-\u{96f}\u{ff10}-\u{ff19}";
const TIME: &str = "[0-9]{4}-[01][0-9]-[0-3][0-9](?:[ T][0-9]{2}:[0-9:.]+|(?![0-9A-Za-z_]))";

fn email() -> String {
    format!("[{LETTER}{DIGIT}._%+'-]+@[{LETTER}{DIGIT}.-]+[.][{LETTER}]{{2,}}")
}

fn number() -> String {
    format!("[+]?[(]?[{DIGIT}](?:[ ().-]{{0,2}}[{DIGIT}]){{6,}}[Xx]?")
}

impl Cover {
    /// The masked text of `value`. NULL stays NULL.
    pub(crate) fn sql(&self, value: &str, bound: &mut Bound) -> String {
        let text = bound.dialect.cast_to_text(value);
        match bound.dialect {
            _ if self.all => {
                let hidden = bound.dialect.cast_to_text(&format!("'{HIDDEN}'"));
                format!("CASE WHEN {value} IS NOT NULL THEN {hidden} END")
            }
            Dialect::Sqlite => format!("haft_mask({value}, {})", self.code()),
            Dialect::Postgres => self.in_postgres(&text, bound),
            Dialect::Mysql => self.in_mysql(&text, bound),
        }
    }

    /// What is shown of `found`, which is one address or one number. NULL if it isn't of a kind
    /// that is masked. `digits` is `found` without its separators.
    fn hide_one(&self, found: &str, digits: &str, bound: &mut Bound) -> String {
        let wants = |kind| self.kinds.contains(&kind).to_string();
        let operator = if bound.dialect == Dialect::Mysql { "REGEXP" } else { "~" };
        let mut is = |pattern: &str| format!("{found} {operator} {}", bound.text(pattern));
        let is_time = is(&format!("^{TIME}$"));
        let is_social = is("^[0-9]{3}-[0-9]{2}-[0-9]{4}$");
        let has_number = is(&format!("^(?:[^@{DIGIT}]*[{DIGIT}]){{7}}"));
        let is_decimal = is("^[0-9]+[.][0-9]+$");
        let at = format!("position('@' IN {found})");
        let count = format!("char_length({digits})");
        format!(
            "CASE WHEN {at} > 0 THEN CASE WHEN {email} OR {has_number} THEN \
               concat(left({found}, CASE WHEN {at} > 3 THEN 1 ELSE 0 END), '{HIDDEN}', \
                 substring({found} FROM {at})) END \
             WHEN {is_time} THEN NULL \
             WHEN {id} AND ({count} >= 15 OR {is_social}) THEN concat('{HIDDEN}', right({digits}, 4)) \
             WHEN NOT {phone} OR ({is_decimal} AND {count} < 14) \
               OR ({digits} = {found} AND ({count} < 10 OR {count} IN (15, 18))) THEN NULL \
             WHEN {count} BETWEEN 11 AND 14 THEN concat(left({digits}, 3), '****', right({digits}, 4)) \
             ELSE concat('{HIDDEN}', right({digits}, 2)) END",
            email = wants(Personal::Email),
            id = wants(Personal::Id),
            phone = wants(Personal::Phone),
        )
    }

    fn in_postgres(&self, text: &str, bound: &mut Bound) -> String {
        let candidate = format!("{}|{TIME}|{}", email(), number());
        if self.whole_value {
            let found = format!("btrim({text})");
            let digits = format!("translate({found}, ' ().+-', '')");
            let shown = self.hide_one(&found, &digits, bound);
            return format!(
                "CASE WHEN {found} ~ {} THEN coalesce({shown}, '{HIDDEN}') WHEN {text} IS NOT NULL \
                 THEN '{HIDDEN}' END",
                bound.text(&format!("^(?:{candidate})$"))
            );
        }
        let candidate = bound.text(&candidate);
        let shown = self.hide_one("haft_m[1]", "translate(haft_m[1], ' ().+-', '')", bound);
        format!(
            "CASE WHEN {text} ~ {candidate} THEN (SELECT string_agg(concat(haft_between, \
             CASE WHEN haft_m IS NOT NULL THEN coalesce({shown}, haft_m[1]) END), \
             '' ORDER BY haft_n) FROM ROWS FROM \
             (regexp_split_to_table({text}, {candidate}), regexp_matches({text}, {candidate}, 'g')) \
             WITH ORDINALITY AS haft_parts(haft_between, haft_m, haft_n)) ELSE {text} END"
        )
    }

    fn in_mysql(&self, text: &str, bound: &mut Bound) -> String {
        if self.whole_value {
            let found = format!("trim({text})");
            let digits = format!("regexp_replace({found}, '[ ().+-]', '')");
            let shown = self.hide_one(&found, &digits, bound);
            return format!(
                "CASE WHEN {found} REGEXP {} THEN coalesce({shown}, '{HIDDEN}') WHEN {text} IS NOT \
                 NULL THEN '{HIDDEN}' END",
                bound.text(&format!("^(?:{}|{})$", email(), number()))
            );
        }
        // A date, a short plain number and a decimal are none of these.
        let end = format!("(?![ ().-]{{0,2}}[{DIGIT}])");
        let harmless =
            format!("{TIME}|[0-9]{{1,9}}{end}|(?=[0-9.]{{3,14}}{end})[0-9]+[.][0-9]+{end}");
        let number = format!(
            "(?<![{DIGIT}])(?<![0-9]{{4}}-)(?<![0-9]{{4}}-[0-9]{{2}}-)(?!{harmless}){}",
            number()
        );
        let patterns: Vec<_> = (self.kinds.iter())
            .map(|kind| if *kind == Personal::Email { email() } else { number.clone() })
            .collect();
        format!("regexp_replace({text}, {}, '{HIDDEN}')", bound.text(&patterns.join("|")))
    }
}
