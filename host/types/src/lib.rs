//! The vocabulary that Haft's crates share.
//!
//! A [`Caller`] makes a call, which runs under [`Limits`] and either succeeds or ends in a
//! [`ToolError`]. The operator's side is in [`config`]: spanned values, so that any crate can
//! parse its own part of `haft.toml` and report mistakes by line. [`Fences`] hold the paths
//! that no capability may hand to a plugin.
//!
//! ```
//! use haft_types::{Code, ToolError};
//!
//! let error = ToolError::new(Code::NotFound, "`a.txt` does not exist. List the directory.");
//! assert_eq!(error.to_string(), "not_found: `a.txt` does not exist. List the directory.");
//! ```

mod caller;
pub mod config;
mod deny;
mod error;
mod fences;
pub mod id;
pub mod json;
mod limits;
mod locks;
mod own_files;
mod quantity;
pub mod redact;
mod restrictions;
mod secret;
pub mod text;
pub mod time;

pub use caller::Caller;
pub use deny::DenyGlobs;
pub use error::{Code, ToolError};
pub use fences::{Denied, Fences, SharedFences};
pub use limits::{LimitOverrides, Limits};
pub use locks::{lock, read_lock, write_lock};
pub use own_files::{OwnFiles, Protection, fold_name, fold_path, is_within};
pub use quantity::{ByteSize, Span};
pub use restrictions::{Mask, Personal, Restrictions, Scope, Sight};
pub use secret::SecretRef;
