//! Streamable HTTP at `/mcp`, and what a load balancer, Prometheus and an OAuth client ask for.

mod endpoint;
mod gate;
mod listen;
mod options;
mod probes;
mod sessions;
mod tls;

use std::{net::SocketAddr, path::Path, sync::Arc};

use axum::{
    extract::Request,
    http::StatusCode,
    response::{IntoResponse, Response},
};
pub use gate::Gate;
use haft_dispatch::Dispatcher;
pub use options::HttpOptions;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use crate::ServeError;

/// A socket that is bound, and safe to serve on.
pub struct Listener {
    socket: TcpListener,
    address: SocketAddr,
    options: HttpOptions,
    tls: Option<tls::Tls>,
}

impl Listener {
    /// `address` is `PORT` or `HOST:PORT`.
    pub async fn bind(
        address: &str,
        options: HttpOptions,
        has_auth: bool,
    ) -> Result<Self, ServeError> {
        let port =
            address.strip_prefix("localhost:").or(address.strip_prefix(':')).unwrap_or(address);
        let address = match port.parse::<u16>() {
            Ok(port) => SocketAddr::from((std::net::Ipv4Addr::LOCALHOST, port)),
            Err(_) => address.parse().map_err(|_| ServeError::BadAddress(address.into()))?,
        };
        if !address.ip().is_loopback() && !has_auth {
            return Err(ServeError::NoAuth(address));
        }
        if !address.ip().is_loopback() && options.tls.is_none() && !options.proxy {
            return Err(ServeError::NoTls(address));
        }
        let tls = options.tls()?;
        let failed = |error| ServeError::Listen(address, error);
        let socket = TcpListener::bind(address).await.map_err(failed)?;
        Ok(Self { address: socket.local_addr().map_err(failed)?, socket, options, tls })
    }

    pub fn url(&self) -> String {
        format!("http{}://{}/mcp", if self.tls.is_some() { "s" } else { "" }, self.address)
    }

    /// Whether only this machine can reach it, by its own names.
    fn is_private(&self) -> bool {
        self.address.ip().is_loopback() && !self.options.proxy && self.options.url.is_none()
    }

    /// Once `drain` is cancelled it takes no new request, and returns when all are answered.
    /// `stop` cancels those that aren't.
    pub async fn serve(
        self,
        dispatcher: Arc<Dispatcher>,
        gate: Arc<Gate>,
        drain: CancellationToken,
        stop: CancellationToken,
    ) {
        let site = Arc::new(Site {
            endpoint: endpoint::Endpoint::new(&self, dispatcher.clone(), stop.clone()),
            probes: probes::Probes::new(&self, dispatcher.clone()),
            origin: gate::Origin::of(&self),
            dispatcher,
            gate,
        });
        listen::accept(self.socket, self.tls, site, drain, stop).await;
    }
}

struct Site {
    dispatcher: Arc<Dispatcher>,
    gate: Arc<Gate>,
    origin: gate::Origin,
    endpoint: endpoint::Endpoint,
    probes: probes::Probes,
}

impl Site {
    async fn answer(&self, request: Request) -> Response {
        let (parts, body) = request.into_parts();
        match parts.uri.path() {
            "/mcp" | "/mcp/" => {
                match self.gate.admit(&parts.headers, &self.origin, &self.dispatcher).await {
                    Ok(caller) => self.endpoint.answer(caller, parts, body).await,
                    Err(refusal) => {
                        self.dispatcher.meters().count_refusal(refusal.status().as_u16());
                        endpoint::discard(body).await;
                        refusal
                    }
                }
            }
            "/healthz" => "ok\n".into_response(),
            "/readyz" => self.probes.readiness().await,
            "/metrics" => self.probes.metrics(&parts.headers).await,
            path if Path::new(path).starts_with(gate::METADATA) => {
                self.gate.metadata(&parts.headers, &self.origin)
            }
            _ => (StatusCode::NOT_FOUND, "Haft serves MCP at /mcp.\n").into_response(),
        }
    }
}
