//! Why a config didn't load, or a host didn't start.

use std::fmt::{self, Display};

use haft_store::StoreError;
use haft_types::config::ConfigError;
use miette::{
    GraphicalReportHandler, GraphicalTheme, LabeledSpan, MietteDiagnostic, NamedSource, Report,
};

pub type Result<T = (), E = Error> = std::result::Result<T, E>;

/// An error of the library. Its text says what is wrong, and how to put it right.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A file of the config has a mistake in it.
    #[error("{0}")]
    Config(Box<ConfigMistake>),
    /// Something else that the operator gave is wrong, such as a path, a flag or a variable.
    #[error("{0}")]
    Invalid(String),
    /// The state can't be opened, read or written.
    #[error("{0}{advice}", advice = advice(.0))]
    State(#[from] StoreError),
    /// What was asked for is valid, but couldn't be done.
    #[error("{0}")]
    Failed(String),
}

impl Error {
    pub(crate) fn invalid(message: impl Display) -> Self {
        Self::Invalid(message.to_string())
    }

    pub(crate) fn failed(message: impl Display) -> Self {
        Self::Failed(message.to_string())
    }

    /// The lines of the config round the mistake, each after a line break. It is empty for an error
    /// that has no place in a file.
    pub fn excerpt(&self, colour: bool) -> String {
        match self {
            Self::Config(mistake) => mistake.excerpt(colour).unwrap_or_default(),
            _ => String::new(),
        }
    }
}

fn advice(error: &StoreError) -> &'static str {
    match error {
        StoreError::Open { .. } => {
            ". Set HAFT_STATE, or `state` in the config, to a directory that you can write to."
        }
        StoreError::Connect(_) => ". Check `state`, and that the database exists.",
        _ => "",
    }
}

/// A mistake, and the file that it is in.
pub struct ConfigMistake {
    pub error: ConfigError,
    /// The file's name.
    pub file: String,
    pub(crate) text: String,
}

impl ConfigMistake {
    /// Its line and column, both counted from 1.
    pub fn position(&self) -> Option<(usize, usize)> {
        let before = &self.text[..self.span()?.start];
        let column = before.rsplit('\n').next().map_or(0, |line| line.chars().count()) + 1;
        Some((before.split('\n').count(), column))
    }

    fn span(&self) -> Option<std::ops::Range<usize>> {
        self.error.span.clone().filter(|span| self.text.get(span.clone()).is_some())
    }

    fn excerpt(&self, colour: bool) -> Option<String> {
        let label = LabeledSpan::underline(self.span()?);
        let report = Report::new(MietteDiagnostic::new("").with_label(label))
            .with_source_code(NamedSource::new(&self.file, self.text.clone()));
        let theme =
            if colour { GraphicalTheme::unicode() } else { GraphicalTheme::unicode_nocolor() };
        let mut drawn = String::new();
        GraphicalReportHandler::new_themed(theme)
            .with_context_lines(1)
            .render_report(&mut drawn, &*report)
            .ok()?;
        // Its first line is the empty message.
        let lines = drawn.trim_start_matches('\n').lines().skip(1);
        Some(lines.flat_map(|line| ["\n", line]).collect())
    }
}

impl Display for ConfigMistake {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some((line, column)) = self.position() else {
            return write!(out, "{}: {}", self.file, self.error);
        };
        write!(out, "{}:{line}:{column}: {}", self.file, self.error)?;
        // Text pasted from a page or a word processor looks right, and isn't.
        let is_pasted =
            |c: &char| matches!(c, '\u{a0}' | '\u{200b}' | '\u{3000}' | '\u{2018}'..='\u{201d}');
        match self.text.lines().nth(line - 1).and_then(|line| line.chars().find(is_pasted)) {
            Some(c) => write!(
                out,
                ". This line has U+{:04X}; use plain spaces and straight quotes",
                c as u32
            ),
            None => Ok(()),
        }
    }
}

/// It leaves out the file's text, which may be long.
impl fmt::Debug for ConfigMistake {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        Display::fmt(self, out)
    }
}
