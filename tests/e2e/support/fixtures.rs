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
        let folder = target.join("wasm32-wasip2/plugin");
        fill_cache(&folder);
        folder
    });
    BUILT.join(format!("haft_fixture_{name}.wasm"))
}

/// Has Haft compile the fixtures, so that no test's server starts without one.
fn fill_cache(folder: &Path) {
    let table = |name: &str| {
        format!(
            "[plugins.{name}]\nsource = {:?}\n",
            folder.join(format!("haft_fixture_{name}.wasm"))
        )
    };
    let world = super::World::new();
    std::fs::write(world.path("haft.toml"), NAMES.map(table).concat()).unwrap();
    world.haft(&["tools"]).exits(0);
}
