//! MCP on stdin and stdout.
//!
//! rmcp's own transport says nothing to a line that isn't JSON, which leaves its sender waiting.
//! It also takes requests however many answers are unread.

use std::{io, sync::Arc, time::Duration};

use haft_types::Caller;
use rmcp::{
    RoleServer,
    model::{ClientJsonRpcMessage, ClientNotification, JsonRpcMessage, ServerJsonRpcMessage},
    service::ServerInitializeError,
    transport::{
        Transport,
        io::{StdioReader, StdioWriter, stdio_pipes},
    },
};
use tokio::{io::AsyncWriteExt, sync::mpsc};
use tokio_util::sync::CancellationToken;

use crate::{
    ServeError, Server,
    backlog::{Backlog, Unread},
    deferred::Deferred,
    lines::{Line, Lines},
    log_message, screen,
    stall::StallLimit,
};

/// How long calls may go on once stdin has closed. Clients wait about two seconds for an exit.
const LAST_CALLS: Duration = Duration::from_millis(1500);

/// What a message takes beside its line, as rmcp keeps a task for each until the outbox has room.
const TASK_BYTES: usize = 512;

/// After this many messages, those calls get to run before more are read. Their answers are then
/// counted in time to defer the rest.
const BURST: usize = 64;

/// Serves until stdin or stdout closes, or `stop` is cancelled. It fails if the client stops reading.
pub async fn serve_stdio(server: Server, stop: CancellationToken) -> Result<(), ServeError> {
    let (reader, writer) = stdio_pipes();
    let (outbox, queued) = mpsc::channel(64);
    let writing = tokio::spawn(write_all(queued, StallLimit::new(writer), stop.clone()));
    let transport = Stdio {
        lines: Some(Lines::new(reader)),
        outbox: Some(outbox),
        refusal: None,
        has_asked: false,
        backlog: server.backlog.clone(),
        caller: server.caller.clone(),
        deferred: Deferred::default(),
        burst: 0,
        stop: stop.clone(),
    };
    let result = match rmcp::service::serve_server_with_ct(server, transport, stop).await {
        Ok(running) => running.waiting().await.map(drop).map_err(|error| error.to_string()),
        Err(ServerInitializeError::ConnectionClosed(_) | ServerInitializeError::Cancelled) => {
            Ok(())
        }
        Err(error) => Err(error.to_string()),
    };
    match tokio::time::timeout(LAST_CALLS, writing).await {
        Ok(Ok(Err(error))) if error.kind() == io::ErrorKind::TimedOut => {
            Err(ServeError::Connection(error.to_string()))
        }
        _ => result.map_err(ServeError::Connection),
    }
}

/// A line for stdout. It is in the backlog until it has been written.
struct Outgoing {
    bytes: Vec<u8>,
    _unread: Unread,
}

/// One task writes, so that a sender which is cancelled can't leave half a line.
async fn write_all(
    mut queued: mpsc::Receiver<Outgoing>,
    mut writer: StallLimit<StdioWriter>,
    stop: CancellationToken,
) -> io::Result<()> {
    let stop_on_failure = stop.drop_guard();
    let mut joined = Vec::new();
    while let Some(mut first) = queued.recv().await {
        while first.bytes.len() < 64 << 10
            && let Ok(mut more) = queued.try_recv()
        {
            first.bytes.extend(std::mem::take(&mut more.bytes));
            joined.push(more);
        }
        writer.write_all(&first.bytes).await?;
        writer.flush().await?;
        joined.clear();
    }
    stop_on_failure.disarm();
    Ok(())
}

struct Stdio {
    /// `None` once stdin has closed.
    lines: Option<Lines<StdioReader>>,
    outbox: Option<mpsc::Sender<Outgoing>>,
    /// Waits here, since `receive` may be cancelled while the outbox is full.
    refusal: Option<Outgoing>,
    /// Whether the server has sent a request, which a client's response could answer.
    has_asked: bool,
    backlog: Arc<Backlog>,
    caller: Arc<Caller>,
    deferred: Deferred,
    /// How many messages have been passed on since other tasks last got to run.
    burst: usize,
    stop: CancellationToken,
}

fn parse(line: &[u8]) -> Result<ClientJsonRpcMessage, screen::Refusal> {
    screen::parse(line.strip_prefix(b"\xef\xbb\xbf").unwrap_or(line))
}

impl Stdio {
    fn encode(&self, message: &ServerJsonRpcMessage) -> io::Result<Outgoing> {
        let mut bytes = Vec::with_capacity(512);
        serde_json::to_writer(&mut bytes, message)?;
        log_message("->", &bytes);
        bytes.push(b'\n');
        Ok(Outgoing { _unread: self.backlog.add(&self.caller, bytes.len() + TASK_BYTES), bytes })
    }

    /// Returns the line's message, if the server should have it now.
    fn take(&mut self, line: Line) -> Result<Option<ClientJsonRpcMessage>, screen::Refusal> {
        let line = match line {
            Line::Whole(line) if line.trim_ascii().is_empty() => return Ok(None),
            Line::Whole(line) => line,
            Line::TooLong { start, end } => return Err(screen::too_large(&start, &end)),
        };
        log_message("<-", &line);
        let message = parse(&line)?;
        match &message {
            // rmcp would end the session over a stray response that comes before the first request.
            JsonRpcMessage::Response(_) | JsonRpcMessage::Error(_) if !self.has_asked => {
                return Ok(None);
            }
            JsonRpcMessage::Request(request)
                if !self.deferred.is_empty() || self.backlog.is_behind(&self.caller) =>
            {
                self.deferred.push(request.id.clone(), line);
                return Ok(None);
            }
            JsonRpcMessage::Notification(notice) => {
                if let ClientNotification::CancelledNotification(cancelled) = &notice.notification
                    && let Some(id) = &cancelled.params.request_id
                {
                    self.deferred.cancel(id);
                }
            }
            _ => {}
        }
        Ok(Some(message))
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
            if self.refusal.is_some() {
                self.outbox.as_ref()?.reserve().await.ok()?.send(self.refusal.take()?);
            }
            let line = if self.deferred.is_empty() {
                self.lines.as_mut()?.next().await
            } else {
                let lines = self.lines.as_mut().filter(|_| !self.deferred.is_full());
                let can_read = lines.is_some();
                tokio::select! {
                    biased;
                    // First, so that a cancellation that has come is seen before its request starts.
                    line = async { lines?.next().await }, if can_read => line,
                    () = self.backlog.caught_up(&self.caller), if self.deferred.can_start() => {
                        return parse(&self.deferred.start()?).ok();
                    }
                    // Until an answer is sent, after which rmcp calls `receive` afresh.
                    else => std::future::pending().await,
                }
            };
            match line.map(|line| self.take(line)) {
                Some(Ok(Some(message))) => return Some(message),
                Some(Ok(None)) => {}
                Some(Err(refusal)) => self.refusal = self.encode(&refusal).ok(),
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
        let outbox = self.outbox.clone();
        let outgoing = self.encode(&message);
        async move {
            outbox
                .ok_or(io::ErrorKind::NotConnected)?
                .send(outgoing?)
                .await
                .map_err(|_| io::ErrorKind::BrokenPipe.into())
        }
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        if self.burst == BURST {
            tokio::task::yield_now().await;
            self.burst = 0;
        }
        let message = self.next_message().await;
        self.burst += 1;
        message
    }

    async fn close(&mut self) -> io::Result<()> {
        self.outbox = None;
        Ok(())
    }
}
