//! The MCP methods.

#![expect(deprecated, reason = "clients of the 2025 lifecycle have logging and subscriptions")]

use std::sync::Arc;

use haft_dispatch::{Dispatcher, Kind, Verb};
use haft_types::{Caller, Code, ToolError, json};
use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::{
        CacheScope, CallToolRequestParams, CallToolResponse, CancelTaskParams,
        CompleteRequestParams, CompleteResult, CustomRequest, CustomResult, ErrorCode,
        GetPromptRequestParams, GetPromptResponse, GetTaskParams, GetTaskResult, Implementation,
        ListPromptsResult, ListResourceTemplatesResult, ListResourcesResult, ListToolsResult,
        PaginatedRequestParams, ReadResourceRequestParams, ReadResourceResponse,
        ServerCapabilities, ServerConfig, SetLevelRequestParams, SubscribeRequestParams,
        SubscriptionFilter, Tool, UnsubscribeRequestParams, UpdateTaskParams,
    },
    service::{NotificationContext, RequestContext, SubscriptionContext},
};
use serde::de::DeserializeOwned;

use crate::{
    backlog::Backlog,
    convert::{self, same},
    rounds::{Asking, RoundEnd},
    session::Session,
    tasks,
};

type Context = RequestContext<RoleServer>;
type Page = Option<PaginatedRequestParams>;

pub struct Server {
    pub(crate) dispatcher: Arc<Dispatcher>,
    pub(crate) caller: Arc<Caller>,
    pub(crate) session: Session,
    pub(crate) backlog: Arc<Backlog>,
}

impl Server {
    pub fn new(dispatcher: Arc<Dispatcher>, caller: Arc<Caller>) -> Self {
        Self::with_backlog(dispatcher, caller, Arc::default())
    }

    /// A server whose unread answers are counted together with those of others.
    pub(crate) fn with_backlog(
        dispatcher: Arc<Dispatcher>,
        caller: Arc<Caller>,
        backlog: Arc<Backlog>,
    ) -> Self {
        Self { dispatcher, caller, session: Session::default(), backlog }
    }

    async fn offered<T: DeserializeOwned>(
        &self,
        context: &Context,
        wanted: fn(&Kind) -> bool,
    ) -> Vec<T> {
        Box::pin(context.ct.run_until_cancelled(self.dispatcher.wait_to_list())).await;
        let registry = self.dispatcher.registry();
        registry
            .offered_to(&self.caller)
            .filter(|tool| wanted(&tool.kind))
            .map(convert::listed)
            .filter_map(same)
            .collect()
    }
}

impl ServerHandler for Server {
    /// The same whatever is loaded, since a reload may bring any of them.
    fn get_info(&self) -> ServerConfig {
        let capabilities = ServerCapabilities::builder()
            .enable_logging()
            .enable_completions()
            .enable_prompts()
            .enable_prompts_list_changed()
            .enable_resources()
            .enable_resources_list_changed()
            .enable_resources_subscribe()
            .enable_tasks()
            .enable_tools()
            .enable_tool_list_changed();
        ServerConfig::new(capabilities.build())
            .with_server_info(Implementation::new("haft", env!("CARGO_PKG_VERSION")))
    }

    /// Always in one page, as are the other lists: some clients never ask for a second.
    async fn list_tools(&self, _: Page, context: Context) -> Result<ListToolsResult, ErrorData> {
        Box::pin(context.ct.run_until_cancelled(self.dispatcher.wait_to_list())).await;
        // The list can be as large as a call's answer.
        context.ct.run_until_cancelled(self.backlog.caught_up(&self.caller)).await;
        let registry = self.dispatcher.registry();
        let tools = self.dispatcher.tools_for(&registry, &self.caller).await;
        let tools = tools.into_iter().map(convert::tool).collect();
        Ok(ListToolsResult::with_all_items(tools).with_cache_scope(CacheScope::Private))
    }

    fn get_tool(&self, name: &str) -> Option<Tool> {
        let registry = self.dispatcher.registry();
        let tool = registry.tools_for(&self.caller).find(|tool| tool.name == name)?;
        // rmcp asks at each stateless call, only to find the arguments that are repeated in headers.
        tool.repeats_arguments_in_headers().then(|| convert::tool(tool))
    }

    async fn call_tool(
        &self,
        params: CallToolRequestParams,
        context: Context,
    ) -> Result<CallToolResponse, ErrorData> {
        let arguments = params.arguments.unwrap_or_default();
        let asking = Asking {
            verb: Verb::Call,
            name: &params.name,
            arguments,
            responses: params.input_responses,
            state: params.request_state,
        };
        Ok(match Box::pin(self.converse(asking, &context)).await? {
            RoundEnd::Done(response) => convert::result(*response).into(),
            RoundEnd::Asks(questions) => questions.into(),
            RoundEnd::Task(task) => tasks::created(&task).into(),
        })
    }

    async fn get_task(
        &self,
        params: GetTaskParams,
        context: Context,
    ) -> Result<GetTaskResult, ErrorData> {
        Box::pin(self.show_task(&params.task_id, &context)).await
    }

    async fn update_task(&self, params: UpdateTaskParams, _: Context) -> Result<(), ErrorData> {
        Box::pin(self.answer_task(&params.task_id, params.input_responses)).await
    }

    async fn cancel_task(&self, params: CancelTaskParams, _: Context) -> Result<(), ErrorData> {
        let cancelled = self.dispatcher.cancel_task(&self.caller, &params.task_id);
        Box::pin(cancelled).await.map_err(tasks::protocol_error)
    }

    async fn list_resources(
        &self,
        _: Page,
        context: Context,
    ) -> Result<ListResourcesResult, ErrorData> {
        let all = self
            .offered(
                &context,
                |kind| matches!(kind, Kind::Resource { uri, .. } if !uri.is_template()),
            )
            .await;
        Ok(ListResourcesResult::with_all_items(all).with_cache_scope(CacheScope::Private))
    }

    async fn list_resource_templates(
        &self,
        _: Page,
        context: Context,
    ) -> Result<ListResourceTemplatesResult, ErrorData> {
        let all = self
            .offered(
                &context,
                |kind| matches!(kind, Kind::Resource { uri, .. } if uri.is_template()),
            )
            .await;
        Ok(ListResourceTemplatesResult::with_all_items(all).with_cache_scope(CacheScope::Private))
    }

    async fn read_resource(
        &self,
        params: ReadResourceRequestParams,
        context: Context,
    ) -> Result<ReadResourceResponse, ErrorData> {
        let asking = Asking {
            verb: Verb::Read,
            name: &params.uri,
            arguments: json::Object::new(),
            responses: params.input_responses,
            state: params.request_state,
        };
        Ok(match Box::pin(self.converse(asking, &context)).await? {
            RoundEnd::Done(response) => convert::resource(*response, &params.uri)?.into(),
            RoundEnd::Task(_) => return Err(tasks::protocol_error(ToolError::own_fault())),
            RoundEnd::Asks(questions) => questions.into(),
        })
    }

    async fn list_prompts(
        &self,
        _: Page,
        context: Context,
    ) -> Result<ListPromptsResult, ErrorData> {
        Ok(ListPromptsResult::with_all_items(
            self.offered(&context, |kind| matches!(kind, Kind::Prompt)).await,
        )
        .with_cache_scope(CacheScope::Private))
    }

    async fn get_prompt(
        &self,
        params: GetPromptRequestParams,
        context: Context,
    ) -> Result<GetPromptResponse, ErrorData> {
        let arguments = params.arguments.unwrap_or_default();
        let asking = Asking {
            verb: Verb::Prompt,
            name: &params.name,
            arguments,
            responses: params.input_responses,
            state: params.request_state,
        };
        Ok(match Box::pin(self.converse(asking, &context)).await? {
            RoundEnd::Done(response) => convert::prompt(*response)?.into(),
            RoundEnd::Task(_) => return Err(tasks::protocol_error(ToolError::own_fault())),
            RoundEnd::Asks(questions) => questions.into(),
        })
    }

    async fn complete(
        &self,
        params: CompleteRequestParams,
        context: Context,
    ) -> Result<CompleteResult, ErrorData> {
        let asked = serde_json::to_value(params).unwrap_or_default();
        let (verb, name) = match asked["ref"]["name"].as_str() {
            Some(name) => (Verb::CompletePrompt, name),
            None => (Verb::CompleteTemplate, asked["ref"]["uri"].as_str().unwrap_or_default()),
        };
        let others = asked["context"]["arguments"].as_object().cloned().unwrap_or_default().into();
        let arguments = [
            ("argument", asked["argument"]["name"].clone()),
            ("typed", asked["argument"]["value"].clone()),
            ("others", others),
        ];
        let arguments = arguments.into_iter().map(|(key, value)| (key.into(), value)).collect();
        let request = self.request(verb, name, arguments, &context);
        match Box::pin(self.dispatch(request, &context)).await? {
            // Nobody can answer a question while they type.
            response
                if response
                    .result
                    .as_ref()
                    .is_err_and(|error| error.code == Code::InputRequired) =>
            {
                Ok(CompleteResult::default())
            }
            response => convert::completion(response),
        }
    }

    async fn set_level(&self, params: SetLevelRequestParams, _: Context) -> Result<(), ErrorData> {
        self.session.set_level(same(params.level));
        Ok(())
    }

    async fn subscribe(&self, params: SubscribeRequestParams, _: Context) -> Result<(), ErrorData> {
        self.session.subscribe(params.uri)
    }

    async fn unsubscribe(
        &self,
        params: UnsubscribeRequestParams,
        _: Context,
    ) -> Result<(), ErrorData> {
        self.session.unsubscribe(&params.uri);
        Ok(())
    }

    async fn on_initialized(&self, context: NotificationContext<RoleServer>) {
        self.tell_of_changes(context.peer);
    }

    fn accepted_subscription_filter(
        &self,
        requested: &SubscriptionFilter,
    ) -> Option<SubscriptionFilter> {
        Some(requested.clone())
    }

    async fn listen(&self, context: SubscriptionContext) -> Result<(), ErrorData> {
        Box::pin(self.stream_changes(context)).await;
        Ok(())
    }

    /// rmcp brings a known method here too, when its parameters don't parse.
    async fn on_custom_request(
        &self,
        request: CustomRequest,
        _: Context,
    ) -> Result<CustomResult, ErrorData> {
        let takes = match request.method.as_str() {
            "tools/call" | "prompts/get" => "`name`, a string, and `arguments`, an object",
            "resources/read" => "`uri`, a string",
            "tasks/get" | "tasks/cancel" => "`taskId`, a string",
            "tasks/update" => "`taskId`, a string, and `inputResponses`, an object",
            "completion/complete" => "`ref` and `argument`",
            method => {
                let message =
                    format!("Haft has no method `{}`.", haft_types::text::clip(method, 80));
                return Err(ErrorData::new(ErrorCode::METHOD_NOT_FOUND, message, None));
            }
        };
        Err(ErrorData::invalid_params(format!("{} takes {takes}.", request.method), None))
    }
}
