//! The baseline: an rmcp echo server with no sandbox, validation or audit.

use axum::serve::ListenerExt;
use rmcp::{
    ErrorData, RoleServer, ServerHandler, ServiceExt,
    model::{
        CallToolRequestParams, CallToolResponse, CallToolResult, ServerCapabilities, ServerConfig,
    },
    service::RequestContext,
    transport::streamable_http_server::{
        StreamableHttpServerConfig, StreamableHttpService, session::local::LocalSessionManager,
    },
};

pub const FLAG: &str = "--native-echo";
pub const HTTP_FLAG: &str = "--native-echo-on-http";

struct Echo;

impl ServerHandler for Echo {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        Ok(CallToolResult::structured(request.arguments.unwrap_or_default().into()).into())
    }
}

/// On one thread and non-blocking pipes, which is rmcp's quickest arrangement and the one Haft uses.
pub fn serve() {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
        Echo.serve(rmcp::transport::io::stdio_pipes()).await.unwrap().waiting().await.unwrap();
    });
}

/// On every core and with plain JSON answers, as Haft is.
pub fn serve_http() {
    tokio::runtime::Runtime::new().unwrap().block_on(async {
        let config = StreamableHttpServerConfig::default().with_json_response(true);
        let service =
            StreamableHttpService::new(|| Ok(Echo), LocalSessionManager::default().into(), config);
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        eprintln!("http://{}/mcp", listener.local_addr().unwrap());
        let listener = listener.tap_io(|stream| stream.set_nodelay(true).unwrap());
        axum::serve(listener, axum::Router::new().route_service("/mcp", service)).await.unwrap();
    });
}
