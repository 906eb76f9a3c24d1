//! The plugins in `tests/fixtures`, built once for each run.

use std::{
    path::{Path, PathBuf},
    process::Command,
    sync::LazyLock,
};

pub const NAMES: [&str; 6] = ["bell", "command", "conformance", "plain", "rogue", "sample"];

pub fn target_dir() -> &'static Path {
    Path::new(env!("CARGO_TARGET_TMPDIR")).parent().unwrap()
}

pub fn fixture(name: &str) -> PathBuf {
    static BUILT: LazyLock<PathBuf> = LazyLock::new(|| {
        // The same folder and flags as the first-party plugins, whose dependencies these share.
        let target = target_dir().join("plugins");
        let built = Command::new(env!("CARGO"))
            .args([
                "build",
                "--locked",
                "--profile",
                "plugin",
                "--target",
                "wasm32-wasip2",
                "--target-dir",
            ])
            .arg(&target)
            .args(NAMES.map(|name| format!("--package=haft-fixture-{name}")))
            .env("CARGO_ENCODED_RUSTFLAGS", "-Ctarget-feature=+simd128")
            .output()
            .unwrap();
        assert!(built.status.success(), "{}", String::from_utf8_lossy(&built.stderr));
        target.join("wasm32-wasip2/plugin")
    });
    BUILT.join(format!("haft_fixture_{name}.wasm"))
}
