//! GET requests, with what octocrab leaves to its user: rate limits, ETags, redirects and pages.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use futures_util::{StreamExt, TryStreamExt};
use http::header::{ACCEPT, ETAG, IF_NONE_MATCH, LINK, LOCATION, RETRY_AFTER};
use http::{HeaderMap, HeaderValue, StatusCode};
use http_body_util::combinators::BoxBody;
use http_body_util::{BodyExt, Limited};
use indexmap::IndexMap;
use octocrab::Octocrab;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tieline_core::budget::clip;
use tieline_core::{ErrorKind, ToolError};
use url::Url;

use super::auth::Clients;
use crate::provider::{Bytes, Result};
use crate::selector::Repository;

pub(super) const JSON: &str = "application/json";
const MAX_JSON_BYTES: usize = 32 << 20;
const MAX_REMEMBERED_BYTES: usize = 16 << 20;
const MOST_REDIRECTS: usize = 5;
/// A longer wait is reported, not slept through.
const LONGEST_WAIT: Duration = Duration::from_secs(5);

pub(super) type Response = http::Response<BoxBody<bytes::Bytes, octocrab::Error>>;

/// A reply, kept to be used again if the service says that it has not changed.
struct Page {
    etag: Option<HeaderValue>,
    body: bytes::Bytes,
    /// The query of the next page.
    next: Option<String>,
}

pub(super) struct Api {
    /// Without a slash at its end.
    base: String,
    pub(super) clients: Clients,
    /// By address, the least recently fetched first.
    pages: Mutex<IndexMap<String, Arc<Page>>>,
    /// By owner, as an App has a limit for each installation.
    limited_until: Mutex<HashMap<String, Instant>>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Api {
    pub(super) fn new(base: &Url, clients: Clients) -> Self {
        let base = base.as_str().trim_end_matches('/').to_owned();
        Self {
            base,
            clients,
            pages: Mutex::default(),
            limited_until: Mutex::default(),
        }
    }

    pub(super) async fn get<T: DeserializeOwned>(
        &self,
        repository: &Repository,
        route: &str,
    ) -> Result<T> {
        parse(&self.page(repository, route).await?.body)
    }

    /// The entries of a list, page after page until there are `most`. `field` is where a page has them.
    pub(super) async fn list<T: DeserializeOwned>(
        &self,
        repository: &Repository,
        route: &str,
        field: &str,
        most: usize,
    ) -> Result<Vec<T>> {
        let (path, mut route, mut all) = (
            route.split('?').next().unwrap_or(route),
            route.to_owned(),
            Vec::new(),
        );
        loop {
            let page = self.page(repository, &route).await?;
            let mut body: Value = parse(&page.body)?;
            let entries = body.get_mut(field).map(Value::take).unwrap_or(body);
            let entries: Option<Vec<T>> = serde_json::from_value(entries).map_err(unexpected)?;
            let before = all.len();
            all.extend(entries.into_iter().flatten());
            // Only the link's query is taken, so that no link leads out of the repository.
            match &page.next {
                Some(query) if all.len() > before && all.len() < most => {
                    route = format!("{path}?{query}")
                }
                _ => return Ok(all),
            }
        }
    }

    /// A reply whose body has not been read, whatever its status.
    pub(super) async fn open(
        &self,
        repository: &Repository,
        route: &str,
        accept: &'static str,
    ) -> Result<Response> {
        let headers = HeaderMap::from_iter([(ACCEPT, HeaderValue::from_static(accept))]);
        self.send(
            &*self.client(repository).await?,
            &repository.owner,
            &format!("/repos/{repository}{route}"),
            headers,
        )
        .await
    }

    /// A route outside any repository, as the token's user or the App itself.
    pub(super) async fn get_as_self(&self, route: &str) -> Result<Value> {
        let response = self
            .send(self.clients.own().await?, "", route, HeaderMap::new())
            .await?;
        parse(&whole(successful(response, route).await?).await?)
    }

    async fn client(&self, repository: &Repository) -> Result<Arc<Octocrab>> {
        let look_up = async {
            let installation = self
                .get_as_self(&format!("/repos/{repository}/installation"))
                .await?;
            installation["id"]
                .as_u64()
                .ok_or_else(|| unexpected("an installation has no id"))
        };
        self.clients.for_owner(&repository.owner, look_up).await
    }

    async fn page(&self, repository: &Repository, route: &str) -> Result<Arc<Page>> {
        let route = format!("/repos/{repository}{route}");
        let known = lock(&self.pages).get(&route).cloned();
        let mut headers = HeaderMap::from_iter([(ACCEPT, HeaderValue::from_static(JSON))]);
        headers.extend(
            known
                .as_ref()
                .and_then(|page| page.etag.clone())
                .map(|etag| (IF_NONE_MATCH, etag)),
        );
        let response = self
            .send(
                &*self.client(repository).await?,
                &repository.owner,
                &route,
                headers,
            )
            .await?;
        if let Some(page) = known.filter(|_| response.status() == StatusCode::NOT_MODIFIED) {
            return Ok(page);
        }
        let response = successful(response, &route).await?;
        let (etag, next) = (
            response.headers().get(ETAG).cloned(),
            next_query(response.headers()),
        );
        let page = Arc::new(Page {
            etag,
            next,
            body: whole(response).await?,
        });
        let mut pages = lock(&self.pages);
        pages.shift_remove(&route);
        pages.extend(page.etag.as_ref().map(|_| (route, Arc::clone(&page))));
        while pages
            .values()
            .map(|page| page.body.len() + 1000)
            .sum::<usize>()
            > MAX_REMEMBERED_BYTES
        {
            pages.shift_remove_index(0);
        }
        Ok(page)
    }

    async fn send(
        &self,
        client: &Octocrab,
        owner: &str,
        route: &str,
        headers: HeaderMap,
    ) -> Result<Response> {
        let mut url = Url::parse(&format!("{}{route}", self.base)).map_err(ToolError::internal)?;
        let (mut redirects, mut may_retry, mut client) = (0, true, client);
        loop {
            let wait = lock(&self.limited_until)
                .get(owner)
                .map(|until| until.saturating_duration_since(Instant::now()));
            match wait.unwrap_or_default() {
                Duration::ZERO => {}
                wait if wait <= LONGEST_WAIT => tokio::time::sleep(wait).await,
                wait => return Err(rate_limited(wait)),
            }
            let response = client
                ._get_with_headers(url.as_str(), Some(headers.clone()))
                .await
                .map_err(unreachable)?;
            let status = response.status();
            if let Some(wait) = asked_wait(&response) {
                lock(&self.limited_until).insert(owner.to_owned(), Instant::now() + wait);
                if !std::mem::take(&mut may_retry) {
                    return Err(rate_limited(wait));
                }
            } else if status.is_server_error() && std::mem::take(&mut may_retry) {
                tokio::time::sleep(Duration::from_millis(300)).await;
            } else if let Some(location) =
                header(response.headers(), LOCATION).filter(|_| status.is_redirection())
            {
                redirects += 1;
                let is_no_worse =
                    |next: &Url| next.scheme() == "https" || next.scheme() == url.scheme();
                let next = url
                    .join(location)
                    .ok()
                    .filter(|next| is_no_worse(next) && redirects <= MOST_REDIRECTS);
                url = next.ok_or_else(|| unexpected("a redirect leads nowhere safe"))?;
                // A renamed repository has moved for good. Anything else, such as a signed address
                // or another owner's repository, gets no token.
                let homes = [
                    format!("{}/repositories/", self.base),
                    format!("{}/repos/{owner}/", self.base),
                ];
                if status != StatusCode::MOVED_PERMANENTLY
                    || !homes.iter().any(|it| url.as_str().starts_with(it))
                {
                    client = self.clients.anonymous().await?;
                }
            } else {
                return Ok(response);
            }
        }
    }
}

fn header(headers: &HeaderMap, name: impl http::header::AsHeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}

fn next_query(headers: &HeaderMap) -> Option<String> {
    let next = header(headers, LINK)?
        .split('<')
        .find(|link| link.contains("rel=\"next\""))?;
    Some(next.split_once('>')?.0.split_once('?')?.1.to_owned())
}

/// How long the service wants silence, if this reply is its rate limit.
fn asked_wait(response: &Response) -> Option<Duration> {
    let number = |name: &str| header(response.headers(), name)?.trim().parse::<i64>().ok();
    let until_reset =
        || Some(number("x-ratelimit-reset")?.saturating_sub(jiff::Timestamp::now().as_second()));
    let seconds = match (response.status().as_u16(), number(RETRY_AFTER.as_str())) {
        (403 | 429, Some(seconds)) => seconds,
        (403 | 429, None) if number("x-ratelimit-remaining") == Some(0) => {
            until_reset().unwrap_or(60)
        }
        (429, None) => 60,
        _ => return None,
    };
    Some(Duration::from_secs(seconds.clamp(1, 3600).unsigned_abs()))
}

/// The reply if it is a success, and otherwise its error, so that no error's body passes for content.
pub(super) async fn successful(response: Response, route: &str) -> Result<Response> {
    let status = response.status();
    if status.is_success() {
        return Ok(response);
    }
    let body: Value =
        serde_json::from_slice(&whole(response).await.unwrap_or_default()).unwrap_or_default();
    let (said, path) = (
        clip(body["message"].as_str().unwrap_or(""), 200),
        route.split('?').next().unwrap_or(route),
    );
    Err(match status.as_u16() {
        404 | 410 | 422 => ErrorKind::NotFound.error(format!(
            "The CI service has no {path}, or this server may not see it."
        )),
        401 => ErrorKind::Failed
            .error("The CI service refused this server's credentials. Tell the operator."),
        403 => ErrorKind::Refused.error(format!(
            "The CI service does not let this server read {path}: {said}"
        )),
        _ => ErrorKind::Unavailable.error(format!(
            "The CI service answered {status}. Try again shortly."
        )),
    })
}

pub(super) fn stream(response: Response) -> Bytes {
    response
        .into_body()
        .into_data_stream()
        .map_err(unreachable)
        .boxed()
}

async fn whole(response: Response) -> Result<bytes::Bytes> {
    let body = Limited::new(response.into_body(), MAX_JSON_BYTES)
        .collect()
        .await;
    Ok(body
        .map_err(|_| unexpected("it broke off, or is over 32 MiB"))?
        .to_bytes())
}

fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T> {
    serde_json::from_slice(body).map_err(unexpected)
}

fn unexpected(cause: impl std::fmt::Display) -> ToolError {
    tracing::warn!(
        "a reply of the CI service is not as expected: {}",
        clip(&cause.to_string(), 200)
    );
    ErrorKind::Failed.error("The CI service's reply is not as expected. If it goes on, tell the operator to check `base_url`.")
}

fn unreachable(error: octocrab::Error) -> ToolError {
    if let octocrab::Error::GitHub { source, .. } = &error {
        return ErrorKind::Failed.error(format!(
            "GitHub gave this server's App no token ({}). Tell the operator.",
            source.status_code
        ));
    }
    // The innermost cause alone, as the outer ones may hold a signed address and a backtrace.
    let cause =
        std::iter::successors(Some(&error as &dyn std::error::Error), |it| it.source()).last();
    let cause = cause.map(ToString::to_string).unwrap_or_default();
    ErrorKind::Unavailable.error(format!(
        "The CI service cannot be reached: {}. Try again shortly.",
        cause.lines().next().unwrap_or("")
    ))
}

fn rate_limited(wait: Duration) -> ToolError {
    ErrorKind::Limited.error(format!(
        "The CI service's rate limit is used up. Try again in {} s.",
        wait.as_secs() + 1
    ))
}
