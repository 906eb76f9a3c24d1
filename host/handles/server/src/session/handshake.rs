//! From nothing to a server that has said what it offers, in whichever lifecycle it speaks.

use std::{sync::Arc, time::Duration};

use haft_capability::confine::Control;
use haft_types::{ToolError, text};
use rmcp::{
    RoleClient,
    model::ProtocolVersion,
    service::{ClientLifecycleMode, RunningService, serve_client_with_lifecycle},
    transport::Transport,
};

use super::{handler::Handler, inbox::Inbox, lines::Lines, listing, screen::Screened};
use crate::{catalog::Survey, remote::is_refusal, server::Server, table::Place};

const START_TIMEOUT: Duration = Duration::from_secs(60);

type Service = RunningService<RoleClient, Handler>;
type Failure = Box<dyn std::error::Error + Send + Sync>;

pub(super) struct Connected {
    pub service: Service,
    pub inbox: Arc<Inbox>,
    pub control: Option<Box<dyn Control>>,
    pub survey: Survey,
}

/// Why there is no session.
pub(crate) struct NotStarted {
    pub error: ToolError,
    /// Whether the error has words of the server's, which then mark the caller as a result would.
    pub quotes_server: bool,
}

impl From<ToolError> for NotStarted {
    fn from(error: ToolError) -> Self {
        Self { error, quotes_server: false }
    }
}

/// Some older servers crash or fall silent at the newer lifecycle's first request. So each lifecycle
/// gets a fresh start, and the one that worked when the server was pinned is tried first.
pub(super) async fn connect(
    server: &Server,
    tenant: &str,
    with_resources: bool,
) -> Result<Connected, NotStarted> {
    let mut modes = [
        ClientLifecycleMode::Auto {
            preferred_versions: vec![ProtocolVersion::V_2026_07_28],
            legacy_version: Some(ProtocolVersion::LATEST_WITH_INITIALIZE),
        },
        ClientLifecycleMode::Initialize,
    ];
    let pinned = &*server.catalog.protocol;
    if !pinned.is_empty() && pinned <= ProtocolVersion::LATEST_WITH_INITIALIZE.as_str() {
        modes.reverse();
    }
    let [first, second] = modes;
    match attempt(server, tenant, first, with_resources).await? {
        Ok(connected) => Ok(connected),
        Err(_) => attempt(server, tenant, second, with_resources).await?,
    }
}

/// The outer error is one that another lifecycle wouldn't mend.
async fn attempt(
    server: &Server,
    tenant: &str,
    mode: ClientLifecycleMode,
    with_resources: bool,
) -> Result<Result<Connected, NotStarted>, NotStarted> {
    let name = &server.definition.name;
    let inbox = Arc::new(Inbox::new(server.abilities.clone()));
    let (greeted, control) = match &server.definition.place {
        Place::Local(local) => {
            let process = local.start(tenant, inbox.stderr()).await.map_err(|error| {
                error.reworded(format!("the server `{name}` can't be started: {}", error.message))
            })?;
            let lines = Lines::new(process.stdin, process.stdout, inbox.clone());
            (greet(lines, &inbox, mode, with_resources).await, Some(process.control))
        }
        Place::Remote(remote) => {
            (greet(remote.transport().await?, &inbox, mode, with_resources).await, None)
        }
    };
    let is_final = greeted.is_none();
    let what = match (greeted, &server.definition.place) {
        (Some(Ok((service, survey))), _) => {
            return Ok(Ok(Connected { service, inbox, control, survey }));
        }
        (Some(Err(error)), Place::Remote(remote)) => {
            let quotes_server = !is_refusal(&*error);
            let error = ToolError::unavailable(remote.trouble(&*error));
            return Ok(Err(NotStarted { error, quotes_server }));
        }
        (Some(Err(_)), _) if inbox.broken.is_cancelled() => inbox.ending(),
        (Some(Err(error)), _) => format!("failed ({})", text::clip(&error.to_string(), 300)),
        (None, _) => format!("was silent for {START_TIMEOUT:?}"),
    };
    let mut message = format!("the server `{name}` {what} as it started.");
    if let Some(control) = control {
        for refusal in control.take_refusals() {
            message += &format!(" {}", refusal.reason);
        }
        control.stop().await;
    }
    let error = ToolError::unavailable(message + &inbox.printed());
    let error = NotStarted { error, quotes_server: true };
    if is_final { Err(error) } else { Ok(Err(error)) }
}

/// `None` if it took too long.
async fn greet(
    transport: impl Transport<RoleClient> + 'static,
    inbox: &Arc<Inbox>,
    mode: ClientLifecycleMode,
    with_resources: bool,
) -> Option<Result<(Service, Survey), Failure>> {
    let transport = Screened { inner: transport, inbox: inbox.clone() };
    let greeting = async {
        let service = serve_client_with_lifecycle(Handler(inbox.clone()), transport, mode).await?;
        let survey = listing::survey(service.peer(), with_resources).await?;
        Ok((service, survey))
    };
    tokio::time::timeout(START_TIMEOUT, greeting).await.ok()
}
