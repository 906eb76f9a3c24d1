//! `haft init`

use std::{
    io::{ErrorKind, Write},
    path::Path,
};

use crate::{
    config::DEFAULT_NAME,
    failure::{Failure, Result},
    print,
};

pub fn run(path: Option<&Path>) -> Result {
    let path =
        std::path::absolute(path.unwrap_or(DEFAULT_NAME.as_ref())).map_err(Failure::usage)?;
    std::fs::File::create_new(&path)
        .and_then(|mut file| file.write_all(include_bytes!("init.toml")))
        .map_err(|error| match error.kind() {
            ErrorKind::AlreadyExists => Failure::usage(format!(
                "{} already exists, and was left as it is. Edit it, or move it away first.",
                path.display()
            )),
            _ => Failure::failed(format!("can't write {}: {error}", path.display())),
        })?;
    print::line(format!(
        "Wrote {}. Check it with `haft check`, then add this to your MCP client's config:\n",
        path.display()
    ));
    let command =
        std::env::current_exe().map_or("haft".into(), |exe| exe.to_string_lossy().into_owned());
    print::json(
        &serde_json::json!({ "mcpServers": { "haft": { "command": command, "args": ["serve", "--config", path.to_string_lossy()] } } }),
    );
    Ok(())
}
