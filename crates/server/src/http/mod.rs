//! Connections: accepting them, TLS, their limits, and draining them.

mod direct;
mod perimeter;
mod plain;
mod routes;
mod sessions;
mod sse;
mod streamable;

use std::convert::Infallible;
use std::net::{IpAddr, SocketAddr};
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use rustix::process::{Resource, getrlimit, setrlimit};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tieline_core::config::{Config, ServerSettings, TlsSettings, is_loopback};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use url::Url;

pub(crate) use perimeter::{Perimeter, only};
pub(crate) use plain::{json, read_body, refusal};
pub(crate) use streamable::HungUp;

use self::routes::Routes;
use crate::Server;

/// Longer than the minute for which most proxies keep a connection, so that they close it first.
const IDLE: Duration = Duration::from_secs(75);

pub(crate) const OPEN_TO_ALL: &str =
    "With no [auth], anyone who can reach it could use every tool. Run `tieline token new`";

pub(crate) fn is_published(settings: &ServerSettings) -> bool {
    let public = settings
        .public_url
        .as_deref()
        .and_then(|it| Url::parse(it).ok());
    public.is_some_and(|it| !it.host_str().is_some_and(is_loopback))
}

/// Opens `address`, unless that would give the tools to anyone who can reach it.
pub async fn listen(config: &Config, address: SocketAddr) -> Result<TcpListener> {
    let public = config
        .server()
        .public_url
        .as_deref()
        .and_then(|it| Url::parse(it).ok());
    ensure!(
        config.access().is_required() || address.ip().is_loopback(),
        "{address} is not a loopback address. {OPEN_TO_ALL}, or listen on 127.0.0.1:{}.",
        address.port()
    );
    let is_encrypted =
        config.server().tls.is_some() || public.as_ref().is_some_and(|it| it.scheme() == "https");
    if !is_encrypted
        && (is_published(config.server()) || (public.is_none() && !address.ip().is_loopback()))
    {
        tracing::warn!(
            "tokens will cross the network in the clear; set `server.tls`, or an https `server.public_url`"
        );
    }
    // The usual 1,024 open files would let clients take those that the backends need.
    let mut files = getrlimit(Resource::Nofile);
    files.current = files.maximum;
    let _ = setrlimit(Resource::Nofile, files);
    (TcpListener::bind(address).await).with_context(|| format!("cannot listen on {address}"))
}

pub(crate) fn acceptor(tls: &TlsSettings) -> Result<TlsAcceptor> {
    let chain = CertificateDer::pem_file_iter(&tls.certificate).and_then(Iterator::collect);
    let chain = chain.with_context(|| {
        format!(
            "`server.tls.certificate` cannot be read from {}",
            tls.certificate.display()
        )
    })?;
    let key = PrivateKeyDer::from_pem_file(&tls.key)
        .ok()
        .with_context(|| {
            format!(
                "`server.tls.key` names {}, which cannot be read or has no unencrypted PEM key",
                tls.key.display()
            )
        })?;
    #[allow(
        deprecated,
        reason = "it takes the provider that was chosen just before"
    )]
    let config = {
        tieline_web::choose_crypto_provider();
        rustls::ServerConfig::builder()
            .with_no_client_auth()
            .with_single_cert(chain, key)
    };
    Ok(
        Arc::new(
            config.context("`server.tls` needs a certificate and the key that belongs to it")?,
        )
        .into(),
    )
}

pub(crate) async fn serve(
    server: Arc<Server>,
    listener: TcpListener,
    stop: impl Future<Output = ()>,
) {
    let routes = Arc::new(Routes::new(Arc::clone(&server)));
    let slots = Arc::new(Semaphore::new(
        server.current().gateway.settings().max_connections,
    ));
    let (connections, out_of_time) = (TaskTracker::new(), CancellationToken::new());
    let accept = async {
        while let Ok(slot) = Arc::clone(&slots).acquire_owned().await {
            match listener.accept().await {
                Ok((stream, peer)) => {
                    let served = connection(Arc::clone(&routes), stream, peer.ip().to_canonical());
                    let served = out_of_time.child_token().run_until_cancelled_owned(served);
                    connections.spawn(async { (served.await, slot) });
                }
                Err(error) => {
                    tracing::warn!("cannot accept a connection: {error}");
                    sleep(Duration::from_millis(100)).await;
                }
            }
        }
    };
    tokio::select! {
        biased;
        () = stop => {}
        () = accept => {}
    }

    drop(listener);
    server.stopping.cancel();
    server.calls.close();
    connections.close();
    let patience = Duration::from_secs(server.current().gateway.settings().drain_secs);
    if timeout(patience, connections.wait()).await.is_err() {
        tracing::warn!("stopping the calls that did not end within `drain_secs`");
        out_of_time.cancel();
        connections.wait().await;
    }
    drop(timeout(Duration::from_secs(1), server.calls.wait()).await);
}

async fn connection(routes: Arc<Routes>, stream: TcpStream, peer: IpAddr) {
    // With Nagle's algorithm, each streamed reply waits 40 ms for an acknowledgement.
    drop(stream.set_nodelay(true));
    // Ends a connection whose client has stopped reading.
    #[cfg(target_os = "linux")]
    drop(socket2::SockRef::from(&stream).set_tcp_user_timeout(Some(IDLE)));

    let (tls, patience) = {
        let current = routes.server.current();
        (
            current.tls.clone(),
            Duration::from_secs(current.gateway.settings().client_timeout_secs),
        )
    };
    match tls {
        None => requests(&routes, stream, peer, patience).await,
        Some(tls) => {
            if let Ok(Ok(stream)) = timeout(patience, tls.accept(stream)).await {
                Box::pin(requests(&routes, stream, peer, patience)).await;
            }
        }
    }
}

async fn requests(
    routes: &Routes,
    stream: impl AsyncRead + AsyncWrite + Unpin,
    peer: IpAddr,
    patience: Duration,
) {
    let has_asked = AtomicBool::new(false);
    let service = service_fn(|request| {
        has_asked.store(true, Relaxed);
        async { Ok::<_, Infallible>(routes.answer(request, peer).await) }
    });
    let mut http = http1::Builder::new();
    // The buffer bounds the headers. A token with many groups takes 16 KB.
    http.timer(TokioTimer::new())
        .header_read_timeout(IDLE)
        .max_buf_size(64 * 1024);
    let mut served = pin!(http.serve_connection(TokioIo::new(stream), service));
    let is_silent = async {
        sleep(patience).await;
        !has_asked.load(Relaxed)
    };
    tokio::select! {
        biased;
        _ = &mut served => {}
        true = is_silent => {}
        () = routes.server.stopping.child_token().cancelled_owned() => {
            served.as_mut().graceful_shutdown();
            drop(served.await);
        }
    }
}
