//! One call, with its progress reports and log messages.

#![expect(deprecated, reason = "logging is on its way out of MCP, and clients still have it")]

use std::panic::AssertUnwindSafe;

use futures::FutureExt;
use haft_dispatch::{Level, Notice, Request, Response, TraceContext, Tracing, Verb};
use haft_types::json;
use rmcp::{
    ErrorData, RoleServer,
    model::{LoggingMessageNotificationParam, ProgressNotificationParam, ProgressToken},
    service::RequestContext,
};
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use crate::{Server, convert::same};

impl Server {
    pub(crate) fn request<'a>(
        &'a self,
        verb: Verb,
        name: &'a str,
        arguments: json::Object,
        context: &RequestContext<RoleServer>,
    ) -> Request<'a> {
        Request {
            verb,
            cancel: context.ct.clone(),
            reader: Some(self),
            ..Request::new(&self.caller, name, arguments)
        }
    }

    pub(crate) async fn dispatch(
        &self,
        mut request: Request<'_>,
        context: &RequestContext<RoleServer>,
    ) -> Result<Response, ErrorData> {
        request.context = trace_context(context);
        request.tracing = tracing(context);
        let tool = request.tool;
        // Boxed, or rmcp would copy this large future from task to task.
        let call = |notices| Box::pin(self.dispatcher.call(Request { notices, ..request }));
        let call = self.with_notices(tool, context, call);
        // rmcp would leave the client waiting for ever.
        let response = AssertUnwindSafe(call).catch_unwind().await;
        if let Ok(Response { result: Ok(output), .. }) = &response {
            self.count_answer(output, context);
        }
        response.map_err(|_| {
            ErrorData::internal_error(
                "Haft itself failed. Its log has the details; please report them.",
                None,
            )
        })
    }

    /// Makes a call, and passes on the progress reports and log messages that the client wants.
    pub(crate) async fn with_notices<F: Future>(
        &self,
        logger: &str,
        context: &RequestContext<RoleServer>,
        call: impl FnOnce(Option<mpsc::Sender<Notice>>) -> F,
    ) -> F::Output {
        let least = context.meta.log_level().and_then(same).or_else(|| self.session.level());
        match (context.meta.get_progress_token(), least) {
            (None, None) => call(None).await,
            (token, least) => {
                Box::pin(self.forward_notices(logger, context, token, least, call)).await
            }
        }
    }

    async fn forward_notices<F: Future>(
        &self,
        logger: &str,
        RequestContext { peer, ct: cancelled, .. }: &RequestContext<RoleServer>,
        token: Option<ProgressToken>,
        least: Option<Level>,
        call: impl FnOnce(Option<mpsc::Sender<Notice>>) -> F,
    ) -> F::Output {
        let (sender, mut notices) = mpsc::channel(256);
        let finished = CancellationToken::new();
        let call = async {
            let _guard = finished.drop_guard_ref();
            call(Some(sender)).await
        };
        // Those that are still queued go out first: a client ignores any that follow the result.
        let forward = cancelled.run_until_cancelled(async {
            while let Some(notice) = tokio::select! { biased; notice = notices.recv() => notice, () = finished.cancelled() => None }
            {
                let sent = match (notice, &token) {
                    (Notice::Progress(report), Some(token)) => {
                        let mut notification =
                            ProgressNotificationParam::new(token.clone(), report.done);
                        notification.total = report.total;
                        notification.message = report.message;
                        peer.notify_progress(notification).await
                    }
                    (Notice::Log(level, message), _)
                        if least.is_some_and(|least| level >= least)
                            && let Some(level) = same(level) =>
                    {
                        peer.notify_logging_message(
                            LoggingMessageNotificationParam::new(level, message.into())
                                .with_logger(logger),
                        )
                        .await
                    }
                    _ => Ok(()),
                };
                if sent.is_err() {
                    break;
                }
            }
        });
        tokio::join!(call, forward).0
    }
}

/// What the request itself says counts for more than its headers, which a proxy may have set.
pub(crate) fn trace_context(context: &RequestContext<RoleServer>) -> Option<TraceContext> {
    let in_meta = context.meta.get_traceparent();
    in_meta.and_then(|parent| TraceContext::parse(parent, context.meta.get_tracestate())).or_else(
        || {
            let headers = &context.extensions.get::<axum::http::request::Parts>()?.headers;
            let header = |name| headers.get(name)?.to_str().ok();
            TraceContext::parse(header("traceparent")?, header("tracestate"))
        },
    )
}

/// What OpenTelemetry's conventions say of a message and its transport. A session's id is left
/// out, as it would let a reader of the spans join that session.
pub(crate) fn tracing(context: &RequestContext<RoleServer>) -> Option<Tracing> {
    if !haft_telemetry::is_on() {
        return None;
    }
    let id = haft_types::text::clip(&context.id.to_string(), 128).into_owned();
    let mut attributes = vec![("jsonrpc.request.id", id)];
    match context.extensions.get::<axum::http::request::Parts>() {
        Some(_) => attributes.extend([
            ("network.transport", "tcp".into()),
            ("network.protocol.name", "http".into()),
        ]),
        None => attributes.push(("network.transport", "pipe".into())),
    }
    let version = context.protocol_version().map(|version| version.to_string());
    attributes.extend(version.map(|version| ("mcp.protocol.version", version)));
    Some(Tracing::FromClient(attributes))
}
