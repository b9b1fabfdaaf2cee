//! How often, and how many at once, each caller may call.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

use crate::config::ServerSettings;
use crate::{Caller, ErrorKind, Rate, ToolError};

/// How long a call waits for one of its caller's others to end.
const PATIENCE: Duration = Duration::from_secs(2);

/// It outlives a reload, so the limits themselves come with each call.
#[derive(Default)]
pub(super) struct Limits {
    rate: Rate,
    /// With the limit for which each was made.
    running: Mutex<HashMap<String, (u32, Arc<Semaphore>)>>,
}

impl Limits {
    /// Admits a call for as long as the permit is held.
    pub(super) async fn admit(
        &self,
        caller: &Caller,
        settings: &ServerSettings,
    ) -> Result<OwnedSemaphorePermit, ToolError> {
        let (per_minute, at_once) = (settings.calls_per_minute, settings.max_concurrent_calls);
        self.rate.spend(caller.name(), per_minute).map_err(|wait| {
            ErrorKind::Limited.error(format!(
                "You are over the limit of {per_minute} calls a minute. Try again in {wait} s."
            ))
        })?;
        match timeout(PATIENCE, self.running(caller.name(), at_once).acquire_owned()).await {
            Ok(Ok(permit)) => Ok(permit),
            _ => Err(ErrorKind::Limited.error(format!(
                "You already have {at_once} calls running, which is the limit. Try again when one ends."
            ))),
        }
    }

    fn running(&self, caller: &str, at_once: u32) -> Arc<Semaphore> {
        let mut all = self.running.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some((_, running)) = all.get(caller).filter(|(limit, _)| *limit == at_once) {
            return Arc::clone(running);
        }
        if all.len() == all.capacity() {
            all.retain(|_, (_, running)| Arc::strong_count(running) > 1);
        }
        let running = Arc::new(Semaphore::new(at_once as usize));
        all.insert(caller.to_owned(), (at_once, Arc::clone(&running)));
        running
    }
}
