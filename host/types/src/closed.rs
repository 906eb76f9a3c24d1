//! Why a path is closed to tools, and what to tell the caller.

use crate::{
    ToolError,
    text::{clip, one_line},
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Closed {
    /// It is named `.git`, or is inside one.
    Git,
    /// It is one of Haft's own files.
    Own,
    /// It is, or holds, a granted directory or one of Haft's own files, so it can't be moved.
    Pinned,
    /// It is on the default list of secrets.
    Secret,
    /// This `deny` glob covers it.
    Denied(String),
    /// Its data is served with a scope or masks.
    Restricted,
    /// A CI service runs it, once it has been pushed.
    Ci,
    /// A program on this machine runs it unasked.
    RunByOthers,
    /// This `read_only` glob covers it.
    ReadOnly(String),
}

impl Closed {
    /// Whether an `allow` glob can open it.
    pub fn can_be_allowed(&self) -> bool {
        !matches!(self, Self::Git | Self::Own | Self::Pinned)
    }

    /// The refusal of the path that a caller `asked` for. `glob` is what would allow it.
    pub(crate) fn refusal(&self, asked: &str, glob: &str) -> ToolError {
        let why = match self {
            Self::Git => "is inside .git, which tools never read or change. Use a git tool.".into(),
            Self::Own => {
                "is one of Haft's own files, or says how Haft is started, so it is closed \
                          to tools. Ask the operator."
                    .into()
            }
            Self::Pinned => "is, or holds, a granted directory or one of Haft's own files, so it \
                             must stay where it is. Ask the operator."
                .into(),
            Self::Secret => "is hidden, as such files usually hold secrets.".into(),
            Self::Denied(glob) => format!("is covered by the operator's deny rule `{glob}`."),
            Self::Restricted => "is hidden, as its data is served with a scope or masks.".into(),
            Self::Ci => "is read-only, as CI runs such files.".into(),
            Self::RunByOthers => "is read-only, as other programs run such files unasked.".into(),
            Self::ReadOnly(glob) => {
                format!("is covered by the operator's read_only rule `{glob}`.")
            }
        };
        let mut message = format!("`{}` {why}", one_line(&clip(asked, 300)));
        if self.can_be_allowed() {
            message += &format!(
                " Do without it, or ask the operator to add `allow = [{}]` to the grant (with \
                 --dir, the flag is --allow).",
                serde_json::Value::from(clip(glob, 300))
            );
        }
        ToolError::denied(message)
    }
}
