//! The MCP methods.

use std::{panic::AssertUnwindSafe, sync::Arc};

use futures::FutureExt;
use haft_dispatch::{Dispatcher, Progress, Request, Response};
use haft_types::Caller;
use rmcp::{
    ErrorData, Peer, RoleServer, ServerHandler,
    model::{
        CacheScope, CallToolRequestParams, CallToolResponse, CustomRequest, CustomResult,
        ErrorCode, Implementation, ListToolsResult, PaginatedRequestParams,
        ProgressNotificationParam, ProgressToken, ServerCapabilities, ServerConfig, Tool,
    },
    service::RequestContext,
};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use crate::convert;

#[derive(Clone)]
pub struct Server {
    dispatcher: Arc<Dispatcher>,
    caller: Arc<Caller>,
}

impl Server {
    pub fn new(dispatcher: Arc<Dispatcher>, caller: Caller) -> Self {
        Self { dispatcher, caller: Arc::new(caller) }
    }

    async fn call_with_progress(
        &self,
        mut request: Request<'_>,
        peer: &Peer<RoleServer>,
        token: ProgressToken,
    ) -> Response {
        let (sender, mut reports) = mpsc::channel::<Progress>(64);
        request.progress = Some(sender);
        let finished = CancellationToken::new();
        let call = async {
            let _guard = finished.drop_guard_ref();
            self.dispatcher.call(request).await
        };
        // Reports that are still queued go out first: a client ignores any that follow the result.
        let forward = async {
            while let Some(report) = tokio::select! { biased; report = reports.recv() => report, () = finished.cancelled() => None }
            {
                let mut notification = ProgressNotificationParam::new(token.clone(), report.done);
                (notification.total, notification.message) = (report.total, report.message);
                if peer.notify_progress(notification).await.is_err() {
                    break;
                }
            }
        };
        tokio::join!(call, forward).0
    }
}

impl ServerHandler for Server {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("haft", env!("CARGO_PKG_VERSION")))
    }

    /// Always in one page: some clients never ask for a second.
    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        _: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let tools = self.dispatcher.registry().tools_for(&self.caller).map(convert::tool).collect();
        Ok(ListToolsResult::with_all_items(tools).with_cache_scope(CacheScope::Private))
    }

    fn get_tool(&self, name: &str) -> Option<Tool> {
        self.dispatcher
            .registry()
            .tools_for(&self.caller)
            .find(|tool| tool.name == name)
            .map(convert::tool)
    }

    async fn call_tool(
        &self,
        params: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let request = Request {
            caller: &self.caller,
            tool: &params.name,
            arguments: params.arguments.unwrap_or_default(),
            cancel: context.ct,
            progress: None,
        };
        let call = async {
            match context.meta.get_progress_token() {
                Some(token) => {
                    Box::pin(self.call_with_progress(request, &context.peer, token)).await
                }
                // Boxed, or rmcp would copy this large future from task to task.
                None => Box::pin(self.dispatcher.call(request)).await,
            }
        };
        // rmcp would leave the client waiting for ever.
        let response = AssertUnwindSafe(call).catch_unwind().await;
        let response = response.map_err(|_| {
            ErrorData::internal_error(
                "Haft itself failed. Its log has the details; please report them.",
                None,
            )
        })?;
        Ok(convert::result(response).into())
    }

    /// rmcp brings a known method here too, when its parameters don't parse.
    async fn on_custom_request(
        &self,
        request: CustomRequest,
        _: RequestContext<RoleServer>,
    ) -> Result<CustomResult, ErrorData> {
        Err(match request.method.as_str() {
            "tools/call" => ErrorData::invalid_params(
                "tools/call takes `name`, a string, and `arguments`, an object.",
                None,
            ),
            method => ErrorData::new(
                ErrorCode::METHOD_NOT_FOUND,
                format!("Haft has no method `{}`.", haft_types::text::clip(method, 80)),
                None,
            ),
        })
    }
}
