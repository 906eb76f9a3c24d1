//! What earlier versions made or took, from `tests/released`. Nothing there is ever changed.

mod config;
mod plugins;
mod state;
