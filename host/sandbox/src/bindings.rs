//! Generated from `wit/`. Each capability generates its own interface, sharing [`types`].

use haft_types::{Code, ToolError};

wasmtime::component::bindgen!({
    path: "../../wit",
    inline: "
        package haft:host;

        world guest {
            import haft:plugin/context@1.0.0;
            export haft:plugin/tools@1.0.0;
        }
    ",
    exports: { default: async },
});

pub use haft::plugin::types;

impl From<ToolError> for types::Error {
    fn from(error: ToolError) -> Self {
        Self { code: error.code.as_str().into(), message: error.message }
    }
}

impl From<types::Error> for ToolError {
    fn from(error: types::Error) -> Self {
        Self::new(Code::from_plugin(&error.code), error.message)
    }
}
