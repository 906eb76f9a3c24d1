//! A connection to Docker or Podman.

use std::{sync::atomic::AtomicBool, time::Duration};

use bollard::{
    API_DEFAULT_VERSION, Docker,
    errors::Error,
    query_parameters::{RemoveContainerOptions, RemoveVolumeOptions},
};
use haft_types::{ToolError, text::clip};

use crate::endpoint;

/// For a response to begin. Streams may then go on for any time.
const REQUEST_SECONDS: u64 = 300;
const HANDSHAKE: Duration = Duration::from_secs(10);

pub(crate) struct Engine {
    pub docker: Docker,
    /// There, the container's root is the operator.
    pub rootless: bool,
    pub address: String,
    /// Changes when the engine is updated or replaced.
    pub identity: String,
    pub is_podman: bool,
    /// Whether it is in a virtual machine, where mounts are shared folders. Docker Desktop has
    /// dropped the mounts inside those while a container ran.
    pub is_virtual: bool,
    /// Whether nothing leaves an internal network. Docker before 26 may pass a name lookup on to
    /// the internet (CVE-2024-29018). So has Podman, whose version doesn't tell its resolver's.
    pub seals_internal_networks: bool,
    /// These two are true until the engine has refused one.
    pub has_overlay: AtomicBool,
    pub has_cpu_quota: AtomicBool,
}

impl Engine {
    pub(crate) async fn connect() -> Result<Self, ToolError> {
        let candidates =
            endpoint::candidates().map_err(|why| ToolError::unavailable(format!("{why}.")))?;
        let mut failure = None;
        for address in candidates {
            match tokio::time::timeout(HANDSHAKE, Self::connect_to(&address)).await {
                Ok(Ok(engine)) => return Ok(engine),
                Ok(Err(error)) => {
                    failure = failure.or(Some(format!(" at {address} ({})", cause(&error))))
                }
                Err(_) => failure = failure.or(Some(format!(" at {address} within {HANDSHAKE:?}"))),
            }
        }
        Err(no_engine(&failure.unwrap_or_default()))
    }

    async fn connect_to(address: &str) -> Result<Self, Error> {
        let connect = if address.starts_with("unix://") {
            Docker::connect_with_unix
        } else {
            Docker::connect_with_http
        };
        let docker =
            connect(address, REQUEST_SECONDS, API_DEFAULT_VERSION)?.negotiate_version().await?;
        // bollard agrees a version and then leaves it out of each path, so a newer engine would answer in its own.
        let version = docker.client_version();
        let prefix = format!("/v{}.{}", version.major_version, version.minor_version);
        let docker = docker.with_request_modifier(move |mut request| {
            let uri = request.uri();
            if let (Some(scheme), Some(authority), Some(path)) =
                (uri.scheme(), uri.authority(), uri.path_and_query())
                && !path.path().starts_with(&prefix)
                && let Ok(versioned) = format!("{scheme}://{authority}{prefix}{path}").parse()
            {
                *request.uri_mut() = versioned;
            }
            request
        });
        let (info, version) = tokio::try_join!(docker.info(), docker.version())?;
        let mut options = info.security_options.iter().flatten();
        let system = info.operating_system.unwrap_or_default();
        let is_virtual = !cfg!(target_os = "linux") || system.contains("Docker Desktop");
        let is_podman = version.components.iter().flatten().any(|it| it.name.contains("Podman"));
        let major =
            info.server_version.as_deref().and_then(|it| it.split('.').next()?.parse().ok());
        Ok(Self {
            docker,
            rootless: options.any(|option| option.contains("name=rootless")),
            address: address.into(),
            identity: format!(
                "{address} {system} {:?}",
                [info.server_version, info.kernel_version]
            ),
            is_podman,
            is_virtual,
            seals_internal_networks: !is_podman && major >= Some(26_u32),
            has_overlay: (!is_virtual).into(),
            has_cpu_quota: true.into(),
        })
    }

    pub(crate) async fn remove_volume(&self, name: &str) {
        if let Err(error) = self.docker.remove_volume(name, None::<RemoveVolumeOptions>).await
            && !is_missing(&error)
        {
            tracing::warn!("can't remove the volume {name}: {}", cause(&error));
        }
    }

    /// Kills the container if it runs. One that can't be removed now is left for the next sweep.
    pub(crate) async fn remove(&self, name: &str) {
        let options = RemoveContainerOptions { force: true, v: true, link: false };
        match self.docker.remove_container(name, Some(options)).await {
            // 409: its removal is already under way.
            Ok(()) | Err(Error::DockerResponseServerError { status_code: 404 | 409, .. }) => {}
            Err(error) => tracing::warn!("can't remove the container {name}: {}", cause(&error)),
        }
    }
}

pub(crate) fn is_missing(error: &Error) -> bool {
    matches!(error, Error::DockerResponseServerError { status_code: 404, .. })
}

pub(crate) fn cause(error: &Error) -> String {
    let text = match error {
        Error::DockerResponseServerError { message, .. }
        | Error::DockerStreamError { error: message } => message.clone(),
        _ => std::iter::successors(Some(error as &dyn std::error::Error), |error| error.source())
            .last()
            .map(ToString::to_string)
            .unwrap_or_default(),
    };
    clip(text.trim().trim_end_matches('.'), 600).into_owned()
}

fn no_engine(detail: &str) -> ToolError {
    ToolError::unavailable(format!(
        "no container engine answers{detail}. The operator must start Docker or Podman, or point \
         DOCKER_HOST at its socket."
    ))
}

/// An engine's error, for the caller.
pub(crate) fn failure(error: Error) -> ToolError {
    match error {
        Error::DockerResponseServerError { .. } | Error::DockerStreamError { .. } => {
            ToolError::unavailable(format!(
                "the container engine refused: {}. Ask the operator to run `haft check`.",
                cause(&error)
            ))
        }
        _ => no_engine(&format!(" ({})", cause(&error))),
    }
}
