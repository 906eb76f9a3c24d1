//! Keeping a lease alive.

use std::time::Duration;

use tokio::time::Instant;

use crate::{LEASE, StoreError};

pub const RENEW_EVERY: Duration = Duration::from_secs(1);

/// A holder gives up this long before another could take over, so that its calls have stopped by then.
const MARGIN: Duration = Duration::from_secs(3);

/// Returns when the lease can no longer be relied on. `renew` says whether it is still held.
pub async fn keep_renewing<F>(mut renewed_at: Instant, renew: impl Fn() -> F)
where
    F: Future<Output = Result<bool, StoreError>>,
{
    loop {
        let asked_at = Instant::now() + RENEW_EVERY;
        let renewal = renew();
        let attempt = async move {
            tokio::time::sleep_until(asked_at).await;
            renewal.await
        };
        match tokio::time::timeout_at(renewed_at + LEASE - MARGIN, attempt).await {
            Ok(Ok(true)) => renewed_at = asked_at,
            Ok(Err(_)) => {}
            Ok(Ok(false)) | Err(_) => return,
        }
    }
}
