//! Finds the engine, as the `docker` and `podman` commands would.

use std::path::PathBuf;

use haft_types::{OwnFiles, id};
use serde_json::Value;

fn variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

fn docker_config() -> Option<PathBuf> {
    variable("DOCKER_CONFIG")
        .map(PathBuf::from)
        .or_else(|| Some(std::env::home_dir()?.join(".docker")))
}

fn read_json(path: PathBuf) -> Option<Value> {
    serde_json::from_str(&haft_types::text::decode(&std::fs::read(path).ok()?)?).ok()
}

/// The address that the operator chose, if they did.
fn chosen() -> Result<Option<String>, String> {
    if let Some(host) = variable("DOCKER_HOST") {
        return Ok(Some(host));
    }
    let current = || {
        Some(
            read_json(docker_config()?.join("config.json"))?["currentContext"].as_str()?.to_owned(),
        )
    };
    let Some(context) = variable("DOCKER_CONTEXT")
        .or_else(current)
        .filter(|name| !matches!(name.as_str(), "" | "default"))
    else {
        return Ok(variable("CONTAINER_HOST"));
    };
    let folder = id::digest([context.as_bytes()]).replace("sha256:", "");
    let meta = docker_config()
        .and_then(|config| read_json(config.join("contexts/meta").join(folder).join("meta.json")));
    match meta.as_ref().and_then(|meta| meta["Endpoints"]["docker"]["Host"].as_str()) {
        Some(host) => Ok(Some(host.into())),
        None => Err(format!(
            "the Docker context `{context}` does not exist. Choose another with `docker context \
             use`, or set DOCKER_HOST"
        )),
    }
}

fn usual_sockets() -> Vec<PathBuf> {
    let runtime = variable("XDG_RUNTIME_DIR")
        .unwrap_or_else(|| format!("/run/user/{}", rustix::process::geteuid().as_raw()));
    let in_home = [".docker/run/docker.sock", ".local/share/containers/podman/machine/podman.sock"];
    let mut sockets = vec![PathBuf::from("/var/run/docker.sock")];
    sockets.extend(
        ["docker.sock", "podman/podman.sock"].map(|name| PathBuf::from(&runtime).join(name)),
    );
    sockets
        .extend(std::env::home_dir().iter().flat_map(|home| in_home.map(|name| home.join(name))));
    sockets.push("/run/podman/podman.sock".into());
    sockets
}

/// The addresses to try, in order.
pub(crate) fn candidates() -> Result<Vec<String>, String> {
    match chosen()? {
        Some(host)
            if host.starts_with("unix://")
                || (host.starts_with("tcp://") && variable("DOCKER_TLS_VERIFY").is_none()) =>
        {
            Ok(vec![host])
        }
        Some(host) => Err(format!(
            "the engine at {host} needs SSH or TLS, and mounts need one on this machine. Set \
             DOCKER_HOST to a unix:// socket"
        )),
        None => Ok(usual_sockets()
            .into_iter()
            .filter(|path| path.exists())
            .map(|path| format!("unix://{}", path.display()))
            .collect()),
    }
}

/// Whoever reaches an engine's socket has the machine, and Docker's config chooses the engine.
pub(crate) fn protect(own: &mut OwnFiles) {
    let chosen =
        chosen().ok().flatten().and_then(|host| host.strip_prefix("unix://").map(PathBuf::from));
    let present = usual_sockets().into_iter().chain(docker_config()).filter(|path| path.exists());
    present.chain(chosen).for_each(|path| own.hide(&path));
}
