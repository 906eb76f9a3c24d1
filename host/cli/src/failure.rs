//! How a command ends when it doesn't succeed.

use std::{
    fmt::Display,
    io::{IsTerminal, Write},
    process::ExitCode,
};

use haft_types::{config::ConfigError, text};
use miette::{
    GraphicalReportHandler, GraphicalTheme, LabeledSpan, MietteDiagnostic, NamedSource, Report,
};

pub type Result<T = ()> = std::result::Result<T, Failure>;

pub struct Failure {
    exit: u8,
    /// `None` when the command has already said what is wrong.
    message: Option<String>,
}

impl Failure {
    /// Bad usage or a bad config.
    pub fn usage(message: impl Display) -> Self {
        Self { exit: 2, ..Self::failed(message) }
    }

    pub fn failed(message: impl Display) -> Self {
        Self { exit: 1, message: Some(format!("error: {}", text::printable(&message.to_string()))) }
    }

    /// A call or a check failed, and its output says why.
    pub fn shown() -> Self {
        Self { exit: 1, message: None }
    }

    /// Shows the mistake in its place in the config.
    pub fn in_config(error: ConfigError, name: &str, text: &str) -> Self {
        let Some(span) = error.span.filter(|span| text.get(span.clone()).is_some()) else {
            return Self::usage(format!("{name}: {error}", error = error.message));
        };
        let before = &text[..span.start];
        let (line, column) = (
            before.split('\n').count(),
            before.rsplit('\n').next().map_or(0, |line| line.chars().count()) + 1,
        );
        // Text pasted from a page or a word processor looks right, and isn't.
        let pasted = text.lines().nth(line - 1).and_then(|line| {
            line.chars()
                .find(|c| matches!(c, '\u{a0}' | '\u{200b}' | '\u{3000}' | '\u{2018}'..='\u{201d}'))
        });
        let hint = pasted
            .map(|c| {
                format!(". This line has U+{:04X}; use plain spaces and straight quotes", c as u32)
            })
            .unwrap_or_default();
        let mut failure = Self::usage(format!("{name}:{line}:{column}: {}{hint}", error.message));

        let report =
            Report::new(MietteDiagnostic::new("").with_label(LabeledSpan::underline(span)))
                .with_source_code(NamedSource::new(name, text.to_owned()));
        let colour = std::io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
        let theme =
            if colour { GraphicalTheme::unicode() } else { GraphicalTheme::unicode_nocolor() };
        let mut snippet = String::new();
        if GraphicalReportHandler::new_themed(theme)
            .with_context_lines(1)
            .render_report(&mut snippet, &*report)
            .is_ok()
        {
            // Its first line is the empty message.
            let lines = snippet.trim_start_matches('\n').lines().skip(1);
            failure.message =
                failure.message.map(|first| lines.fold(first, |all, line| all + "\n" + line));
        }
        failure
    }

    /// For a server that goes on.
    pub fn into_text(self) -> String {
        self.message.unwrap_or_default()
    }

    pub fn report(self) -> ExitCode {
        if let Some(message) = self.message {
            let _ = writeln!(std::io::stderr(), "{}", haft_types::redact::text(&message));
        }
        self.exit.into()
    }
}

impl From<haft_store::StoreError> for Failure {
    fn from(error: haft_store::StoreError) -> Self {
        match error {
            haft_store::StoreError::Open { .. } => Self::failed(format!(
                "{error}. Set HAFT_STATE, or `state` in the config, to a directory that you can \
                 write to."
            )),
            haft_store::StoreError::Connect(_) => {
                Self::failed(format!("{error}. Check `state`, and that the database exists."))
            }
            _ => Self::failed(error),
        }
    }
}
