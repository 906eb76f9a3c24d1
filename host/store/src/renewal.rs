//! Keeping a lease alive.

use std::time::{Duration, Instant};

use haft_types::Expiry;

use crate::{LEASE, StoreError};

pub const RENEW_EVERY: Duration = Duration::from_secs(1);

/// A holder gives up this long before another could take over, so that its calls have stopped by then.
const MARGIN: Duration = Duration::from_secs(3);

/// When a lease that was asked for at `asked_at` can no longer be relied on, unless it is renewed.
pub fn lease_expiry(asked_at: Instant) -> Expiry {
    Expiry::after((LEASE - MARGIN).saturating_sub(asked_at.elapsed()))
}

/// Renews a lease and moves its expiry on, and returns once it is lost. `renew` says whether it is still held.
pub async fn keep_renewing<F>(expiry: &Expiry, renew: impl Fn() -> F)
where
    F: Future<Output = Result<bool, StoreError>>,
{
    loop {
        let attempt = async {
            tokio::time::sleep(RENEW_EVERY).await;
            let next = lease_expiry(Instant::now());
            (renew().await, next)
        };
        match tokio::time::timeout(expiry.time_left(), attempt).await {
            // Once it has passed, a call may have been stopped for that, so it never comes back.
            _ if expiry.has_passed() => return,
            Ok((Ok(true), next)) => expiry.move_to(&next),
            Ok((Err(_), _)) => {}
            Ok((Ok(false), _)) | Err(_) => return,
        }
    }
}
