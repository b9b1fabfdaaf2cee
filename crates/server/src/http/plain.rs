//! Bodies that are not streams, in both directions.

use std::fmt::Display;
use std::time::Duration;

use axum::body::{Body, Bytes, HttpBody};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use http_body_util::{BodyExt, LengthLimitError, Limited};
use hyper::body::Incoming;
use tieline_core::config::ServerSettings;

use crate::MAX_REQUEST_BYTES;

pub(crate) fn refusal(status: StatusCode, reason: impl Display) -> Response {
    (status, format!("{reason}\n")).into_response()
}

pub(crate) fn json(text: impl Into<Body>) -> Response {
    (
        [(
            CONTENT_TYPE,
            const { axum::http::HeaderValue::from_static("application/json") },
        )],
        text.into(),
    )
        .into_response()
}

/// The whole body, unless it is too large or too slow.
pub(crate) async fn read_body(
    body: Incoming,
    settings: &ServerSettings,
) -> Result<Bytes, Response> {
    let too_large = || {
        let reason = format!("The request is larger than the limit of {MAX_REQUEST_BYTES} bytes.");
        refusal(StatusCode::PAYLOAD_TOO_LARGE, reason)
    };
    if body.size_hint().lower() > MAX_REQUEST_BYTES as u64 {
        return Err(too_large());
    }
    let seconds = settings.client_timeout_secs;
    let read = Limited::new(body, MAX_REQUEST_BYTES).collect();
    match tokio::time::timeout(Duration::from_secs(seconds), read).await {
        Ok(Ok(body)) => Ok(body.to_bytes()),
        Ok(Err(error)) if error.is::<LengthLimitError>() => Err(too_large()),
        Ok(Err(_)) => Err(refusal(StatusCode::BAD_REQUEST, "The body is cut short.")),
        Err(_) => Err(refusal(
            StatusCode::REQUEST_TIMEOUT,
            format!("The body took over {seconds} s."),
        )),
    }
}
