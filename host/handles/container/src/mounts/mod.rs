//! What a container sees of the project, and what it may change there.
//!
//! A `survey` finds what a mount hides. A `view` then gives the container either the real directory,
//! read-only and with covers over what is hidden, or a `layer`: a private tree to write in. No
//! container ever has the real directory writable, so all that a command changes passes the guard.

mod check;
mod layer;
mod notes;
mod source;
mod survey;
mod view;

pub(crate) use self::{
    layer::Owner,
    notes::Withheld,
    source::Watch,
    survey::{Reason, Survey, survey_all},
    view::{GIT_DIRS, Means, View, bind},
};

/// What a command may do in its mounts.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Access {
    ReadOnly,
    /// It may write in every mount, and nothing stays.
    Scratch,
    /// What it writes in the writable mounts stays, if the guard allows it.
    Writable,
}

impl Access {
    pub(crate) fn new(writable: bool, scratch: bool) -> Self {
        match (writable, scratch) {
            (true, _) => Self::Writable,
            (false, true) => Self::Scratch,
            (false, false) => Self::ReadOnly,
        }
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::ReadOnly => "read-only",
            Self::Scratch => "scratch",
            Self::Writable => "writable",
        }
    }
}
