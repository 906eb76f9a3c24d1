//! A WASI preview 1 command becomes a component, so that one linker and one set of guards serve both.

use std::borrow::Cow;

use wasi_preview1_component_adapter_provider::{
    WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME, WASI_SNAPSHOT_PREVIEW1_COMMAND_ADAPTER,
};
use wasmparser::{Parser, Payload};

use crate::LoadError;

pub(crate) const MODULE: &[u8] = b"\0asm\x01\0\0\0";

/// Refuses what is neither a component nor such a command.
pub(crate) fn check(bytes: &[u8]) -> Result<(), LoadError> {
    if !bytes.starts_with(b"\0asm") {
        return Err(LoadError::NotWasm);
    }
    if !bytes.starts_with(MODULE) {
        return Ok(());
    }
    let invalid = |error: wasmparser::BinaryReaderError| LoadError::Invalid(error.to_string());
    let mut starts = false;
    for payload in Parser::new(0).parse_all(bytes) {
        match payload.map_err(invalid)? {
            Payload::ImportSection(imports) => {
                let mut imports = imports.into_imports().map_while(Result::ok);
                if let Some(other) =
                    imports.find(|import| import.module != WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME)
                {
                    return Err(LoadError::Import(
                        haft_types::text::clip(
                            &format!("`{}` from `{}`", other.name, other.module),
                            200,
                        )
                        .into(),
                    ));
                }
            }
            Payload::ExportSection(exports) => {
                starts =
                    exports.into_iter().map_while(Result::ok).any(|export| export.name == "_start")
            }
            _ => {}
        }
    }
    if starts { Ok(()) } else { Err(LoadError::NotComponent) }
}

pub(crate) fn as_component(bytes: &[u8]) -> wasmtime::Result<Cow<'_, [u8]>> {
    if !bytes.starts_with(MODULE) {
        return Ok(bytes.into());
    }
    let encoder = wit_component::ComponentEncoder::default().module(bytes);
    encoder
        .and_then(|encoder| {
            encoder
                .adapter(
                    WASI_SNAPSHOT_PREVIEW1_ADAPTER_NAME,
                    WASI_SNAPSHOT_PREVIEW1_COMMAND_ADAPTER,
                )?
                .encode()
        })
        .map(Cow::Owned)
        .map_err(|error| wasmtime::format_err!("{error:#}"))
}
