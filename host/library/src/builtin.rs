//! The first-party plugins, which `build/main.rs` compiles.

use haft_sandbox::Wasm;

use crate::without_feature;

enum Plugin {
    /// With the digest at hand, a warm start reads neither the bytes nor the native code.
    Embedded { digest: &'static str, bytes: &'static [u8], native: &'static [u8] },
    /// It was left out, as this feature is off.
    #[allow(dead_code, reason = "every feature is on by default")]
    Needs(&'static str),
    /// It was left out, as `HAFT_PLUGINS` didn't name it.
    #[allow(dead_code, reason = "every plugin is chosen by default")]
    NotChosen,
}

static BUILTIN: &[(&str, Plugin)] = include!(concat!(env!("OUT_DIR"), "/builtin.rs"));

pub fn names() -> impl Iterator<Item = &'static str> {
    BUILTIN.iter().map(|(name, _)| *name)
}

/// The plugin of this name, if there is one, or why this build doesn't have it.
pub fn get(wanted: &str) -> Option<Result<Wasm, String>> {
    Some(match BUILTIN.iter().find(|(name, _)| *name == wanted)?.1 {
        #[expect(unsafe_code)]
        // SAFETY: the build script had wasmtime compile `native` from these very bytes.
        Plugin::Embedded { digest, bytes, native } => {
            Ok(unsafe { Wasm::built_in(digest, bytes, native) })
        }
        Plugin::Needs(feature) => Err(without_feature(&format!("`builtin:{wanted}`"), feature)),
        Plugin::NotChosen => Err(format!(
            "this Haft was built without `builtin:{wanted}`. Build it again with `./x build`, or \
             with `{wanted}` in HAFT_PLUGINS"
        )),
    })
}
