//! The HTTP client for whatever calls an outside service with a secret.

use std::sync::OnceLock;
use std::time::Duration;

pub use reqwest::{Client, RequestBuilder, Response, StatusCode};
use serde::de::DeserializeOwned;

/// Makes ring the provider of whichever library asks rustls for the default one.
pub fn choose_crypto_provider() {
    #[allow(
        deprecated,
        reason = "ring is the one provider here, as it is for sqlx and lettre"
    )]
    drop(rustls::crypto::ring::default_provider().install_default());
}

/// The process's one client. It follows no redirect, which would take a secret with it.
pub fn client() -> Result<&'static Client, String> {
    static CLIENT: OnceLock<Result<Client, String>> = OnceLock::new();
    let build = || {
        choose_crypto_provider();
        Client::builder()
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(Duration::from_secs(10))
            .user_agent(concat!("tieline/", env!("CARGO_PKG_VERSION")))
            .build()
            .map_err(cause)
    };
    CLIENT.get_or_init(build).as_ref().map_err(Clone::clone)
}

pub async fn send(request: RequestBuilder) -> Result<Response, String> {
    request.send().await.map_err(cause)
}

/// The body, or `None` as soon as it is longer than `limit`.
pub async fn body(mut reply: Response, limit: usize) -> Result<Option<Vec<u8>>, String> {
    let mut body = Vec::new();
    while let Some(chunk) = reply.chunk().await.map_err(cause)? {
        if body.len() + chunk.len() > limit {
            return Ok(None);
        }
        body.extend_from_slice(&chunk);
    }
    Ok(Some(body))
}

/// A reply of up to a megabyte, of any status, that must be a `T`. An error does not quote it.
pub async fn json<T: DeserializeOwned>(request: RequestBuilder) -> Result<T, String> {
    let reply = send(request).await?;
    let status = reply.status();
    let body = body(reply, 1 << 20).await?.unwrap_or_default();
    serde_json::from_slice(&body)
        .map_err(|_| format!("its reply ({status}) is not the JSON that was expected"))
}

/// Without the address, which may hold a secret.
fn cause(error: reqwest::Error) -> String {
    let error: &dyn std::error::Error = &error.without_url();
    let chain = std::iter::successors(Some(error), |error| error.source());
    Vec::from_iter(chain.map(ToString::to_string)).join(": ")
}
