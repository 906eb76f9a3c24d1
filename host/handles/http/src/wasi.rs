//! `wasi:http` for guests. It reaches the union of the call's `http` slots, and leaves redirects to the guest.

use std::sync::Arc;

use haft_sandbox::CallState;
use haft_types::{Code, ToolError};
use http_body_util::{BodyExt, Full, Limited};
use tokio::sync::Semaphore;
use ureq::http;
use wasmtime::component::Linker;
use wasmtime_wasi_http::{
    Error, RequestOptions, WasiBody, WasiHttp, WasiHttpCtx, WasiHttpCtxView, WasiHttpHooks,
    p2::bindings::{
        LinkOptions,
        http::{outgoing_handler, types},
    },
};

use crate::exchange::{Exchange, Request, too_large};

/// Requests of one call that are under way at once. Each takes a thread.
const AT_ONCE: usize = 8;

/// Responses are held whole, outside the guest's memory, until it reads them.
const UNREAD_KIB: u32 = 256 << 10;

pub(crate) fn link(linker: &mut Linker<CallState>) -> wasmtime::Result<()> {
    outgoing_handler::add_to_linker::<_, WasiHttp>(linker, view)?;
    types::add_to_linker::<_, WasiHttp>(linker, &LinkOptions::default().into(), view)
}

struct Hooks {
    exchange: Exchange,
    turns: Arc<Semaphore>,
    room: Arc<Semaphore>,
}

fn view(state: &mut CallState) -> WasiHttpCtxView<'_> {
    type Local = Option<(Hooks, WasiHttpCtx)>;
    if state.local::<Local>().is_none() {
        let exchange = Exchange::new(state, state.wasi_grants());
        let [turns, room] =
            [AT_ONCE, UNREAD_KIB as usize].map(|permits| Arc::new(Semaphore::new(permits)));
        *state.local::<Local>() = Some((Hooks { exchange, turns, room }, WasiHttpCtx::new()));
    }
    let (local, table) = state.local_and_table::<Local>();
    let (hooks, ctx) = local.as_mut().expect("it was just made");
    WasiHttpCtxView { hooks, table, ctx }
}

type Done = Box<dyn Future<Output = Result<(), Error>> + Send>;

impl WasiHttpHooks for Hooks {
    fn send_request(
        &mut self,
        request: http::Request<WasiBody>,
        _: Option<RequestOptions>,
        _: Done,
    ) -> Box<dyn Future<Output = Result<(http::Response<WasiBody>, Done), Error>> + Send> {
        let (parts, body) = request.into_parts();
        let exchange = self.exchange.clone();
        let checked = exchange
            .parse_url(&parts.uri.to_string())
            .and_then(|url| Ok((exchange.allow(&parts.method, &url)?, url)));
        let turns = self.turns.clone();
        let room = self.room.clone();
        let sent = async move {
            let (allowed, url) = checked?;
            let limit = allowed.grant.max_request;
            let _turn = turns.acquire().await;
            let Ok(body) = Limited::new(body, limit.as_usize()).collect().await else {
                return allowed.permit.end(Err(too_large(limit)));
            };
            let request = Request {
                method: parts.method,
                url,
                headers: parts.headers,
                body: body.to_bytes().into(),
            };
            let response = exchange.send(allowed, request).await?;
            let held = room.try_acquire_many_owned((response.body().len() >> 10) as u32);
            let held = held.map_err(|_| {
                ToolError::failed("responses of more than 256MiB are waiting to be read.")
            })?;
            Ok(response.map(|bytes| {
                // The closure keeps the room taken for as long as the body lives.
                Full::new(bytes.into())
                    .map_err(move |never| {
                        let _ = &held;
                        Error::from(never)
                    })
                    .boxed_unsync()
            }))
        };
        Box::new(async move {
            let response = sent.await.map_err(|error: ToolError| match error.code {
                Code::Denied => Error::HttpRequestDenied,
                Code::Timeout => Error::HttpResponseTimeout,
                _ => Error::InternalError(Some(error.to_string())),
            })?;
            Ok((response, Box::new(async { Ok(()) }) as Done))
        })
    }
}
