//! The stages of a call, in the order that `Dispatcher::attempt` gives them.

pub(crate) mod arguments;
pub(crate) mod audit;
pub(crate) mod authorize;
pub(crate) mod fit;
mod returned;
pub(crate) mod run;
pub(crate) mod shrink;
mod summary;

use haft_types::ToolError;

/// Above this, parsing or validating could hold up other calls.
const LARGE_BYTES: usize = 16 << 10;

/// Does work that grows with `bytes`, on another thread if there is much of it.
async fn sized<T: Send + 'static>(
    bytes: usize,
    work: impl FnOnce() -> Result<T, ToolError> + Send + 'static,
) -> Result<T, ToolError> {
    if bytes <= LARGE_BYTES {
        return work();
    }
    let failed = |_| {
        Err(ToolError::failed(
            "Haft itself failed while checking the call. Its log has the details; please report \
             them.",
        ))
    };
    tokio::task::spawn_blocking(work).await.unwrap_or_else(failed)
}
