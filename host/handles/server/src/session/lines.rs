//! MCP on a process's stdin and stdout, one message on each line.
//!
//! rmcp's own transport neither counts what it skips, nor says why it ended.

use std::{
    borrow::Cow,
    io,
    pin::Pin,
    sync::{Arc, LazyLock},
    time::Duration,
};

use futures::StreamExt;
use haft_types::json;
use regex::{Captures, Regex};
use rmcp::{
    ErrorData, RoleClient,
    model::{ClientJsonRpcMessage, CustomResult, RequestId, ServerJsonRpcMessage, ServerResult},
    transport::Transport,
};
use serde::{Deserialize, de::IgnoredAny};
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

/// A call's result as the server wrote it. rmcp would try each type of result in turn, only for Haft to write it out again.
fn read_result(line: &[u8], inbox: &Inbox) -> Option<ServerJsonRpcMessage> {
    #[derive(Deserialize)]
    struct Answer {
        id: RequestId,
        result: json::Object,
    }

    json::check_shape(line).ok()?;
    let Answer { id, result } = serde_json::from_slice(line).ok()?;
    let result = ServerResult::CustomResult(CustomResult(result.into()));
    inbox.has_call(&id).then(|| ServerJsonRpcMessage::response(result, id))
}

/// The message on a line. An answer that can't be read becomes an error, so its call needn't time out.
fn read(line: &[u8]) -> Option<ServerJsonRpcMessage> {
    #[derive(Deserialize)]
    struct Answer {
        id: RequestId,
        #[serde(rename = "result", alias = "error")]
        _body: IgnoredAny,
    }

    let text = String::from_utf8_lossy(line);
    let why = match json::check_shape(line) {
        Ok(()) => {
            match serde_json::from_str(&text).or_else(|_| serde_json::from_str(&mended(&text))) {
                Ok(message) => return Some(message),
                Err(_) => "is not as MCP defines it".into(),
            }
        }
        Err(error) => error.to_string(),
    };
    let answer: Answer = serde_json::from_str(&text).ok()?;
    let error = ErrorData::internal_error(format!("its answer {why}"), None);
    Some(ServerJsonRpcMessage::error(error, Some(answer.id)))
}

/// JSON with U+FFFD for each half of a character, as JavaScript writes when it cuts through an emoji.
fn mended(json: &str) -> Cow<'_, str> {
    static ESCAPES: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"(?i)\\\\|\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)")
            .expect("it is a valid pattern")
    });
    ESCAPES.replace_all(json, |found: &Captures<'_>| {
        found.get(1).map_or(&found[0], |_| "\u{fffd}").to_owned()
    })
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
            let message = read_result(&line, &self.inbox).or_else(|| read(&line));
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

#[cfg(test)]
mod tests {
    use super::*;

    fn answer(result: &str) -> serde_json::Value {
        serde_json::json!(read(
            format!(r#"{{"jsonrpc":"2.0","id":7,"result":{result}}}"#).as_bytes()
        ))
    }

    #[test]
    fn half_a_character_is_replaced_and_an_unreadable_answer_fails_its_own_request() {
        let cut = answer(r#"{"content":[{"type":"text","text":"\ud83d\ude00 \\ud83d \ud83d"}]}"#);
        assert_eq!(cut["result"]["content"][0]["text"], "😀 \\ud83d \u{fffd}");
        let deep = answer(&format!("{}{}", "[".repeat(200), "]".repeat(200)));
        assert!(deep["id"] == 7 && deep["error"]["message"].is_string(), "{deep}");
        assert!(read(br#"{"level":"info","id":7}"#).is_none());
    }
}
