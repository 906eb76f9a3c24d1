//! What one caller may see through one grant: the scope and the masks of both.

use std::collections::BTreeMap;

use haft_types::{Mask, Restrictions, ToolError, text::clip};

use crate::{
    mask::Cover,
    sql::{Kind, Token, plain_name, words},
};

#[derive(Clone)]
pub(crate) struct Guard {
    /// By plain name.
    pub scope: BTreeMap<String, Vec<String>>,
    /// By plain name. `None` is every column.
    masks: Vec<(Option<String>, Mask)>,
}

impl Guard {
    pub(crate) fn new(grant: &Restrictions, role: &Restrictions) -> Self {
        let mut scope = BTreeMap::<String, Vec<String>>::new();
        for (dimension, values) in grant.scope.iter().chain(role.scope.iter()) {
            scope
                .entry(plain_name(dimension))
                .and_modify(|both| both.retain(|value| values.contains(value)))
                .or_insert_with(|| values.clone());
        }
        let masks = grant
            .masks
            .iter()
            .chain(&role.masks)
            .map(|(column, mask)| ((column != "*").then(|| plain_name(column)), mask.clone()));
        Self { scope, masks: masks.collect() }
    }

    /// `bound` are the dimensions by which `what` can be narrowed.
    pub(crate) fn require_bound(&self, what: &str, bound: &[&str]) -> Result<(), ToolError> {
        match self.scope.keys().find(|scoped| bound.iter().all(|name| plain_name(name) != **scoped))
        {
            None => Ok(()),
            Some(scoped) => Err(ToolError::denied(format!(
                "you may see only some values of `{scoped}`, and `{what}` can't be narrowed by \
                 it. Use another, or ask the operator."
            ))),
        }
    }

    pub(crate) fn require_in_scope(
        &self,
        dimension: &str,
        value: Option<&str>,
    ) -> Result<(), ToolError> {
        match self.scope.get(&plain_name(dimension)) {
            Some(allowed) if !allowed.iter().any(|known| Some(&**known) == value) => {
                Err(ToolError::denied(format!(
                    "`{dimension}` = {} is outside your scope. You may ask for: {}.",
                    clip(value.unwrap_or("null"), 80),
                    clip(&allowed.join(", "), 300)
                )))
            }
            _ => Ok(()),
        }
    }

    /// For a value that comes from any of these columns.
    pub(crate) fn cover(&self, columns: &[String]) -> Cover {
        let mut cover = Cover::default();
        for (column, mask) in self
            .masks
            .iter()
            .filter(|(column, _)| column.as_ref().is_none_or(|column| columns.contains(column)))
        {
            cover.add(mask, column.is_some());
        }
        cover
    }

    /// From now on `alias` is masked as `column` is.
    pub(crate) fn alias(&mut self, column: &str, alias: &str) {
        let masks = self.masks.iter().filter(|(known, _)| known.as_deref() == Some(column));
        let copies: Vec<_> = masks
            .map(|(_, mask)| (Some(alias.to_owned()), mask.clone()))
            .filter(|copy| !self.masks.contains(copy))
            .collect();
        self.masks.extend(copies);
    }

    pub(crate) fn masks_column(&self, column: &str) -> bool {
        self.masks.iter().any(|(known, _)| known.as_deref() == Some(column))
    }

    /// Follows masked columns through a statement. What is computed from one is masked whole, under its new name.
    pub(crate) fn follow(&mut self, sql: &str) -> Followed {
        let words = words(sql);
        let mut followed = Followed::default();
        // Where a new name is given, which is no use of it.
        let mut given = Vec::new();
        // Twice, as a name that is given in a subquery is used before it.
        for _ in 0..2 {
            // For each open bracket: whether this is a list of results, and whether directly so.
            let mut clauses = vec![(false, false)];
            for (at, word) in words.iter().enumerate() {
                let (selecting, directly) = clauses.last().copied().unwrap_or_default();
                let clause = match word.text {
                    "(" => {
                        clauses.push((selecting, false));
                        None
                    }
                    ")" => clauses.pop().and(None),
                    _ if word.is_any(&["select", "returning"]) => {
                        Some((true, !clauses.iter().rev().skip(1).any(|outer| outer.0)))
                    }
                    _ if directly && word.is_any(&["from", "where", "union", "order", "group"]) => {
                        Some((false, false))
                    }
                    _ => None,
                };
                clauses
                    .last_mut()
                    .into_iter()
                    .zip(clause)
                    .for_each(|(last, clause)| *last = clause);
                let Some(column) = word.name().filter(|name| self.masks_column(name)) else {
                    continue;
                };
                let start = if at >= 2 && words[at - 1].text == "." { at - 2 } else { at };
                let before = |marks: &[&str]| start > 0 && words[start - 1].is_any(marks);
                let ends =
                    |at: usize| words.get(at).is_none_or(|next| next.is_any(&[",", "from", ")"]));
                let is_item = directly && before(&["select", "returning", "distinct", ","]);
                let alias = at
                    + 1
                    + usize::from(words.get(at + 1).is_some_and(|next| next.is_any(&["as"])));
                match words.get(alias).and_then(|alias| alias.name()) {
                    _ if before(&["as"]) || (is_item && ends(at + 1)) || given.contains(&at) => {}
                    Some(name) if is_item && ends(alias + 1) => {
                        given.push(alias);
                        self.alias(&column, &name);
                    }
                    _ if selecting => {
                        let depth = clauses.iter().rev().take_while(|clause| !clause.1).count();
                        match item_name(&words, at, depth) {
                            Some(name) => {
                                given.push(name);
                                self.masks.push((words[name].name(), Mask::All));
                            }
                            None => followed.nameless = Some(column.clone()),
                        }
                        followed.computed = Some(column);
                    }
                    _ => followed.tested = Some(column),
                }
            }
        }
        if let Some(column) = self.renamed_by_position(&words) {
            (followed.nameless, followed.computed) = (Some(column.clone()), Some(column));
        }
        followed
    }

    /// A masked result that takes another's name: from the first part of a `UNION`, or from `WITH t(a, b)`.
    fn renamed_by_position(&self, words: &[Token<'_>]) -> Option<String> {
        // For each open bracket, the names that its results go by, once they are known.
        let mut given: Vec<Option<Vec<String>>> = vec![None];
        let joins = |word: &Token<'_>| word.is_any(&["union", "except", "intersect"]);
        for (at, word) in words.iter().enumerate() {
            match word.text {
                "(" => {
                    let fillers = ["all", "distinct", "not", "materialized"];
                    let mut before =
                        words[..at].iter().rev().skip_while(|word| word.is_any(&fillers));
                    given.push(match (before.next(), before.next()) {
                        (Some(last), _) if joins(last) => given.last()?.clone(),
                        // A list of columns, none of which is taken to be masked.
                        (Some(last), Some(list)) if last.is_any(&["as"]) && list.text == ")" => {
                            Some(Vec::new())
                        }
                        _ => None,
                    });
                }
                ")" => {
                    let inner = given.pop()?;
                    if words.get(at + 1).is_some_and(joins) && given.last()?.is_none() {
                        *given.last_mut()? = inner;
                    }
                }
                _ if word.is_any(&["select"]) => {
                    let names = result_names(&words[at + 1..]);
                    let first = given.last_mut()?.get_or_insert_with(|| names.clone());
                    let cover = |name: &String| self.cover(std::slice::from_ref(name));
                    let renamed = names.iter().enumerate().find(|(place, name)| {
                        self.masks_column(name) && first.get(*place).map(cover) != Some(cover(name))
                    });
                    if let Some((_, name)) = renamed {
                        return Some(name.clone());
                    }
                }
                _ => {}
            }
        }
        None
    }
}

/// Masked columns that a statement does more with than show them.
#[derive(Default)]
pub(crate) struct Followed {
    /// It computes a result from this one.
    pub computed: Option<String>,
    /// The same, and it gives that result no name to mask it by.
    pub nameless: Option<String>,
    /// It only tests or sorts by this one.
    pub tested: Option<String>,
}

/// The last word of each result, after a `SELECT`.
fn result_names(words: &[Token<'_>]) -> Vec<String> {
    let (mut names, mut depth) = (vec![String::new()], 0_usize);
    for word in words {
        match depth {
            0 if word.is_any(&["from", "union", "except", "intersect", ")"]) => break,
            0 if word.text == "," => names.push(String::new()),
            _ => {
                depth = depth + usize::from(word.text == "(") - usize::from(word.text == ")");
                names.pop();
                names.push(word.name().unwrap_or_default());
            }
        }
    }
    names
}

/// Where `AS` names the result that has the word `at` in it, `depth` brackets deep.
fn item_name(words: &[Token<'_>], at: usize, mut depth: usize) -> Option<usize> {
    let ends = |word: &Token<'_>| {
        let ends = depth == 0 && word.is_any(&[",", "from", ")", "union"]);
        depth =
            (depth + usize::from(word.text == "(")).saturating_sub(usize::from(word.text == ")"));
        ends
    };
    let end = words[at..].iter().position(ends).map_or(words.len(), |length| at + length);
    (end > at + 2 && words[end - 2].is_any(&["as"]) && words[end - 1].kind == Kind::Word)
        .then(|| end - 1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_masked_column_is_followed_through_a_statement() {
        let masked =
            Restrictions { masks: [("Phone".into(), Mask::All)].into(), ..Restrictions::default() };
        for (sql, computed, tested, alias) in [
            ("SELECT name, c.phone FROM c WHERE name = 'phone'", false, false, false),
            ("SELECT tel FROM (SELECT \"Phone\" AS tel FROM c) t", false, false, true),
            ("SELECT phone tel, name FROM c ORDER BY tel", false, true, true),
            ("SELECT name FROM c WHERE phone LIKE :start", false, true, false),
            ("SELECT name || phone AS tel FROM c", true, false, true),
            ("SELECT CAST(trim(phone) AS text) AS tel, name FROM c", true, false, true),
            ("SELECT coalesce(name, phone, '') FROM c", true, false, false),
            ("SELECT substring(name FROM 1) || phone FROM c", true, false, false),
            ("SELECT (SELECT phone FROM c) AS tel", true, false, true),
            (
                "SELECT name, phone FROM a UNION ALL SELECT f(x, y), b.phone FROM b",
                false,
                false,
                false,
            ),
            ("SELECT name, phone FROM a UNION SELECT phone, name FROM b", true, false, false),
            ("(SELECT name FROM a) UNION (SELECT phone FROM b)", true, false, false),
            ("(SELECT name FROM a) UNION SELECT phone FROM b", true, false, false),
            ("SELECT name FROM a UNION DISTINCT (SELECT phone FROM b)", true, false, false),
            ("(SELECT phone FROM a) UNION ALL (SELECT phone FROM b)", false, false, false),
            ("SELECT phone AS tel FROM a UNION SELECT phone FROM b", false, false, true),
            ("WITH days(d) AS (SELECT 1) SELECT d, phone FROM c, days", false, false, false),
            ("WITH t(x) AS (SELECT phone FROM c) SELECT x FROM t", true, false, false),
        ] {
            let mut guard = Guard::new(&masked, &Restrictions::default());
            let found = guard.follow(sql);
            assert_eq!(
                (found.computed.is_some(), found.tested.is_some(), guard.masks_column("tel")),
                (computed, tested, alias),
                "{sql}"
            );
        }
    }
}
