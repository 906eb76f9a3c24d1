//! MCP on stdin and stdout.
//!
//! rmcp's own transport says nothing to a line that isn't JSON, which leaves its sender waiting.
//! It also takes requests however many answers are unread.

use std::{
    io,
    os::fd::{AsFd, BorrowedFd, OwnedFd},
    sync::Arc,
    time::Duration,
};

use rmcp::{
    RoleServer,
    model::{ClientJsonRpcMessage, ClientNotification, JsonRpcMessage, ServerJsonRpcMessage},
    service::ServerInitializeError,
    transport::{Transport, io::stdio_pipes},
};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::UnixStream,
    sync::mpsc,
};
use tokio_util::sync::CancellationToken;

use crate::{
    ServeError, Server,
    deferred::Deferred,
    direct::DirectCalls,
    lines::{Line, Lines},
    log_message,
    outbox::{Outbox, Outgoing, write_all},
    screen,
    stall::StallLimit,
};

/// How long calls may go on once stdin has closed. Clients wait about two seconds for an exit.
const LAST_CALLS: Duration = Duration::from_millis(1500);

/// How long cancelled calls then have to answer.
const LAST_ANSWERS: Duration = Duration::from_secs(2);

/// After this many messages, those calls get to run before more are read. Their answers are then
/// counted in time to defer the rest.
const BURST: usize = 64;

/// Serves until stdin or stdout closes, or `stop` is cancelled. It fails if the client stops reading.
pub async fn serve_stdio(server: Server, stop: CancellationToken) -> Result<(), ServeError> {
    let (reader, writer) = streams();
    let calls = DirectCalls::new(server, stop.clone());
    let server = calls.server.clone();
    let (queue, queued) = mpsc::channel(64);
    let writing = tokio::spawn(write_all(queued, StallLimit::new(writer), stop.clone()));
    let transport = Stdio {
        lines: Some(Lines::new(reader)),
        outbox: Some(Outbox { queue, server: server.clone() }),
        refusal: None,
        has_asked: false,
        calls: calls.clone(),
        deferred: Deferred::default(),
        burst: 0,
        stop: stop.clone(),
    };
    let result =
        match rmcp::service::serve_server_with_ct(server, transport, stop.child_token()).await {
            Ok(running) => {
                let _ = calls.peer.set(running.peer().clone());
                running.waiting().await.map(drop).map_err(|error| error.to_string())
            }
            Err(ServerInitializeError::ConnectionClosed(_) | ServerInitializeError::Cancelled) => {
                Ok(())
            }
            Err(error) => Err(error.to_string()),
        };
    calls.tasks.close();
    let patience = async {
        stop.cancelled().await;
        tokio::time::sleep(LAST_ANSWERS).await;
    };
    tokio::select! { () = calls.tasks.wait() => {}, () = patience => {} }
    stop.cancel();
    match tokio::time::timeout(LAST_CALLS, writing).await {
        Ok(Ok(Err(error))) if error.kind() == io::ErrorKind::TimedOut => {
            Err(ServeError::Connection(error.to_string()))
        }
        _ => result.map_err(ServeError::Connection),
    }
}

type Reader = Box<dyn AsyncRead + Send + Unpin>;
type Writer = Box<dyn AsyncWrite + Send + Unpin>;

/// Node gives its children sockets in place of pipes. rmcp would read and write those on other
/// threads, and each switch takes about as long as a call.
fn streams() -> (Reader, Writer) {
    let is_socket =
        |fd: &OwnedFd| socket2::SockRef::from(fd).local_addr().is_ok_and(|it| it.is_unix());
    let open = |fd: BorrowedFd<'_>| fd.try_clone_to_owned().ok().filter(is_socket);
    let register = |fd: OwnedFd| {
        let socket = std::os::unix::net::UnixStream::from(fd);
        socket.set_nonblocking(true).and_then(|()| UnixStream::from_std(socket)).ok()
    };
    if let Some((input, output)) = open(io::stdin().as_fd()).zip(open(io::stdout().as_fd()))
        && let Some((reader, writer)) = register(input).zip(register(output))
    {
        return (Box::new(reader), Box::new(writer));
    }
    let (reader, writer) = stdio_pipes();
    (Box::new(reader), Box::new(writer))
}

struct Stdio {
    /// `None` once stdin has closed.
    lines: Option<Lines<Reader>>,
    outbox: Option<Outbox>,
    /// Waits here, since `receive` may be cancelled while the outbox is full.
    refusal: Option<Outgoing>,
    /// Whether the server has sent a request, which a client's response could answer.
    has_asked: bool,
    calls: Arc<DirectCalls>,
    deferred: Deferred,
    /// How many messages have been passed on since other tasks last got to run.
    burst: usize,
    stop: CancellationToken,
}

fn parse(line: &[u8]) -> Result<ClientJsonRpcMessage, screen::Refusal> {
    screen::parse(line.strip_prefix(b"\xef\xbb\xbf").unwrap_or(line))
}

impl Stdio {
    /// Returns the line's message, if the server should have it now.
    fn take(&mut self, line: Line) -> Result<Option<ClientJsonRpcMessage>, screen::Refusal> {
        let line = match line {
            Line::Whole(line) if line.trim_ascii().is_empty() => return Ok(None),
            Line::Whole(line) => line,
            Line::TooLong { start, end } => return Err(screen::too_large(&start, &end)),
        };
        log_message("<-", &line);
        let message = parse(&line)?;
        let server = &self.calls.server;
        match &message {
            // rmcp would end the session over a stray response that comes before the first request.
            JsonRpcMessage::Response(_) | JsonRpcMessage::Error(_) if !self.has_asked => {
                return Ok(None);
            }
            JsonRpcMessage::Request(request)
                if !self.deferred.is_empty() || server.backlog.is_behind(&server.caller) =>
            {
                self.deferred.push(request.id.clone(), line);
                return Ok(None);
            }
            JsonRpcMessage::Notification(notice) => {
                if let ClientNotification::CancelledNotification(cancelled) = &notice.notification
                    && let Some(id) = &cancelled.params.request_id
                {
                    self.deferred.cancel(id);
                    self.calls.cancel(id);
                }
            }
            _ => {}
        }
        self.burst += 1;
        match message {
            JsonRpcMessage::Request(request)
                if let Some(peer) = self.calls.peer_for(&request)
                    && let Some(outbox) = self.outbox.clone() =>
            {
                self.calls.start(peer, request, outbox);
                Ok(None)
            }
            message => Ok(Some(message)),
        }
    }

    fn end_input(&mut self) {
        self.lines = None;
        let stop = self.stop.clone();
        tokio::spawn(async move {
            tokio::time::sleep(LAST_CALLS).await;
            stop.cancel();
        });
    }

    /// The next message for the server: a deferred request whose time has come, or one from stdin.
    async fn next_message(&mut self) -> Option<ClientJsonRpcMessage> {
        loop {
            if self.burst == BURST {
                tokio::task::yield_now().await;
                self.burst = 0;
            }
            if self.refusal.is_some() {
                self.outbox.as_ref()?.queue.reserve().await.ok()?.send(self.refusal.take()?);
            }
            let line = if self.deferred.is_empty() {
                self.lines.as_mut()?.next().await
            } else {
                let lines = self.lines.as_mut().filter(|_| !self.deferred.is_full());
                let can_read = lines.is_some();
                let server = &self.calls.server;
                tokio::select! {
                    biased;
                    // First, so that a cancellation that has come is seen before its request starts.
                    line = async { lines?.next().await }, if can_read => line,
                    () = server.backlog.caught_up(&server.caller), if self.deferred.can_start() => {
                        self.burst += 1;
                        return parse(&self.deferred.start()?).ok();
                    }
                    // Until an answer is sent, after which rmcp calls `receive` afresh.
                    else => std::future::pending().await,
                }
            };
            match line.map(|line| self.take(line)) {
                Some(Ok(Some(message))) => return Some(message),
                Some(Ok(None)) => {}
                Some(Err(refusal)) => self.refusal = self.outbox.as_ref()?.encode(&refusal).ok(),
                None => self.end_input(),
            }
        }
    }
}

impl Transport<RoleServer> for Stdio {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        match &message {
            JsonRpcMessage::Request(_) => self.has_asked = true,
            JsonRpcMessage::Response(response) => self.deferred.answered(&response.id),
            JsonRpcMessage::Error(error) => {
                if let Some(id) = &error.id {
                    self.deferred.answered(id);
                }
            }
            JsonRpcMessage::Notification(_) => {}
        }
        let sending = self.outbox.clone().map(|outbox| outbox.send(&message));
        async move { sending.ok_or(io::ErrorKind::NotConnected)?.await }
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        self.next_message().await
    }

    async fn close(&mut self) -> io::Result<()> {
        self.outbox = None;
        Ok(())
    }
}
