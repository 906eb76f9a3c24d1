//! Builds each folder in `plugins/` as a component and as machine code, for the library to embed.

#[path = "../../sandbox/src/codegen.rs"]
mod codegen;
mod native;

use std::{env, error::Error, fmt::Write, fs, path::PathBuf, process::Command};

use sha2::{Digest, Sha256};

const TARGET: &str = "wasm32-wasip2";

/// The plugins that are of no use without a feature, and so are embedded only with it. They are
/// compiled anyway: another set of plugins would give the libraries that they share other features,
/// and so build all of them again.
const FEATURES: [(&str, &str); 5] = [
    ("exec", "containers"),
    ("git", "git"),
    ("mail", "mail"),
    ("metrics", "data"),
    ("sql", "data"),
];

fn main() -> Result<(), Box<dyn Error>> {
    let root = PathBuf::from(env::var("CARGO_MANIFEST_DIR")?).join("../..").canonicalize()?;
    let out = PathBuf::from(env::var("OUT_DIR")?);
    for input in ["plugins", "sdk/rust", "wit", "Cargo.lock", "Cargo.toml"] {
        println!("cargo::rerun-if-changed={}", root.join(input).display());
    }

    let libdir = Command::new(env::var("RUSTC")?)
        .args(["--print", "target-libdir", "--target", TARGET])
        .output()?;
    if !PathBuf::from(String::from_utf8(libdir.stdout)?.trim()).exists() {
        println!(
            "cargo::error=Haft's plugins need the {TARGET} target. Run: rustup target add {TARGET}"
        );
        return Ok(());
    }

    let folders = fs::read_dir(root.join("plugins"))?
        .flatten()
        .filter(|entry| entry.path().join("Cargo.toml").exists());
    let mut names: Vec<String> =
        folders.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect();
    names.sort();
    let chosen = chosen(&names)?;

    // The outer build holds the lock on its own folder. This one is beside it, shared by all profiles.
    let target_dir =
        out.ancestors().nth(4).ok_or("OUT_DIR is not inside a target folder")?.join("plugins");
    let status = Command::new(env::var("CARGO")?)
        .current_dir(&root)
        .args(["build", "--locked", "--profile", "plugin", "--target", TARGET, "--target-dir"])
        .arg(&target_dir)
        .args(chosen.iter().map(|name| format!("--package=haft-plugin-{name}")))
        .env("CARGO_ENCODED_RUSTFLAGS", "-Ctarget-feature=+simd128")
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .status()?;
    if !status.success() {
        return Err("the plugins did not build".into());
    }

    let compiler = native::Compiler::new(target_dir.join("native"))?;
    let mut table = String::from("&[\n");
    for name in names {
        if let Some((_, feature)) = FEATURES.iter().find(|(plugin, _)| *plugin == name)
            && env::var_os(format!("CARGO_FEATURE_{}", feature.to_uppercase())).is_none()
        {
            writeln!(table, "({name:?}, Plugin::Needs({feature:?})),")?;
            continue;
        }
        if !chosen.contains(&name) {
            writeln!(table, "({name:?}, Plugin::NotChosen),")?;
            continue;
        }
        let bytes = fs::read(
            target_dir
                .join(TARGET)
                .join(format!("plugin/haft_plugin_{}.wasm", name.replace('-', "_"))),
        )?;
        let digest = hex_digest(&bytes);
        let [wasm, native] = ["wasm", "native"].map(|end| out.join(format!("{name}.{end}")));
        fs::write(&native, compiler.compile(&name, &bytes)?)?;
        fs::write(&wasm, bytes)?;
        writeln!(
            table,
            "({name:?}, Plugin::Embedded {{ digest: \"sha256:{digest}\", bytes: \
             include_bytes!({wasm:?}), native: include_bytes!({native:?}) }}),"
        )?;
    }
    Ok(fs::write(out.join("builtin.rs"), table + "]")?)
}

/// The plugins that `HAFT_PLUGINS` names, or else all.
fn chosen(all: &[String]) -> Result<Vec<String>, String> {
    println!("cargo::rerun-if-env-changed=HAFT_PLUGINS");
    let listed = env::var("HAFT_PLUGINS").unwrap_or_default();
    let names: Vec<String> =
        listed.split([',', ' ']).filter(|name| !name.is_empty()).map(Into::into).collect();
    match names.iter().find(|name| !all.contains(name)) {
        Some(name) => Err(format!(
            "HAFT_PLUGINS has `{name}`, which is no built-in plugin. Choose from: {}",
            all.join(", ")
        )),
        None if names.is_empty() => Ok(all.to_vec()),
        None => Ok(names),
    }
}

fn hex_digest(bytes: &[u8]) -> String {
    Sha256::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect()
}
