//! MCP's requests, as calls on the gateway.

use std::borrow::Cow;
use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;

use axum::http::request::Parts;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, CompleteRequestParams, CompleteResult,
    CompletionInfo, ContentBlock, GetPromptRequestParams, GetPromptResponse, GetPromptResult,
    Implementation, ListPromptsResult, ListResourceTemplatesResult, ListResourcesResult,
    ListToolsResult, PaginatedRequestParams, ProgressNotificationParam, PromptMessage,
    ProtocolVersion, ReadResourceRequestParams, ReadResourceResponse, ReadResourceResult,
    ResourceContents, Role, ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use tieline_core::{Answer, Caller, Decision, ErrorKind, Gateway, Origin, Reply, ToolError};

use crate::http::HungUp;
use crate::server::Current;
use crate::{Server, elicitation, listing};

type Context = RequestContext<RoleServer>;
type Page = Option<PaginatedRequestParams>;

const REVISIONS: &[ProtocolVersion] = &[
    ProtocolVersion::V_2024_11_05,
    ProtocolVersion::V_2025_06_18,
    ProtocolVersion::V_2025_11_25,
    ProtocolVersion::V_2026_07_28,
];

/// Who sent a request, and the configuration under which they were let in.
#[derive(Clone)]
pub(crate) struct Visit {
    pub(crate) current: Arc<Current>,
    pub(crate) caller: Caller,
}

impl Visit {
    fn gateway(&self) -> &Gateway {
        &self.current.gateway
    }

    fn origin(&self, context: &Context) -> Origin {
        let traceparent = context.meta.get("traceparent").and_then(|it| it.as_str());
        Origin::new(self.caller.clone(), context.ct.clone())
            .with_traceparent(traceparent.map(String::from))
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Transport {
    Stdio,
    Streamable,
    Sse,
}

#[derive(Clone)]
pub(crate) struct Handler {
    server: Arc<Server>,
    transport: Transport,
}

impl Handler {
    pub(crate) fn new(server: &Arc<Server>, transport: Transport) -> Self {
        Self {
            server: Arc::clone(server),
            transport,
        }
    }

    /// Taken from each request and never from its session, so a token that is revoked stops at once.
    fn visit(&self, context: &Context) -> Result<Visit, ErrorData> {
        let visit = match self.transport {
            Transport::Stdio => Some(Visit {
                current: self.server.current(),
                caller: Caller::local(),
            }),
            Transport::Streamable => context
                .extensions
                .get::<Parts>()
                .and_then(|it| it.extensions.get())
                .cloned(),
            Transport::Sse => context.extensions.get().cloned(),
        };
        visit.ok_or_else(|| protocol_error(ToolError::internal("a request has no caller")))
    }

    /// Runs a tool, and meanwhile passes on its progress and watches for a client that hangs up.
    async fn run_tool(
        visit: &Visit,
        request: &CallToolRequestParams,
        answer: Option<Answer>,
        context: &Context,
    ) -> Result<Reply, ToolError> {
        let mut origin = (visit.origin(context))
            .can_ask(elicitation::is_offered(context))
            .with_answer(answer);
        let token = context.meta.get_progress_token();
        let progress = token.map(|token| (token, origin.watch_progress()));
        let report = async {
            let (token, mut progress) = progress?;
            loop {
                progress.changed().await.ok()?;
                let now = progress.borrow_and_update().clone();
                let report = ProgressNotificationParam::new(token.clone(), now.done as f64);
                let sent = context
                    .peer
                    .notify_progress(report.with_message(now.message));
                sent.await.ok()?;
            }
        };
        let hang_up = async {
            let request = context.extensions.get::<Parts>()?;
            request.extensions.get::<HungUp>()?.0.cancelled().await;
            context.ct.cancel();
            None
        };
        let arguments = request.arguments.clone().unwrap_or_default();
        let call = pin!(visit.gateway().call_tool(origin, &request.name, arguments));
        tokio::select! {
            biased;
            result = call => result,
            Some::<Infallible>(never) = report => match never {},
            Some::<Infallible>(never) = hang_up => match never {},
        }
    }
}

/// For requests that have no way to report a failure but a JSON-RPC error.
fn protocol_error(error: ToolError) -> ErrorData {
    match error.kind() {
        ErrorKind::Unknown | ErrorKind::Invalid => {
            ErrorData::invalid_params(error.to_string(), None)
        }
        _ => ErrorData::internal_error(error.to_string(), None),
    }
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        let capabilities = ServerCapabilities::builder()
            .enable_completions()
            .enable_prompts()
            .enable_resources()
            .enable_tools();
        ServerConfig::new(capabilities.build())
            .with_server_info(Implementation::new("tieline", env!("CARGO_PKG_VERSION")))
    }

    fn supported_protocol_versions(&self) -> Cow<'static, [ProtocolVersion]> {
        Cow::Borrowed(match self.transport {
            Transport::Sse => &REVISIONS[..3],
            Transport::Stdio | Transport::Streamable => &REVISIONS[1..],
        })
    }

    async fn list_tools(&self, _: Page, context: Context) -> Result<ListToolsResult, ErrorData> {
        let visit = self.visit(&context)?;
        let tools = listing::list_tools(visit.gateway(), &visit.caller);
        Ok(ListToolsResult::with_all_items(tools))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: Context,
    ) -> Result<CallToolResponse, ErrorData> {
        let (visit, _running) = (self.visit(&context)?, self.server.calls.token());
        let mut result =
            Self::run_tool(&visit, &request, elicitation::answer_in(&request), &context).await;
        if let Some(error) = result
            .as_ref()
            .err()
            .filter(|it| it.kind() == ErrorKind::Unknown)
        {
            return Err(ErrorData::invalid_params(error.to_string(), None));
        }
        if let Some(question) = result.as_ref().err().and_then(ToolError::question) {
            if elicitation::client_retries(&context) {
                return Ok(elicitation::input_required(question).into());
            }
            let mut answer = elicitation::ask(question, &context, &self.server.stopping).await;
            // A reload meanwhile may have taken away what allowed this, or the caller's token.
            let was_reloaded = !Arc::ptr_eq(&visit.current, &self.server.current());
            answer
                .decision
                .take_if(|it| was_reloaded && *it == Decision::Approve);
            result = Self::run_tool(&visit, &request, Some(answer), &context).await;
        }
        let result = match result {
            Ok(reply) => {
                let value = reply.value();
                let mut result = CallToolResult::success(vec![ContentBlock::text(reply.text)]);
                result.structured_content = Some(value);
                result
            }
            Err(error) => CallToolResult::error(vec![ContentBlock::text(error.message())]),
        };
        Ok(result.into())
    }

    async fn list_prompts(
        &self,
        _: Page,
        context: Context,
    ) -> Result<ListPromptsResult, ErrorData> {
        let visit = self.visit(&context)?;
        let prompts = visit
            .gateway()
            .prompts(&visit.caller)
            .map(listing::prompt)
            .collect();
        Ok(ListPromptsResult::with_all_items(prompts))
    }

    async fn get_prompt(
        &self,
        request: GetPromptRequestParams,
        context: Context,
    ) -> Result<GetPromptResponse, ErrorData> {
        let visit = self.visit(&context)?;
        let arguments = request.arguments.unwrap_or_default();
        let text = visit
            .gateway()
            .get_prompt(visit.origin(&context), &request.name, arguments);
        let message = PromptMessage::new_text(Role::User, text.await.map_err(protocol_error)?);
        Ok(GetPromptResult::new(vec![message]).into())
    }

    async fn list_resources(
        &self,
        page: Page,
        context: Context,
    ) -> Result<ListResourcesResult, ErrorData> {
        let visit = self.visit(&context)?;
        let cursor = page.and_then(|page| page.cursor);
        let page = visit
            .gateway()
            .list_resources(visit.origin(&context), cursor.as_deref());
        let page = page.await.map_err(protocol_error)?;
        let resources = page.resources.into_iter().map(listing::resource);
        let mut result = ListResourcesResult::with_all_items(resources.collect());
        result.next_cursor = page.next_cursor;
        Ok(result)
    }

    async fn list_resource_templates(
        &self,
        _: Page,
        context: Context,
    ) -> Result<ListResourceTemplatesResult, ErrorData> {
        let visit = self.visit(&context)?;
        let templates = visit.gateway().resource_templates(&visit.caller);
        let templates = templates.into_iter().map(listing::template);
        Ok(ListResourceTemplatesResult::with_all_items(
            templates.collect(),
        ))
    }

    async fn read_resource(
        &self,
        request: ReadResourceRequestParams,
        context: Context,
    ) -> Result<ReadResourceResponse, ErrorData> {
        let visit = self.visit(&context)?;
        match visit
            .gateway()
            .read_resource(visit.origin(&context), &request.uri)
            .await
        {
            Ok((text, mime_type)) => {
                let contents = ResourceContents::text(text, request.uri).with_mime_type(mime_type);
                Ok(ReadResourceResult::new(vec![contents]).into())
            }
            Err(error) if matches!(error.kind(), ErrorKind::Unknown | ErrorKind::NotFound) => {
                let data = serde_json::json!({"uri": request.uri});
                Err(ErrorData::resource_not_found(error.to_string(), Some(data)))
            }
            Err(error) => Err(protocol_error(error)),
        }
    }

    async fn complete(
        &self,
        request: CompleteRequestParams,
        context: Context,
    ) -> Result<CompleteResult, ErrorData> {
        let visit = self.visit(&context)?;
        let (gateway, argument) = (visit.gateway(), &request.argument);
        let values = match request.r#ref.as_prompt_name() {
            Some(prompt) => {
                gateway.complete_prompt(&visit.caller, prompt, &argument.name, &argument.value)
            }
            None => {
                let template = request.r#ref.as_resource_uri().unwrap_or_default();
                (gateway.complete_resource(visit.origin(&context), template, &argument.value)).await
            }
        };
        let completion = CompletionInfo::new(values.map_err(protocol_error)?)
            .map_err(|problem| ErrorData::internal_error(problem, None))?;
        Ok(CompleteResult::new(completion))
    }
}
