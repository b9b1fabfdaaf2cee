//! One query in one read-only transaction, on one connection.

use std::fmt::Write;
use std::ops::ControlFlow;
use std::time::Duration;

use futures_util::TryStreamExt;
use sqlx::postgres::{PgColumn, PgRow};
use sqlx::{AssertSqlSafe, Connection as _, Either, Executor, Row as _};

use crate::pool::{Connection, WATCH_CLIENT};
use crate::{ConnectionSettings, Error, Query, Row, quote_identifier, quote_literal};

/// Past this many unwanted bytes, a new connection is cheaper than reading on.
const MOST_DISCARDED_BYTES: usize = 1024 * 1024;

const RELEASE_LOCKS: &str = "SELECT WHERE pg_catalog.pg_advisory_unlock_all() IS NULL;";
const DECLARE: &str = "DECLARE tieline NO SCROLL CURSOR FOR ";

pub(crate) type Sink<'a> = &'a mut (dyn FnMut(Row) -> ControlFlow<()> + Send);

/// The statements that open every transaction. All are local to it, which suits PgBouncer.
pub(crate) fn preamble(settings: &ConnectionSettings, timeout: Duration) -> String {
    // U&'…' is a syntax error unless standard_conforming_strings is on. So a server that would
    // read strings otherwise than the guard did runs none of the batch.
    let mut sql = format!(
        "SET TRANSACTION READ ONLY;SET LOCAL statement_timeout=U&'{}s';\
         SET LOCAL lock_timeout='{}s';SET LOCAL extra_float_digits=1;",
        timeout.as_secs(),
        settings.lock_timeout_secs,
    );
    if !settings.search_path.is_empty() {
        let schemas = settings.search_path.iter().flat_map(|list| list.split(','));
        let schemas = schemas.map(|schema| quote_identifier(schema.trim().trim_matches('"')));
        let _ = write!(
            sql,
            "SET LOCAL search_path={};",
            schemas.collect::<Vec<_>>().join(",")
        );
    }
    if let Some(zone) = &settings.timezone {
        let _ = write!(sql, "SET LOCAL TimeZone={};", quote_literal(zone.trim()));
    }
    sql
}

pub(crate) struct Transaction<'a> {
    connection: &'a mut Connection,
    query: &'a Query<'a>,
    sink: Sink<'a>,
    awaits_precondition: bool,
    wants_rows: bool,
    discarded_bytes: usize,
    /// From the first row, so empty if there was none.
    pub(crate) columns: Option<Vec<PgColumn>>,
    /// Whether Postgres has said anything but an error.
    pub(crate) answered: bool,
    /// Whether the connection is idle again, with nothing left behind.
    pub(crate) clean: bool,
}

impl<'a> Transaction<'a> {
    pub(crate) fn new(connection: &'a mut Connection, query: &'a Query, sink: Sink<'a>) -> Self {
        Self {
            connection,
            query,
            sink,
            awaits_precondition: query.precondition.is_some(),
            wants_rows: true,
            discarded_bytes: 0,
            columns: None,
            answered: false,
            clean: false,
        }
    }

    pub(crate) async fn run(&mut self, preamble: &str) -> Result<(), Error> {
        let watch = if self.connection.watches_client {
            WATCH_CLIENT
        } else {
            ""
        };
        let release = if self.query.may_take_locks {
            RELEASE_LOCKS
        } else {
            ""
        };
        let opening = match self.query.precondition {
            Some(condition) => format!("{preamble}{watch}SELECT {condition};"),
            None => format!("{preamble}{watch}"),
        };
        let result = match self.query.parameters {
            [] => self.in_one_batch(&opening, release).await,
            _ => Box::pin(self.through_a_cursor(&opening, release)).await,
        };
        // After an error the locks were not released, and only closing the session does it.
        self.clean &= result.is_ok() || !self.query.may_take_locks;
        match result {
            Err(_) if self.connection.meter.overflowed() && !self.wants_rows => Ok(()),
            Err(_) if self.connection.meter.overflowed() => Err(Error::RowTooLarge),
            result => result,
        }
    }

    /// One round trip. The statements of a batch share a transaction, which an error rolls back
    /// and ends. BEGIN comes last, only to make it one that ROLLBACK may end too: read-only does
    /// not stop every write, such as that of a large object.
    async fn in_one_batch(&mut self, opening: &str, release: &str) -> Result<(), Error> {
        let batch = format!("{opening}{}\n;{release}BEGIN;ROLLBACK", self.query.sql);
        let result = self.send(batch, Some(opening)).await;
        self.clean = matches!(
            result,
            Ok(ControlFlow::Continue(())) | Err(Error::Server(_))
        );
        result.map(drop)
    }

    /// With bound parameters sqlx asks for binary results. A cursor takes the parameters that way,
    /// and then gives its rows as text.
    async fn through_a_cursor(&mut self, opening: &str, release: &str) -> Result<(), Error> {
        let result = async {
            let begin = format!("BEGIN;{opening}SET LOCAL cursor_tuple_fraction=1");
            let _ = self.send(begin, None).await?;
            let declare = sqlx::query(AssertSqlSafe(format!("{DECLARE}{}", self.query.sql)));
            let parameters = self.query.parameters.iter();
            let declare = parameters.fold(declare, |query, value| query.bind(value));
            (self.connection.raw.execute(declare.persistent(false)).await)
                .map_err(|error| Error::new(error, self.query.sql, DECLARE.len()))?;
            self.send(format!("FETCH ALL tieline;{release}ROLLBACK"), None)
                .await
        };
        let result = result.await;
        self.clean = match result {
            Ok(flow) => flow.is_continue(),
            Err(Error::Server(_)) => self.connection.raw.execute("ROLLBACK").await.is_ok(),
            Err(_) => false,
        };
        result.map(drop)
    }

    /// Sends a batch, in which the query's SQL stands `after` some text, and passes on its rows.
    /// Breaks if it left some of the reply unread.
    async fn send(&mut self, batch: String, after: Option<&str>) -> Result<ControlFlow<()>, Error> {
        let Connection { raw, meter, .. } = &mut *self.connection;
        let sql = after.map_or("", |_| self.query.sql);
        let failed = |error| Error::new(error, sql, after.map_or(0, |it| it.chars().count()));
        let mut largest_read = meter.reset();
        let mut replies = raw.fetch_many(sqlx::raw_sql(AssertSqlSafe(batch)));
        while let Some(reply) = replies.try_next().await.map_err(failed)? {
            self.answered = true;
            let Either::Right(row) = reply else { continue };
            let bytes = meter.reset();
            largest_read = largest_read.max(bytes);
            if std::mem::take(&mut self.awaits_precondition) {
                holds(&row)?;
            } else if self.wants_rows {
                self.columns.get_or_insert_with(|| row.columns().to_vec());
                self.wants_rows = (self.sink)(Row(&row)).is_continue();
            } else {
                self.discarded_bytes += bytes;
                if self.discarded_bytes > MOST_DISCARDED_BYTES {
                    return Ok(ControlFlow::Break(()));
                }
            }
        }
        drop(replies);
        if largest_read > MOST_DISCARDED_BYTES {
            raw.shrink_buffers();
        }
        Ok(ControlFlow::Continue(()))
    }
}

fn holds(precondition: &PgRow) -> Result<(), Error> {
    match Row(precondition).text(0) {
        Some("t") => Ok(()),
        _ => Err(Error::Precondition),
    }
}
