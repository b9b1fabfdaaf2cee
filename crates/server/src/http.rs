use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, ensure};
use axum::Router;
use axum::body::Body;
use axum::extract::{Request, State};
use axum::response::Response;
use axum::routing::any;
use axum::serve::ListenerExt;
use http_body_util::BodyExt;
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use tieline_core::Gateway;
use tokio::net::TcpListener;
use tokio_util::sync::CancellationToken;

use crate::MAX_REQUEST_BYTES;
use crate::handler::Handler;

/// How long a session of the revisions before 2026-07-28 may be idle. Many clients do not open a
/// new one by themselves, so it outlasts a lunch break.
const SESSION_IDLE: Duration = Duration::from_secs(8 * 3600);

type Mcp = StreamableHttpService<Handler, LocalSessionManager>;

/// Fires when the client has stopped waiting for the reply to an HTTP request.
#[derive(Clone)]
pub(crate) struct HungUp(pub(crate) CancellationToken);

/// Streamable HTTP at `/mcp`.
pub struct HttpServer {
    listener: TcpListener,
    address: SocketAddr,
    router: Router,
}

impl HttpServer {
    pub async fn bind(gateway: Arc<Gateway>, address: SocketAddr) -> anyhow::Result<Self> {
        ensure!(
            address.ip().is_loopback(),
            "{address} is not a loopback address. With no authentication, anyone who can reach \
             it could use every tool. Listen on 127.0.0.1:{}.",
            address.port()
        );
        let listener = (TcpListener::bind(address).await)
            .with_context(|| format!("cannot listen on {address}"))?;
        let mcp = Arc::new(mcp_service(gateway, address));
        Ok(Self {
            address: listener.local_addr()?,
            listener,
            router: Router::new().route("/mcp", any(answer)).with_state(mcp),
        })
    }

    /// The address that clients connect to.
    pub fn url(&self) -> String {
        format!("http://{}/mcp", self.address)
    }

    pub async fn serve(self) -> anyhow::Result<()> {
        // With Nagle's algorithm, each streamed reply waits 40 ms for an acknowledgement.
        let listener = self
            .listener
            .tap_io(|stream| drop(stream.set_nodelay(true)));
        Ok(axum::serve(listener, self.router).await?)
    }
}

fn mcp_service(gateway: Arc<Gateway>, address: SocketAddr) -> Mcp {
    let settings = gateway.settings();
    let mut config = StreamableHttpServerConfig::default()
        .with_json_response(true)
        .with_sse_retry(None)
        .with_max_request_body_bytes(MAX_REQUEST_BYTES)
        .with_allowed_origins(settings.allowed_origins.clone())
        .enforce_origin_validation();
    config.allowed_hosts.push(address.ip().to_string());
    config.allowed_hosts.extend(settings.allowed_hosts.clone());

    let mut sessions = LocalSessionManager::default();
    sessions.session_config.keep_alive = Some(SESSION_IDLE);
    sessions.session_config.sse_retry = None;

    let handler = Handler::new(gateway);
    StreamableHttpService::new(move || Ok(handler.clone()), Arc::new(sessions), config)
}

/// Within a session rmcp lets a call run on when its connection drops, in case the client resumes
/// the stream. Streams here cannot be resumed, so the call is stopped.
async fn answer(State(mcp): State<Arc<Mcp>>, mut request: Request) -> Response {
    let hung_up = CancellationToken::new();
    request.extensions_mut().insert(HungUp(hung_up.clone()));
    let waiting = hung_up.drop_guard();
    mcp.handle(request).await.map(|body| {
        Body::new(body.map_err(move |error| {
            let _held_by_the_body = &waiting;
            error
        }))
    })
}
