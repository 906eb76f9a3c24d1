//! Other MCP servers: `haft login`, `haft import`, and their part of `haft update`.

mod import;
mod login;
mod pin;

pub use import::import;
pub use login::login;
pub use pin::pin;

use haft_server::Servers;

use crate::{
    config::Config,
    failure::{Failure, Result},
    host, state,
};

/// Lends the config's servers to `work`, and then ends whatever that started.
async fn with_servers<T>(
    config: &Config,
    work: impl AsyncFnOnce(&Servers) -> std::result::Result<T, String>,
) -> Result<T> {
    let store = state::open(config).await?;
    let registry = host::load_registry(config, Some((&store, host::Purpose::Serving))).await?;
    let servers = Servers::among(&registry.capabilities)
        .ok_or_else(|| Failure::failed("this Haft has no `server` capability."))?;
    let done = work(servers).await;
    registry.shut_down().await;
    done.map_err(|why| Failure::failed(if why.ends_with(['.', '?']) { why } else { why + "." }))
}
