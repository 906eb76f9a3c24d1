//! The first-party plugins, which `build.rs` compiles.

use haft_sandbox::Wasm;

/// Name, digest and bytes. With the digest at hand, a warm start never reads the bytes.
static BUILTIN: &[(&str, &str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/builtin.rs"));

pub fn names() -> impl Iterator<Item = &'static str> {
    BUILTIN.iter().map(|(name, ..)| *name)
}

pub fn get(wanted: &str) -> Option<Wasm> {
    let (_, digest, bytes) = BUILTIN.iter().find(|(name, ..)| *name == wanted)?;
    Some(Wasm { bytes: (*bytes).into(), digest: (*digest).into(), is_steady: true })
}
