//! Ctrl-C and SIGTERM.

use haft_host::Host;
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;

/// Has SIGTERM drain the host. Ctrl-C, or a second SIGTERM, stops it at once.
pub fn forward_to(host: &Host) {
    cancel_in_turn(SignalKind::interrupt(), vec![host.stop.clone()]);
    cancel_in_turn(SignalKind::terminate(), vec![host.drain.clone(), host.stop.clone()]);
}

/// A token that either signal cancels, so that running calls end and are recorded.
pub fn stop() -> CancellationToken {
    let stop = CancellationToken::new();
    cancel_in_turn(SignalKind::interrupt(), vec![stop.clone()]);
    cancel_in_turn(SignalKind::terminate(), vec![stop.clone()]);
    stop
}

/// Cancels the next of `tokens` each time that the signal comes.
fn cancel_in_turn(kind: SignalKind, tokens: Vec<CancellationToken>) {
    let Ok(mut signals) = signal(kind) else { return };
    tokio::spawn(async move {
        for token in tokens {
            signals.recv().await;
            token.cancel();
        }
    });
}

/// Operators send SIGHUP to have a server reload, which Haft does by itself. It mustn't die of that.
pub fn ignore_hang_up() {
    // The handler stays, once it has been installed.
    let _ = signal(SignalKind::hangup());
}
