//! Logs, which always go to stderr: stdout may be the protocol stream.

use tracing::Level;
use tracing_subscriber::{filter::Targets, fmt, prelude::*};

pub fn start(debug: bool) {
    // rmcp warns of clients' mistakes, which they are told of anyway.
    let targets = Targets::new()
        .with_target("haft", if debug { Level::DEBUG } else { Level::INFO })
        .with_default(Level::ERROR);
    let lines =
        fmt::layer().with_writer(std::io::stderr).with_target(false).log_internal_errors(false);
    let _ = tracing_subscriber::registry().with(lines).with(targets).try_init();
}
