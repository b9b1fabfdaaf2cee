use std::collections::{BTreeSet, HashMap};
use std::ops::ControlFlow;
use std::sync::{Arc, PoisonError, RwLock};

use sqlx::Column as _;
use sqlx::postgres::PgColumn;
use tieline_core::config::{ConfigError, Setup};
use tieline_core::{Caller, Finding, ToolError};

use crate::identity::Identities;
use crate::pool::Pool;
use crate::row::type_oid;
use crate::settings::is_unverified;
use crate::transaction::{Sink, Transaction, preamble};
use crate::{Column, ConnectionSettings, Error, Row, quote_identifier};

/// One statement to run.
///
/// Its SQL goes into a batch as it is, so the caller must know that it is exactly one statement,
/// with no semicolon at its end. Values from outside go in [`Query::bind`].
#[derive(Clone, Copy)]
pub struct Query<'a> {
    pub(crate) sql: &'a str,
    pub(crate) parameters: &'a [Option<String>],
    pub(crate) precondition: Option<&'a str>,
    pub(crate) may_take_locks: bool,
}

impl<'a> Query<'a> {
    pub fn new(sql: &'a str) -> Self {
        Self {
            sql,
            parameters: &[],
            precondition: None,
            may_take_locks: false,
        }
    }

    /// Binds `$1`, `$2` and so on, as `text`. The SQL casts them to what it needs.
    pub fn bind(self, parameters: &'a [Option<String>]) -> Self {
        Self { parameters, ..self }
    }

    /// A boolean expression that is evaluated first, in the same transaction. Unless it is true,
    /// nothing of the query's reply is used, and the result is [`Error::Precondition`].
    pub fn only_if(self, precondition: Option<&'a str>) -> Self {
        Self {
            precondition,
            ..self
        }
    }

    /// Says that the query runs code which may take an advisory lock. Those outlive a rollback, so
    /// they are released after it.
    pub fn may_take_locks(self, may_take_locks: bool) -> Self {
        Self {
            may_take_locks,
            ..self
        }
    }
}

/// One database, as some caller or role sees it. All such views share a pool, which connects when it
/// is first used.
#[derive(Clone)]
pub struct Database {
    shared: Arc<Shared>,
    role: Option<String>,
    preamble: String,
}

struct Shared {
    pool: Pool,
    max_connections: usize,
    identities: Identities,
    type_names: RwLock<HashMap<u32, String>>,
}

impl Database {
    /// As the role that signs in, and for no caller.
    pub fn new(settings: &ConnectionSettings, setup: &Setup) -> Result<Self, ConfigError> {
        let shared = Shared {
            pool: Pool::new(settings.options(setup)?, settings.max_connections),
            max_connections: settings.max_connections,
            identities: Identities::new(settings, setup)?,
            type_names: RwLock::default(),
        };
        Ok(Self {
            shared: Arc::new(shared),
            role: None,
            preamble: preamble(settings, setup.timeout()),
        })
    }

    /// With the caller's settings, and as the caller's role. Every query for a caller goes this way.
    pub fn for_caller(&self, caller: &Caller) -> Result<Self, ToolError> {
        let mut view = self.as_role(self.shared.identities.role_of(caller)?);
        self.shared
            .identities
            .write_settings(caller, &mut view.preamble);
        Ok(view)
    }

    /// As each of `database_roles`, or if there are none as the role that signs in.
    pub fn as_each_role(&self) -> Vec<Self> {
        let roles = self
            .shared
            .identities
            .roles
            .iter()
            .map(|(_, it)| it.as_str());
        match BTreeSet::from_iter(roles) {
            roles if roles.is_empty() => vec![self.clone()],
            roles => roles
                .into_iter()
                .map(|role| self.as_role(Some(role)))
                .collect(),
        }
    }

    fn as_role(&self, role: Option<&str>) -> Self {
        let set = role.map(|role| format!("SET LOCAL ROLE {};", quote_identifier(role)));
        Self {
            shared: Arc::clone(&self.shared),
            role: role.map(String::from),
            preamble: [&self.preamble, set.as_deref().unwrap_or("")].concat(),
        }
    }

    /// `None` for the role that signs in.
    pub fn role(&self) -> Option<&str> {
        self.role.as_deref()
    }

    /// The same finding, said of this view's role.
    pub fn attribute(&self, mut finding: Finding) -> Finding {
        let (Finding::Note(text) | Finding::Warning(text) | Finding::Fault(text)) = &mut finding;
        if let Some(role) = &self.role {
            text.insert_str(0, &format!("as {role}: "));
        }
        finding
    }

    pub fn max_connections(&self) -> usize {
        self.shared.max_connections
    }

    /// Gives each row to `sink` as it arrives, until that breaks, and returns the columns.
    pub async fn stream(
        &self,
        query: Query<'_>,
        mut sink: impl FnMut(Row) -> ControlFlow<()> + Send,
    ) -> Result<Vec<Column>, Error> {
        match self.run(&query, &mut sink).await? {
            Some(columns) => self.name_types(&columns).await,
            None => Box::pin(self.describe(query)).await,
        }
    }

    /// The columns of a SELECT, without running it.
    pub async fn describe(&self, query: Query<'_>) -> Result<Vec<Column>, Error> {
        // sqlx reports columns only with a row. This gives one row of NULLs.
        const OPENING: &str = "SELECT q.* FROM (SELECT) one LEFT JOIN (";
        let sql = format!("{OPENING}{}\n) q ON false", query.sql);
        match self
            .run(&Query { sql: &sql, ..query }, &mut |_| {
                ControlFlow::Continue(())
            })
            .await
        {
            Ok(columns) => self.name_types(&columns.unwrap_or_default()).await,
            Err(Error::Server(mut error)) => {
                error.position = error.position.and_then(|at| at.checked_sub(OPENING.len()));
                Err(Error::Server(error))
            }
            Err(error) => Err(error),
        }
    }

    /// Every row, as `read` makes it. For queries whose size the caller knows.
    pub async fn all<T: Send>(
        &self,
        query: Query<'_>,
        mut read: impl FnMut(Row) -> T + Send,
    ) -> Result<Vec<T>, Error> {
        let mut rows = Vec::new();
        let mut keep = |row: Row| {
            rows.push(read(row));
            ControlFlow::Continue(())
        };
        self.run(&query, &mut keep).await?;
        Ok(rows)
    }

    /// Connects, and says what is weak about the connection.
    pub async fn check(&self) -> Result<Vec<Finding>, Error> {
        let sql = "SELECT format('Postgres %s as %I', split_part(current_setting('server_version'), ' ', 1), current_user), \
                   current_setting('client_connection_check_interval', true) <> '0'";
        let read = |row: Row| (row.text(0).map(String::from), row.text(1) == Some("t"));
        let (server, watches) = self
            .all(Query::new(sql), read)
            .await?
            .pop()
            .unwrap_or_default();
        let mut findings = vec![Finding::Note(format!(
            "connected to {}",
            server.unwrap_or_default()
        ))];
        if !watches {
            findings.push(Finding::Warning(
                "this server cannot notice a client that has gone (it takes Postgres 14 or later, \
                 not on Windows), so a cancelled query runs on until timeout_secs"
                    .into(),
            ));
        }
        if is_unverified(self.shared.pool.options()) {
            let problem = "the server's identity is not verified; add sslmode=verify-full to `url`";
            findings.push(Finding::Warning(problem.into()));
        }
        Ok(findings)
    }

    async fn run(&self, query: &Query<'_>, sink: Sink<'_>) -> Result<Option<Vec<PgColumn>>, Error> {
        let slot = self.shared.pool.slot().await;
        let mut may_retry = true;
        loop {
            let mut connection = (slot.connection().await).map_err(Error::unreachable)?;
            may_retry &= connection.is_reused();
            let mut transaction = Transaction::new(&mut connection, query, &mut *sink);
            let result = transaction.run(&self.preamble).await;
            let Transaction {
                columns,
                answered,
                clean,
                ..
            } = transaction;
            if clean {
                slot.put_back(connection);
            }
            match result {
                // The connection died while it was idle, and so did the others, most likely.
                Err(Error::Unreachable(_)) if may_retry && !answered => slot.forget_idle(),
                result => return result.map(|()| columns),
            }
            may_retry = false;
        }
    }

    async fn name_types(&self, columns: &[PgColumn]) -> Result<Vec<Column>, Error> {
        let named = |names: &HashMap<u32, String>, column: &PgColumn| {
            Some(Column {
                name: column.name().to_owned(),
                r#type: names.get(&type_oid(column))?.clone(),
            })
        };
        let known: Option<Vec<Column>> = {
            let names = self
                .shared
                .type_names
                .read()
                .unwrap_or_else(PoisonError::into_inner);
            columns.iter().map(|column| named(&names, column)).collect()
        };
        if let Some(columns) = known {
            return Ok(columns);
        }
        let oids: Vec<String> = columns.iter().map(|it| type_oid(it).to_string()).collect();
        let sql = format!(
            "SELECT o, coalesce({TYPE_NAME}, 'unknown') FROM unnest('{{{}}}'::oid[]) o \
             LEFT JOIN pg_catalog.pg_type t ON t.oid = o",
            oids.join(",")
        );
        let read = |row: Row| Some((row.text(0)?.parse().ok()?, row.text(1)?.to_owned()));
        let found = Box::pin(self.all(Query::new(&sql), read)).await?;
        let mut names = self
            .shared
            .type_names
            .write()
            .unwrap_or_else(PoisonError::into_inner);
        names.extend(found.into_iter().flatten());
        Ok(columns
            .iter()
            .filter_map(|column| named(&names, column))
            .collect())
    }
}

/// The short name of the type `t`, with an array as `text[]` rather than `_text`.
const TYPE_NAME: &str = "(SELECT e.typname || '[]' FROM pg_catalog.pg_type e \
                         WHERE e.oid = t.typelem AND e.typarray = t.oid), t.typname::text";
