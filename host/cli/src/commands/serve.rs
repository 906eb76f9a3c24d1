//! `haft serve` and `haft console`

use haft_host::{Config, Mode, Server};
use haft_types::Caller;

use crate::{failure::Result, signals};

pub async fn run(config: &Config, caller: Caller, mode: Mode<'_>) -> Result {
    let server = Server::start(config, caller, mode).await?;
    signals::forward_to(&server.host);
    if matches!(mode, Mode::Http(_) | Mode::Triggers) {
        signals::ignore_hang_up();
    }
    Ok(server.run().await?)
}

/// Serves only the console, and prints a link that signs in to it.
pub async fn console(config: &Config, address: Option<&str>, opens_browser: bool) -> Result {
    let server = Server::start(config, Caller::local(None), Mode::Console(address)).await?;
    signals::forward_to(&server.host);
    if let Some((console, origin)) = server.console() {
        super::console::greet(console, &origin, opens_browser).await?;
    }
    Ok(server.run().await?)
}
