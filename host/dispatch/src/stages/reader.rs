//! Back-pressure: a call doesn't run while its client is behind in reading earlier answers.

use futures::future::BoxFuture;
use haft_types::{Code, ToolError};

use super::Call;

/// The client that will read a call's answer.
pub trait Reader: Send + Sync {
    /// Whether it has left so much unread that no more answers should be made for it.
    fn is_behind(&self) -> bool;

    /// Ends once it isn't behind.
    fn caught_up(&self) -> BoxFuture<'_, ()>;
}

pub(crate) fn is_behind(call: &Call<'_>) -> bool {
    call.request.reader.is_some_and(Reader::is_behind)
}

/// Waits until the call's reader isn't behind. Call it with no turn or seat held, or others would wait too.
///
/// It has no timeout: a slow reader must not be refused, and the transport closes one that has stopped.
pub(crate) async fn wait(call: &Call<'_>) -> Result<(), ToolError> {
    let Some(reader) = call.request.reader.filter(|reader| reader.is_behind()) else {
        return Ok(());
    };
    call.request.cancel.run_until_cancelled(reader.caught_up()).await.ok_or_else(|| {
        ToolError::new(
            Code::Cancelled,
            "the call was cancelled while it waited for earlier answers to be read, and was not \
             run.",
        )
    })
}
