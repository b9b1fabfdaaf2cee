use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;
use url::Url;

use super::Secret;

/// The `[server]` section.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct ServerSettings {
    /// The address of `tieline serve --http`.
    pub listen: SocketAddr,
    /// Names that the Host header may carry, besides those of loopback.
    pub allowed_hosts: Vec<String>,
    /// Web pages that may call the server, such as `http://localhost:6274`.
    pub allowed_origins: Vec<String>,
    /// The folder for the audit log and other state.
    pub(crate) state_dir: PathBuf,
    /// A Postgres database for the state that replicas share. Without it, SQLite in `state_dir`.
    pub(crate) state_url: Option<Secret>,
    /// The most that one result may take, as compact JSON.
    #[schemars(range(min = 2000))]
    pub(crate) max_result_bytes: usize,
    /// How many calls one caller may make in a minute.
    #[schemars(range(min = 1))]
    pub(crate) calls_per_minute: u32,
    /// How many calls one caller may have running. More wait briefly, then are refused.
    #[schemars(range(min = 1))]
    pub(crate) max_concurrent_calls: u32,
    /// Where audit lines go.
    pub(crate) audit: AuditTarget,
    /// The size at which the audit file is rotated.
    #[schemars(range(min = 1000))]
    pub(crate) audit_max_bytes: u64,
    /// How many rotated audit files are kept.
    #[schemars(range(min = 1, max = 10_000))]
    pub(crate) audit_keep_files: u32,
}

impl Default for ServerSettings {
    fn default() -> Self {
        Self {
            listen: (Ipv4Addr::LOCALHOST, 8080).into(),
            allowed_hosts: Vec::new(),
            allowed_origins: Vec::new(),
            state_dir: ".tieline".into(),
            state_url: None,
            max_result_bytes: 30_000,
            calls_per_minute: 600,
            max_concurrent_calls: 16,
            audit: AuditTarget::File,
            audit_max_bytes: 100_000_000,
            audit_keep_files: 10,
        }
    }
}

#[derive(Clone, Copy, Debug, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum AuditTarget {
    File,
    Stderr,
}

/// Where state is kept.
#[derive(Clone)]
#[non_exhaustive]
pub struct StateLocation {
    /// `state_dir`, which may not exist yet.
    pub folder: PathBuf,
    /// `state_url`, which holds a password.
    pub postgres: Option<Url>,
}
