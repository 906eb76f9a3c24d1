//! Compiles the built-in plugins to machine code, so that no start of Haft has to.

use std::{env, error::Error, fs, io::Write, path::PathBuf};

use flate2::{Compression, write::GzEncoder};
use wasmtime::Engine;

use crate::{codegen, hex_digest};

/// What x86-64 processors have had since about 2015. On an older one, wasmtime refuses the code,
/// and Haft compiles the plugin there.
const X86_64_FEATURES: [&str; 12] = [
    "has_sse3",
    "has_ssse3",
    "has_sse41",
    "has_sse42",
    "has_popcnt",
    "has_cmpxchg16b",
    "has_avx",
    "has_avx2",
    "has_fma",
    "has_bmi1",
    "has_bmi2",
    "has_lzcnt",
];

const EMPTY_COMPONENT: &[u8] = b"\0asm\x0d\0\x01\0";

/// Another version of the compiler makes other code.
const VERSIONS: &[u8] = include_bytes!("../../../Cargo.lock");

pub struct Compiler {
    /// `None` in a build for another kind of processor, for which Cranelift has no back end here.
    engine: Option<Engine>,
    /// Where the code is kept, for other profiles and for when only another plugin changes.
    kept: PathBuf,
}

impl Compiler {
    pub fn new(kept: PathBuf) -> Result<Self, Box<dyn Error>> {
        let processor = env::var("CARGO_CFG_TARGET_ARCH")?;
        if processor != env::consts::ARCH {
            println!(
                "cargo::warning=This Haft will compile its plugins at its first start. Build it on \
                 {processor} to have that done here."
            );
            return Ok(Self { engine: None, kept });
        }
        let mut config = codegen::config();
        // With a target, wasmtime assumes nothing from the processor that happens to build.
        config.target(&env::var("TARGET")?)?;
        if processor == "x86_64" {
            for feature in X86_64_FEATURES {
                #[expect(unsafe_code)]
                // SAFETY: wasmtime writes these into the code, and checks them when it loads that.
                unsafe {
                    config.cranelift_flag_enable(feature)
                };
            }
        }
        Ok(Self { engine: Some(Engine::new(&config)?), kept })
    }

    /// The code, in gzip. It is empty if there is none.
    pub fn compile(&self, name: &str, wasm: &[u8]) -> Result<Vec<u8>, Box<dyn Error>> {
        let Some(engine) = &self.engine else { return Ok(Vec::new()) };
        let folder = self.kept.join(env::var("TARGET")?).join(name);
        // The code of an empty component has all of the settings in it.
        let settings = engine.precompile_component(EMPTY_COMPONENT)?;
        let path = folder.join(hex_digest(&[wasm, &settings, VERSIONS].concat()));
        if let Ok(packed) = fs::read(&path) {
            return Ok(packed);
        }
        let mut packer = GzEncoder::new(Vec::new(), Compression::new(3));
        packer.write_all(&engine.precompile_component(wasm)?)?;
        let packed = packer.finish()?;

        // What is there is for an earlier version of the plugin.
        let _ = fs::remove_dir_all(&folder);
        fs::create_dir_all(&folder)?;
        let unfinished = folder.join(std::process::id().to_string());
        fs::write(&unfinished, &packed)?;
        fs::rename(unfinished, path)?;
        Ok(packed)
    }
}
