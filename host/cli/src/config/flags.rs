//! The config that `--dir` stands for.

use serde_json::json;

pub const FILES: &str = "files";

/// With no prefix and with `compat`, the tools have the reference filesystem server's names.
pub fn dirs_as_toml(dirs: &[String]) -> String {
    let grants = dirs.iter().map(|dir| match dir.strip_suffix(":rw") {
        Some(path) => json!({ "dir": path, "access": ["read", "write"] }),
        None => json!({ "dir": dir.strip_suffix(":ro").unwrap_or(dir) }),
    });
    let files = json!({ "source": "builtin:files", "prefix": "", "compat": true, "grants": { "workspace": grants.collect::<Vec<_>>() } });
    toml::to_string(&json!({ "plugins": { FILES: files } }))
        .expect("strings, booleans and tables are all TOML")
}
