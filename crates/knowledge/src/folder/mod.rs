//! A folder of files as documents. `search` uses an index in memory, and `fetch` reads the file.

mod files;
mod formats;
mod html;
mod index;
pub(crate) mod pdf;
mod watch;
mod words;

use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Duration;

use async_trait::async_trait;
use tieline_core::{
    Call, Connector, Document, DocumentSource, ErrorKind, Finding, Hit, Hits, Resource, Tool,
    ToolError,
};
use tokio::task::spawn_blocking;
use url::Url;

use self::files::Stamp;
use self::formats::Content;
use self::watch::{Progress, Watched};

/// How long a call waits for the first reading of the folder, before it makes do with a part.
const PATIENCE: Duration = Duration::from_secs(8);

pub(crate) struct Links {
    pub(crate) base: Option<Url>,
    pub(crate) drops_extension: bool,
}

impl Links {
    fn to(&self, path: &str) -> Option<String> {
        let mut url = self.base.clone()?;
        let bare = path.rsplit_once('.').filter(|_| self.drops_extension);
        url.path_segments_mut()
            .ok()?
            .pop_if_empty()
            .extend(bare.map_or(path, |(stem, _)| stem).split('/'));
        Some(url.into())
    }
}

pub(crate) struct Folder {
    name: String,
    root: PathBuf,
    links: Links,
    watched: OnceLock<Result<Arc<Watched>, String>>,
    /// So that a long PDF is not read again for each of its parts.
    last_read: Mutex<Option<(Stamp, Content)>>,
}

impl Folder {
    pub(crate) fn new(name: &str, root: PathBuf, links: Links) -> Self {
        Self {
            name: name.to_owned(),
            root,
            links,
            watched: OnceLock::new(),
            last_read: Mutex::default(),
        }
    }

    /// Begins to index, unless it has.
    fn watched(&self) -> Result<&Arc<Watched>, ToolError> {
        let watched = self
            .watched
            .get_or_init(|| Watched::start(&self.name, &self.root).map_err(|it| it.to_string()));
        watched.as_ref().map_err(ToolError::internal)
    }

    async fn read(&self, path: &str) -> Result<Option<(Stamp, Content)>, ToolError> {
        let last_read = || {
            self.last_read
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
        };
        let (root, path, last) = (self.root.clone(), path.to_owned(), last_read().take());
        let read = spawn_blocking(move || {
            let Ok((file, stamp)) = files::open(&root, &path) else {
                return Ok(None);
            };
            match last.filter(|(known, _)| *known == stamp) {
                Some(same) => Ok(Some(same)),
                None => formats::read(file, &path).map(|content| Some((stamp, content))),
            }
        });
        let read = read.await.map_err(ToolError::internal)?;
        let read =
            read.map_err(|problem| ErrorKind::Failed.error(format!("This document {problem}.")))?;
        last_read().clone_from(&read);
        Ok(read)
    }
}

#[async_trait]
impl DocumentSource for Folder {
    async fn search(&self, _: &Call, query: &str, limit: usize) -> Result<Hits, ToolError> {
        let (watched, query) = (Arc::clone(self.watched()?), query.to_owned());
        let notice = match watched.progress(PATIENCE).await {
            Progress::Missing => {
                return Err(
                    ErrorKind::Unavailable.error("Its folder cannot be read. Tell the operator.")
                );
            }
            Progress::Reading => Some(format!(
                "{} is still being indexed, so documents may be missing.",
                self.name
            )),
            Progress::Read => None,
        };
        let found = spawn_blocking(move || watched.index.search(&query, limit)).await;
        let mut hits: Vec<Hit> = found
            .map_err(ToolError::internal)?
            .map_err(ToolError::internal)?;
        for hit in &mut hits {
            hit.url = self.links.to(&hit.id);
        }
        let mut hits = Hits::from(hits);
        hits.notice = notice;
        Ok(hits)
    }

    async fn fetch(&self, _: &Call, path: &str) -> Result<Option<Document>, ToolError> {
        Ok(self
            .read(path)
            .await?
            .map(|(stamp, Content { title, text })| {
                let mut document = Document::new(title, text, self.links.to(path));
                document
                    .metadata
                    .insert("modified".into(), stamp.modified().into());
                document
            }))
    }

    async fn list(&self) -> Vec<Resource> {
        let Ok(watched) = self.watched() else {
            return Vec::new();
        };
        watched.progress(PATIENCE).await;
        watched
            .titles()
            .into_iter()
            .map(|(path, title)| Resource::new(path, Some(title)))
            .collect()
    }
}

#[async_trait]
impl Connector for Folder {
    fn tools(self: Arc<Self>) -> Vec<Tool> {
        Vec::new()
    }

    fn document_source(self: Arc<Self>) -> Option<Arc<dyn DocumentSource>> {
        Some(self)
    }

    async fn background(self: Arc<Self>) {
        drop(self.watched());
    }

    async fn check(&self) -> Vec<Finding> {
        let root = self.root.clone();
        let findings = spawn_blocking(move || watch::check(&root)).await;
        findings.unwrap_or_else(|error| vec![Finding::Fault(error.to_string())])
    }
}
