use std::net::IpAddr;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::Deserialize;
use sqlx::ConnectOptions;
use sqlx::postgres::{PgConnectOptions, PgSslMode};
use tieline_core::config::{ConfigError, Secret, Setup};
use tieline_core::suggest;
use url::Url;

/// sqlx passes over any other with a warning that prints its value, so `sslmod=verify-full` would
/// quietly verify nothing.
const URL_PARAMETERS: [&str; 11] = [
    "sslmode",
    "sslrootcert",
    "sslcert",
    "sslkey",
    "host",
    "port",
    "dbname",
    "user",
    "password",
    "application_name",
    "options",
];
const FILE_PARAMETERS: [&str; 3] = ["sslrootcert", "sslcert", "sslkey"];

/// The keys of every connector that reads Postgres.
#[derive(Debug, Deserialize, JsonSchema)]
pub struct ConnectionSettings {
    /// Where the database is, such as `url = "postgres://user:password@host/database"`.
    url: Secret,
    /// The most connections that the connector opens.
    #[serde(default = "default_max_connections")]
    #[schemars(range(min = 1, max = 1000))]
    pub(crate) max_connections: usize,
    /// How long a query waits for a lock.
    #[serde(default = "default_lock_timeout_secs")]
    #[schemars(range(min = 1, max = 86_400))]
    pub(crate) lock_timeout_secs: u64,
    /// The schemas in which names are looked up. Without it, the role's own search path.
    #[serde(default)]
    pub(crate) search_path: Vec<String>,
    /// The zone in which times are read and printed, such as `Europe/Paris`. Without it, UTC.
    pub(crate) timezone: Option<String>,
}

fn default_max_connections() -> usize {
    10
}

fn default_lock_timeout_secs() -> u64 {
    5
}

impl ConnectionSettings {
    pub(crate) fn options(&self, setup: &Setup) -> Result<PgConnectOptions, ConfigError> {
        let malformed = || {
            let form = "postgres://user:password@host:5432/database";
            let mend = "Percent-encode any of @ : / ? # in the password.";
            setup.error("url", format!("must have the form {form}. {mend}"))
        };
        let mut url = Url::parse(self.url.expose()).map_err(|_| malformed())?;
        // An `@` after the host means that the password held a character which ended the host early.
        let spills = url.path().contains('@') || url.fragment().is_some();
        if !matches!(url.scheme(), "postgres" | "postgresql") || spills {
            return Err(malformed());
        }
        let parameters: Vec<(String, String)> = url.query_pairs().into_owned().collect();
        url.set_query(None);
        for (key, mut value) in parameters {
            if key.contains('@') {
                return Err(malformed());
            }
            if !URL_PARAMETERS.contains(&key.as_str()) {
                let mend = suggest::did_you_mean(&key, URL_PARAMETERS);
                let mend = mend.unwrap_or("Remove it.".into());
                return Err(setup.error(
                    "url",
                    format!("has the unsupported parameter `{key}`. {mend}"),
                ));
            }
            if key == "sslmode" && PgSslMode::from_str(&value).is_err() {
                let modes = "disable, allow, prefer, require, verify-ca, verify-full";
                return Err(setup.error("url", format!("needs an sslmode out of: {modes}.")));
            }
            if FILE_PARAMETERS.contains(&key.as_str()) {
                let path = setup.path(&value);
                if !path.is_file() {
                    let problem = format!("has {key}={}, which is not a file.", path.display());
                    return Err(setup.error("url", problem));
                }
                value = path.to_string_lossy().into_owned();
            }
            url.query_pairs_mut().append_pair(&key, &value);
        }
        let mut options = PgConnectOptions::from_url(&url).map_err(|_| malformed())?;
        if options.get_application_name().is_none() {
            options = options.application_name(&format!("tieline {}", setup.name()));
        }
        // As in libpq, naming a CA makes `require` check the certificate against it.
        let names_a_ca = url.query_pairs().any(|(key, _)| key == "sslrootcert");
        if names_a_ca && matches!(options.get_ssl_mode(), PgSslMode::Require) {
            options = options.ssl_mode(PgSslMode::VerifyCa);
        }
        // PgBouncer in transaction mode takes neither that start-up parameter nor named statements.
        Ok(options
            .extra_float_digits(None)
            .statement_cache_capacity(0)
            .disable_statement_logging())
    }
}

/// Whether the connection crosses a network without proof of who is at the other end.
pub(crate) fn is_unverified(options: &PgConnectOptions) -> bool {
    let host = options.get_host().trim_matches(['[', ']']);
    let is_local = options.get_socket().is_some()
        || host.starts_with('/')
        || host == "localhost"
        || host.parse::<IpAddr>().is_ok_and(|ip| ip.is_loopback());
    !is_local && !matches!(options.get_ssl_mode(), PgSslMode::VerifyFull)
}
