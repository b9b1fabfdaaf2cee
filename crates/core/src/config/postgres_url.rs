//! A Postgres address as operators write it, for a connector or for the state store.

use std::path::Path;

use url::Url;

use super::Secret;
use crate::suggest;

/// sqlx passes over any other with a warning, so `sslmod=verify-full` would quietly verify nothing.
const PARAMETERS: [&str; 11] = [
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
const SSL_MODES: [&str; 6] = [
    "disable",
    "allow",
    "prefer",
    "require",
    "verify-ca",
    "verify-full",
];
const MALFORMED: &str = "must have the form postgres://user:password@host:5432/database. \
                         Percent-encode any of @ : / ? # in the password.";

/// The address with its files' paths made absolute, or what is wrong with it.
pub(super) fn parse(text: &Secret, folder: &Path) -> Result<Url, String> {
    let mut url = Url::parse(text.expose()).map_err(|_| MALFORMED)?;
    let parameters: Vec<(String, String)> = url.query_pairs().into_owned().collect();
    // An `@` after the host means that the password held a character which ended the host early.
    let spills = url.path().contains('@')
        || url.fragment().is_some()
        || parameters.iter().any(|(key, _)| key.contains('@'));
    if !matches!(url.scheme(), "postgres" | "postgresql") || spills {
        return Err(MALFORMED.into());
    }
    let names_a_ca = parameters.iter().any(|(key, _)| key == "sslrootcert");
    url.set_query(None);
    for (key, mut value) in parameters {
        if !PARAMETERS.contains(&key.as_str()) {
            let mend = suggest::did_you_mean(&key, PARAMETERS).unwrap_or("Remove it.".into());
            return Err(format!("has the unsupported parameter `{key}`. {mend}"));
        } else if FILE_PARAMETERS.contains(&key.as_str()) {
            let path = folder.join(&value);
            if !path.is_file() {
                return Err(format!(
                    "has {key}={}, which is not a file.",
                    path.display()
                ));
            }
            value = path.to_string_lossy().into_owned();
        } else if key == "sslmode" {
            value.make_ascii_lowercase();
            if !SSL_MODES.contains(&value.as_str()) {
                return Err(format!(
                    "needs an sslmode out of: {}.",
                    SSL_MODES.join(", ")
                ));
            }
            // As in libpq, naming a CA makes `require` check the certificate against it.
            if names_a_ca && value == "require" {
                value = "verify-ca".into();
            }
        }
        url.query_pairs_mut().append_pair(&key, &value);
    }
    Ok(url)
}
