//! How often, and how many at once, each caller may call.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout};

use crate::config::ServerSettings;
use crate::{Caller, ErrorKind, ToolError};

/// How long a call waits for one of its caller's others to end.
const PATIENCE: Duration = Duration::from_secs(2);
const MINUTE: Duration = Duration::from_secs(60);

pub(super) struct Limits {
    per_minute: u32,
    at_once: u32,
    callers: Mutex<HashMap<Caller, Allowance>>,
}

/// A token bucket that holds one minute's calls, kept as the time when it is full again.
struct Allowance {
    full_at: Instant,
    running: Arc<Semaphore>,
}

impl Limits {
    pub(super) fn new(settings: &ServerSettings) -> Self {
        Self {
            per_minute: settings.calls_per_minute,
            at_once: settings.max_concurrent_calls,
            callers: Mutex::default(),
        }
    }

    /// Admits a call for as long as the permit is held.
    pub(super) async fn admit(&self, caller: &Caller) -> Result<OwnedSemaphorePermit, ToolError> {
        let running = self.spend(caller)?;
        match timeout(PATIENCE, running.acquire_owned()).await {
            Ok(Ok(permit)) => Ok(permit),
            _ => Err(ErrorKind::Limited.error(format!(
                "You already have {} calls running, which is the limit. Try again when one ends.",
                self.at_once
            ))),
        }
    }

    fn spend(&self, caller: &Caller) -> Result<Arc<Semaphore>, ToolError> {
        let now = Instant::now();
        let mut callers = self.callers.lock().unwrap_or_else(PoisonError::into_inner);
        let allowance = callers.entry(caller.clone()).or_insert_with(|| Allowance {
            full_at: now,
            running: Arc::new(Semaphore::new(self.at_once as usize)),
        });
        let full_at = allowance.full_at.max(now) + MINUTE / self.per_minute;
        let wait = full_at.saturating_duration_since(now + MINUTE);
        if !wait.is_zero() {
            return Err(ErrorKind::Limited.error(format!(
                "You are over the limit of {} calls a minute. Try again in {} s.",
                self.per_minute,
                wait.as_secs_f64().ceil()
            )));
        }
        allowance.full_at = full_at;
        Ok(Arc::clone(&allowance.running))
    }
}
