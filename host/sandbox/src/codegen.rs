//! The settings that shape a plugin's machine code.
//!
//! The library's build script includes this file too, to compile the built-in plugins ahead of time.

use wasmtime::Config;

pub fn config() -> Config {
    let mut config = Config::new();
    config
        .consume_fuel(true)
        // No backtrace is ever shown, so none is captured, and the tables for them are left out.
        .wasm_backtrace_max_frames(None)
        .generate_address_map(false);
    config
}
