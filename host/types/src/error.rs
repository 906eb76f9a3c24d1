use std::fmt;

use serde::{Deserialize, Serialize};

/// Why a call failed. The names are public: callers match on them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Code {
    InvalidArguments,
    Denied,
    NotFound,
    Conflict,
    Timeout,
    OutOfFuel,
    OutOfMemory,
    Crashed,
    Unavailable,
    ApprovalRequired,
    /// The tool has asked the client something. An MCP client gets the question instead.
    InputRequired,
    Failed,
    /// The caller withdrew the call, so this is seen mostly in the audit log.
    Cancelled,
}

impl Code {
    pub const ALL: [Self; 13] = {
        use Code::*;
        [
            InvalidArguments,
            Denied,
            NotFound,
            Conflict,
            Timeout,
            OutOfFuel,
            OutOfMemory,
            Crashed,
            Unavailable,
            ApprovalRequired,
            InputRequired,
            Failed,
            Cancelled,
        ]
    };

    pub fn as_str(self) -> &'static str {
        match self {
            Self::InvalidArguments => "invalid_arguments",
            Self::Denied => "denied",
            Self::NotFound => "not_found",
            Self::Conflict => "conflict",
            Self::Timeout => "timeout",
            Self::OutOfFuel => "out_of_fuel",
            Self::OutOfMemory => "out_of_memory",
            Self::Crashed => "crashed",
            Self::Unavailable => "unavailable",
            Self::ApprovalRequired => "approval_required",
            Self::InputRequired => "input_required",
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
        }
    }

    /// Reads a code that a plugin returned. It can't claim one of the host's own verdicts.
    pub fn from_plugin(code: &str) -> Self {
        use Code::*;
        [InvalidArguments, Denied, NotFound, Conflict, Timeout, Unavailable]
            .into_iter()
            .find(|known| known.as_str() == code)
            .unwrap_or(Failed)
    }
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

/// A failure as the caller sees it: `CODE: what happened. What to do next.`
#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize, thiserror::Error)]
#[error("{code}: {message}")]
pub struct ToolError {
    pub code: Code,
    pub message: String,
    /// Whether a request went out and no answer came, so that it may have taken effect.
    ///
    /// This field and the next are the host's own. They don't cross into a plugin or out of one.
    #[serde(skip)]
    pub answer_lost: bool,
    /// The id of the approval that the work now waits for.
    #[serde(skip)]
    pub approval: Option<String>,
}

impl ToolError {
    /// How a lost answer is put into words, for the agent. Code looks at [`Self::answer_lost`] instead.
    pub const ANSWER_LOST: &str = "The server may still have acted on the request.";

    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), answer_lost: false, approval: None }
    }

    /// For a request that went out and got no answer. The message is `what` happened, that it may
    /// have taken effect, and what to do `next`.
    pub fn lost_answer(code: Code, what: &str, next: &str) -> Self {
        let message = format!("{what} {} {next}", Self::ANSWER_LOST);
        Self { answer_lost: true, ..Self::new(code, message.trim_end()) }
    }

    /// For work that was not done, as it waits for the approval with this id.
    pub fn awaiting(approval: &str, message: impl Into<String>) -> Self {
        Self { approval: Some(approval.into()), ..Self::new(Code::ApprovalRequired, message) }
    }

    /// For a panic in Haft's own code.
    pub fn own_fault() -> Self {
        Self::failed(
            "Haft itself failed during the call. Its log has the details; please report them.",
        )
    }

    /// The same failure in other words.
    pub fn reworded(&self, message: impl Into<String>) -> Self {
        Self { message: message.into(), approval: self.approval.clone(), ..*self }
    }

    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(Code::InvalidArguments, message)
    }

    pub fn denied(message: impl Into<String>) -> Self {
        Self::new(Code::Denied, message)
    }

    pub fn not_found(message: impl Into<String>) -> Self {
        Self::new(Code::NotFound, message)
    }

    pub fn conflict(message: impl Into<String>) -> Self {
        Self::new(Code::Conflict, message)
    }

    pub fn unavailable(message: impl Into<String>) -> Self {
        Self::new(Code::Unavailable, message)
    }

    pub fn failed(message: impl Into<String>) -> Self {
        Self::new(Code::Failed, message)
    }
}
