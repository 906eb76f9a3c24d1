//! The first-party plugins, which `build.rs` compiles.

use haft_sandbox::Wasm;

use crate::without_feature;

enum Plugin {
    /// Its digest and bytes. With the digest at hand, a warm start never reads the bytes.
    Embedded(&'static str, &'static [u8]),
    /// It was left out, as this feature is off.
    #[allow(dead_code, reason = "every feature is on by default")]
    Needs(&'static str),
}

static BUILTIN: &[(&str, Plugin)] = include!(concat!(env!("OUT_DIR"), "/builtin.rs"));

pub fn names() -> impl Iterator<Item = &'static str> {
    BUILTIN.iter().map(|(name, _)| *name)
}

/// The plugin of this name, if there is one, or why this build doesn't have it.
pub fn get(wanted: &str) -> Option<Result<Wasm, String>> {
    Some(match BUILTIN.iter().find(|(name, _)| *name == wanted)?.1 {
        Plugin::Embedded(digest, bytes) => {
            Ok(Wasm { bytes: bytes.into(), digest: digest.into(), is_built_in: true })
        }
        Plugin::Needs(feature) => Err(without_feature(&format!("`builtin:{wanted}`"), feature)),
    })
}
