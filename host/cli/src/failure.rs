//! How a command ends when it doesn't succeed.

use std::{
    fmt::Display,
    io::{IsTerminal, Write},
    process::ExitCode,
};

use haft_host::Error;
use haft_types::text;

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

    /// `what` is a command or a flag that this build doesn't have.
    #[cfg(not(all(feature = "data", feature = "mail")))]
    pub fn without_feature(what: &str, feature: &str) -> Self {
        Self::usage(format!("{}.", haft_host::without_feature(what, feature)))
    }

    /// A call or a check failed, and its output says why.
    pub fn shown() -> Self {
        Self { exit: 1, message: None }
    }

    pub fn report(self) -> ExitCode {
        if let Some(message) = self.message {
            let _ = writeln!(std::io::stderr(), "{}", haft_types::redact::text(&message));
        }
        self.exit.into()
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        let mut failure = match error {
            Error::Config(_) | Error::Invalid(_) => Self::usage(&error),
            Error::State(_) | Error::Failed(_) => Self::failed(&error),
        };
        let colour = std::io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
        failure.message = failure.message.map(|first| first + &error.excerpt(colour));
        failure
    }
}

impl From<haft_store::StoreError> for Failure {
    fn from(error: haft_store::StoreError) -> Self {
        Error::from(error).into()
    }
}
