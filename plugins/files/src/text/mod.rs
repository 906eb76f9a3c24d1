//! Text files as people save them, of any size.

pub mod detect;
mod file;
pub mod lines;
pub mod passages;
mod window;

pub use file::TextFile;
pub use window::{Position, Window};
