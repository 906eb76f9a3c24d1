//! Builds a Dockerfile that needs BuildKit. Docker's API offers that only over a session of
//! BuildKit's own protocol, so the `docker` command does it.

use std::{fs::File, process::Stdio};

use super::context::DOCKERFILE;
use crate::engine::Engine;

/// Whether the text has something that Docker's classic builder refuses, or would misread.
pub(super) fn is_needed(dockerfile: &str) -> bool {
    let joined = dockerfile.to_lowercase().replace("\\\r\n", " ").replace("\\\n", " ");
    joined.trim_start_matches('\u{feff}').lines().any(|line| {
        let mut words = line.split_whitespace();
        let instruction = words.next().unwrap_or_default();
        let is_new = |flag: &str| !flag.starts_with("--from=") && !flag.starts_with("--chown=");
        match instruction {
            "run" | "copy" | "add" => {
                words.clone().take_while(|word| word.starts_with("--")).any(is_new)
                    || words.any(|word| word.starts_with("<<") && word.len() > 2)
            }
            _ => line.replace(' ', "").starts_with("#syntax="),
        }
    })
}

pub(super) async fn build(
    engine: &Engine,
    context: File,
    tag: &str,
    network: &str,
    afresh: bool,
) -> Result<(), String> {
    let status = tokio::process::Command::new("docker")
        .args(["build", "--progress=plain", "--file", DOCKERFILE, "--tag", tag])
        .args(["--network", network])
        .args(afresh.then_some("--no-cache"))
        .arg("-")
        .env("DOCKER_BUILDKIT", "1")
        .env("DOCKER_HOST", &engine.address)
        .env_remove("DOCKER_CONTEXT")
        .stdin(context)
        .stdout(Stdio::from(std::io::stderr()))
        .kill_on_drop(true)
        .status()
        .await;
    match status {
        Ok(status) if status.success() => Ok(()),
        Ok(_) => {
            Err("`docker build` failed; its output is above. If it says that BuildKit is missing, \
                 install Docker's buildx plugin"
                .into())
        }
        Err(error) => Err(format!(
            "it needs BuildKit, and so the `docker` command, which can't be run ({error}). Install \
             that, with its buildx plugin"
        )),
    }
}
