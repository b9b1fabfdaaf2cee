//! Streamable HTTP, at `/mcp`.

use std::sync::Arc;

use axum::body::{Body, Bytes};
use axum::http::request::Parts;
use axum::http::{Method, Request, StatusCode};
use axum::response::Response;
use futures_util::StreamExt;
use http_body_util::{BodyExt, Full};
use rmcp::transport::streamable_http_server::session::SessionManager;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use tokio_util::sync::CancellationToken;

use super::sessions::{IDLE, Owners};
use super::{direct, only, refusal};
use crate::handler::{Handler, Transport, Visit};
use crate::{MAX_REQUEST_BYTES, Server};

const SESSION: &str = "mcp-session-id";
/// It is kept as long as its session. This leaves room for a client's icons.
const MAX_HANDSHAKE_BYTES: usize = 64 * 1024;

type Service = StreamableHttpService<Handler, LocalSessionManager>;

/// Fires when the client has stopped waiting for the reply to an HTTP request.
#[derive(Clone)]
pub(crate) struct HungUp(pub(crate) CancellationToken);

pub(super) struct Streamable {
    with_sessions: Service,
    without_sessions: Service,
    sessions: Arc<LocalSessionManager>,
    owners: Owners,
    stopping: CancellationToken,
}

impl Streamable {
    pub(super) fn new(server: &Arc<Server>) -> Self {
        let mut sessions = LocalSessionManager::default();
        sessions.session_config.keep_alive = Some(IDLE);
        sessions.session_config.sse_retry = None;
        let sessions = Arc::new(sessions);
        let service = |has_sessions| {
            // Host and Origin have been checked, as for every route.
            let config = StreamableHttpServerConfig::default()
                .disable_allowed_hosts()
                .disable_allowed_origins()
                .with_legacy_session_mode(has_sessions)
                .with_json_response(true)
                .with_sse_retry(None)
                .with_max_request_body_bytes(MAX_REQUEST_BYTES);
            let handler = Handler::new(server, Transport::Streamable);
            StreamableHttpService::new(move || Ok(handler.clone()), Arc::clone(&sessions), config)
        };
        Self {
            with_sessions: service(true),
            without_sessions: service(false),
            owners: Owners::default(),
            stopping: server.stopping.clone(),
            sessions,
        }
    }

    pub(super) async fn answer(&self, visit: Visit, request: Parts, body: Bytes) -> Response {
        match direct::answer(&visit, &request, &body).await {
            Some(reply) => reply,
            None => Box::pin(self.through_rmcp(visit, request, body)).await,
        }
    }

    async fn through_rmcp(&self, visit: Visit, mut request: Parts, body: Bytes) -> Response {
        let (caller, method, size) = (visit.caller.clone(), request.method.clone(), body.len());
        let has_sessions = visit.current.gateway.settings().sessions;
        let session = request
            .headers
            .contains_key(SESSION)
            .then(|| only(&request.headers, SESSION).unwrap_or("").to_owned());
        if has_sessions
            && session
                .as_ref()
                .is_some_and(|id| !self.owners.is_owner(id, &caller))
        {
            return refusal(
                StatusCode::NOT_FOUND,
                "There is no such session. Open a new one.",
            );
        }

        // Within a session rmcp lets a call run on when its connection drops, in case the client
        // resumes the stream. Streams here cannot be resumed, so the call is stopped.
        let hung_up = CancellationToken::new();
        request.extensions.insert(HungUp(hung_up.clone()));
        request.extensions.insert(visit);
        let waiting = hung_up.drop_guard();
        let service = if has_sessions {
            &self.with_sessions
        } else {
            &self.without_sessions
        };
        let reply = service
            .handle(Request::from_parts(request, Full::new(body)))
            .await;

        match (session, only(reply.headers(), SESSION)) {
            (Some(ended), _) if method == Method::DELETE && reply.status().is_success() => {
                self.owners.remove(&ended)
            }
            (None, Some(opened)) if size > MAX_HANDSHAKE_BYTES => {
                drop(self.sessions.close_session(&opened.into()).await);
                return refusal(
                    StatusCode::PAYLOAD_TOO_LARGE,
                    format!("A handshake may take {MAX_HANDSHAKE_BYTES} bytes."),
                );
            }
            (None, Some(opened)) => {
                for evicted in self.owners.add(opened, &caller) {
                    drop(self.sessions.close_session(&evicted.into()).await);
                }
            }
            _ => {}
        }
        reply.map(|body| match method {
            // Such a stream has no end of its own, and would hold up a drain.
            Method::GET => Body::from_stream(
                body.into_data_stream()
                    .take_until(self.stopping.clone().cancelled_owned()),
            ),
            _ => Body::new(body.map_err(move |error| {
                let _held_by_the_body = &waiting;
                error
            })),
        })
    }
}
