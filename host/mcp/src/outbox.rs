//! Messages on their way to stdout.

use std::{io, sync::Arc};

use rmcp::model::ServerJsonRpcMessage;
use tokio::{
    io::{AsyncWrite, AsyncWriteExt},
    sync::mpsc,
};
use tokio_util::sync::CancellationToken;

use crate::{Server, backlog::Unread, log_message, stall::StallLimit};

/// What a message takes beside its line, as a task is kept for each until the outbox has room.
const TASK_BYTES: usize = 512;

#[derive(Clone)]
pub(crate) struct Outbox {
    pub queue: mpsc::Sender<Outgoing>,
    pub server: Arc<Server>,
}

/// A line for stdout. It is in the backlog until it has been written.
pub(crate) struct Outgoing {
    bytes: Vec<u8>,
    _unread: Unread,
}

impl Outbox {
    pub(crate) fn encode(&self, message: &ServerJsonRpcMessage) -> io::Result<Outgoing> {
        let mut bytes = Vec::with_capacity(512);
        serde_json::to_writer(&mut bytes, message)?;
        log_message("->", &bytes);
        bytes.push(b'\n');
        let Server { backlog, caller, .. } = &*self.server;
        Ok(Outgoing { _unread: backlog.add(caller, bytes.len() + TASK_BYTES), bytes })
    }

    /// The message counts in the backlog from now on, and not only once this is awaited.
    pub(crate) fn send(
        self,
        message: &ServerJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + use<> {
        let outgoing = self.encode(message);
        async move { self.queue.send(outgoing?).await.map_err(|_| io::ErrorKind::BrokenPipe.into()) }
    }
}

/// One task writes, so that a sender which is cancelled can't leave half a line.
pub(crate) async fn write_all(
    mut queued: mpsc::Receiver<Outgoing>,
    mut writer: StallLimit<impl AsyncWrite + Unpin>,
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
