//! The way out for a container that has `hosts`.
//!
//! Such a container has no network. It shares its loopback with a second one, which runs Haft's own
//! relay program. `channels` is Haft's end of that, and makes each connection that is allowed.

mod channels;

use std::{sync::Arc, time::Duration};

use bollard::{
    container::LogOutput,
    models::{ContainerCreateBody, HostConfig, Mount as EngineMount},
};
use futures::StreamExt;
use haft_capability::confine::{Outlet, Refusal, Sink};
use haft_relay::{Header, MAX_CHANNELS};
use haft_types::{ToolError, text::clip};
use tokio::io::{AsyncRead, AsyncReadExt};
use tokio_util::{io::StreamReader, task::AbortOnDropHandle};

use self::channels::Doorman;
use crate::{
    job::Streams,
    mounts::bind,
    one_shot::attach_and_start,
    runner::{Runner, blocking, lock},
    spec::base_host_config,
};

const PROGRAM: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/haft-relay"));

/// Where containers have the program.
pub(crate) const PATH: &str = "/.haft/relay";

const START_TIMEOUT: Duration = Duration::from_secs(30);

/// These send every lookup to the relay.
const RESOLVER_FILES: [[&str; 2]; 2] =
    [["/etc/resolv.conf", "nameserver 127.0.0.1\n"], ["/etc/hosts", "127.0.0.1 localhost\n"]];

/// A running relay. Whoever has it must remove its container.
pub(crate) struct Relay {
    pub container: String,
    mounts: Vec<EngineMount>,
    doorman: Arc<Doorman>,
    _serving: AbortOnDropHandle<()>,
}

impl Relay {
    /// Puts a container that is about to be made behind it.
    pub(crate) fn connect(&self, host: &mut HostConfig) {
        host.network_mode = Some(format!("container:{}", self.container));
        host.mounts.get_or_insert_default().extend(self.mounts.iter().cloned());
    }

    pub(crate) fn take_refusals(&self) -> Vec<Refusal> {
        self.doorman.take_refusals()
    }
}

/// A container's stdout, with its stderr passed to `stderr`.
pub(crate) fn stdout_of(output: crate::job::Frames, stderr: Sink) -> impl AsyncRead + Send {
    StreamReader::new(output.filter_map(move |frame| {
        std::future::ready(match frame {
            Ok(LogOutput::StdErr { message }) => {
                stderr(&message);
                None
            }
            Ok(frame) => Some(Ok(frame.into_bytes())),
            Err(error) => Some(Err(std::io::Error::other(error))),
        })
    }))
}

impl Runner {
    /// The caller must not be cancelled meanwhile.
    pub(crate) async fn start_relay(
        &self,
        outlet: &Outlet,
        image: &str,
    ) -> Result<Relay, ToolError> {
        let engine = self.engine().await?;
        let mounts = self.relay_mounts().await?;
        let ports = outlet.hosts.ports().into_iter().map(|port| port.to_string());
        let body = ContainerCreateBody {
            image: Some(image.into()),
            entrypoint: Some([PATH.into(), "listen".into()].into_iter().chain(ports).collect()),
            cmd: Some(Vec::new()),
            user: Some("0:0".into()),
            working_dir: Some("/".into()),
            // It ends when its input does, so it goes away even if Haft is killed.
            open_stdin: Some(true),
            stdin_once: Some(true),
            healthcheck: Some(crate::spec::no_health_check()),
            host_config: Some(HostConfig {
                mounts: Some(mounts.clone()),
                network_mode: Some("none".into()),
                readonly_rootfs: Some(true),
                auto_remove: Some(true),
                cap_drop: Some(vec!["ALL".into()]),
                cap_add: Some(vec!["NET_BIND_SERVICE".into(), "NET_RAW".into()]),
                pids_limit: Some(4 * MAX_CHANNELS as i64),
                ..base_host_config()
            }),
            ..Default::default()
        };
        let container = self.create(body).await?;
        let doorman = Arc::new(Doorman::new(outlet.clone()));
        let started =
            async { serve(attach_and_start(engine, &container, true).await?, &doorman).await };
        match started.await {
            Ok(serving) => Ok(Relay { container, mounts, doorman, _serving: serving }),
            Err(error) => {
                engine.remove(&container).await;
                Err(error)
            }
        }
    }

    async fn relay_mounts(&self) -> Result<Vec<EngineMount>, ToolError> {
        let home = self.home().await?.clone();
        blocking(move || {
            let failed = |error| format!("Haft's state can't be written: {error}");
            let mut mounts = vec![bind(&home.program(PROGRAM).map_err(failed)?, PATH, true)];
            for [target, text] in RESOLVER_FILES {
                mounts.push(bind(&home.file_with(text).map_err(failed)?, target, true));
            }
            Ok(mounts)
        })
        .await
    }
}

/// Waits until the relay is listening, and then serves it in a task.
async fn serve(
    (output, input): Streams,
    doorman: &Arc<Doorman>,
) -> Result<AbortOnDropHandle<()>, ToolError> {
    let said = Arc::new(std::sync::Mutex::new(String::new()));
    let heard = said.clone();
    let keep = move |bytes: &[u8]| *lock(&heard) = String::from_utf8_lossy(bytes).into();
    let mut frames = Box::pin(stdout_of(output, Arc::new(keep)));
    let ready =
        tokio::time::timeout(START_TIMEOUT, frames.read_exact(&mut [0; Header::BYTES])).await;
    if !matches!(ready, Ok(Ok(_))) {
        return Err(ToolError::unavailable(format!(
            "Haft's relay for `hosts` didn't start ({}). The operator must check that the engine \
             can run programs from Haft's state directory.",
            clip(lock(&said).trim(), 300)
        )));
    }
    Ok(AbortOnDropHandle::new(tokio::spawn(channels::serve(frames, input, doorman.clone()))))
}
