use sqlx::postgres::{PgDatabaseError, PgErrorPosition};
use tieline_core::{ErrorKind, Finding, ToolError};

use crate::MAX_ROW_BYTES;

/// Why a query gave no result.
#[derive(Debug)]
#[non_exhaustive]
pub enum Error {
    /// Postgres refused the query, or failed on it.
    Server(Box<ServerError>),
    /// There is no connection. The cause may name the role or the host, so it is the operator's.
    Unreachable(String),
    /// A row, or an error message, is over [`MAX_ROW_BYTES`].
    RowTooLarge,
    /// The query's precondition does not hold.
    Precondition,
}

/// What Postgres said.
#[derive(Debug)]
#[non_exhaustive]
pub struct ServerError {
    /// The SQLSTATE.
    pub code: String,
    pub message: String,
    pub detail: Option<String>,
    pub hint: Option<String>,
    /// The byte in the query's SQL at which it points.
    pub position: Option<usize>,
}

impl Error {
    pub(crate) fn unreachable(error: sqlx::Error) -> Self {
        let said = error.as_database_error().map(|it| it.message().to_owned());
        Self::Unreachable(said.unwrap_or_else(|| error.to_string()))
    }

    /// `sql` was sent after `offset` other characters.
    pub(crate) fn new(error: sqlx::Error, sql: &str, offset: usize) -> Self {
        let server = error.as_database_error();
        let Some(server) = server.and_then(|it| it.try_downcast_ref::<PgDatabaseError>()) else {
            return Self::Unreachable(error.to_string());
        };
        // The connection failed, or the server is going down.
        if server.code().starts_with("08") || server.code().starts_with("57P") {
            return Self::Unreachable(server.message().to_owned());
        }
        let position = match server.position() {
            Some(PgErrorPosition::Original(character)) => character.checked_sub(offset + 1),
            _ => None,
        };
        Self::Server(Box::new(ServerError {
            code: server.code().to_owned(),
            message: server.message().to_owned(),
            detail: server.detail().map(String::from),
            hint: server.hint().map(String::from),
            position: position.and_then(|nth| Some(sql.char_indices().nth(nth)?.0)),
        }))
    }
}

impl ServerError {
    /// Whether the query ran out of time, or waited too long for a lock.
    pub fn is_timeout(&self) -> bool {
        matches!(self.code.as_str(), "57014" | "55P03")
    }
}

impl From<Error> for ToolError {
    fn from(error: Error) -> Self {
        match error {
            Error::Server(error) if error.is_timeout() => ErrorKind::Timeout.error(format!(
                "The query was stopped: {}. Ask for less, or try again later.",
                error.message
            )),
            Error::Server(error) => ErrorKind::Failed.error(error.message),
            Error::Unreachable(cause) => {
                tracing::warn!("cannot reach Postgres: {cause}");
                ErrorKind::Unavailable.error(
                    "The database cannot be reached. Try again shortly; if it goes on, \
                     tell the operator, who can see why with `tieline check`.",
                )
            }
            Error::RowTooLarge => ErrorKind::Limited.error(format!(
                "A row or an error message is larger than the limit of {} MiB. \
                 Select less of it, as with left(long_column, 1000).",
                MAX_ROW_BYTES >> 20
            )),
            Error::Precondition => {
                ErrorKind::Unavailable.error("The schema is changing just now. Try again.")
            }
        }
    }
}

impl From<Error> for Finding {
    fn from(error: Error) -> Self {
        Self::Fault(match error {
            Error::Server(error) => error.message,
            Error::Unreachable(cause) => format!("cannot reach Postgres: {cause}"),
            other => ToolError::from(other).to_string(),
        })
    }
}
