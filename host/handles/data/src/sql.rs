//! Just enough of SQL's words to find names and parameters in what an operator wrote.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// A keyword or a name, quoted or not.
    Word,
    /// `:name`
    Parameter,
    /// Spaces and comments.
    Blank,
    /// A string, a number or a sign.
    Other,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
}

impl Token<'_> {
    /// Without quotes, and as [`plain_name`] has it.
    pub(crate) fn name(&self) -> Option<String> {
        (self.kind == Kind::Word).then(|| plain_name(self.text))
    }

    pub(crate) fn is_any(&self, words: &[&str]) -> bool {
        words.iter().any(|word| self.text.eq_ignore_ascii_case(word))
    }
}

fn is_letter(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// Together they are the whole text.
pub(crate) fn tokens(mut rest: &str) -> Vec<Token<'_>> {
    let mut tokens = Vec::new();
    while let Some(first) = rest.chars().next() {
        let through = |start: usize, end: &str| {
            rest[start..].find(end).map_or(rest.len(), |at| start + at + end.len())
        };
        let word = |start: usize| {
            rest[start..].find(|c| !is_letter(c)).map_or(rest.len(), |at| start + at)
        };
        let (kind, length) = match first {
            '\'' => (Kind::Other, through(1, "'")),
            '"' | '`' => (Kind::Word, through(1, &rest[..1])),
            '-' if rest.starts_with("--") => (Kind::Blank, through(2, "\n")),
            '/' if rest.starts_with("/*") => (Kind::Blank, through(2, "*/")),
            '$' if rest[word(1)..].starts_with('$') => {
                (Kind::Other, through(word(1) + 1, &rest[..=word(1)]))
            }
            ':' if rest.starts_with("::") => (Kind::Other, 2),
            ':' if rest[1..].starts_with(|c: char| c.is_alphabetic() || c == '_') => {
                (Kind::Parameter, word(1))
            }
            '0'..='9' => (Kind::Other, word(0)),
            _ if is_letter(first) => (Kind::Word, word(0)),
            _ => (if first.is_whitespace() { Kind::Blank } else { Kind::Other }, first.len_utf8()),
        };
        tokens.push(Token { kind, text: &rest[..length] });
        rest = &rest[length..];
    }
    tokens
}

/// Without spaces and comments.
pub(crate) fn words(text: &str) -> Vec<Token<'_>> {
    tokens(text).into_iter().filter(|token| token.kind != Kind::Blank).collect()
}

/// Whether an OR in its clause lets a row pass without the condition that is the word `at`.
pub(crate) fn can_be_bypassed(words: &[Token<'_>], at: usize) -> bool {
    const CLAUSES: [&str; 11] = [
        "where",
        "on",
        "having",
        "select",
        "join",
        "group",
        "order",
        "limit",
        "union",
        "except",
        "returning",
    ];
    // Words in brackets that the condition isn't in don't count.
    let has_or =
        |side: &mut dyn Iterator<Item = &Token<'_>>, [enters, leaves]: [&str; 2], most: usize| {
            let (mut depth, mut left) = (0_usize, 0);
            for word in side {
                match depth {
                    _ if word.text == enters => depth += 1,
                    0 if word.text == leaves && left < most => left += 1,
                    0 if word.text == leaves || word.is_any(&CLAUSES) => break,
                    0 if word.is_any(&["or"]) => return (true, left),
                    _ => depth -= usize::from(word.text == leaves),
                }
            }
            (false, left)
        };
    let (before, brackets) = has_or(&mut words[..at].iter().rev(), [")", "("], usize::MAX);
    before || has_or(&mut words[at..].iter(), ["(", ")"], brackets).0
}

/// Every name in an expression. One that is a column's heading, such as `Order Date`, is also a name as a whole.
pub(crate) fn names(text: &str) -> Vec<String> {
    tokens(text).iter().filter_map(Token::name).chain([plain_name(text)]).collect()
}

/// One spelling for `Order Date`, `"order_date"` and ` ORDER-DATE `.
pub fn plain_name(text: &str) -> String {
    let words: Vec<_> =
        text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
    words.join("_").to_lowercase()
}

pub(crate) fn quote(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// Without comments or a final semicolon, so that it can stand inside another statement.
pub(crate) fn one_statement(text: &str) -> Result<String, String> {
    let pieces = tokens(text)
        .into_iter()
        .map(|token| if token.kind == Kind::Blank { " " } else { token.text });
    let text = pieces.collect::<String>().trim().trim_end_matches([';', ' ']).to_owned();
    let mut depth = 0;
    for token in tokens(&text) {
        depth += i32::from(token.text == "(") - i32::from(token.text == ")");
        if token.text == ";" || depth < 0 {
            return Err(
                "this must be one statement or expression, with its brackets in pairs".into()
            );
        }
    }
    Ok(text)
}

/// A column of `columns` if `text` names one, and otherwise an expression.
pub(crate) fn expression(text: &str, columns: &[String], table: &str) -> Result<String, String> {
    let is_heading = !text.contains(['+', '-', '*', '/', '|', '\'']);
    let exact = columns.iter().find(|column| *column == text);
    match exact.or_else(|| {
        columns.iter().find(|column| is_heading && plain_name(column) == plain_name(text))
    }) {
        Some(column) => Ok(quote(column)),
        None if text.chars().all(is_letter) && !text.starts_with(|c: char| c.is_ascii_digit()) => {
            Err(format!(
                "`{table}` has no column `{text}`. {}",
                haft_types::text::suggest(text, columns.iter().map(String::as_str))
            ))
        }
        None => Ok(format!("({text})")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_colon_in_a_string_a_comment_or_a_cast_is_no_parameter() {
        let text = "SELECT ':a''s', \":b\", x::int, $t$ :c $t$ /* :d */ FROM t WHERE y = :yes -- \
                    :e\n AND z[1:2] > :也";
        let all = tokens(text);
        assert_eq!(all.iter().map(|token| token.text).collect::<String>(), text);
        let parameters: Vec<_> = all
            .iter()
            .filter(|token| token.kind == Kind::Parameter)
            .map(|token| token.text)
            .collect();
        assert_eq!(parameters, [":yes", ":也"]);
    }

    #[test]
    fn an_or_bypasses_a_condition_only_from_its_own_clause() {
        for (clause, bypassed) in [
            ("a OR b AND :scope", true),
            ("(:scope AND a) OR b", true),
            ("(a OR b) AND :scope AND (c OR d) ORDER BY a OR b", false),
            ("a OR b IN (SELECT c FROM u WHERE :scope) OR d", false),
        ] {
            let text = format!("SELECT a OR b FROM t WHERE {clause}");
            let words = words(&text);
            let at = words.iter().position(|word| word.text == ":scope").unwrap();
            assert_eq!(can_be_bypassed(&words, at), bypassed, "{clause}");
        }
    }

    #[test]
    fn an_expression_cannot_close_the_bracket_that_it_is_put_in() {
        assert_eq!(one_statement("a = ';' -- note\n;").unwrap(), "a = ';'");
        assert!(one_statement("a) OR (b").is_err() && one_statement("SELECT 1; SELECT 2").is_err());
    }

    #[test]
    fn mutated_statements_are_split_without_loss() {
        let examples = ["SELECT ':a''s', \"b\", x::int, $t$ :c $t$ /* d */ FROM t WHERE (y = \
                         :yes OR z) AND :scope -- e\n;"];
        haft_random::fuzz_text(3000, &examples, |text| {
            assert_eq!(tokens(text).iter().map(|token| token.text).collect::<String>(), text);
            let words = words(text);
            let has_or = words.iter().any(|word| word.is_any(&["or"]));
            for at in (0..words.len()).filter(|at| words[*at].kind == Kind::Parameter) {
                assert!(!can_be_bypassed(&words, at) || has_or);
            }
        });
    }
}
