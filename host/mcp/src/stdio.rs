//! MCP on stdin and stdout.
//!
//! rmcp's own transport says nothing to a line that isn't JSON, which leaves its sender waiting.

use std::{io, time::Duration};

use rmcp::{
    RoleServer,
    model::{ClientJsonRpcMessage, JsonRpcMessage, ServerJsonRpcMessage},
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
    lines::{Line, Lines},
    log_message, screen,
};

/// How long calls may go on once stdin has closed. Clients wait about two seconds for an exit.
const LAST_CALLS: Duration = Duration::from_millis(1500);

/// Serves until stdin or stdout closes, or `stop` is cancelled.
pub async fn serve_stdio(server: Server, stop: CancellationToken) -> Result<(), ServeError> {
    let (reader, writer) = stdio_pipes();
    let (outbox, queued) = mpsc::channel(64);
    let writing = tokio::spawn(write_all(queued, writer, stop.clone()));
    let transport = Stdio {
        lines: Lines::new(reader),
        outbox: Some(outbox),
        refusal: None,
        has_asked: false,
        stop: stop.clone(),
    };
    let result = match rmcp::service::serve_server_with_ct(server, transport, stop).await {
        Ok(running) => running.waiting().await.map(drop).map_err(|error| error.to_string()),
        Err(ServerInitializeError::ConnectionClosed(_) | ServerInitializeError::Cancelled) => {
            Ok(())
        }
        Err(error) => Err(error.to_string()),
    };
    let _ = tokio::time::timeout(LAST_CALLS, writing).await;
    result.map_err(ServeError::Connection)
}

/// One task writes, so that a sender which is cancelled can't leave half a line.
async fn write_all(
    mut queued: mpsc::Receiver<Vec<u8>>,
    mut writer: StdioWriter,
    stop: CancellationToken,
) {
    while let Some(mut bytes) = queued.recv().await {
        while bytes.len() < 64 << 10
            && let Ok(more) = queued.try_recv()
        {
            bytes.extend(more);
        }
        if writer.write_all(&bytes).await.is_err() || writer.flush().await.is_err() {
            return stop.cancel();
        }
    }
}

struct Stdio {
    lines: Lines<StdioReader>,
    outbox: Option<mpsc::Sender<Vec<u8>>>,
    /// Waits here, since `receive` may be cancelled while the outbox is full.
    refusal: Option<Vec<u8>>,
    /// Whether the server has sent a request, which a client's response could answer.
    has_asked: bool,
    stop: CancellationToken,
}

fn encode(message: &ServerJsonRpcMessage) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(512);
    serde_json::to_writer(&mut bytes, message)?;
    log_message("->", &bytes);
    bytes.push(b'\n');
    Ok(bytes)
}

impl Transport<RoleServer> for Stdio {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        self.has_asked |= matches!(message, JsonRpcMessage::Request(_));
        let (outbox, bytes) = (self.outbox.clone(), encode(&message));
        async move {
            outbox
                .ok_or(io::ErrorKind::NotConnected)?
                .send(bytes?)
                .await
                .map_err(|_| io::ErrorKind::BrokenPipe.into())
        }
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        loop {
            if self.refusal.is_some() {
                self.outbox.as_ref()?.reserve().await.ok()?.send(self.refusal.take()?);
            }
            let parsed = match self.lines.next().await {
                Some(Line::Whole(line)) if line.trim_ascii().is_empty() => continue,
                Some(Line::Whole(line)) => {
                    log_message("<-", &line);
                    screen::parse(line.strip_prefix(b"\xef\xbb\xbf").unwrap_or(&line))
                }
                Some(Line::TooLong { start, end }) => Err(screen::too_large(&start, &end)),
                None => {
                    let stop = self.stop.clone();
                    tokio::spawn(async move {
                        tokio::time::sleep(LAST_CALLS).await;
                        stop.cancel();
                    });
                    return None;
                }
            };
            match parsed {
                // rmcp would end the session over a stray response that comes before the first request.
                Ok(JsonRpcMessage::Response(_) | JsonRpcMessage::Error(_)) if !self.has_asked => {}
                Ok(message) => return Some(message),
                Err(refusal) => self.refusal = encode(&refusal).ok(),
            }
        }
    }

    async fn close(&mut self) -> io::Result<()> {
        self.outbox = None;
        Ok(())
    }
}
