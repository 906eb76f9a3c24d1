//! The operator's settings as strings, for `wasi:config` and the environment.

use haft_types::json::Object;
use serde_json::Value;
use wasmtime::component::{ComponentType, Linker, Lower};

use crate::CallState;

/// Drafts don't match one another by version, and components exist for each of these.
const INTERFACES: [&str; 3] = [
    "wasi:config/store@0.2.0-draft",
    "wasi:config/store@0.2.0-rc.1",
    "wasi:config/runtime@0.2.0-draft",
];

#[derive(ComponentType, Lower)]
#[component(variant)]
#[expect(dead_code, reason = "the interface has these, and settings in memory never fail")]
enum Error {
    #[component(name = "upstream")]
    Upstream(String),
    #[component(name = "io")]
    Io(String),
}

/// What isn't a string is given as JSON.
pub(crate) fn pairs(settings: &str) -> Vec<(String, String)> {
    let each = serde_json::from_str::<Object>(settings).unwrap_or_default().into_iter();
    each.map(|(name, value)| match value {
        Value::String(text) => (name, text),
        other => (name, other.to_string()),
    })
    .collect()
}

pub(crate) fn link(linker: &mut Linker<CallState>) -> wasmtime::Result<()> {
    for name in INTERFACES {
        let mut interface = linker.instance(name)?;
        interface.func_wrap("get", |store, (key,): (String,)| {
            let found = pairs(&store.data().settings).into_iter().find(|(name, _)| *name == key);
            Ok((Ok::<_, Error>(found.map(|(_, value)| value)),))
        })?;
        interface.func_wrap("get-all", |store, (): ()| {
            Ok((Ok::<_, Error>(pairs(&store.data().settings)),))
        })?;
    }
    Ok(())
}
