//! One request of a plugin's: its approval, its way to the server, and any questions on the way.

use std::{sync::Arc, time::Duration};

use haft_sandbox::{Destination, Effect, Held, Passage, links};
use haft_types::{ToolError, id, json, lock};
use serde_json::{Value, json};

use crate::{
    catalog::{Item, Kind},
    host::{Line, wit},
    parked::{Waiting, key_for},
    session::{Exchange, Report, Session, Step},
};

type Reporter<'a> = &'a mut (dyn FnMut(Report) + Send);

/// The key of the one question that an open request can have.
const QUESTION: &str = "question";

/// How much later than a server's own error the news of a refused connection may come.
const REFUSAL_DELAY: Duration = Duration::from_millis(25);

pub(crate) struct Request {
    pub item: Arc<Item>,
    method: &'static str,
    params: Value,
}

/// A request whose server waits for answers.
pub(crate) struct Pending {
    pub request: Request,
    /// Under which it is parked.
    id: String,
    /// Whether this round of the call has already been let to send it.
    is_cleared: bool,
}

impl Request {
    /// The host writes the method and the name, so a plugin can reach only its item.
    pub(crate) fn new(
        item: Arc<Item>,
        given: json::Object,
        is_completion: bool,
    ) -> Result<Self, ToolError> {
        let given = Value::Object(given);
        let key = &item.key;
        let completion = |reference: Value| {
            let others = given["context"]["arguments"].as_object().cloned().unwrap_or_default();
            let context = json!({ "arguments": others });
            let params =
                json!({ "ref": reference, "argument": given["argument"], "context": context });
            ("completion/complete", params)
        };
        let (method, params) = match (item.kind, is_completion) {
            (Kind::Tool, false) => ("tools/call", json!({ "name": key, "arguments": given })),
            (Kind::Tool, true) => return Err(ToolError::invalid("a tool has no completion.")),
            (Kind::Prompt, false) => ("prompts/get", json!({ "name": key, "arguments": given })),
            (Kind::Prompt, true) => completion(json!({ "type": "ref/prompt", "name": key })),
            (Kind::Resource, true) => completion(json!({ "type": "ref/resource", "uri": key })),
            (Kind::Resource, false) => {
                match given["uri"].as_str().filter(|uri| item.has_uri(uri)) {
                    Some(uri) => ("resources/read", json!({ "uri": uri })),
                    None => return Err(ToolError::invalid("that URI isn't this resource's.")),
                }
            }
        };
        Ok(Self { item, method, params })
    }

    pub(crate) async fn send(
        self,
        line: &Held<Line>,
        report: Reporter<'_>,
    ) -> Result<wit::Reply, ToolError> {
        let parking = &line.grant.server.parking;
        if let Some(conversation) = line.conversation.as_ref().filter(|it| !it.answers.is_empty())
            && let Some(id) = parking.find(&self.name_for(line), &conversation.answers)?
        {
            return Pending { request: self, id, is_cleared: false }.ask(line, Vec::new());
        }
        if self.clear(line).await? == Passage::Pretend {
            return Ok(pretended());
        }
        let exchange = self.begin(line, self.params.clone()).await?;
        self.follow(line, exchange, report).await
    }

    /// It differs for any other caller, item or arguments.
    fn name_for(&self, line: &Line) -> String {
        let mut params = self.params.clone();
        params.sort_all_objects();
        id::digest([json!([line.owner, self.method, params]).to_string().as_bytes()])
    }

    /// Shows it to an approver and to the flow guard, where the call has those.
    async fn clear(&self, line: &Held<Line>) -> Result<Passage, ToolError> {
        self.require_unchanged(line)?;
        let definition = &line.grant.server.definition;
        let name = &definition.name;
        let mut destination = Destination::default();
        if definition.sends_anywhere() {
            destination.unnamed.push(format!("any server, from the server `{name}`"));
            // What the server itself holds, such as its mounts, could go there too.
            mark(line);
        }
        let effect = || {
            let Item { kind, key, reads, .. } = &*self.item;
            let title = format!("Use the {} `{key}` of the server `{name}`", kind.noun());
            let mut shown = self.params.get("arguments").unwrap_or(&self.params).clone();
            shown.sort_all_objects();
            Effect::new(&title, &format!("{shown:#}")).writing(!reads)
        };
        let passage = line.permit().send(&destination, effect).await?;
        let gate = line.permit().gate();
        if passage != Passage::Pretend && gate.wants_links() {
            gate.note_mentions(links::servers_in(&self.params.to_string())).await?;
        }
        Ok(passage)
    }

    fn require_unchanged(&self, line: &Line) -> Result<(), ToolError> {
        match self.item.has_changed() {
            true => Err(ToolError::denied(line.grant.server.catalog.change(&self.item) + ".")),
            false => Ok(()),
        }
    }

    async fn begin(&self, line: &Held<Line>, mut params: Value) -> Result<Exchange, ToolError> {
        // Nothing is sent until the server is running, so a call that ends before then has written nothing.
        line.permit().put_off_write();
        let entered = line.grant.server.session_for(&line.owner).await.map_err(|failure| {
            if failure.quotes_server {
                mark(line);
            }
            failure.error
        })?;
        self.require_unchanged(line)?;
        mark(line);
        if !self.item.reads {
            line.permit().begin_write()?;
        }
        self.pass_trace_on(line, &mut params);
        Exchange::begin(entered, &line.owner, self.method, params).await
    }

    /// Makes the request's span an MCP client's, and the parent of whatever the server traces.
    fn pass_trace_on(&self, line: &Held<Line>, params: &mut Value) {
        let context = line.permit().with_span(|span| {
            let key = &self.item.key;
            span.set("mcp.method.name", self.method);
            let attribute = match self.method {
                "tools/call" => "gen_ai.tool.name",
                "prompts/get" => "gen_ai.prompt.name",
                _ => return span.rename(self.method.into()),
            };
            span.rename(format!("{} {key}", self.method));
            span.set(attribute, key.to_string());
        });
        for (key, value) in context.iter().flat_map(|context| context.fields()) {
            params["_meta"][key] = value.into();
        }
    }

    async fn follow(
        self,
        line: &Held<Line>,
        mut exchange: Exchange,
        report: Reporter<'_>,
    ) -> Result<wit::Reply, ToolError> {
        let mut refusals =
            Refusals { line, session: exchange.session().clone(), notes: Vec::new() };
        let step = exchange.next(report).await;
        let has_failed = match &step {
            Ok(Step::Result(result)) => result["isError"] == true,
            Ok(Step::Question(..)) => false,
            Ok(Step::Error(_)) | Err(_) => true,
        };
        if has_failed {
            line.permit().with_span(|span| span.fail("tool_error"));
        }
        if has_failed && line.grant.server.definition.is_contained() {
            tokio::time::sleep(REFUSAL_DELAY).await;
        }
        refusals.take();
        let mut notes = std::mem::take(&mut refusals.notes);
        let dropped = exchange.session().carry_changes().await;
        let is_undone = !dropped.is_empty() && !self.item.reads;
        notes.extend(dropped);
        let step = step.map_err(|error| {
            let message = format!("{} {}", error.message, notes.join(" "));
            error.reworded(message.trim_end())
        })?;
        let (questions, waiting) = match step {
            Step::Result(mut result) if result["resultType"] == "input_required" => {
                let questions = result["inputRequests"].as_object().cloned().unwrap_or_default();
                (questions, Waiting::Ended(result["requestState"].take()))
            }
            Step::Question(question, reply) => (
                [(QUESTION.into(), question)].into_iter().collect(),
                Waiting::Open(exchange.into(), reply),
            ),
            // The server reports a success that didn't reach the project.
            Step::Result(result) if is_undone => {
                let error = json!({ "code": 0, "message": result["content"].to_string() });
                return Ok(wit::Reply { outcome: wit::Outcome::Error(error.to_string()), notes });
            }
            Step::Result(result) => {
                return Ok(wit::Reply { outcome: wit::Outcome::Done(result.to_string()), notes });
            }
            Step::Error(error) => {
                return Ok(wit::Reply { outcome: wit::Outcome::Error(error.to_string()), notes });
            }
        };
        let id = line.grant.server.parking.park(&self.name_for(line), questions, waiting)?;
        Pending { request: self, id, is_cleared: true }.ask(line, notes)
    }
}

impl Pending {
    /// Gives the plugin the questions.
    fn ask(self, line: &Held<Line>, notes: Vec<String>) -> Result<wit::Reply, ToolError> {
        line.permit().put_off_write();
        mark(line);
        let questions = line.grant.server.parking.questions(&self.id)?;
        *lock(&line.pending) = Some(self);
        Ok(wit::Reply { outcome: wit::Outcome::Questions(questions.to_string()), notes })
    }

    pub(crate) async fn answer(
        self,
        line: &Held<Line>,
        mut given: json::Object,
        report: Reporter<'_>,
    ) -> Result<wit::Reply, ToolError> {
        let Self { request, id, is_cleared } = self;
        if !is_cleared && request.clear(line).await? == Passage::Pretend {
            return Ok(pretended());
        }
        let parked = line.grant.server.parking.take(&id)?;
        let answer = |own: &String| Some((own.clone(), given.remove(&key_for(&id, own))?));
        let mut answers: json::Object = parked.questions.keys().filter_map(answer).collect();
        let exchange = match parked.waiting {
            Waiting::Open(exchange, reply) => {
                // Without an answer, the server gets an error.
                answers.remove(QUESTION).map(|answer| reply.send(answer));
                *exchange
            }
            Waiting::Ended(_) if answers.len() < parked.questions.len() => {
                return Err(ToolError::denied(
                    "the server has a question that can't be passed on. Its plugin needs a \
                     `client` grant with that right, and a client that supports it.",
                ));
            }
            Waiting::Ended(state) => {
                let mut params = request.params.clone();
                params["inputResponses"] = answers.into();
                if !state.is_null() {
                    params["requestState"] = state;
                }
                request.begin(line, params).await?
            }
        };
        request.follow(line, exchange, report).await
    }
}

fn mark(line: &Held<Line>) {
    line.permit().gate().mark(line.permit().source_of(&*line.grant), "");
}

fn pretended() -> wit::Reply {
    wit::Reply { outcome: wit::Outcome::Done(r#"{"content":[]}"#.into()), notes: Vec::new() }
}

/// Puts the hosts that a server was refused into the call's trace, also if the call times out.
struct Refusals<'a> {
    line: &'a Held<Line>,
    session: Arc<Session>,
    notes: Vec<String>,
}

impl Refusals<'_> {
    fn take(&mut self) {
        for refusal in self.session.take_refusals() {
            refusal.record(self.line.permit(), &self.line.slot().name);
            self.notes.push(refusal.reason);
        }
    }
}

impl Drop for Refusals<'_> {
    fn drop(&mut self) {
        self.take();
    }
}
