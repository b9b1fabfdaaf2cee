//! Who opened each session, which rmcp does not know. To anyone else, it does not exist.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use tieline_core::Caller;

/// Many clients do not open a new session by themselves, so one outlasts a lunch break.
pub(super) const IDLE: Duration = Duration::from_secs(8 * 3600);
/// Clients seldom end a session, so past this many a caller's stalest one goes.
const MOST_PER_CALLER: usize = 1000;

type Table = HashMap<String, (String, Instant)>;

/// For each session, the name of its caller and when it was last used.
#[derive(Default)]
pub(super) struct Owners(Mutex<Table>);

impl Owners {
    pub(super) fn is_owner(&self, session: &str, caller: &Caller) -> bool {
        let mut table = self.table();
        let owned = table
            .get_mut(session)
            .filter(|(owner, _)| owner == caller.name());
        owned.map(|(_, used)| *used = Instant::now()).is_some()
    }

    /// Returns the sessions that are to be closed.
    pub(super) fn add(&self, session: &str, caller: &Caller) -> Vec<String> {
        let mut table = self.table();
        table.insert(
            session.to_owned(),
            (caller.name().to_owned(), Instant::now()),
        );
        let own = || {
            table
                .iter()
                .filter(|(_, (owner, _))| owner == caller.name())
        };
        let stalest = own()
            .min_by_key(|(_, (_, used))| *used)
            .map(|(id, _)| id.clone());
        let excess = stalest.filter(|_| own().count() > MOST_PER_CALLER);
        let closed =
            table.extract_if(|id, (_, used)| used.elapsed() > IDLE || Some(id) == excess.as_ref());
        closed.map(|(id, _)| id).collect()
    }

    pub(super) fn remove(&self, session: &str) {
        self.table().remove(session);
    }

    fn table(&self) -> MutexGuard<'_, Table> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
