//! A request that may take several rounds, as its plugin asks the client for input.
//!
//! Each round is a call of its own, in a fresh sandbox, with the answers so far. A 2025 client is
//! sent the questions while its request stays open. A stateless one gets them as its result, with
//! the earlier answers in a signed `requestState`, and asks again.

use std::{sync::Arc, time::Duration};

use haft_dispatch::{Conversation, Request, Response, Verb};
use haft_types::{Code, ToolError, id, json};
use rmcp::{
    ErrorData, RoleServer,
    model::{
        InputRequest, InputRequests, InputRequiredResult, InputResponses, ProtocolVersion,
        RequestStateCodec, SealOptions, ServerRequest,
    },
    service::RequestContext,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::OnceCell;

use crate::{Server, approval};

const MAX_ROUNDS: u8 = 10;

/// How long a client has to answer.
const PATIENCE: Duration = Duration::from_secs(3600);

/// Each right, MCP's capability for it, and its method.
const ABILITIES: [[&str; 3]; 3] = [
    ["elicit", "elicitation", "elicitation/create"],
    ["sample", "sampling", "sampling/createMessage"],
    ["roots", "roots", "roots/list"],
];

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
        let may_approve = self.dispatcher.asks_in_client(&self.caller)
            && context.client_capabilities().is_some_and(|able| able.elicitation.is_some());
        if may_approve || self.dispatcher.may_ask(&self.caller, asking.verb, asking.name) {
            return Box::pin(self.in_rounds(asking, context)).await;
        }
        let request = self.request(asking.verb, asking.name, asking.arguments, context);
        Ok(RoundEnd::Done(self.dispatch(request, context).await?.into()))
    }

    async fn in_rounds(
        &self,
        asking: Asking<'_>,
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

        let declared = serde_json::to_value(context.client_capabilities()).unwrap_or_default();
        // A client that names only `url` takes no forms.
        let is_able = |capability: &str| {
            declared[capability]
                .as_object()
                .is_some_and(|modes| !modes.contains_key("url") || modes.contains_key("form"))
        };
        let abilities: Vec<_> = ABILITIES
            .iter()
            .filter(|[_, capability, _]| is_able(capability))
            .map(|[right, ..]| *right)
            .collect();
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
            let conversation = Some(Arc::new(Conversation {
                abilities: abilities.clone(),
                answers: state.answers.clone(),
            }));
            let mut response = self
                .dispatch(Request { conversation, ..request(asking.arguments.clone()) }, context)
                .await?;
            let mut questions = response.asked.take();
            if may_approve && let Some(question) = self.approval_question(&response).await {
                state.answers.remove(approval::KEY);
                questions = Some(approval::form(&question));
                state.approval = Some([question.approval, response.trace.clone()]);
            }
            let Some(questions) = questions else { return Ok(RoundEnd::Done(response.into())) };
            let fail =
                |error| Ok(RoundEnd::Done(Box::new(Response { result: Err(error), ..response })));

            let is_needed =
                |method: &str| questions.values().any(|question| question["method"] == method);
            let lacking: json::Object = ABILITIES
                .iter()
                .filter(|[_, capability, method]| is_needed(method) && !is_able(capability))
                .map(|[_, capability, _]| (capability.to_string(), serde_json::json!({})))
                .collect();
            match lacking.keys().next() {
                Some(_) if is_stateless(context) => {
                    return Err(ErrorData::missing_required_client_capability(
                        serde_json::from_value(lacking.into()).unwrap_or_default(),
                    ));
                }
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
                Err(_) => {
                    return fail(ToolError::failed(
                        "the tool's question is not as MCP defines it; a form has only flat \
                         fields. This is a fault in its plugin.",
                    ));
                }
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

async fn ask(
    question: InputRequest,
    context: &RequestContext<RoleServer>,
) -> Result<Value, ToolError> {
    let request = match question {
        InputRequest::CreateMessage(request) => ServerRequest::CreateMessageRequest(request),
        InputRequest::Elicitation(request) => ServerRequest::ElicitRequest(request),
        InputRequest::ListRoots(request) => ServerRequest::ListRootsRequest(request),
        _ => {
            return Err(ToolError::failed(
                "the tool's question is of a kind that this client can't be asked.",
            ));
        }
    };
    match context
        .ct
        .run_until_cancelled(tokio::time::timeout(PATIENCE, context.peer.send_request(request)))
        .await
    {
        Some(Ok(Ok(answer))) => Ok(serde_json::to_value(answer).unwrap_or_default()),
        Some(Ok(Err(error))) => Err(ToolError::failed(format!(
            "the client didn't answer the tool's question ({}).",
            haft_types::text::clip(&error.to_string(), 300)
        ))),
        Some(Err(_)) => Err(ToolError::new(
            Code::Timeout,
            "the tool's question wasn't answered within an hour. Call again.",
        )),
        None => Err(ToolError::new(
            Code::Cancelled,
            "the call was cancelled while its question was open.",
        )),
    }
}
