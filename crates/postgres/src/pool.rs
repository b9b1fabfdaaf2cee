//! A pool that never pings.
//!
//! sqlx's own pool spends a round trip on every release, and lets the query of a dropped future run
//! on. Here a connection goes back only when its user says that it is clean; any other is closed.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::{Duration, Instant};

use sqlx::postgres::PgConnectOptions;
use sqlx::{Connection as _, Executor, PgConnection};
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::relay::{self, Meter};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_IDLE: Duration = Duration::from_secs(300);

/// Makes Postgres look four times a second whether its client is still there.
pub(crate) const WATCH_CLIENT: &str = "SET LOCAL client_connection_check_interval=250;";
const PROBE: &str = "SELECT pg_catalog.set_config('client_connection_check_interval','250',true)";

pub(crate) struct Connection {
    pub(crate) raw: PgConnection,
    pub(crate) meter: Arc<Meter>,
    /// Whether the server takes [`WATCH_CLIENT`]: from version 14, and not on Windows.
    pub(crate) watches_client: bool,
    /// `None` until it has served a query.
    idle_since: Option<Instant>,
}

impl Connection {
    pub(crate) fn is_reused(&self) -> bool {
        self.idle_since.is_some()
    }
}

type Idle = Mutex<Vec<Connection>>;

pub(crate) struct Pool {
    options: PgConnectOptions,
    slots: Semaphore,
    idle: Arc<Idle>,
    reaper: std::sync::Once,
}

/// The right to hold one connection.
pub(crate) struct Slot<'a> {
    pool: &'a Pool,
    _permit: Option<SemaphorePermit<'a>>,
}

impl Pool {
    pub(crate) fn new(options: PgConnectOptions, max_connections: usize) -> Self {
        Self {
            options,
            slots: Semaphore::new(max_connections),
            idle: Arc::default(),
            reaper: std::sync::Once::new(),
        }
    }

    pub(crate) fn options(&self) -> &PgConnectOptions {
        &self.options
    }

    pub(crate) async fn slot(&self) -> Slot<'_> {
        Slot {
            pool: self,
            _permit: self.slots.acquire().await.ok(),
        }
    }
}

impl Slot<'_> {
    /// The connection that was used last, or a new one.
    pub(crate) async fn connection(&self) -> sqlx::Result<Connection> {
        let idle = std::iter::from_fn(|| lock(&self.pool.idle).pop())
            .find(|connection| !connection.meter.is_closed());
        if let Some(connection) = idle {
            return Ok(connection);
        }
        let idle = Arc::downgrade(&self.pool.idle);
        (self.pool.reaper).call_once(|| drop(tokio::spawn(close_idle_connections(idle))));
        let connected =
            tokio::time::timeout(CONNECT_TIMEOUT, Box::pin(connect(&self.pool.options)));
        connected.await.map_err(std::io::Error::from)?
    }

    pub(crate) fn forget_idle(&self) {
        lock(&self.pool.idle).clear();
    }

    /// Takes back a connection that has no query running and no transaction open.
    pub(crate) fn put_back(&self, mut connection: Connection) {
        connection.idle_since = Some(Instant::now());
        lock(&self.pool.idle).push(connection);
    }
}

async fn connect(options: &PgConnectOptions) -> sqlx::Result<Connection> {
    let (mut raw, meter) = relay::connect(options).await?;
    // A batch is read whole before any of it runs, so this cannot be one of its own settings.
    // PgBouncer carries it from one server connection to the next.
    raw.execute("SET standard_conforming_strings=on").await?;
    let watches_client = match raw.execute(sqlx::raw_sql(PROBE)).await {
        Ok(_) => true,
        Err(sqlx::Error::Database(_)) => false,
        Err(error) => return Err(error),
    };
    Ok(Connection {
        raw,
        meter,
        watches_client,
        idle_since: None,
    })
}

async fn close_idle_connections(idle: Weak<Idle>) {
    loop {
        tokio::time::sleep(MAX_IDLE / 5).await;
        let Some(idle) = idle.upgrade() else { return };
        let is_old = |it: &mut Connection| it.idle_since.is_some_and(|t| t.elapsed() > MAX_IDLE);
        let old: Vec<Connection> = lock(&idle).extract_if(.., is_old).collect();
        for connection in old {
            // A goodbye spares the server's log a complaint; the connection is closed either way.
            drop(connection.raw.close().await);
        }
    }
}

fn lock(idle: &Idle) -> MutexGuard<'_, Vec<Connection>> {
    idle.lock().unwrap_or_else(PoisonError::into_inner)
}
