//! `haft serve`

use std::{io::IsTerminal, sync::Arc, time::Duration};

use haft_dispatch::Dispatcher;
use haft_mcp::{ServeError, Server};
use haft_types::Caller;

use crate::{
    config::Config,
    failure::{Failure, Result},
    host, print,
};

const PRUNE_AT_LEAST_EVERY: Duration = Duration::from_secs(600);

pub async fn run(config: &Config, caller: Caller, http: Option<&str>) -> Result {
    let listener = match http {
        Some(address) => Some(haft_mcp::bind(address).await.map_err(|error| match error {
            ServeError::Listen(..) => Failure::failed(format!("{error}.")),
            _ => Failure::usage(format!("{error}.")),
        })?),
        None => None,
    };
    let dispatcher = Arc::new(host::start_dispatcher(config, host::Purpose::Serving).await?);
    let stop = host::stop_on_signal();
    let retention = config.options.retention;
    let interval = retention
        .audit
        .min(retention.results)
        .0
        .clamp(Duration::from_secs(1), PRUNE_AT_LEAST_EVERY);
    let pruning = tokio::spawn(prune_forever(dispatcher.clone(), interval));

    let tools = print::count(dispatcher.registry().tools_for(&caller).count(), "tool");
    let server = Server::new(dispatcher.clone(), caller);
    let served = match listener {
        Some(listener) => {
            tracing::info!(
                "serving {tools} at http://{}/mcp",
                listener.local_addr().map_err(Failure::failed)?
            );
            haft_mcp::serve_http(server, listener, stop).await
        }
        None => {
            if std::io::stdin().is_terminal() {
                tracing::info!(
                    "serving {tools} on stdio, for an MCP client to use. To try one by hand, use \
                     `haft call`."
                );
            }
            haft_mcp::serve_stdio(server, stop).await
        }
    };
    pruning.abort();
    dispatcher.finish(host::PATIENCE).await?;
    served.map_err(Failure::failed)
}

async fn prune_forever(dispatcher: Arc<Dispatcher>, interval: Duration) {
    loop {
        dispatcher.prune().await;
        tokio::time::sleep(interval).await;
    }
}
