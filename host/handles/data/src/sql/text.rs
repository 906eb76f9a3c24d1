//! From an operator's text to a parsed statement.

use std::ops::ControlFlow;

use sqlparser::{
    ast::{Expr, ObjectName, Select, SelectItem, Statement, Visit, Visitor, visit_relations},
    keywords::Keyword,
    parser::{Parser, ParserError, ParserOptions},
    tokenizer::{Token, TokenWithSpan, Tokenizer},
};

use super::{Dialect, as_column, as_parameter, each_expression, plain_name};

/// How deep brackets and subqueries may go.
const MAX_DEPTH: usize = 100;

/// The tree of `a OR b OR c …` is as deep as it is long, and some of what walks it is recursive.
const MAX_TOKENS: usize = 20_000;

impl Dialect {
    fn tokens(self, text: &str) -> Result<Vec<TokenWithSpan>, String> {
        // Strings keep their escapes, so that they are printed as they were written.
        let mut tokenizer = Tokenizer::new(self.grammar(), text).with_unescape(false);
        let tokens = tokenizer.tokenize_with_location().map_err(|error| error.to_string())?;
        let words = tokens.iter().filter(|token| !matches!(token.token, Token::Whitespace(_)));
        if words.count() > MAX_TOKENS || text.contains('\0') {
            return Err(format!("it has more than {MAX_TOKENS} words and signs, or a NUL"));
        }
        Ok(tokens)
    }

    fn parse<T>(
        self,
        text: &str,
        read: impl FnOnce(&mut Parser<'_>) -> Result<T, ParserError>,
    ) -> Result<T, String> {
        let mut parser = Parser::new(self.grammar())
            .with_recursion_limit(MAX_DEPTH)
            .with_options(ParserOptions::new().with_unescape(false))
            .with_tokens_with_locations(self.tokens(text)?);
        let parsed = read(&mut parser).and_then(|parsed| {
            while parser.consume_token(&Token::SemiColon) {}
            parser.expect_token(&Token::EOF).map(|_| parsed)
        });
        parsed.map_err(|error| {
            let said = error.to_string().replace("sql parser error: ", "");
            // The place is in a text that has views before it and no line breaks.
            format!("Haft can't read its SQL. {}", said.split(" at Line:").next().unwrap_or(&said))
        })
    }

    pub(crate) fn statement(self, text: &str) -> Result<Statement, String> {
        self.parse(text, |parser| parser.parse_statement())
    }

    pub(crate) fn expression(self, text: &str) -> Result<Expr, String> {
        self.parse(text, |parser| parser.parse_expr())
    }

    /// Each name and keyword, as a plain name.
    pub(crate) fn words(self, text: &str) -> Vec<String> {
        let tokens = self.tokens(text).unwrap_or_default().into_iter();
        let words = tokens.filter_map(|token| match token.token {
            Token::Word(word) => Some(plain_name(&word.value)),
            _ => None,
        });
        words.collect()
    }

    /// Without comments or a final semicolon, so that it can stand inside another statement.
    pub(crate) fn enclosable(self, text: &str) -> Result<String, String> {
        let mut kept = String::new();
        let mut depth = 0;
        let mut rest = text.chars();
        let mut place = (1, 1);
        let mut has_ended = false;
        for TokenWithSpan { token, span } in self.tokens(text)? {
            let mut written = String::new();
            while place < (span.end.line, span.end.column)
                && let Some(next) = rest.next()
            {
                place = if next == '\n' { (place.0 + 1, 1) } else { (place.0, place.1 + 1) };
                written.push(next);
            }
            depth += i32::from(token == Token::LParen) - i32::from(token == Token::RParen);
            match token {
                Token::Whitespace(_) if written.trim().is_empty() => {
                    kept.extend(written.chars().map(|_| ' '));
                }
                Token::Whitespace(_) => kept.push(' '),
                Token::SemiColon => has_ended = true,
                _ if has_ended || depth < 0 => {
                    return Err("this must be one statement or expression, with its brackets in \
                                pairs"
                        .into());
                }
                _ => kept += &written,
            }
        }
        Ok(kept.trim_matches(' ').into())
    }

    /// `text`, which is [enclosable](Self::enclosable), with these named queries before its own. Each
    /// starts with its name in double quotes.
    pub(crate) fn with_views(self, views: &[String], text: &str) -> String {
        if views.is_empty() {
            return text.into();
        }
        let mut start = "WITH";
        let mut rest = text;
        let tokens = self.tokens(text).unwrap_or_default();
        let words = tokens.iter().filter(|token| !matches!(token.token, Token::Whitespace(_)));
        for (word, keyword) in words.zip([Keyword::WITH, Keyword::RECURSIVE]) {
            match &word.token {
                Token::Word(word) if word.keyword == keyword => {
                    rest = &rest.trim_start()[word.value.len()..];
                    start = &text[..text.len() - rest.len()];
                }
                _ => break,
            }
        }
        let comma = if rest.len() < text.len() { "," } else { "" };
        let mark = &self.quote("")[..1];
        let views: Vec<_> = views.iter().map(|view| view.replacen('"', mark, 2)).collect();
        format!("{start} {}{comma} {rest}", views.join(", "))
    }
}

/// Each table or view that is read or written, as often as it is named.
pub(crate) fn tables(node: &impl Visit) -> Vec<ObjectName> {
    let mut found = Vec::new();
    let _ = visit_relations(node, |name| {
        found.push(name.clone());
        ControlFlow::<()>::Continue(())
    });
    found
}

pub(crate) fn parameters(node: &impl Visit) -> Vec<String> {
    let mut found = Vec::new();
    each_expression(node, |expression| found.extend(as_parameter(expression).map(String::from)));
    found
}

/// The plain name of each column that is used, and of each result that is given a name.
pub(crate) fn column_names(node: &impl Visit) -> Vec<String> {
    struct Names(Vec<String>);

    impl Visitor for Names {
        type Break = ();

        fn pre_visit_expr(&mut self, expression: &Expr) -> ControlFlow<()> {
            self.0.extend(as_column(expression).map(|(_, name)| plain_name(&name.value)));
            ControlFlow::Continue(())
        }

        fn pre_visit_select(&mut self, select: &Select) -> ControlFlow<()> {
            for item in &select.projection {
                if let SelectItem::ExprWithAlias { alias, .. } = item {
                    self.0.push(plain_name(&alias.value));
                }
            }
            ControlFlow::Continue(())
        }
    }

    let mut names = Names(Vec::new());
    let _ = node.visit(&mut names);
    names.0
}

/// Every plain name in some SQLite text. A column's heading, such as `Order Date`, is also a name
/// as a whole.
pub(crate) fn names(text: &str) -> Vec<String> {
    [Dialect::Sqlite.words(text), vec![plain_name(text)]].concat()
}

/// A column of `columns` if `text` names one, and otherwise an expression.
pub(crate) fn expression(
    dialect: Dialect,
    text: &str,
    columns: &[String],
    table: &str,
) -> Result<String, String> {
    let is_heading = !text.contains(['+', '-', '*', '/', '|', '\'']);
    let exact = columns.iter().find(|column| *column == text);
    let alike =
        || columns.iter().find(|column| is_heading && plain_name(column) == plain_name(text));
    let is_word = text.chars().all(|c| c.is_alphanumeric() || c == '_')
        && !text.starts_with(|c: char| c.is_ascii_digit())
        && text != "rowid";
    match exact.or_else(alike) {
        Some(column) => Ok(dialect.quote(column)),
        None if is_word => Err(format!(
            "`{table}` has no column `{text}`. {}",
            haft_types::text::suggest(text, columns.iter().map(String::as_str))
        )),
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
        assert_eq!(parameters(&Dialect::Postgres.statement(text).unwrap()), ["yes", "也"]);
    }

    #[test]
    fn an_expression_cannot_close_the_bracket_that_it_is_put_in() {
        let enclosable = |text| Dialect::Sqlite.enclosable(text);
        assert_eq!(enclosable("a =\r\n';' -- note\n;").unwrap(), "a =  ';'");
        assert!(enclosable("a) OR (b").is_err() && enclosable("SELECT 1; SELECT 2").is_err());
    }

    #[test]
    fn what_is_parsed_is_printed_as_it_was_written() {
        for (dialect, text) in [
            (
                Dialect::Sqlite,
                r#"SELECT 'it''s', '''''', 'a\', "b""c", [d e] FROM t WHERE a GLOB 'x*'"#,
            ),
            (Dialect::Postgres, r#"SELECT 'a\', $$it's$$, j ->> 'k' FROM t WHERE a ~* '\d'"#),
            (Dialect::Mysql, r#"SELECT 'it\'s', 'a\\', `b``c`, 7 DIV 2 FROM t"#),
        ] {
            assert_eq!(dialect.statement(text).unwrap().to_string(), text);
        }
    }

    #[test]
    fn mutated_statements_mean_the_same_without_their_comments() {
        let examples = ["SELECT ':a''s', \"b\", x::int, $t$ :c $t$ /* d */ FROM t WHERE (y = \
                         :yes OR z) AND :scope -- e\n;"];
        haft_random::fuzz_text(3000, &examples, |text| {
            let dialect = Dialect::Postgres;
            if let (Ok(whole), Ok(bare)) = (dialect.statement(text), dialect.enclosable(text)) {
                assert_eq!(parameters(&dialect.statement(&bare).unwrap()), parameters(&whole));
            }
        });
    }
}
