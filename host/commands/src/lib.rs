//! Commands that an operator declares, for a container or a WASI program.
//!
//! A [`Command`] is an argv with typed parameters in it. It gives a schema, and for a caller's
//! arguments the words to run. No shell is involved. Its [`FileView`] says what a path means there.
//!
//! ```no_run
//! # fn example(command: haft_commands::Command, view: &dyn haft_commands::FileView) -> Result<(), haft_types::ToolError> {
//! let argv = command.argv(&serde_json::from_str(r#"{"path": "tests"}"#).unwrap(), view)?;
//! # Ok(()) }
//! ```

mod command;
mod parameter;
mod script;
mod template;

pub use command::Command;
use haft_types::ToolError;

/// The files as a command sees them.
pub trait FileView {
    /// Where a relative path starts.
    fn workdir(&self) -> &str;

    fn has_writable_mount(&self) -> bool;

    /// Whether a command can be given mounts whose changes are thrown away.
    fn offers_scratch(&self) -> bool {
        false
    }

    /// A caller's path as the command gets it, if it stays inside the mounts.
    fn path_argument(&self, asked: &str) -> Result<String, ToolError>;
}

/// An absolute path with no `.`, `..` or doubled slash.
pub fn normalize(path: &str) -> String {
    let mut names = Vec::new();
    for name in path.split('/') {
        match name {
            "" | "." => {}
            ".." => drop(names.pop()),
            name => names.push(name),
        }
    }
    format!("/{}", names.join("/"))
}
