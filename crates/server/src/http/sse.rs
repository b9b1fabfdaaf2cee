//! The HTTP+SSE transport of revision 2024-11-05: replies on one stream, requests by POST.

use std::collections::HashMap;
use std::convert::Infallible;
use std::io;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use axum::body::Body;
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use rmcp::model::{ClientJsonRpcMessage, GetExtensions, ServerJsonRpcMessage};
use rmcp::{RoleServer, ServiceExt};
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};
use tokio_util::sync::{CancellationToken, DropGuard};
use url::Url;

use super::refusal;
use crate::Server;
use crate::handler::{Handler, Transport, Visit};

/// Keeps proxies from closing a quiet stream.
const KEEP_ALIVE: Duration = Duration::from_secs(15);
const MOST_PER_CALLER: usize = 100;

/// For each open stream, the name of its caller and the way in.
type Streams = HashMap<String, (String, mpsc::Sender<ClientJsonRpcMessage>)>;

#[derive(Clone)]
pub(super) struct Sse {
    server: Arc<Server>,
    streams: Arc<Mutex<Streams>>,
}

impl Sse {
    pub(super) fn new(server: &Arc<Server>) -> Self {
        Self {
            server: Arc::clone(server),
            streams: Arc::default(),
        }
    }

    pub(super) fn open(&self, visit: &Visit) -> Response {
        let own = self
            .streams()
            .values()
            .filter(|(owner, _)| owner == visit.caller.name())
            .count();
        if own >= MOST_PER_CALLER {
            return refusal(
                StatusCode::TOO_MANY_REQUESTS,
                format!("You have {own} streams open. Close one."),
            );
        }
        let id = uuid::Uuid::new_v4().simple().to_string();
        let ((way_in, requests), (replies, events)) = (mpsc::channel(16), mpsc::channel(16));
        self.streams()
            .insert(id.clone(), (visit.caller.name().to_owned(), way_in));
        let closed = CancellationToken::new();
        let session = Session {
            sse: self.clone(),
            id,
            events,
            _calls: closed.clone().drop_guard(),
        };
        let handler = Handler::new(&self.server, Transport::Sse);
        tokio::spawn(async {
            if let Ok(service) = handler
                .serve_with_ct(Channels { requests, replies }, closed)
                .await
            {
                drop(service.waiting().await);
            }
        });

        let base = Url::parse(&visit.current.gateway.settings().base_url());
        let prefix = base
            .as_ref()
            .map_or("", |it| it.path().trim_end_matches('/'));
        let endpoint = format!(
            "event: endpoint\ndata: {prefix}/sse/messages?session={}\n\n",
            session.id
        );
        let events = stream::unfold(session, async |mut session| {
            let event = timeout(KEEP_ALIVE, session.events.recv()).await;
            Some((event.unwrap_or(Some(":\n\n".into()))?, session))
        });
        let server = Arc::clone(&self.server);
        let drained = async move {
            server.calls.wait().await;
            // The last reply is still on its way through rmcp.
            sleep(Duration::from_millis(100)).await;
        };
        let events = stream::iter([endpoint]).chain(events).take_until(drained);
        let headers = [
            ("content-type", "text/event-stream"),
            ("cache-control", "no-store"),
            ("x-accel-buffering", "no"),
        ];
        (headers, Body::from_stream(events.map(Ok::<_, Infallible>))).into_response()
    }

    pub(super) async fn deliver(&self, visit: Visit, request: &Parts, body: &[u8]) -> Response {
        let gone = || {
            refusal(
                StatusCode::NOT_FOUND,
                "There is no such session. Open a new one at /sse.",
            )
        };
        let id = request
            .uri
            .query()
            .and_then(|it| it.strip_prefix("session="))
            .unwrap_or("");
        let stream = self.streams().get(id).cloned();
        let Some((_, way_in)) = stream.filter(|(owner, _)| owner == visit.caller.name()) else {
            return gone();
        };
        let Ok(mut message) = serde_json::from_slice(body) else {
            return refusal(StatusCode::BAD_REQUEST, "This is not one MCP message.");
        };
        if let ClientJsonRpcMessage::Request(it) = &mut message {
            it.request.extensions_mut().insert(visit);
        }
        way_in
            .send(message)
            .await
            .map_or_else(|_| gone(), |()| StatusCode::ACCEPTED.into_response())
    }

    fn streams(&self) -> MutexGuard<'_, Streams> {
        self.streams.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Lives as long as the client reads its stream.
struct Session {
    sse: Sse,
    id: String,
    events: mpsc::Receiver<String>,
    _calls: DropGuard,
}

impl Drop for Session {
    fn drop(&mut self) {
        self.sse.streams().remove(&self.id);
    }
}

struct Channels {
    requests: mpsc::Receiver<ClientJsonRpcMessage>,
    replies: mpsc::Sender<String>,
}

impl rmcp::transport::Transport<RoleServer> for Channels {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        let replies = self.replies.clone();
        async move {
            let event = format!(
                "event: message\ndata: {}\n\n",
                serde_json::to_string(&message)?
            );
            replies
                .send(event)
                .await
                .map_err(|_| io::ErrorKind::BrokenPipe.into())
        }
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        self.requests.recv().await
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}
