//! Text files as people save them, of any size.

mod clues;
mod file;
pub mod format;
pub mod lines;
pub mod passages;
mod window;

pub use file::TextFile;
pub use window::{Position, Window};
