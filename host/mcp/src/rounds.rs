//! A request that may take several rounds, as its plugin asks the client for input.
//!
//! Each round is a call of its own, in a fresh sandbox, with the answers so far. A 2025 client is
//! sent the questions while its request stays open. A stateless one gets them as its result, with
//! the earlier answers in a signed `requestState`, and asks again.

use std::{sync::Arc, time::Duration};

use haft_dispatch::{
    Conversation, Request, Response, Verb,
    tasks::{Begun, Order, Task},
};
use haft_types::{ToolError, id, json};
use rmcp::{
    ErrorData, RoleServer,
    model::{
        InputRequests, InputRequiredResult, InputResponses, ProtocolVersion, RequestStateCodec,
        SealOptions,
    },
    service::RequestContext,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::OnceCell;

use crate::{
    Server, approval,
    notices::{trace_context, tracing},
    questions::{abilities, ask, lacking, malformed_question, missing_abilities},
    tasks::Tasking,
};

const MAX_ROUNDS: u8 = 10;

/// How long a client has to answer.
pub(crate) const PATIENCE: Duration = Duration::from_secs(3600);

static CODEC: OnceCell<RequestStateCodec> = OnceCell::const_new();

pub(crate) struct Asking<'a> {
    pub verb: Verb,
    pub name: &'a str,
    pub arguments: json::Object,
    pub responses: Option<InputResponses>,
    pub state: Option<String>,
}

pub(crate) enum RoundEnd {
    Done(Box<Response>),
    Asks(InputRequiredResult),
    Task(Box<Task>),
}

#[derive(Default, Deserialize, Serialize)]
struct State {
    round: u8,
    answers: json::Object,
    /// The keys of the questions that are open.
    asked: Vec<String>,
    /// The approval that the open question is about, if it is Haft's own, and the trace of the call that asked.
    approval: Option<[String; 2]>,
}

pub(crate) fn is_stateless(context: &RequestContext<RoleServer>) -> bool {
    context
        .protocol_version()
        .is_some_and(|version| version.as_str() >= ProtocolVersion::V_2026_07_28.as_str())
}

impl Server {
    /// Its key is in the state, as the answers may come to another replica.
    async fn codec(&self) -> Result<&'static RequestStateCodec, ErrorData> {
        let fetch = async || {
            let key = self
                .dispatcher
                .store()
                .shared_key("request-state", &rand::random::<[u8; 32]>())
                .await;
            key.map(RequestStateCodec::new_unchecked).map_err(|error| {
                ErrorData::internal_error(ToolError::from(error).to_string(), None)
            })
        };
        CODEC.get_or_try_init(fetch).await
    }

    pub(crate) async fn converse(
        &self,
        asking: Asking<'_>,
        context: &RequestContext<RoleServer>,
    ) -> Result<RoundEnd, ErrorData> {
        let mut registry = self.dispatcher.registry();
        if registry.is_partial() {
            let waiting = self.dispatcher.wait_for(&self.caller, asking.verb, asking.name);
            Box::pin(context.ct.run_until_cancelled(waiting)).await;
            registry = self.dispatcher.registry();
        }
        let tasking = self.tasking(&registry, asking.verb, asking.name, context).await?;
        let may_ask = registry.may_ask(&self.caller, asking.verb, asking.name);
        drop(registry);
        let may_approve = self.dispatcher.asks_in_client(&self.caller)
            && context.client_capabilities().is_some_and(|able| able.elicitation.is_some());
        if may_approve || tasking != Tasking::Never || may_ask {
            return Box::pin(self.in_rounds(asking, tasking, context)).await;
        }
        let request = self.request(asking.verb, asking.name, asking.arguments, context);
        Ok(RoundEnd::Done(self.dispatch(request, context).await?.into()))
    }

    async fn in_rounds(
        &self,
        asking: Asking<'_>,
        tasking: Tasking,
        context: &RequestContext<RoleServer>,
    ) -> Result<RoundEnd, ErrorData> {
        let request = |arguments| self.request(asking.verb, asking.name, arguments, context);
        // A state is good for this caller's repeat of this very request.
        let bound = || {
            let mut arguments = Value::Object(asking.arguments.clone());
            arguments.sort_all_objects();
            let whole =
                serde_json::json!([self.caller.owner(), asking.verb as u8, asking.name, arguments]);
            id::digest([whole.to_string().as_bytes()])
        };
        let mut state = match &asking.state {
            Some(sealed) => {
                self.codec().await?.open_json_with(sealed, bound().as_bytes()).map_err(|_| {
                    ErrorData::invalid_params(
                        "`requestState` was changed, has expired, or is another request's. Make \
                         the request again without it.",
                        None,
                    )
                })?
            }
            None => State::default(),
        };
        let given = asking
            .responses
            .into_iter()
            .flatten()
            .filter(|(key, _)| asking.state.is_none() || state.asked.contains(key));
        state.answers.extend(given.collect::<Vec<_>>());

        let abilities = abilities(context);
        let conversation = |state: &State| Conversation {
            abilities: abilities.clone(),
            answers: state.answers.clone(),
        };
        let order = |state: &State| Order {
            caller: self.caller.clone(),
            tool: asking.name.into(),
            arguments: asking.arguments.clone(),
            conversation: conversation(state),
            context: trace_context(context),
            tracing: tracing(context),
        };
        let mut may_approve =
            abilities.contains(&"elicit") && self.dispatcher.asks_in_client(&self.caller);
        loop {
            if let Some([id, trace]) = state.approval.take() {
                let answer = state.answers.remove(approval::KEY);
                let Some(answer) = answer.as_ref().and_then(approval::read_answer) else {
                    return Ok(RoundEnd::Done(approval::unanswered(&id, trace).into()));
                };
                let ended = self.dispatcher.take_client_answer(&self.caller, &id, answer, &trace);
                if let Some(response) = ended.await {
                    return Ok(RoundEnd::Done(response.into()));
                }
            }
            may_approve &= state.round < MAX_ROUNDS;
            let mut response = if tasking == Tasking::Long {
                match Box::pin(self.call_long(order(&state), context)).await {
                    Begun::Answer(response) => *response,
                    Begun::Task(task) => return Ok(RoundEnd::Task(task)),
                }
            } else {
                let conversation = Some(Arc::new(conversation(&state)));
                let request = Request { conversation, ..request(asking.arguments.clone()) };
                self.dispatch(request, context).await?
            };
            let mut questions = response.asked.take();
            if may_approve && let Some(question) = self.approval_question(&response).await {
                state.answers.remove(approval::KEY);
                questions = Some(approval::form(&question));
                state.approval = Some([question.approval, response.trace.clone()]);
            }
            let Some(questions) = questions else {
                let waits = response.result.as_ref().is_err_and(|error| error.approval.is_some());
                if tasking == Tasking::Never || (tasking == Tasking::ForApproval && !waits) {
                    return Ok(RoundEnd::Done(response.into()));
                }
                let begun = self.dispatcher.continue_as_task(order(&state), response);
                return Ok(match Box::pin(begun).await {
                    Begun::Answer(response) => RoundEnd::Done(response),
                    Begun::Task(task) => RoundEnd::Task(task),
                });
            };
            let fail =
                |error| Ok(RoundEnd::Done(Box::new(Response { result: Err(error), ..response })));

            let lacking = lacking(&questions, &abilities);
            match lacking.first() {
                Some(_) if is_stateless(context) => return Err(missing_abilities(&lacking)),
                Some(capability) => {
                    return fail(ToolError::failed(format!(
                        "the tool needs a client that supports {capability}, and this one \
                         doesn't. Use another tool."
                    )));
                }
                None => {}
            }
            state.round += 1;
            state.asked = questions.keys().cloned().collect();
            let questions = match serde_json::from_value::<InputRequests>(questions.into()) {
                Ok(questions) if state.round <= MAX_ROUNDS => questions,
                Ok(_) => {
                    return fail(ToolError::failed(format!(
                        "the tool still had questions after {MAX_ROUNDS} rounds. Check that the \
                         answers fit its forms."
                    )));
                }
                Err(_) => return fail(malformed_question()),
            };
            if is_stateless(context) {
                let sealed = self.codec().await?.seal_json_with(
                    &state,
                    &SealOptions::new().associated_data(bound().as_bytes()).ttl(PATIENCE),
                );
                return Ok(RoundEnd::Asks(InputRequiredResult::new(Some(questions), sealed.ok())));
            }
            for (key, question) in questions {
                match ask(question, context).await {
                    Ok(answer) => state.answers.insert(key, answer),
                    // It still waits, and can be approved elsewhere.
                    Err(_) if state.approval.is_some() => None,
                    Err(error) => return fail(error),
                };
            }
        }
    }
}
