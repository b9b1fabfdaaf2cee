//! The SQL of the state store. It is the same on SQLite and on Postgres.

use std::time::Duration;

use sqlx::any::{AnyArguments, AnyRow};
use sqlx::query::Query;
use sqlx::{Any, AnyPool, Row};
use tieline_core::config::StateLocation;
use tieline_core::{ErrorKind, Held, ToolError};
use tokio::sync::OnceCell;

use crate::{Approval, connect};

/// How long the same content counts as a repeat, from when it was done.
const REPEAT_WINDOW: Duration = Duration::from_secs(600);
/// How long a process may be silent before its attempt is given up.
pub(crate) const LEASE: Duration = Duration::from_secs(8);

macro_rules! select_entries {
    ($condition:literal) => {
        concat!(
            "SELECT id, caller, fingerprint, status, secret, decided_by, facts, plan, outcome, preview,
                    CASE WHEN status = 'pending' THEN expires_at
                         WHEN status IN ('running', 'committed') THEN lease_until
                         WHEN claim IS NOT NULL THEN claim_until END AS due
             FROM tieline_actions WHERE connector = $1 AND ",
            $condition
        )
    };
}

/// What time alone does to an action. `$2` is now.
const LAPSES: [&str; 5] = [
    // An approved action whose process died before the gate waits for approval again.
    "UPDATE tieline_actions SET status = 'pending', decided_by = NULL, attempt = NULL
     WHERE connector = $1 AND status = 'running' AND lease_until < $2 AND payload IS NOT NULL",
    "UPDATE tieline_actions SET status = 'failed', claim = NULL, attempt = NULL
     WHERE connector = $1 AND status = 'running' AND lease_until < $2",
    // `attempt` stays, so that a process that was only slow can still record the truth.
    "UPDATE tieline_actions SET status = 'unknown', payload = NULL
     WHERE connector = $1 AND status = 'committed' AND lease_until < $2",
    "UPDATE tieline_actions SET status = 'expired', claim = NULL, payload = NULL
     WHERE connector = $1 AND status = 'pending' AND expires_at < $2",
    "UPDATE tieline_actions SET claim = NULL
     WHERE connector = $1 AND claim IS NOT NULL AND status IN ('done', 'unknown') AND claim_until < $2",
];

/// A failure of the store. Its cause is the operator's to read.
#[derive(Debug)]
pub(crate) struct StoreError(pub(crate) sqlx::Error);

impl From<sqlx::Error> for StoreError {
    fn from(error: sqlx::Error) -> Self {
        Self(error)
    }
}

impl From<StoreError> for ToolError {
    fn from(StoreError(cause): StoreError) -> Self {
        tracing::error!("the state store failed: {cause}");
        ErrorKind::Unavailable.error(
            "The server's state store cannot be used. Repeat the same call later, which is safe; \
             if it goes on, tell the operator.",
        )
    }
}

type Result<T> = std::result::Result<T, StoreError>;

/// A stored action, without its payload.
pub(crate) struct Entry {
    pub(crate) id: String,
    pub(crate) caller: String,
    pub(crate) fingerprint: String,
    pub(crate) status: String,
    pub(crate) secret: Option<String>,
    pub(crate) decided_by: Option<String>,
    pub(crate) facts: String,
    pub(crate) plan: String,
    pub(crate) outcome: Option<String>,
    pub(crate) preview: Option<String>,
    /// When time will next change it.
    due: Option<i64>,
}

impl Entry {
    fn read(row: AnyRow) -> sqlx::Result<Self> {
        Ok(Self {
            id: row.try_get("id")?,
            caller: row.try_get("caller")?,
            fingerprint: row.try_get("fingerprint")?,
            status: row.try_get("status")?,
            secret: row.try_get("secret")?,
            decided_by: row.try_get("decided_by")?,
            facts: row.try_get("facts")?,
            plan: row.try_get("plan")?,
            outcome: row.try_get("outcome")?,
            preview: row.try_get("preview")?,
            due: row.try_get("due")?,
        })
    }

    pub(crate) fn is_pending(&self) -> bool {
        self.status == "pending"
    }

    pub(crate) fn is_under_way(&self) -> bool {
        matches!(self.status.as_str(), "running" | "committed")
    }
}

/// What makes a call a repeat of another.
pub(crate) struct Claim<'a> {
    pub(crate) caller: &'a str,
    /// A hash of the idempotency key.
    pub(crate) key: Option<String>,
    /// A hash of the content.
    pub(crate) fingerprint: String,
}

impl Claim<'_> {
    fn text(&self) -> String {
        match &self.key {
            Some(key) => format!("key:{key}"),
            None => format!("content:{}", self.fingerprint),
        }
    }
}

pub(crate) struct NewEntry<'a> {
    pub(crate) id: &'a str,
    pub(crate) claim: &'a Claim<'a>,
    pub(crate) facts: String,
    pub(crate) plan: String,
    pub(crate) start: Start<'a>,
}

pub(crate) enum Start<'a> {
    Running {
        attempt: &'a str,
    },
    Pending {
        approval: &'a Approval,
        payload: &'a [u8],
        lifetime: Duration,
    },
}

/// One connector's part of the store.
pub(crate) struct Store {
    location: StateLocation,
    connector: String,
    pool: OnceCell<AnyPool>,
}

type Statement = Query<'static, Any, AnyArguments>;

fn now() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}

fn from_now(duration: Duration) -> i64 {
    now() + duration.as_millis() as i64
}

fn ago(duration: Duration) -> i64 {
    now() - duration.as_millis() as i64
}

pub(crate) fn random_token() -> String {
    uuid::Uuid::new_v4().simple().to_string()
}

impl Store {
    pub(crate) fn new(location: StateLocation, connector: &str) -> Self {
        Self {
            location,
            connector: connector.to_owned(),
            pool: OnceCell::new(),
        }
    }

    async fn pool(&self) -> Result<&AnyPool> {
        Ok(self
            .pool
            .get_or_try_init(|| connect::open(&self.location))
            .await?)
    }

    /// In every statement, `$1` is the connector.
    fn sql(&self, sql: &'static str) -> Statement {
        sqlx::query(sql).bind(self.connector.as_str())
    }

    /// Whether it changed a row.
    async fn change(&self, statement: Statement) -> Result<bool> {
        Ok(statement.execute(self.pool().await?).await?.rows_affected() > 0)
    }

    /// An entry as it stands now, with what time has done to it.
    async fn entry(&self, statement: impl Fn() -> Statement) -> Result<Option<Entry>> {
        let pool = self.pool().await?;
        let entry = statement()
            .try_map(Entry::read)
            .fetch_optional(pool)
            .await?;
        if entry
            .as_ref()
            .and_then(|entry| entry.due)
            .is_none_or(|due| due >= now())
        {
            return Ok(entry);
        }
        self.let_time_pass().await?;
        Ok(statement()
            .try_map(Entry::read)
            .fetch_optional(pool)
            .await?)
    }

    pub(crate) async fn let_time_pass(&self) -> Result<()> {
        for lapse in LAPSES {
            self.change(self.sql(lapse).bind(now())).await?;
        }
        Ok(())
    }

    pub(crate) async fn by_id(&self, id: &str) -> Result<Option<Entry>> {
        // Postgres refuses text that holds a NUL, and no id does.
        let id = id.trim().replace('\0', " ");
        self.entry(|| self.sql(select_entries!("id = $2")).bind(id.as_str()))
            .await
    }

    pub(crate) async fn by_claim(&self, claim: &Claim<'_>) -> Result<Option<Entry>> {
        let sql = select_entries!("caller = $2 AND claim = $3");
        self.entry(|| self.sql(sql).bind(claim.caller).bind(claim.text()))
            .await
    }

    /// False if another call holds the claim.
    pub(crate) async fn insert(&self, new: NewEntry<'_>) -> Result<bool> {
        let (status, attempt, held, lifetime) = match new.start {
            Start::Running { attempt } => ("running", Some(attempt), None, Duration::ZERO),
            Start::Pending {
                approval,
                payload,
                lifetime,
            } => ("pending", None, Some((approval, payload)), lifetime),
        };
        let approval = held.map(|(approval, _)| approval);
        let sql = "INSERT INTO tieline_actions (connector, id, caller, created_at, claim, claim_until,
                fingerprint, status, expires_at, secret, attempt, lease_until, facts, plan, summary, preview, payload)
            VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17)
            ON CONFLICT (connector, caller, claim) DO NOTHING";
        let statement = (self
            .sql(sql)
            .bind(new.id)
            .bind(new.claim.caller)
            .bind(now()))
        .bind(new.claim.text())
        .bind(new.claim.key.is_none().then(|| from_now(REPEAT_WINDOW)))
        .bind(new.claim.fingerprint.as_str())
        .bind(status)
        .bind(from_now(lifetime))
        .bind(approval.map(|_| random_token()))
        .bind(attempt)
        .bind(from_now(LEASE))
        .bind(new.facts)
        .bind(new.plan)
        .bind(approval.map(|it| it.summary.as_str()))
        .bind(approval.map(|it| it.preview.as_str()))
        .bind(held.map(|(_, payload)| payload));
        self.change(statement).await
    }

    /// Takes back an entry that nothing has come of.
    pub(crate) async fn withdraw(&self, id: &str) -> Result<()> {
        let sql = "DELETE FROM tieline_actions
            WHERE connector = $1 AND id = $2 AND status IN ('pending', 'running') AND decided_by IS NULL";
        self.change(self.sql(sql).bind(id)).await.map(drop)
    }

    /// How many of the caller's actions were made in the last `period`, and have not failed.
    pub(crate) async fn count(&self, caller: &str, period: Duration) -> Result<i64> {
        let sql = "SELECT count(*) FROM tieline_actions
            WHERE connector = $1 AND caller = $2 AND created_at > $3 AND status <> 'failed'";
        let statement = self.sql(sql).bind(caller).bind(ago(period));
        Ok(statement.fetch_one(self.pool().await?).await?.try_get(0)?)
    }

    pub(crate) async fn held(&self) -> Result<Vec<Held>> {
        self.let_time_pass().await?;
        let sql = "SELECT id, caller, expires_at, summary, preview FROM tieline_actions
            WHERE connector = $1 AND status = 'pending' ORDER BY created_at";
        let read = |row: AnyRow| {
            let mut held = Held::default();
            (held.id, held.caller) = (row.try_get(0)?, row.try_get(1)?);
            held.expires_at =
                jiff::Timestamp::from_millisecond(row.try_get(2)?).unwrap_or_default();
            (held.summary, held.preview) = (row.try_get(3)?, row.try_get(4)?);
            Ok(held)
        };
        Ok(self
            .sql(sql)
            .try_map(read)
            .fetch_all(self.pool().await?)
            .await?)
    }

    pub(crate) async fn payload(&self, id: &str) -> Result<Option<Vec<u8>>> {
        let sql = "SELECT payload FROM tieline_actions WHERE connector = $1 AND id = $2 AND payload IS NOT NULL";
        let statement = self.sql(sql).bind(id).try_map(|row: AnyRow| row.try_get(0));
        Ok(statement.fetch_optional(self.pool().await?).await?)
    }

    pub(crate) async fn approve(&self, id: &str, by: &str, attempt: &str) -> Result<bool> {
        let sql = "UPDATE tieline_actions SET status = 'running', decided_by = $3, attempt = $4, lease_until = $5
            WHERE connector = $1 AND id = $2 AND status = 'pending' AND expires_at >= $6";
        let statement = self.sql(sql).bind(id).bind(by).bind(attempt);
        self.change(statement.bind(from_now(LEASE)).bind(now()))
            .await
    }

    pub(crate) async fn deny(&self, id: &str, by: &str) -> Result<bool> {
        let sql = "UPDATE tieline_actions SET status = 'denied', decided_by = $3, claim = NULL, payload = NULL
            WHERE connector = $1 AND id = $2 AND status = 'pending'";
        self.change(self.sql(sql).bind(id).bind(by)).await
    }

    pub(crate) async fn renew(&self, id: &str, attempt: &str) -> Result<bool> {
        let sql = "UPDATE tieline_actions SET lease_until = $4 WHERE connector = $1 AND id = $2 AND attempt = $3";
        self.change(self.sql(sql).bind(id).bind(attempt).bind(from_now(LEASE)))
            .await
    }

    /// False if the attempt has been given up on.
    pub(crate) async fn commit(&self, id: &str, attempt: &str) -> Result<bool> {
        let sql = "UPDATE tieline_actions SET status = 'committed', lease_until = $4,
                claim_until = CASE WHEN claim_until IS NOT NULL THEN $5 END
            WHERE connector = $1 AND id = $2 AND attempt = $3 AND status = 'running'";
        let statement = self.sql(sql).bind(id).bind(attempt).bind(from_now(LEASE));
        self.change(statement.bind(from_now(REPEAT_WINDOW))).await
    }

    /// False if it was never held.
    pub(crate) async fn hold_again(&self, id: &str, attempt: &str) -> Result<bool> {
        let sql = "UPDATE tieline_actions SET status = 'pending', decided_by = NULL, attempt = NULL
            WHERE connector = $1 AND id = $2 AND attempt = $3 AND payload IS NOT NULL";
        self.change(self.sql(sql).bind(id).bind(attempt)).await
    }

    /// `status` is `done` or `failed`. A failure gives up the claim, so that it can be tried again.
    pub(crate) async fn finish(
        &self,
        id: &str,
        attempt: &str,
        status: &str,
        outcome: &str,
    ) -> Result<bool> {
        let sql = "UPDATE tieline_actions SET status = $4, outcome = $5, payload = NULL,
                claim = CASE WHEN $4 = 'done' THEN claim END
            WHERE connector = $1 AND id = $2 AND attempt = $3";
        self.change(
            self.sql(sql)
                .bind(id)
                .bind(attempt)
                .bind(status)
                .bind(outcome),
        )
        .await
    }

    /// Removes the text that approvers were shown from settled actions older than `age`.
    pub(crate) async fn forget_text(&self, age: Duration) -> Result<()> {
        let sql = "UPDATE tieline_actions SET summary = NULL, preview = NULL
            WHERE connector = $1 AND preview IS NOT NULL AND created_at < $2
              AND status NOT IN ('pending', 'running', 'committed')";
        self.change(self.sql(sql).bind(ago(age))).await.map(drop)
    }
}
