//! Carries out a running tool's requests, side by side, until it has ended and so have they.

use std::{
    collections::HashMap,
    mem::take,
    pin::pin,
    sync::{
        Arc, Mutex,
        atomic::{AtomicU32, Ordering},
    },
};

use futures::{StreamExt, future::BoxFuture, stream::FuturesUnordered};
use haft_sandbox::{InnerCall, InnerEnd, Run, ToolQuestion, ToolRequest, Trail, Writes};
use haft_types::{ToolError, lock, redact};
use serde_json::Value;
use tokio::sync::{Semaphore, mpsc};
use tokio_util::sync::CancellationToken;

use super::{Inner, describe, result, writes::WriteList};
use crate::{
    Request, Response, Tool, TraceContext, Tracing, TurnTaking, read_result,
    stages::{Call, fit, summary::summarize},
};

/// The most of a message that the list of writes may take.
const MAX_LIST_CHARS: usize = 1500;

/// Room for the sentence that says where the whole list is.
const POINTER_CHARS: usize = 100;

/// How much of its arguments tells one call from another in that list.
const ARGUMENT_CHARS: usize = 120;

/// A call whose tool may find or call other tools.
pub(crate) struct Outer<'a> {
    call: &'a Call<'a>,
    /// Ends the inner calls that are under way.
    cancel: CancellationToken,
    /// Keeps those that still wait for their place from starting.
    given_up: CancellationToken,
    /// For each tool, the places that this call's calls of it may have.
    places: Mutex<HashMap<String, Arc<Semaphore>>>,
    writes: Mutex<WriteList>,
    made: AtomicU32,
}

impl<'a> Outer<'a> {
    pub(crate) fn new(call: &'a Call<'a>) -> Self {
        let cancel = call.request.cancel.child_token();
        Self {
            call,
            given_up: cancel.child_token(),
            cancel,
            places: Mutex::default(),
            writes: Mutex::default(),
            made: AtomicU32::new(0),
        }
    }

    /// How many calls it has made.
    pub(crate) fn calls_made(&self) -> u32 {
        self.made.load(Ordering::Relaxed)
    }

    /// Runs the tool. No call of its own outlasts this, so what it wrote is then known.
    pub(crate) async fn serve(
        &self,
        run: impl Future<Output = Run>,
        mut requests: mpsc::UnboundedReceiver<ToolRequest>,
    ) -> Run {
        let deadline = tokio::time::Instant::now() + self.call.tool.limits.timeout.0;
        let mut time_up = pin!(tokio::time::sleep_until(deadline));
        let mut run = pin!(run);
        let mut under_way = FuturesUnordered::new();
        let mut ended: Option<Run> = None;
        loop {
            if under_way.is_empty()
                && let Some(run) = ended
            {
                return run;
            }
            tokio::select! {
                biased;
                Some(()) = under_way.next() => {}
                Some(request) = requests.recv(), if ended.is_none() => {
                    under_way.push(self.answer(request));
                }
                run = &mut run, if ended.is_none() => {
                    match &run.result {
                        Err(_) if run.usage.is_cut_short => self.cancel.cancel(),
                        Err(_) => self.given_up.cancel(),
                        Ok(_) => {}
                    }
                    requests.close();
                    while let Ok(request) = requests.try_recv() {
                        under_way.push(self.answer(request));
                    }
                    ended = Some(run);
                }
                () = &mut time_up, if !self.cancel.is_cancelled() => self.cancel.cancel(),
            }
        }
    }

    /// It is boxed because the path of a call leads back here.
    fn answer(&self, request: ToolRequest) -> BoxFuture<'_, ()> {
        let host = self.call.host;
        let caller = self.call.request.caller;
        match request {
            ToolRequest::Call(inner) => Box::pin(self.make(inner)),
            ToolRequest::Ask(question, reply) => Box::pin(async move {
                let _ = reply.send(match question {
                    ToolQuestion::Available(grant) => {
                        Ok(describe::available(host, caller, &*grant).await)
                    }
                    ToolQuestion::Schemas(name) => describe::schemas(host, caller, &name).await,
                    ToolQuestion::Writes => Ok(self.describe_writes().await),
                });
            }),
        }
    }

    async fn make(&self, InnerCall { number, tool, arguments, grant, ends }: InnerCall) {
        let Call { host, request: outer, record, .. } = self.call;
        let mut arguments = Value::Object(arguments);
        let mut shown = String::new();
        let places = host.registry().get(&tool).map(|tool| {
            if tool.effects.writes {
                shown = redact::cut(&summarize(&arguments).to_string(), ARGUMENT_CHARS).into();
            }
            self.places_for(tool)
        });
        let _place = match &places {
            Some(places) => self.given_up.run_until_cancelled(places.acquire()).await,
            None => None,
        };
        if self.given_up.is_cancelled() {
            return;
        }
        let mut end =
            InnerEnd { number, result: Ok(String::new()), wrote: false, caveats: Vec::new() };
        // The arguments may hold anything that the outer call has read.
        if let Some(guard) = &self.call.guard
            && let Err(error) = guard.save_marks().await
        {
            let _ = ends.send(InnerEnd { result: Err(error), ..end });
            return;
        }
        let inner =
            Inner { grant, may_write: self.call.tool.effects.writes, trail: Trail::default() };
        let request = Request {
            cancel: self.cancel.clone(),
            expiries: outer.expiries.clone(),
            context: Some(TraceContext::under(&record.trace, number)),
            tracing: record.trail.call_span().map(|span| Tracing::Below(span.into())),
            whole: true,
            marks_of: outer.marks_of,
            ..Request::new(
                outer.caller,
                &tool,
                arguments.as_object_mut().map(take).unwrap_or_default(),
            )
        };
        self.made.fetch_add(1, Ordering::Relaxed);
        let response = host.call_under(request, Some(&inner)).await;
        lock(&self.writes).add(&tool, &response, &inner.trail, &shown);

        let Response { mut result, writes, marks, .. } = response;
        let approval = result.as_ref().err().and_then(|error| error.approval.as_deref());
        record.trail.carry(&marks);
        record.trail.add_inner(&tool, writes, approval, inner.trail.approval().is_some());
        end.wrote = writes != Writes::None;
        if let Ok(output) = &mut result {
            end.caveats = take(&mut output.caveats);
            end.caveats.extend(result::remark(output));
        }
        let _ = ends.send(InnerEnd { result: result.map(result::to_json), ..end });
    }

    /// A tool's queue refuses or times out calls that wait, so one script's calls wait here instead.
    fn places_for(&self, tool: &Tool) -> Arc<Semaphore> {
        let count = match tool.serialize {
            TurnTaking::Always => 1,
            _ => tool.limits.concurrency as usize,
        };
        let mut places = lock(&self.places);
        places.entry(tool.id.clone()).or_insert_with(|| Semaphore::new(count).into()).clone()
    }

    /// Says what its calls have written so far. A list that is too long is kept for `haft_read_result`.
    pub(crate) async fn describe_writes(&self) -> String {
        let room = MAX_LIST_CHARS.min(self.call.tool.limits.result as usize / 2);
        let whole = lock(&self.writes).describe(usize::MAX);
        if whole.chars().count() <= room {
            return whole;
        }
        let short = lock(&self.writes).shortened(room.saturating_sub(POINTER_CHARS));
        let kept: Result<String, ToolError> = fit::keep(self.call, &whole).await;
        match kept {
            Ok(id) => format!("{short} {}(id: {id}) has the whole list.", read_result::NAME),
            Err(_) => short,
        }
    }
}
