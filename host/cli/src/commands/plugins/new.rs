//! `haft new`

use std::path::Path;

use haft_dispatch::is_valid_name;

use crate::{
    args::Language,
    failure::{Failure, Result},
    print,
};

/// The files of `sdk/` and `wit/`, by path. No SDK is published, so each project gets a copy.
static FILES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/sdk.rs"));

pub fn new(path: &Path, language: Language) -> Result {
    let name = path.file_name().and_then(|name| name.to_str()).unwrap_or_default();
    if !is_valid_name(name)
        || name.len() > 40
        || name != name.to_lowercase()
        || ["haft", "haft-sdk"].contains(&name)
    {
        return Err(Failure::usage(format!(
            "a plugin can't be named `{name}`. Use up to 40 lower-case letters, digits, `_` and \
             `-`, start with a letter, and leave `haft` to Haft."
        )));
    }
    if path.is_file() || path.read_dir().is_ok_and(|mut entries| entries.next().is_some()) {
        return Err(Failure::usage(format!(
            "{} already exists. Choose another name.",
            path.display()
        )));
    }
    // The Rust SDK finds the WIT by its place in this repository.
    let (folder, copy, build, test) = match language {
        Language::Rust => ("sdk/rust/", "haft-sdk/sdk/rust/", "cargo wasm", "cargo test"),
        Language::Python => {
            ("sdk/python/", "haft-sdk/", "python3 build.py", "python3 build.py test")
        }
        Language::Js => ("sdk/js/", "haft-sdk/", "npm run build", "npm test"),
    };
    let fill =
        |text: &str| text.replace("__NAME__", name).replace("__SNAKE__", &name.replace('-', "_"));
    for (file, bytes) in FILES {
        let (to, bytes) = match file.strip_prefix(folder) {
            Some(inner) if let Some(own) = inner.strip_prefix("template/") => {
                let own = if own == "gitignore" {
                    ".gitignore"
                } else {
                    own.strip_suffix(".in").unwrap_or(own)
                };
                (fill(own), fill(&String::from_utf8_lossy(bytes)).into_bytes())
            }
            Some(inner) => (format!("{copy}{inner}"), bytes.to_vec()),
            None if file.starts_with("wit/") => (format!("haft-sdk/{file}"), bytes.to_vec()),
            None => continue,
        };
        let to = path.join(to);
        let written = std::fs::create_dir_all(to.parent().unwrap_or(path))
            .and_then(|()| std::fs::write(&to, bytes));
        written
            .map_err(|error| Failure::failed(format!("can't write {}: {error}.", to.display())))?;
    }
    print::line(format!(
        "Wrote the plugin `{name}`. Next:\n\n  cd {}\n  {build}\n  haft call {name}_count_lines \
         '{{\"path\": \"README.md\"}}'\n  {test}",
        path.display()
    ));
    Ok(())
}
