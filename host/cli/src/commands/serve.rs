//! `haft serve`

use std::{io::IsTerminal, sync::Arc, time::Duration};

use haft_dispatch::Dispatcher;
use haft_mcp::{ServeError, Server};
use haft_types::Caller;

use crate::{
    config::Config,
    failure::{Failure, Result},
    host, print,
    reload::{self, Snapshot},
};

const PRUNE_AT_LEAST_EVERY: Duration = Duration::from_secs(600);

pub async fn run(read: impl Fn() -> Result<Config>, caller: Caller, http: Option<&str>) -> Result {
    let config = &read()?;
    let seen = Snapshot::of(config);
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
    let serving = async {
        match listener {
            Some(listener) => {
                tracing::info!(
                    "serving {tools} at http://{}/mcp",
                    listener
                        .local_addr()
                        .map_err(|error| ServeError::Connection(error.to_string()))?
                );
                haft_mcp::serve_http(server, listener, stop).await
            }
            None => {
                if std::io::stdin().is_terminal() {
                    tracing::info!(
                        "serving {tools} on stdio, for an MCP client to use. To try one by hand, \
                         use `haft call`."
                    );
                }
                haft_mcp::serve_stdio(server, stop).await
            }
        }
    };
    let watching = async {
        if config.path().is_some() {
            reload::watch(&dispatcher, config, seen, &read).await;
        }
        std::future::pending().await
    };
    let served: std::result::Result<(), ServeError> =
        tokio::select! { served = serving => served, never = watching => never };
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
