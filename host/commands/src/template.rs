//! One word of a command's argv, with `{name}` where a parameter goes.

#[derive(Debug, PartialEq)]
pub(crate) enum Piece {
    Text(String),
    Parameter(String),
}

/// Braces around anything but a name are text, as in `find`'s `{}`. So are `${NAME}`, and the inner pair of `{{name}}`.
pub(crate) fn parse(word: &str) -> Vec<Piece> {
    let mut pieces = Vec::new();
    let mut text = String::new();
    let mut rest = word;
    while let Some((before, after)) = rest.split_once('{') {
        text.push_str(before);
        let (name, tail) = after.split_once('}').unwrap_or_default();
        if let Some(escaped) =
            name.strip_prefix('{').filter(|name| is_name(name) && tail.starts_with('}'))
        {
            text.push_str(&format!("{{{escaped}}}"));
            rest = &tail[1..];
        } else if is_name(name) && !text.ends_with('$') {
            pieces.extend([Piece::Text(std::mem::take(&mut text)), Piece::Parameter(name.into())]);
            rest = tail;
        } else {
            text.push('{');
            rest = after;
        }
    }
    pieces.push(Piece::Text(text + rest));
    pieces.retain(|piece| *piece != Piece::Text(String::new()));
    pieces
}

pub(crate) fn is_name(name: &str) -> bool {
    name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.bytes().all(|c| c.is_ascii_alphanumeric() || c == b'_')
}

#[cfg(test)]
mod tests {
    use super::{Piece::*, *};

    #[test]
    fn only_a_name_in_braces_is_a_parameter() {
        assert_eq!(
            parse("--k={a}{b}"),
            [Text("--k=".into()), Parameter("a".into()), Parameter("b".into())]
        );
        for text in ["{}", "${HOME}", "{a: 1}", "*.{js,ts}", "{", "x{2}"] {
            assert_eq!(parse(text), [Text(text.into())]);
        }
        assert_eq!(parse("{{name}}"), [Text("{name}".into())]);
    }

    #[test]
    fn mutated_words_lose_nothing_but_the_braces_that_escape() {
        haft_random::fuzz_text(
            5000,
            &["--k={a}{b_1}", "{{name}} ${HOME} {}", "*.{js,ts}"],
            |word| {
                let written = parse(word).into_iter().map(|piece| match piece {
                    Text(text) => text,
                    Parameter(name) => format!("{{{name}}}"),
                });
                let written: String = written.collect();
                assert!(written == word || word.contains("{{"), "{written}");
                assert_eq!(written.replace(['{', '}'], ""), word.replace(['{', '}'], ""));
            },
        );
    }
}
