//! `database_query`, and the way from SQL to rows that named queries share with it.

use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Instant;

use schemars::JsonSchema;
use serde::Deserialize;
use tieline_core::budget::clip;
use tieline_core::suggest::did_you_mean;
use tieline_core::{Call, ErrorKind, ToolError};
use tieline_postgres::{Column, Database, Error, Query, Row, ServerError};

use crate::catalog::Catalog;
use crate::connector::{DatabaseConnector, ensure_sound};
use crate::guard::{self, Approved, MAX_SQL_LENGTH, Refusal, Terms, Tokens};
use crate::rows::{Collector, QueryResult};

const GROUPING_ERROR: &str = "42803";
const UNDEFINED_COLUMN: &str = "42703";
const UNDEFINED_TABLE: &str = "42P01";
const INSUFFICIENT_PRIVILEGE: &str = "42501";

#[derive(Deserialize, JsonSchema)]
pub(crate) struct QueryInput {
    /// One SELECT, VALUES, TABLE or EXPLAIN statement.
    #[schemars(length(max = MAX_SQL_LENGTH))]
    sql: String,
    /// Return at most this many rows.
    #[schemars(range(min = 1))]
    max_rows: Option<usize>,
}

/// SQL to be guarded and run.
pub(crate) struct Statement<'a> {
    pub(crate) sql: &'a str,
    pub(crate) parameters: &'a [Option<String>],
    /// Whether the caller wrote it, and so may be shown where an error is.
    pub(crate) is_callers: bool,
}

/// Why an attempt failed, and what might make another succeed.
struct Failure {
    error: ToolError,
    remedy: Option<Remedy>,
}

enum Remedy {
    NewerCatalog,
    /// Grouping by the column at this position as well.
    Grouping(usize),
}

impl DatabaseConnector {
    pub(crate) async fn query(
        self: Arc<Self>,
        call: Call,
        input: QueryInput,
    ) -> Result<QueryResult, ToolError> {
        let statement = Statement::from_caller(&input.sql);
        let max_rows = input.max_rows.unwrap_or(usize::MAX);
        self.fetch(&call, statement, max_rows).await
    }

    /// The rows that fit a result, up to `max_rows` and the connector's own limit.
    pub(crate) async fn fetch(
        &self,
        call: &Call,
        statement: Statement<'_>,
        max_rows: usize,
    ) -> Result<QueryResult, ToolError> {
        let max_rows = max_rows.min(self.max_rows);
        let mut rows = Collector::new(max_rows, call.max_result_bytes());
        // The one row more tells whether there are more.
        let streamed = self.stream(call, statement, Some(max_rows + 1), |row| rows.push(row));
        let (columns, masked) = streamed.await?;
        rows.finish(columns, masked).map_err(ToolError::internal)
    }

    /// Gives the rows to `sink`. Returns the columns, and the masked columns that were used.
    pub(crate) async fn stream(
        &self,
        call: &Call,
        statement: Statement<'_>,
        rows: Option<usize>,
        sink: impl FnMut(Row) -> ControlFlow<()> + Send,
    ) -> Result<(Vec<Column>, Vec<String>), ToolError> {
        let database = self.database.for_caller(call.caller())?;
        self.stream_from(&database, Some(call), statement, rows, sink)
            .await
    }

    pub(crate) async fn stream_from(
        &self,
        database: &Database,
        call: Option<&Call>,
        statement: Statement<'_>,
        rows: Option<usize>,
        mut sink: impl FnMut(Row) -> ControlFlow<()> + Send,
    ) -> Result<(Vec<Column>, Vec<String>), ToolError> {
        let began = Instant::now();
        let tokens = Tokens::scan(statement.sql).map_err(|refusal| statement.explain(refusal))?;
        call.inspect(|call| call.touch("sql", tokens.outline()));

        let mut catalog = self.catalog(database).recent().await?;
        let (mut is_current, mut ungrouped) = (false, Vec::new());
        loop {
            let mut has_rows = false;
            let sink = |row: Row| {
                has_rows = true;
                sink(row)
            };
            let terms = Terms {
                rows,
                parameters: statement.parameters.len(),
                ungrouped: &ungrouped,
            };
            let failure =
                match Self::attempt(database, call, &statement, &tokens, &catalog, terms, sink)
                    .await
                {
                    Ok(done) => return Ok(done),
                    Err(failure) => failure,
                };
            match failure.remedy.filter(|_| !has_rows) {
                Some(Remedy::Grouping(at)) if !ungrouped.contains(&at) => ungrouped.push(at),
                Some(Remedy::NewerCatalog) if !is_current => {
                    (catalog, is_current) = (self.catalog(database).as_of(began).await?, true);
                }
                _ => return Err(failure.error),
            }
        }
    }

    async fn attempt(
        database: &Database,
        call: Option<&Call>,
        statement: &Statement<'_>,
        tokens: &Tokens<'_>,
        catalog: &Catalog,
        terms: Terms<'_>,
        sink: impl FnMut(Row) -> ControlFlow<()> + Send,
    ) -> Result<(Vec<Column>, Vec<String>), Failure> {
        let stale_if = |condition: bool| condition.then_some(Remedy::NewerCatalog);
        ensure_sound(catalog).map_err(|error| Failure {
            error,
            remedy: stale_if(true),
        })?;
        let approved = guard::approve(tokens, catalog, terms).map_err(|refusal| Failure {
            remedy: stale_if(refusal.is_about_a_name),
            error: statement.explain(refusal),
        })?;
        for table in &approved.tables {
            call.inspect(|call| call.touch("tables", table.as_str()));
        }
        let query = Query::new(&approved.sql.text)
            .bind(statement.parameters)
            .only_if(approved.precondition.as_deref())
            .may_take_locks(approved.runs_other_code);
        match database.stream(query, sink).await {
            Ok(columns) => Ok((columns, approved.masked.into_iter().collect())),
            Err(Error::Server(error)) if !error.is_timeout() => {
                let refusal = carry_back(&error, &approved, catalog);
                let remedy = match error.code.as_str() {
                    GROUPING_ERROR if approved.is_covered => refusal.position.map(Remedy::Grouping),
                    UNDEFINED_COLUMN => stale_if(approved.is_covered),
                    code => stale_if(code == UNDEFINED_TABLE || code == INSUFFICIENT_PRIVILEGE),
                };
                Err(Failure {
                    remedy,
                    error: statement.explain(refusal),
                })
            }
            Err(error) => Err(Failure {
                remedy: stale_if(matches!(error, Error::Precondition)),
                error: error.into(),
            }),
        }
    }
}

/// Postgres's error, in terms of the text that the caller sent.
fn carry_back(error: &ServerError, approved: &Approved, catalog: &Catalog) -> Refusal {
    let near_column = || {
        let missing = error
            .message
            .strip_suffix(" does not exist")?
            .strip_prefix("column ")?;
        let tables = catalog
            .visible_relations()
            .filter(|it| approved.tables.contains(&it.label));
        let columns = tables.flat_map(|table| table.visible_columns());
        did_you_mean(
            missing.trim_matches('"'),
            columns.map(|column| column.label.as_str()),
        )
    };
    let mut message = clip(&error.message, 2000).replace("function pg_catalog.", "function ");
    if let Some(detail) = &error.detail {
        message = format!("{message}\nDETAIL: {}", clip(detail, 2000));
    }
    Refusal {
        kind: ErrorKind::Failed,
        message,
        position: error
            .position
            .and_then(|at| approved.sql.original_position(at)),
        hint: error.hint.clone().or_else(near_column),
        is_about_a_name: false,
    }
}

impl<'a> Statement<'a> {
    pub(crate) fn from_caller(sql: &'a str) -> Self {
        Self {
            // Text copied from a file may begin with a byte order mark.
            sql: sql.trim_start_matches('\u{feff}'),
            parameters: &[],
            is_callers: true,
        }
    }

    /// Lays an error out as psql does.
    pub(crate) fn explain(&self, refusal: Refusal) -> ToolError {
        let mut text = refusal.message;
        if let Some(position) = refusal.position.filter(|_| self.is_callers) {
            text += &pointer(self.sql, self.sql.floor_char_boundary(position));
        }
        if let Some(hint) = refusal.hint {
            text += &format!("\nHINT: {hint}");
        }
        refusal.kind.error(text)
    }
}

/// The line that holds the byte `position`, with a caret under it.
fn pointer(sql: &str, position: usize) -> String {
    const CONTEXT: usize = 60;
    let (before, after) = sql.split_at(position);
    let line = before.matches('\n').count() + 1;
    let left: Vec<char> = before
        .rsplit('\n')
        .next()
        .unwrap_or_default()
        .chars()
        .collect();
    let right = after.lines().next().unwrap_or_default();
    let cut = if left.len() > CONTEXT { "…" } else { "" };
    let shown = String::from_iter(&left[left.len().saturating_sub(CONTEXT)..]);
    let shown = format!("LINE {line}: {cut}{shown}").replace('\t', " ");
    format!(
        "\n{shown}{}\n{}^\nPOSITION: {}",
        clip(right, CONTEXT),
        " ".repeat(shown.chars().count()),
        before.chars().count() + 1
    )
}
