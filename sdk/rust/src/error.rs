use std::fmt;

use crate::bindings::haft::plugin::types;

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failed call. Write its message for a model: what happened, then what to do next.
///
/// Any standard error converts with `?`, as `failed`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    pub code: String,
    pub message: String,
}

macro_rules! codes {
    ($($(#[$doc:meta])* $code:ident,)*) => {$(
        $(#[$doc])*
        pub fn $code(message: impl Into<String>) -> Self {
            Self { code: stringify!($code).into(), message: message.into() }
        }
    )*};
}

impl Error {
    codes! {
        /// The caller can correct the call.
        invalid_arguments,
        /// It isn't allowed, and trying again won't help.
        denied,
        not_found,
        /// Something is in the way, or has changed.
        conflict,
        timeout,
        /// It may work later.
        unavailable,
        failed,
    }

    /// A blanket `From` rules out one for the host's errors, which are standard errors too.
    pub(crate) fn from_host(error: types::Error) -> Self {
        Self { code: error.code, message: error.message }
    }

    pub(crate) fn into_host(self) -> types::Error {
        types::Error { code: self.code, message: self.message }
    }
}

/// A host function's JSON.
pub(crate) fn decode<T: serde::de::DeserializeOwned>(
    answer: Result<String, types::Error>,
) -> Result<T> {
    Ok(serde_json::from_str(&answer.map_err(Error::from_host)?)?)
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.code, self.message)
    }
}

impl<E: std::error::Error> From<E> for Error {
    fn from(error: E) -> Self {
        Self::failed(error.to_string())
    }
}
