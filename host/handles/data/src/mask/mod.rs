//! Hiding personal data in values.

mod sql;

use std::sync::LazyLock;

use haft_types::{Mask, Personal};
use regex::{Captures, Regex};

pub(crate) const HIDDEN: &str = "***";

const KINDS: [Personal; 3] = [Personal::Phone, Personal::Id, Personal::Email];

/// An address, or a run of digits with what phone numbers and ID numbers are written with.
static CANDIDATE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?<email>[\p{L}\p{N}._%+'-]+@[\p{L}\p{N}.-]+\.\p{L}{2,})|(?<time>[0-9]{4}-[01][0-9]-[0-3][0-9](?:[ T][0-9]{2}:[0-9:.]+|\b))|\+?\(?\d(?:[ ().-]{0,2}\d){6,}[Xx]?")
        .expect("it is a valid regex")
});

/// All that applies to one column.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Cover {
    /// Nothing of it shows.
    all: bool,
    /// Each value is personal, so one in which nothing is recognised is hidden whole.
    whole_value: bool,
    kinds: Vec<Personal>,
    /// A mask names this column, rather than `*`.
    pub named: bool,
}

impl Cover {
    pub(crate) fn add(&mut self, mask: &Mask, named: bool) {
        self.named |= named;
        match mask {
            Mask::All => self.all = true,
            Mask::Each(kind) => {
                self.whole_value |= named;
                self.kinds.push(*kind);
            }
            Mask::Within(kinds) => self.kinds.extend(kinds),
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        !self.all && self.kinds.is_empty()
    }

    /// Whether it hides all that `other` does.
    pub(crate) fn includes(&self, other: &Self) -> bool {
        let has_kinds = other.kinds.iter().all(|kind| self.kinds.contains(kind));
        self.all || (!other.all && self.whole_value >= other.whole_value && has_kinds)
    }

    /// As one number, which SQL can pass to a function.
    pub(crate) fn code(&self) -> u8 {
        let kinds = KINDS.map(|kind| self.kinds.contains(&kind));
        let flags = [self.all, self.whole_value, self.named].into_iter().chain(kinds);
        flags.zip(0..).map(|(flag, place)| u8::from(flag) << place).sum()
    }

    pub(crate) fn from_code(code: u8) -> Self {
        let has = |place: u8| code >> place & 1 == 1;
        let kinds = KINDS.into_iter().zip(3..).filter(|(_, place)| has(*place));
        let kinds = kinds.map(|(kind, _)| kind).collect();
        Self { all: has(0), whole_value: has(1), named: has(2), kinds }
    }

    /// A value as the caller sees it.
    pub(crate) fn show(&self, value: &Option<String>) -> Option<String> {
        value.as_ref().map(|value| self.apply(value).unwrap_or_else(|| value.clone()))
    }

    /// `None` if it hides nothing of this value.
    pub(crate) fn apply(&self, value: &str) -> Option<String> {
        if self.all {
            return Some(HIDDEN.into());
        }
        if self.kinds.is_empty() {
            return None;
        }
        let masked = CANDIDATE.replace_all(value, |found: &Captures<'_>| {
            self.hide(found).unwrap_or_else(|| found[0].into())
        });
        let is_one =
            || CANDIDATE.find(value.trim()).is_some_and(|found| found.len() == value.trim().len());
        match masked != value {
            true if !self.whole_value || is_one() => Some(masked.into()),
            _ => self.whole_value.then(|| HIDDEN.into()),
        }
    }

    fn hide(&self, found: &Captures<'_>) -> Option<String> {
        let text = &found[0];
        let wants = |kind| self.kinds.contains(&kind);
        if found.name("email").is_some() {
            let (local, domain) = text.split_once('@')?;
            // Some addresses are a phone number.
            let is_number = local.chars().filter(|c| c.is_numeric()).count() >= 7;
            return (wants(Personal::Email) || is_number).then(|| {
                format!(
                    "{}{HIDDEN}@{domain}",
                    local.chars().take(usize::from(local.len() > 2)).collect::<String>()
                )
            });
        }
        let digits: Vec<char> = text.chars().filter(|c| c.is_alphanumeric()).collect();
        let is_plain = digits.len() == text.chars().count();
        let is_decimal = text.matches('.').count() == 1
            && digits.len() + 1 == text.chars().count()
            && digits.len() < 14;
        let is_id = digits.len() >= 15
            || (digits.len() == 9 && text.split('-').map(str::len).eq([3, 2, 4]));
        let is_phone = !(is_decimal || is_plain && matches!(digits.len(), ..10 | 15 | 18));
        let part = |from: usize, to: usize| digits[from..to].iter().collect::<String>();
        match digits.len() {
            _ if found.name("time").is_some() => None,
            count if is_id && wants(Personal::Id) => {
                Some(format!("{HIDDEN}{}", part(count - 4, count)))
            }
            count @ 11..=14 if is_phone && wants(Personal::Phone) => {
                Some(format!("{}****{}", part(0, 3), part(count - 4, count)))
            }
            count if is_phone && wants(Personal::Phone) => {
                Some(format!("{HIDDEN}{}", part(count - 2, count)))
            }
            _ => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn masked(mask: Mask, value: &str) -> String {
        let mut cover = Cover::default();
        cover.add(&mask, true);
        cover.apply(value).unwrap_or_else(|| value.into())
    }

    #[test]
    fn personal_data_is_found_within_text() {
        let all = || Mask::Within(vec![Personal::Phone, Personal::Id, Personal::Email]);
        for (value, shown) in [
            ("电话13812345678，谢谢", "电话138****5678，谢谢"),
            ("call +1 (415) 555-0132 or 555-0199", "call 141****0132 or ***99"),
            ("１３８１２３４５６７８", "１３８****５６７８"),
            ("id 11010519491231002X, 078-05-1120", "id ***002X, ***1120"),
            ("Ann.Lee@corp.test", "A***@corp.test"),
        ] {
            assert_eq!(masked(all(), value), shown);
        }
        for harmless in ["2026-01-15 10:30:00", "order 1234567 for 12345.678", "north"] {
            assert_eq!(masked(all(), harmless), harmless);
        }
    }

    #[test]
    fn a_value_that_is_not_what_its_column_should_hold_is_hidden_whole() {
        assert_eq!(masked(Mask::Each(Personal::Phone), "138 1234 5678"), "138****5678");
        assert!(
            ["12345", "13812345678 / 5551"]
                .iter()
                .all(|value| masked(Mask::Each(Personal::Phone), value) == HIDDEN)
        );
    }

    #[test]
    fn random_text_around_a_personal_value_never_uncovers_it() {
        const AROUND: [&str; 14] = [
            "call",
            "电话",
            " ",
            " ",
            ":",
            ",",
            "\n",
            "(",
            ")",
            "-",
            ".",
            "+86",
            "7",
            "2026-01-15",
        ];
        haft_random::cases(5000, |random| {
            let digits: String = (0..7).map(|_| random.below(10).to_string()).collect();
            let (kind, value, private) = match random.below(4) {
                0 => (Personal::Phone, format!("1389{digits}"), format!("9{digits}")),
                1 => (
                    Personal::Phone,
                    format!("(415) {}-{}", &digits[..3], &digits[3..]),
                    format!("{}-{}", &digits[..3], &digits[3..]),
                ),
                2 => (Personal::Id, format!("1101051949{digits}X"), format!("1949{digits}")),
                _ => (Personal::Email, "ann.lee@corp.test".into(), "nn.lee".into()),
            };
            let mut side = || random.text(&AROUND, 3);
            let text = format!("{} {value} {}", side(), side());
            let mask = if random.one_in(2) { Mask::Each(kind) } else { Mask::Within(vec![kind]) };
            let shown = masked(mask, &text);
            assert!(!shown.contains(&private), "{text:?} became {shown:?}");
        });
    }
}
