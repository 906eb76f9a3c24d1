//! The vocabulary that Haft's crates share.
//!
//! A [`Caller`] makes a call, which runs under [`Limits`] and either succeeds or ends in a
//! [`ToolError`]. The operator's side is in [`config`]: spanned values, so that any crate can
//! parse its own part of `haft.toml` and report mistakes by line. [`Fences`] hold the paths
//! that no capability may hand to a plugin, and a [`Guard`] judges a path by them.
//!
//! ```
//! use haft_types::{Code, ToolError};
//!
//! let error = ToolError::new(Code::NotFound, "`a.txt` does not exist. List the directory.");
//! assert_eq!(error.to_string(), "not_found: `a.txt` does not exist. List the directory.");
//! ```

mod caller;
mod closed;
pub mod config;
pub mod defaults;
mod error;
mod expiry;
mod fences;
mod globs;
mod guard;
mod hard_links;
pub mod id;
pub mod json;
mod limits;
mod links;
mod locks;
mod marks;
mod own_files;
mod quantity;
pub mod redact;
mod restrictions;
mod rules;
pub mod schema;
mod secret;
mod survey;
pub mod text;
pub mod time;
mod tool_glob;
mod visibility;

pub use caller::Caller;
pub use closed::Closed;
pub use error::{Code, ToolError};
pub use expiry::Expiry;
pub use fences::{Fences, SharedFences};
pub use globs::literal_glob;
pub use guard::Guard;
pub use limits::{LimitOverrides, Limits};
pub use locks::{lock, read_lock, write_lock};
pub use marks::{Mark, MarkKind, Marks};
pub use own_files::{OwnFiles, Protection, fold_name, fold_path, is_within};
pub use quantity::{ByteSize, Span};
pub use restrictions::{Mask, Personal, Restrictions, Scope};
pub use rules::{Lists, Rules};
pub use secret::{PrefixedSecret, SecretRef, SecretText};
pub use survey::Freshness;
pub use tool_glob::ToolGlob;
pub use visibility::{Asset, Assets, Visibility};
