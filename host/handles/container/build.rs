//! Builds the relay as a static Linux program, which runs in any image.

use std::{env, error::Error, fs, path::PathBuf, process::Command};

fn main() -> Result<(), Box<dyn Error>> {
    let root = PathBuf::from(env::var("CARGO_MANIFEST_DIR")?).join("../../..").canonicalize()?;
    let out = PathBuf::from(env::var("OUT_DIR")?);
    println!("cargo::rerun-if-changed={}", root.join("host/relay").display());

    // The engine is on this machine, so it has this processor. On macOS it is in a Linux VM.
    let target = format!("{}-unknown-linux-musl", env::var("CARGO_CFG_TARGET_ARCH")?);
    let libdir = Command::new(env::var("RUSTC")?)
        .args(["--print", "target-libdir", "--target", &target])
        .output()?;
    if !PathBuf::from(String::from_utf8(libdir.stdout)?.trim()).exists() {
        println!(
            "cargo::error=Haft's containers need the {target} target. Run: rustup target add \
             {target}"
        );
        return Ok(());
    }

    // The outer build holds the lock on its own folder.
    let target_dir =
        out.ancestors().nth(4).ok_or("OUT_DIR is not inside a target folder")?.join("plugins");
    let status = Command::new(env::var("CARGO")?)
        .current_dir(&root)
        .args([
            "build",
            "--locked",
            "--package=haft-relay",
            "--profile=plugin",
            "--target",
            &target,
        ])
        .arg("--target-dir")
        .arg(&target_dir)
        // Rust brings this linker and musl with it, so no C toolchain for Linux is needed.
        .env("CARGO_ENCODED_RUSTFLAGS", "-Clinker=rust-lld")
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .status()?;
    if !status.success() {
        return Err("the relay did not build".into());
    }
    fs::copy(target_dir.join(target).join("plugin/haft-relay"), out.join("haft-relay"))?;
    Ok(())
}
