//! Keeps the index in step with the folder.
//!
//! It looks at every file's stamp again and again. Notifications would be cheaper, but network
//! file systems and many container mounts send none.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::{Duration, Instant};

use tieline_core::Finding;
use tokio::sync::watch;

use super::files::{self, Stamp};
use super::formats::{self, Content};
use super::index::Index;

const PAUSE: Duration = Duration::from_secs(1);
/// The pause is longer if looking would otherwise take more than this share of one core.
const SHARE: u32 = 20;
/// How often a long first reading shows what it has so far.
const PUBLISHING: Duration = Duration::from_secs(5);
/// A check reads no more files after this long, so that it ends in time.
const CHECKING: Duration = Duration::from_secs(20);

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Progress {
    Reading,
    Read,
    Missing,
}

/// By path, with the title of each that could be read.
type Known = BTreeMap<String, (Stamp, Option<String>)>;

pub(super) struct Watched {
    pub(super) index: Index,
    known: Mutex<Known>,
    progress: watch::Sender<Progress>,
}

impl Watched {
    /// Its thread ends once it is dropped.
    pub(super) fn start(name: &str, root: &Path) -> tantivy::Result<Arc<Self>> {
        let watched = Arc::new(Self {
            index: Index::new()?,
            known: Mutex::default(),
            progress: watch::Sender::new(Progress::Reading),
        });
        let (weak, name, root) = (Arc::downgrade(&watched), name.to_owned(), root.to_owned());
        std::thread::Builder::new()
            .name("index".into())
            .spawn(move || keep_up(&weak, &name, &root))?;
        Ok(watched)
    }

    /// Waits up to `patience` for the first reading to end.
    pub(super) async fn progress(&self, patience: Duration) -> Progress {
        let mut progress = self.progress.subscribe();
        drop(
            tokio::time::timeout(patience, progress.wait_for(|it| *it != Progress::Reading)).await,
        );
        *progress.borrow()
    }

    pub(super) fn titles(&self) -> Vec<(String, String)> {
        self.known()
            .iter()
            .filter_map(|(path, (_, title))| Some((path.clone(), title.clone()?)))
            .collect()
    }

    fn known(&self) -> MutexGuard<'_, Known> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn update(
        &self,
        name: &str,
        root: &Path,
        mut present: Vec<(String, Stamp)>,
    ) -> tantivy::Result<()> {
        let mut known = self.known();
        let paths: HashSet<&String> = present.iter().map(|(path, _)| path).collect();
        let gone = Vec::from_iter(known.extract_if(.., |path, _| !paths.contains(path)));
        present.retain(|(path, stamp)| known.get(path).is_none_or(|(known, _)| known != stamp));
        drop(known);
        if gone.is_empty() && present.is_empty() {
            return Ok(());
        }

        let (mut writer, mut published) = (self.index.writer()?, Instant::now());
        for (path, _) in gone {
            self.index.replace(&writer, &path, None)?;
        }
        for (path, stamp) in present {
            let content = read(root, &path)
                .inspect_err(|problem| tracing::warn!("{name}: {path:?} {problem}"))
                .ok();
            self.index.replace(&writer, &path, content.as_ref())?;
            self.known()
                .insert(path, (stamp, content.map(|it| it.title)));
            if published.elapsed() > PUBLISHING {
                self.index.publish(&mut writer)?;
                published = Instant::now();
            }
        }
        self.index.publish(&mut writer)?;
        self.progress.send_replace(Progress::Read);
        writer.wait_merging_threads()
    }
}

fn keep_up(watched: &Weak<Watched>, name: &str, root: &Path) {
    while let Some(watched) = watched.upgrade() {
        let began = Instant::now();
        let listing = files::list(root);
        let pause = PAUSE.max(began.elapsed() * SHARE);
        let updated = listing
            .map_err(Into::into)
            .and_then(|it| watched.update(name, root, it.documents));
        let before = watched.progress.send_replace(
            updated
                .as_ref()
                .map_or(Progress::Missing, |()| Progress::Read),
        );
        if let Some(error) = updated.err().filter(|_| before != Progress::Missing) {
            tracing::warn!("{name}: cannot index {}: {error}", root.display());
        }
        drop(watched);
        std::thread::sleep(pause);
    }
}

fn read(root: &Path, path: &str) -> Result<Content, String> {
    let (file, _) =
        files::open(root, path).map_err(|error| format!("cannot be opened: {error}"))?;
    formats::read(file, path)
}

/// Reads each file, and names those that a search will not find.
pub(super) fn check(root: &Path) -> Vec<Finding> {
    let mut listing = match files::list(root) {
        Ok(listing) => listing,
        Err(error) => {
            return vec![Finding::Fault(format!(
                "cannot read {}: {error}",
                root.display()
            ))];
        }
    };
    let (began, all) = (Instant::now(), listing.documents.len());
    let (mut readable, mut tried) = (0, 0);
    for (path, _) in listing
        .documents
        .iter()
        .take_while(|_| began.elapsed() < CHECKING)
    {
        tried += 1;
        match read(root, path) {
            Ok(_) => readable += 1,
            Err(problem) => listing.problems.push(format!("{path} {problem}")),
        }
    }
    listing.problems.sort();
    if tried < all {
        listing.problems.push(format!("there was time to try {tried} of {all} files; a server's log names any other that fails"));
    }
    let counts = format!(
        "documents: {readable}; files of other types: {}",
        listing.of_other_types
    );
    let counts = if readable == 0 {
        Finding::Warning(counts)
    } else {
        Finding::Note(counts)
    };
    std::iter::once(counts)
        .chain(listing.problems.into_iter().map(Finding::Warning))
        .collect()
}
