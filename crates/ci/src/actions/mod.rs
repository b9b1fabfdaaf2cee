//! GitHub Actions, and Gitea Actions, whose API follows it in all but a few places.

mod api;
mod auth;
mod links;
mod wire;

use async_trait::async_trait;
use http::StatusCode;
use indexmap::{IndexMap, IndexSet};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use tieline_core::config::{ConfigError, Setup};
use tieline_core::{ErrorKind, ToolError};
use url::Url;

use self::api::{Api, JSON, stream, successful};
use self::auth::Clients;
use self::wire::Entry;
use crate::provider::{
    Bytes, Changes, Check, Deployment, Job, Log, Provider, Result, Revision, Run, RunFilter,
    Verdict,
};
use crate::selector::{Repository, Target};
use crate::settings::{Service, Settings};

/// The longest list that is paged through: GitHub's own limit on runs.
const MOST: usize = 1000;
/// How far back the live deployment is looked for. Each costs a request.
const MOST_DEPLOYMENTS: usize = 30;
/// GitHub lists no more files in a comparison.
const MOST_FILES: usize = 300;
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

pub(crate) struct Actions {
    service: Service,
    /// Where the service's pages are.
    site: Url,
    api: Api,
}

impl Actions {
    pub(crate) fn new(
        settings: &Settings,
        setup: &Setup,
    ) -> std::result::Result<Self, ConfigError> {
        let addresses = links::addresses(settings.provider, settings.base_url.as_deref());
        let (site, base) = addresses.map_err(|problem| setup.error("base_url", problem))?;
        let api = Api::new(&base, Clients::new(settings, base.clone(), setup)?);
        Ok(Self {
            service: settings.provider,
            site,
            api,
        })
    }

    fn is_gitea(&self) -> bool {
        self.service == Service::Gitea
    }

    /// `query` may be empty. `field` is where a page has its entries.
    async fn list(
        &self,
        repository: &Repository,
        path: &str,
        query: &str,
        field: &str,
        most: usize,
    ) -> Result<Vec<Entry>> {
        if !self.is_gitea() {
            let route = format!("{path}?per_page={}&{query}", most.min(100));
            return self
                .api
                .list(repository, route.trim_end_matches('&'), field, most)
                .await;
        }
        // Gitea gives no Link for its lists of runs and jobs, and its operator sets the page's size.
        let mut all = Vec::new();
        for page in 1.. {
            let reply: Entry = self
                .api
                .get(repository, &format!("{path}?limit=50&page={page}&{query}"))
                .await?;
            let before = all.len();
            all.extend(reply.list(field));
            let total = Some(reply.number("total_count") as usize).filter(|_| field != "statuses");
            if all.len() == before || all.len() >= most.min(total.unwrap_or(most)) {
                break;
            }
        }
        Ok(all)
    }
}

fn escaped(text: &str) -> String {
    utf8_percent_encode(text, ESCAPED).to_string()
}

/// A branch or a file's path as part of a route, which it cannot leave.
fn as_path(text: &str) -> Result<String> {
    let parts = text.trim_start_matches("./").trim_matches('/').split('/');
    let parts: Option<Vec<String>> = parts
        .map(|part| (!matches!(part, "" | "." | "..")).then(|| escaped(part)))
        .collect();
    parts.map(|parts| parts.join("/")).ok_or_else(|| {
        ErrorKind::Invalid.error("A branch, a commit or a path cannot hold `.` or `..` as a part.")
    })
}

#[async_trait]
impl Provider for Actions {
    fn read_link(&self, link: &str) -> Option<(Repository, Target)> {
        links::read(&self.site, link)
    }

    async fn linked_run(
        &self,
        repository: &Repository,
        run: u64,
        job: Option<u64>,
        attempt: Option<u32>,
    ) -> Result<(Run, Option<u64>)> {
        if !self.is_gitea() {
            // A job belongs to one attempt, which need not be the latest.
            let attempt = match job {
                Some(job) => {
                    let job: Entry = self
                        .api
                        .get(repository, &format!("/actions/jobs/{job}"))
                        .await?;
                    Some(job.number("run_attempt") as u32).filter(|it| *it > 0)
                }
                None => attempt,
            };
            return Ok((self.run(repository, run, attempt).await?, job));
        }
        // Gitea's links count runs within the repository, and jobs within the run.
        let missing = || {
            ErrorKind::NotFound
                .error("No recent run or job has this link. Pick it by branch or commit.")
        };
        let runs = self
            .list(repository, "/actions/runs", "", "workflow_runs", MOST)
            .await?;
        let found = runs
            .iter()
            .map(Entry::run)
            .find(|it| it.url.ends_with(&format!("/runs/{run}")))
            .ok_or_else(missing)?;
        let Some(job) = job else {
            return Ok((found, None));
        };
        let jobs = self.jobs(repository, &found).await?;
        let job = jobs.iter().find(|it| {
            it.url
                .as_ref()
                .is_some_and(|url| url.ends_with(&format!("/jobs/{job}")))
        });
        Ok((found, Some(job.ok_or_else(missing)?.job_id)))
    }

    async fn default_branch(&self, repository: &Repository) -> Result<String> {
        let about: Entry = self.api.get(repository, "").await?;
        Ok(about.raw(&["/default_branch"]).unwrap_or("main").to_owned())
    }

    async fn commit(&self, repository: &Repository, revision: Revision<'_>) -> Result<String> {
        let route = match revision {
            Revision::Commit(hash)
                if hash.len() == 40 && hash.bytes().all(|it| it.is_ascii_hexdigit()) =>
            {
                return Ok(hash.to_lowercase());
            }
            Revision::Commit(hash) if self.is_gitea() => {
                format!("/git/commits/{}?stat=false&files=false", as_path(hash)?)
            }
            Revision::Commit(hash) => format!("/commits/{}?per_page=1", as_path(hash)?),
            Revision::Branch(branch) => format!("/branches/{}", as_path(branch)?),
            Revision::PullRequest(number) => format!("/pulls/{number}"),
        };
        let found: Entry = self.api.get(repository, &route).await?;
        let hash = found.text(&["/head/sha", "/sha", "/commit/sha", "/commit/id"]);
        hash.ok_or_else(|| ErrorKind::NotFound.error("That names no commit."))
    }

    async fn runs(&self, repository: &Repository, filter: RunFilter<'_>) -> Result<Vec<Run>> {
        let mut path = "/actions/runs".to_owned();
        let (query, most) = match filter {
            RunFilter::OfCommit(commit) => (format!("head_sha={}", escaped(commit)), MOST),
            RunFilter::OnBranch(branch) => (format!("branch={}", escaped(branch)), 1),
            RunFilter::GreenLike(run, branch) => {
                let mut query = format!("branch={}&status=success", escaped(branch));
                if !self.is_gitea() {
                    path = format!("/actions/workflows/{}/runs", escaped(&run.workflow));
                    query.extend(
                        run.started_at
                            .map(|time| format!("&created={}", escaped(&format!("<={time}")))),
                    );
                }
                (query, if self.is_gitea() { MOST / 2 } else { 100 })
            }
        };
        let mut runs = Vec::from_iter(
            self.list(repository, &path, &query, "workflow_runs", most)
                .await?
                .iter()
                .map(Entry::run),
        );
        runs.sort_by_key(|run| std::cmp::Reverse(run.run_id));
        Ok(runs)
    }

    async fn run(&self, repository: &Repository, id: u64, attempt: Option<u32>) -> Result<Run> {
        let attempt = attempt
            .filter(|_| !self.is_gitea())
            .map(|it| format!("/attempts/{it}"));
        let run: Entry = self
            .api
            .get(
                repository,
                &format!("/actions/runs/{id}{}", attempt.unwrap_or_default()),
            )
            .await?;
        Ok(run.run())
    }

    async fn jobs(&self, repository: &Repository, run: &Run) -> Result<Vec<Job>> {
        let path = match self.is_gitea() {
            true => format!("/actions/runs/{}/jobs", run.run_id),
            false => format!("/actions/runs/{}/attempts/{}/jobs", run.run_id, run.attempt),
        };
        Ok(self
            .list(repository, &path, "", "jobs", MOST)
            .await?
            .iter()
            .map(Entry::job)
            .collect())
    }

    async fn job(&self, repository: &Repository, id: u64) -> Result<Job> {
        Ok(self
            .api
            .get::<Entry>(repository, &format!("/actions/jobs/{id}"))
            .await?
            .job())
    }

    async fn checks(
        &self,
        repository: &Repository,
        commit: &str,
    ) -> Result<(Vec<Check>, Option<ToolError>)> {
        // The combined status leaves out check runs, and its own state is `pending` if it has none.
        let lists = [("status", "statuses"), ("check-runs", "check_runs")];
        let (mut all, mut unread) = (Vec::new(), None);
        for (route, field) in &lists[..if self.is_gitea() { 1 } else { 2 }] {
            match self
                .list(
                    repository,
                    &format!("/commits/{}/{route}", as_path(commit)?),
                    "",
                    field,
                    MOST,
                )
                .await
            {
                // Each takes a permission of its own.
                Err(error) if error.kind() == ErrorKind::Refused => unread = Some(error),
                listed => all.extend(listed?),
            }
        }
        let is_a_job = |entry: &Entry| match self.is_gitea() {
            true => entry
                .raw(&["/target_url"])
                .is_some_and(|url| url.contains(&format!("/{}/actions/runs/", repository.name))),
            // A workflow can also publish a check of its own, which is no job.
            false => {
                entry.raw(&["/app/slug"]) == Some("github-actions")
                    && entry
                        .raw(&["/details_url"])
                        .is_some_and(|url| url.contains("/job/"))
            }
        };
        Ok((
            all.iter()
                .filter(|entry| !is_a_job(entry))
                .map(Entry::check)
                .collect(),
            unread,
        ))
    }

    async fn annotations(&self, repository: &Repository, job: u64) -> Result<Vec<String>> {
        if self.is_gitea() {
            return Ok(Vec::new());
        }
        let mut all = self
            .list(
                repository,
                &format!("/check-runs/{job}/annotations"),
                "",
                "",
                100,
            )
            .await?;
        all.sort_by_key(|entry| entry.raw(&["/annotation_level"]) != Some("failure"));
        Ok(all.iter().map(Entry::annotation).collect())
    }

    async fn log(&self, repository: &Repository, job: u64) -> Result<Log> {
        let route = format!("/actions/jobs/{job}/logs");
        let response = self.api.open(repository, &route, JSON).await?;
        Ok(match response.status() {
            StatusCode::NOT_FOUND => Log::Missing,
            StatusCode::GONE => Log::Expired,
            _ => Log::Found(stream(successful(response, &route).await?)),
        })
    }

    async fn compare(&self, repository: &Repository, base: &str, head: &str) -> Result<Changes> {
        // `owner:name:branch` would reach into a fork.
        if base.contains(':') {
            return Err(
                ErrorKind::Invalid.error("`base` must be a commit or a branch of this repository.")
            );
        }
        let route = format!("/compare/{}...{}", as_path(base)?, as_path(head)?);
        let compared: Entry = self.api.get(repository, &route).await?;
        let mut commits = Vec::from_iter(compared.list("commits"));
        if !self.is_gitea() {
            commits.reverse();
        }
        // Gitea lists files by commit. The newest word on each stands.
        let mut files = IndexMap::new();
        for file in compared
            .list("files")
            .chain(commits.iter().flat_map(|commit| commit.list("files")))
        {
            files
                .entry(file.text(&["/filename"]))
                .or_insert_with(|| file.changed_file());
        }
        Ok(Changes {
            total_commits: compared.number("total_commits") as usize,
            commits: commits.iter().map(Entry::commit).collect(),
            may_lack_files: !self.is_gitea() && files.len() >= MOST_FILES,
            files: files.into_values().collect(),
            url: compared.text(&["/html_url"]),
        })
    }

    async fn file(&self, repository: &Repository, commit: &str, path: &str) -> Result<Bytes> {
        let route = format!(
            "/{}/{}?ref={}",
            if self.is_gitea() { "raw" } else { "contents" },
            as_path(path)?,
            escaped(commit)
        );
        let response = successful(
            self.api
                .open(repository, &route, "application/vnd.github.raw+json")
                .await?,
            &route,
        )
        .await?;
        // Asked for a folder's bytes, GitHub lists it instead.
        let kind = response.headers().get(http::header::CONTENT_TYPE);
        if !self.is_gitea() && kind.is_some_and(|kind| kind.as_bytes().starts_with(JSON.as_bytes()))
        {
            return Err(
                ErrorKind::Invalid.error("This path is a folder or a submodule. Name a file.")
            );
        }
        Ok(stream(response))
    }

    async fn environments(&self, repository: &Repository) -> Result<Vec<String>> {
        // Those of the newest deployments first. The list of environments adds the quiet ones, but
        // takes a permission of its own.
        let recent = self.list(repository, "/deployments", "", "", 100).await?;
        let declared = match self
            .list(repository, "/environments", "", "environments", MOST)
            .await
        {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::Refused) => {
                Vec::new()
            }
            declared => declared?,
        };
        let names = recent
            .iter()
            .chain(&declared)
            .filter_map(|entry| entry.raw(&["/environment", "/name"]));
        Ok(IndexSet::<&str>::from_iter(names)
            .into_iter()
            .map(String::from)
            .collect())
    }

    async fn deployments(
        &self,
        repository: &Repository,
        environment: &str,
        count: usize,
    ) -> Result<Vec<Deployment>> {
        let query = format!("environment={}", escaped(environment));
        let mut found: Vec<Deployment> = Vec::new();
        for entry in self
            .list(repository, "/deployments", &query, "", MOST_DEPLOYMENTS)
            .await?
            .iter()
            .take(MOST_DEPLOYMENTS)
        {
            if found.len() >= count
                && found
                    .iter()
                    .any(|it| it.state.verdict() == Verdict::Success)
            {
                break;
            }
            let statuses = self
                .list(
                    repository,
                    &format!("/deployments/{}/statuses", entry.number("id")),
                    "",
                    "",
                    1,
                )
                .await?;
            found.push(entry.deployment(statuses.first()));
        }
        Ok(found)
    }

    async fn check(&self, repository: Option<&Repository>) -> Result<String> {
        match (repository, self.api.clients.probe(self.service)) {
            (Some(repository), _) => {
                self.list(repository, "/actions/runs", "", "workflow_runs", 1).await?;
                Ok(format!("the runs of {repository} can be read"))
            }
            (None, Some(route)) => self.api.get_as_self(route).await.map(|_| format!("{} takes the credentials", self.site)),
            (None, None) => Ok("there is no `token`, so only public repositories can be read, and GitHub gives no logs".into()),
        }
    }
}
