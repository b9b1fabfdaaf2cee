//! Keeps the catalog at hand, and never older than a minute.

use std::sync::{Arc, PoisonError, RwLock};
use std::time::{Duration, Instant};

use tieline_postgres::{Database, Error, Query, Row};
use tokio::sync::Mutex;

use super::{Catalog, Snapshot};
use crate::policy::Policy;

/// From this age, a call that uses the catalog also has the next one loaded behind it.
const REFRESH_AGE: Duration = Duration::from_secs(30);
const MAX_AGE: Duration = Duration::from_secs(60);

/// On a large schema the planner's estimate sets off JIT compilation, which takes seconds.
const WITHOUT_JIT: &str = "pg_catalog.set_config('jit', 'off', true) = 'off'";

pub(crate) struct CatalogCache {
    pub(crate) database: Database,
    pub(crate) policy: Arc<Policy>,
    /// With the time at which its loading began.
    latest: RwLock<Option<(Instant, Arc<Catalog>)>>,
    loading: Arc<Mutex<()>>,
}

impl CatalogCache {
    pub(crate) fn new(database: Database, policy: Arc<Policy>) -> Arc<Self> {
        Arc::new(Self {
            database,
            policy,
            latest: RwLock::default(),
            loading: Arc::default(),
        })
    }

    /// A catalog that may be up to a minute old.
    pub(crate) async fn recent(self: &Arc<Self>) -> Result<Arc<Catalog>, Error> {
        if let Some((began, catalog)) = self.latest().filter(|(began, _)| began.elapsed() < MAX_AGE)
        {
            if began.elapsed() > REFRESH_AGE
                && let Ok(turn) = Arc::clone(&self.loading).try_lock_owned()
            {
                let cache = Arc::clone(self);
                // If this fails or stalls, the call that next needs a catalog tries again.
                tokio::spawn(async move {
                    drop(tokio::time::timeout(MAX_AGE - REFRESH_AGE, cache.load()).await);
                    drop(turn);
                });
            }
            return Ok(catalog);
        }
        self.newer_than(|began| began.elapsed() < MAX_AGE).await
    }

    /// A catalog that holds every change made before `moment`.
    pub(crate) async fn as_of(&self, moment: Instant) -> Result<Arc<Catalog>, Error> {
        self.newer_than(|began| began >= moment).await
    }

    /// Calls that wait for the same load share it.
    async fn newer_than(&self, will_do: impl Fn(Instant) -> bool) -> Result<Arc<Catalog>, Error> {
        let _turn = self.loading.lock().await;
        match self.latest() {
            Some((began, catalog)) if will_do(began) => Ok(catalog),
            _ => Box::pin(self.load()).await,
        }
    }

    fn latest(&self) -> Option<(Instant, Arc<Catalog>)> {
        self.latest
            .read()
            .unwrap_or_else(PoisonError::into_inner)
            .clone()
    }

    async fn load(&self) -> Result<Arc<Catalog>, Error> {
        let began = Instant::now();
        let mut snapshot = Snapshot::default();
        let query = Query::new(include_str!("load.sql")).only_if(Some(WITHOUT_JIT));
        let add = |row: Row| {
            snapshot
                .add(row.text(0).unwrap_or(""), row.text(1).unwrap_or(""))
                .err()
        };
        if let Some(error) = self
            .database
            .all(query, add)
            .await?
            .into_iter()
            .flatten()
            .next()
        {
            return Err(Error::Unreachable(format!(
                "its catalog is not as expected: {error}"
            )));
        }
        let catalog = Arc::new(Catalog::new(snapshot, &self.policy));
        let mut latest = self.latest.write().unwrap_or_else(PoisonError::into_inner);
        let known = latest.as_ref().map_or(&[][..], |(_, last)| &last.unmatched);
        for problem in catalog.unmatched.iter().filter(|it| !known.contains(it)) {
            tracing::error!("{problem}");
        }
        *latest = Some((began, Arc::clone(&catalog)));
        Ok(catalog)
    }
}
