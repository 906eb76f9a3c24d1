//! Text files as people save them, of any size.

pub mod detect;
mod file;
pub mod lines;
mod window;

pub use file::TextFile;
pub use window::{Position, Window};
