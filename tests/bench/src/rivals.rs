//! The official servers, as `tests/rigs/rivals.sh` installs them.

use std::{
    path::{Path, PathBuf},
    process::Command,
};

fn script(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("rivals").join(name)
}

pub fn python_echo(haft: &Path) -> Command {
    let mut command = Command::new(haft.ancestors().nth(2).unwrap().join("python/bin/python"));
    command.arg("-B").arg(script("echo.py"));
    command
}

pub fn typescript_echo(version: &str) -> Command {
    let mut command = Command::new("node");
    command.arg(script("echo.mjs")).arg(version);
    command
}

pub fn filesystem(directory: &Path) -> Command {
    let mut command = Command::new("node");
    command.arg(script("node_modules/@modelcontextprotocol/server-filesystem/dist/index.js"));
    command.arg(directory).stderr(std::process::Stdio::null());
    command
}
