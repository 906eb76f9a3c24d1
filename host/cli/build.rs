//! Lists the SDKs' files, for `haft new` to embed.

use std::{
    env,
    error::Error,
    fmt::Write,
    fs,
    path::{Path, PathBuf},
};

fn main() -> Result<(), Box<dyn Error>> {
    let root = PathBuf::from(env::var("CARGO_MANIFEST_DIR")?).join("../..").canonicalize()?;
    let out = PathBuf::from(env::var("OUT_DIR")?);
    for input in ["sdk/rust", "wit"] {
        println!("cargo::rerun-if-changed={}", root.join(input).display());
    }

    let mut files = String::from("&[\n");
    for folder in ["sdk", "wit"] {
        list(&root, &root.join(folder), &mut files)?;
    }
    fs::write(out.join("sdk.rs"), files + "]")?;
    Ok(())
}

/// What `haft new` copies: not the SDKs' own tests and examples, or what their tools leave behind.
fn list(root: &Path, folder: &Path, table: &mut String) -> Result<(), Box<dyn Error>> {
    let mut paths: Vec<_> = fs::read_dir(folder)?.flatten().map(|entry| entry.path()).collect();
    paths.sort();
    let in_template = folder.strip_prefix(root)?.iter().any(|name| name == "template");
    for path in paths {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        if !in_template
            && (name.starts_with('.') || ["tests", "examples", "text"].contains(&&*name))
            || ["node_modules", "__pycache__", "target", ".build"].contains(&&*name)
        {
            continue;
        }
        // Not an SDK's whole folder, which may hold its node_modules.
        if path.is_file() || folder != root.join("sdk") {
            println!("cargo::rerun-if-changed={}", path.display());
        }
        if path.is_dir() {
            list(root, &path, table)?;
        } else {
            writeln!(table, "({:?}, include_bytes!({path:?})),", path.strip_prefix(root)?)?;
        }
    }
    Ok(())
}
