//! Runs an agent's JavaScript, which calls its other tools, and finds those tools by what they do.
//!
//! The engine takes minutes to compile, so all that needs it is built only as WebAssembly.

#[cfg(target_family = "wasm")]
mod js;
pub mod search;
pub mod signature;
#[cfg(target_family = "wasm")]
mod tools;
