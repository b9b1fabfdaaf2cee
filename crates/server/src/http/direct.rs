//! A short way for the commonest request: a plain, well-formed `tools/call` of revision 2026-07-28.
//!
//! rmcp starts three tasks for a request and builds the result as a tree, which together cost more
//! than a small query. Whatever is not exactly as expected here goes to rmcp, errors and all.

use std::borrow::Cow;

use axum::http::Method;
use axum::http::request::Parts;
use axum::response::Response;
use rmcp::model::{ClientCapabilities, Implementation};
use serde::Deserialize;
use serde_json::Value;
use tieline_core::{Effect, Object, Origin};

use super::{json, only};
use crate::handler::Visit;

const REVISION: &str = "2026-07-28";
const METHOD: &str = "tools/call";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Message<'a> {
    jsonrpc: &'a str,
    id: Value,
    method: &'a str,
    params: Params<'a>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Params<'a> {
    name: &'a str,
    #[serde(default)]
    arguments: Object,
    #[serde(rename = "_meta")]
    meta: Meta<'a>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Meta<'a> {
    #[serde(rename = "io.modelcontextprotocol/protocolVersion")]
    revision: Cow<'a, str>,
    #[serde(rename = "io.modelcontextprotocol/clientCapabilities")]
    _capabilities: ClientCapabilities,
    #[serde(rename = "io.modelcontextprotocol/clientInfo")]
    _client: Option<Implementation>,
    traceparent: Option<String>,
}

/// `None` if the request is not of this kind, and then nothing has been done.
pub(super) async fn answer(visit: &Visit, request: &Parts, body: &[u8]) -> Option<Response> {
    let header = |name| only(&request.headers, name);
    let accepts =
        |wanted| header("accept").is_some_and(|all| all.split(',').any(|it| it.trim() == wanted));
    let is_plain = request.method == Method::POST
        && header("mcp-protocol-version") == Some(REVISION)
        && header("mcp-method") == Some(METHOD)
        && header("content-type") == Some("application/json")
        && accepts("application/json")
        && accepts("text/event-stream");
    let Message {
        jsonrpc,
        id,
        method,
        params,
    } = is_plain.then(|| serde_json::from_slice(body).ok())??;
    let gateway = &visit.current.gateway;
    let agrees = (jsonrpc, method, &*params.meta.revision) == ("2.0", METHOD, REVISION)
        && (id.is_string() || id.is_i64())
        && header("mcp-name") == Some(params.name)
        // Any other may need to ask a person.
        && gateway.tool(&visit.caller, params.name)?.effect() == Effect::Reads;
    agrees.then_some(())?;

    // If the client hangs up, this future is dropped, and the call with it.
    let origin = Origin::new(visit.caller.clone(), Default::default())
        .with_traceparent(params.meta.traceparent);
    let result = gateway
        .call_tool(origin, params.name, params.arguments)
        .await;
    let text = result
        .as_ref()
        .map_or_else(|error| error.message(), |reply| &reply.text);

    let mut reply = Vec::with_capacity(text.len() * 5 / 2 + 256);
    reply.extend_from_slice(br#"{"jsonrpc":"2.0","id":"#);
    drop(serde_json::to_writer(&mut reply, &id));
    reply.extend_from_slice(
        br#","result":{"resultType":"complete","content":[{"type":"text","text":"#,
    );
    drop(serde_json::to_writer(&mut reply, text));
    let ending = match result {
        Ok(_) => [r#"}],"structuredContent":"#, text, r#","isError":false}}"#],
        Err(_) => [r#"}],"isError":true}}"#, "", ""],
    };
    ending
        .iter()
        .for_each(|part| reply.extend_from_slice(part.as_bytes()));
    Some(json(reply))
}
