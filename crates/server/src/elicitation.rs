//! Putting a [`Question`] to the person at the client, on both generations of the protocol.

use std::time::Duration;

use rmcp::RoleServer;
use rmcp::model::{
    CallToolRequestParams, ElicitRequest, ElicitRequestParams, ElicitResult, ElicitationAction,
    ElicitationSchema, InputRequest, InputRequiredResult, ProtocolVersion,
};
use rmcp::service::RequestContext;
use serde::Deserialize;
use tieline_core::{Answer, Decision, Question};
use tokio_util::sync::CancellationToken;

type Context = RequestContext<RoleServer>;

const KEY: &str = "approval";
/// How long a call of the older revisions stays open for an answer.
const PATIENCE: Duration = Duration::from_secs(600);

pub(crate) fn is_offered(context: &Context) -> bool {
    let elicitation = context.client_capabilities().and_then(|it| it.elicitation);
    elicitation.is_some_and(|it| it.supports_form())
}

/// From 2026-07-28 the question is the call's result, and the client calls again with the answer.
pub(crate) fn client_retries(context: &Context) -> bool {
    let revision = context.protocol_version();
    revision.is_some_and(|it| it.as_str() >= ProtocolVersion::V_2026_07_28.as_str())
}

pub(crate) fn input_required(question: &Question) -> InputRequiredResult {
    let request = InputRequest::Elicitation(ElicitRequest::new(form(question)));
    InputRequiredResult::new(
        Some([(KEY.into(), request)].into()),
        Some(question.state.clone()),
    )
}

pub(crate) fn answer_in(request: &CallToolRequestParams) -> Option<Answer> {
    let state = request.request_state.clone()?;
    let reply = request
        .input_responses
        .as_ref()
        .and_then(|all| all.get(KEY));
    let reply = reply.and_then(|reply| ElicitResult::deserialize(reply).ok());
    Some(Answer::new(state, reply.and_then(decision)))
}

/// Asks within the call. A client that fails or does not answer has dismissed the question, and
/// so has one whose answer could no longer reach a server that is `stopping`.
pub(crate) async fn ask(
    question: &Question,
    context: &Context,
    stopping: &CancellationToken,
) -> Answer {
    let asked = context
        .peer
        .create_elicitation_with_timeout(form(question), Some(PATIENCE));
    let reply = context
        .ct
        .run_until_cancelled(stopping.run_until_cancelled(asked))
        .await
        .flatten()
        .and_then(Result::ok);
    Answer::new(question.state.clone(), reply.and_then(decision))
}

/// A form with no fields: accepting it is the approval.
fn form(question: &Question) -> ElicitRequestParams {
    ElicitRequestParams::FormElicitationParams {
        meta: None,
        message: question.text.clone(),
        requested_schema: ElicitationSchema::new(Default::default()),
    }
}

fn decision(reply: ElicitResult) -> Option<Decision> {
    match reply.action {
        ElicitationAction::Accept => Some(Decision::Approve),
        ElicitationAction::Decline => Some(Decision::Deny),
        _ => None,
    }
}
