//! MCP on a process's stdin and stdout, one message on each line.
//!
//! rmcp's own transport neither counts what it skips, nor says why it ended.

use std::{io, pin::Pin, sync::Arc, time::Duration};

use futures::StreamExt;
use haft_types::json;
use rmcp::{
    RoleClient,
    model::{ClientJsonRpcMessage, ServerJsonRpcMessage},
    transport::Transport,
};
use tokio::{
    io::{AsyncRead, AsyncWrite, AsyncWriteExt},
    sync::mpsc,
};
use tokio_util::{
    codec::{AnyDelimiterCodec, AnyDelimiterCodecError, FramedRead},
    task::AbortOnDropHandle,
};

use super::inbox::Inbox;

/// For a server to end by itself, once its stdin is closed.
pub(super) const GRACE: Duration = Duration::from_millis(500);

const MAX_LINE_BYTES: usize = 16 << 20;

/// Messages that the server hasn't read yet.
const MAX_UNREAD: usize = 1024;

pub(super) struct Lines {
    unsent: Option<mpsc::Sender<Vec<u8>>>,
    lines: FramedRead<Pin<Box<dyn AsyncRead + Send>>, AnyDelimiterCodec>,
    inbox: Arc<Inbox>,
    _writer: AbortOnDropHandle<io::Result<()>>,
}

impl Lines {
    pub(super) fn new(
        mut stdin: Pin<Box<dyn AsyncWrite + Send>>,
        stdout: Pin<Box<dyn AsyncRead + Send>>,
        inbox: Arc<Inbox>,
    ) -> Self {
        let (unsent, mut queue) = mpsc::channel::<Vec<u8>>(MAX_UNREAD);
        // A task of its own never leaves half a message written.
        let writer = tokio::spawn(async move {
            while let Some(line) = queue.recv().await {
                stdin.write_all(&line).await?;
                stdin.flush().await?;
            }
            stdin.shutdown().await
        });
        let codec =
            AnyDelimiterCodec::new_with_max_length(b"\n".into(), Vec::new(), MAX_LINE_BYTES);
        Self {
            unsent: Some(unsent),
            lines: FramedRead::new(stdout, codec),
            inbox,
            _writer: AbortOnDropHandle::new(writer),
        }
    }
}

impl Transport<RoleClient> for Lines {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ClientJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let queued = serde_json::to_vec(&message).map_err(io::Error::other).and_then(|mut line| {
            line.push(b'\n');
            let queued = self.unsent.as_ref().and_then(|unsent| unsent.try_send(line).ok());
            queued.ok_or_else(|| {
                self.inbox.break_off("stopped reading its input");
                io::ErrorKind::BrokenPipe.into()
            })
        });
        std::future::ready(queued)
    }

    async fn receive(&mut self) -> Option<ServerJsonRpcMessage> {
        loop {
            let line = match self.inbox.broken.run_until_cancelled(self.lines.next()).await?? {
                Ok(line) => line,
                Err(AnyDelimiterCodecError::MaxChunkLengthExceeded) => {
                    self.inbox.break_off("was stopped for sending a line of more than 16MiB");
                    return None;
                }
                Err(_) => return None,
            };
            let is_message = json::check_shape(&line).is_ok();
            let message = is_message.then(|| serde_json::from_slice(&line).ok()).flatten();
            if !matches!(message, Some(ServerJsonRpcMessage::Response(_))) {
                self.inbox.count_bytes(line.len());
            }
            match message {
                Some(message) => return Some(message),
                // Many servers print a banner or a log line here.
                None => self.inbox.note_garbage(&line),
            }
            tokio::task::coop::consume_budget().await;
        }
    }

    async fn close(&mut self) -> io::Result<()> {
        self.unsent = None;
        let ended = async { while let Some(Ok(_)) = self.lines.next().await {} };
        let _ = tokio::time::timeout(GRACE, ended).await;
        Ok(())
    }
}
