//! Ctrl-C and SIGTERM.

use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

/// The first is cancelled by any signal. The second is for "at once": Ctrl-C, or a second SIGTERM.
pub fn drain_and_stop() -> (CancellationToken, CancellationToken) {
    let stop = CancellationToken::new();
    let drain = stop.child_token();
    for (kind, steps) in
        [(SignalKind::interrupt(), vec![&stop]), (SignalKind::terminate(), vec![&drain, &stop])]
    {
        let Ok(mut signals) = signal(kind) else { continue };
        let steps: Vec<_> = steps.into_iter().cloned().collect();
        tokio::spawn(async move {
            for step in steps {
                signals.recv().await;
                step.cancel();
            }
        });
    }
    (drain, stop)
}

/// Cancelled by either, so that running calls end and are recorded.
pub fn stop() -> CancellationToken {
    drain_and_stop().0
}

/// Operators send SIGHUP to have a server reload, which Haft does by itself. It mustn't die of that.
pub fn ignore_hang_up() {
    // The handler stays, once it has been installed.
    let _ = signal(SignalKind::hangup());
}
