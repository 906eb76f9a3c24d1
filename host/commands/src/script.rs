//! Finds the words of an argv that an interpreter will run as code, such as the one after `sh -c`.

use crate::template::Piece;

/// Programs, and the short options of theirs that take code.
const INTERPRETERS: [(&[&str], &str); 4] = [
    (&["sh", "bash", "dash", "ash", "zsh", "ksh", "fish", "python"], "c"),
    (&["node", "bun"], "ep"),
    (&["perl", "ruby"], "eE"),
    (&["php"], "r"),
];

/// Options of theirs whose value is a path or a dotted name, which could pass for the script's file.
const TAKE_A_VALUE: [&str; 10] = [
    "-r",
    "--require",
    "--import",
    "--loader",
    "--env-file",
    "--rcfile",
    "--init-file",
    "-W",
    "-I",
    "-d",
];

#[derive(Default)]
pub(crate) struct Scripts {
    /// While an interpreter's own options are being read, those that take code.
    options: Option<&'static str>,
    expecting_code: bool,
    expecting_value: bool,
}

impl Scripts {
    /// Takes each word in turn.
    pub(crate) fn is_code(&mut self, word: &[Piece]) -> bool {
        let start = if let Some(Piece::Text(text)) = word.first() { text.as_str() } else { "" };
        let Some(options) = self.options else {
            let program = start
                .rsplit('/')
                .next()
                .unwrap_or_default()
                .trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
            self.options = INTERPRETERS
                .iter()
                .find(|(names, _)| names.contains(&program))
                .map(|(_, options)| *options);
            return false;
        };
        let is_value = std::mem::replace(&mut self.expecting_value, TAKE_A_VALUE.contains(&start));
        if start.starts_with('-') && start != "-m" {
            let takes_code = match start.strip_prefix("--") {
                Some(long) => {
                    ["eval", "print", "command"].iter().any(|name| long.starts_with(name))
                }
                None => start
                    .chars()
                    .skip(1)
                    .take_while(char::is_ascii_alphabetic)
                    .any(|option| options.contains(option)),
            };
            self.expecting_code |= takes_code;
            // The code may be joined to its option.
            return self.expecting_code;
        }
        // After the code, a module or a script's file, the words are that program's.
        let is_code = self.expecting_code;
        if is_code || start == "-m" || (!is_value && start.contains(['.', '/'])) {
            *self = Self::default();
        }
        is_code
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::template::parse;

    fn runs_x_as_code(argv: &str) -> bool {
        let mut scripts = Scripts::default();
        argv.split(' ').any(|word| scripts.is_code(&parse(word)) && word.contains("{x}"))
    }

    #[test]
    fn code_is_found_however_the_options_are_written() {
        let code = [
            "sh -o errexit -c {x}",
            "sh -cx {x}",
            "sh -c -- {x}",
            "env /bin/bash -euo pipefail -c {x}",
            "python3.12 -W ignore -c {x}",
            "python3 -cprint({x})",
            "node -p {x}",
            "node -r ./a.js -e {x}",
            "bash --rcfile /etc/rc -c {x}",
            "node --eval={x}",
        ];
        for argv in code {
            assert!(runs_x_as_code(argv), "{argv}");
        }
    }

    #[test]
    fn a_scripts_own_arguments_are_not_code() {
        for argv in [
            "sh -c script sh {x}",
            "python3 -m pytest -c {x}",
            "python3 tool.py -c {x}",
            "grep -e {x}",
            "node --test {x}",
        ] {
            assert!(!runs_x_as_code(argv), "{argv}");
        }
    }
}
