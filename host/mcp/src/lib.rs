//! Serves a [`Dispatcher`](haft_dispatch::Dispatcher)'s tools, resources and prompts over MCP.
//!
//! A [`Server`] answers for one caller, in both the `initialize` lifecycle of the 2025 revisions
//! and the stateless one of 2026-07-28. [`serve_stdio`] puts it on stdio. A [`Listener`] serves HTTP,
//! with a [`Authentication`] to say who each request is from.
//! Both refuse a request that is too large or too deep before rmcp parses it. Both start no call
//! for a client that has left too much unread, and close one that has stopped reading.
//!
//! ```no_run
//! # async fn example(dispatcher: std::sync::Arc<haft_dispatch::Dispatcher>) -> Result<(), haft_mcp::ServeError> {
//! let server = haft_mcp::Server::new(dispatcher, haft_types::Caller::local(None).into());
//! haft_mcp::serve_stdio(server, Default::default()).await
//! # }
//! ```

mod approval;
mod backlog;
mod convert;
mod deferred;
mod direct;
mod http;
mod lines;
mod notices;
mod outbox;
mod questions;
mod rounds;
mod screen;
mod server;
mod session;
mod stall;
mod stdio;
mod tasks;

pub use convert::{result as to_mcp_result, tool as to_mcp_tool};
pub use http::{Authentication, HttpOptions, Listener, Pages};
pub use server::Server;
pub use stdio::serve_stdio;

#[derive(Debug, thiserror::Error)]
pub enum ServeError {
    #[error(
        "`{0}` is not an address to listen on. Write a port, or a host and a port, such as \
         127.0.0.1:8080"
    )]
    BadAddress(String),
    #[error(
        "{0} is not a loopback address, and anyone who can reach it could call the tools. Add an \
         [auth] table to the config, or listen on 127.0.0.1"
    )]
    NoAuth(std::net::SocketAddr),
    #[error(
        "{0} is not a loopback address, and tokens would cross the network in the clear. Set \
         `http.tls`, or `http.proxy = true` if a proxy in front does the TLS"
    )]
    NoTls(std::net::SocketAddr),
    #[error("`http.tls` can't be used: {0}")]
    Tls(String),
    #[error("can't listen on {0}: {1}. Choose another port, or 0 for any free one")]
    Listen(std::net::SocketAddr, std::io::Error),
    #[error("the connection failed: {0}")]
    Connection(String),
}

/// Logs a protocol message, for `--debug`.
fn log_message(direction: &str, bytes: &[u8]) {
    tracing::debug!(target: "haft::protocol", "{direction} {}", {
        let shown = String::from_utf8_lossy(&bytes[..bytes.len().min(64 << 10)]);
        haft_types::text::one_line(shown.trim_end())
    });
}
