//! A bound on what Postgres can make this process hold.
//!
//! sqlx keeps each message whole, and a row or an error message can be a gigabyte long. It takes
//! no socket from its caller, so each connection goes through a Unix socket to a task that counts
//! the bytes and hangs up when too many have come without a row being handed over. TLS passes
//! through untouched.

use std::fs::Permissions;
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use socket2::{SockRef, TcpKeepalive};
use sqlx::postgres::PgConnectOptions;
use sqlx::{ConnectOptions, PgConnection};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpStream, UnixListener, UnixStream};

/// The largest row, or error message, that is read from Postgres.
pub const MAX_ROW_BYTES: usize = 8 * 1024 * 1024;

/// Short enough to keep a firewall or a load balancer from forgetting an idle connection.
const KEEPALIVE: Duration = Duration::from_secs(60);
const BUFFER_BYTES: usize = 32 * 1024;

/// What the relay has seen of one connection.
#[derive(Default)]
pub(crate) struct Meter {
    since_last_row: AtomicUsize,
    overflowed: AtomicBool,
    closed: AtomicBool,
}

impl Meter {
    /// Notes that sqlx has handed over what it held. Returns the bytes since it last did.
    pub(crate) fn reset(&self) -> usize {
        self.since_last_row.swap(0, Relaxed)
    }

    pub(crate) fn overflowed(&self) -> bool {
        self.overflowed.load(Relaxed)
    }

    /// Known without a ping, because the relay is always reading.
    pub(crate) fn is_closed(&self) -> bool {
        self.closed.load(Relaxed)
    }
}

pub(crate) async fn connect(
    options: &PgConnectOptions,
) -> sqlx::Result<(PgConnection, Arc<Meter>)> {
    let socket_name = format!(".s.PGSQL.{}", options.get_port());
    let host = options.get_host();
    let host_as_folder = host.starts_with('/').then_some(Path::new(host));
    if let Some(folder) = options
        .get_socket()
        .map(|it| it.as_path())
        .or(host_as_folder)
    {
        let server = UnixStream::connect(folder.join(&socket_name)).await?;
        return connect_over(server.into_split(), options, &socket_name).await;
    }
    let server = TcpStream::connect((host.trim_matches(['[', ']']), options.get_port())).await?;
    server.set_nodelay(true)?;
    SockRef::from(&server).set_tcp_keepalive(&TcpKeepalive::new().with_time(KEEPALIVE))?;
    connect_over(server.into_split(), options, &socket_name).await
}

async fn connect_over(
    server: (
        impl AsyncRead + Unpin + Send + 'static,
        impl AsyncWrite + Unpin + Send + 'static,
    ),
    options: &PgConnectOptions,
    socket_name: &str,
) -> sqlx::Result<(PgConnection, Arc<Meter>)> {
    // Only this user can enter the folder, and it is gone once the connection is made.
    let mut folder = tempfile::Builder::new();
    let folder = folder
        .prefix("tieline-")
        .permissions(Permissions::from_mode(0o700))
        .tempdir()?;
    let listener = UnixListener::bind(folder.path().join(socket_name))?;
    let meter = Arc::new(Meter::default());
    let accept = async {
        let (client, _) = listener.accept().await?;
        tokio::spawn(relay(client, server, Arc::clone(&meter)));
        Ok(())
    };
    let options = options.clone().socket(folder.path());
    let (connection, ()) = tokio::try_join!(options.connect(), accept)?;
    Ok((connection, meter))
}

async fn relay(
    mut client: UnixStream,
    (from_server, mut to_server): (impl AsyncRead + Unpin, impl AsyncWrite + Unpin),
    meter: Arc<Meter>,
) {
    let (mut from_client, to_client) = client.split();
    // However one direction ends, the connection is over, and sqlx reports it.
    tokio::select! {
        _ = tokio::io::copy(&mut from_client, &mut to_server) => {}
        _ = copy_metered(from_server, to_client, &meter) => {}
    }
    meter.closed.store(true, Relaxed);
}

async fn copy_metered(
    mut from: impl AsyncRead + Unpin,
    mut to: impl AsyncWrite + Unpin,
    meter: &Meter,
) -> io::Result<()> {
    let mut buffer = Vec::with_capacity(BUFFER_BYTES);
    while from.read_buf(&mut buffer).await? > 0 {
        if meter.since_last_row.fetch_add(buffer.len(), Relaxed) > MAX_ROW_BYTES {
            meter.overflowed.store(true, Relaxed);
            break;
        }
        to.write_all(&buffer).await?;
        buffer.clear();
    }
    Ok(())
}
