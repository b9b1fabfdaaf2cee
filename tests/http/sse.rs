//! The transport of revision 2024-11-05.

use std::io::{BufRead, BufReader};

use serde_json::json;
use tieline_testkit::{assert_contains, eventually, token_section};

use crate::clients::through;
use crate::database::slow;

#[test]
fn it_is_off_by_default_and_then_serves_each_stream_to_its_owner() {
    let tokens =
        ["ann", "bo"].map(|name| token_section(&format!("auth.tokens.{name}"), "roles = 'all'"));
    let (database, project) = slow(&("[roles.all]\ntools = '*'".to_owned() + &tokens.concat()));
    assert_eq!(
        project
            .serve_http()
            .with_token("ann-token")
            .get("/sse")
            .status,
        404
    );
    let project = project.env("TIELINE__SERVER__SSE", "true");
    let server = project.serve_http();

    let official = json!({"url": server.url().replace("/mcp", "/sse"), "token": "ann-token"});
    let calls = json!([{"name": "database_query", "arguments": {"sql": "SELECT 1"}}]);
    assert_eq!(
        through("typescript", &official, &calls)["results"][0]["structuredContent"]["rows"],
        json!([[1]])
    );

    let [ann, bo] = ["ann-token", "bo-token"].map(|it| server.with_token(it));
    let lines = BufReader::new(ann.begin_at("GET /sse", &[], "")).lines();
    let mut events =
        lines.filter_map(|line| Some(line.unwrap().strip_prefix("data: ")?.to_owned()));
    let path = events.next().unwrap();
    let client = json!({"name": "old", "version": "1"});
    let hello = json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"protocolVersion": "2024-11-05", "capabilities": {}, "clientInfo": client}});
    assert_eq!(
        bo.send("POST", &path, &[], &hello.to_string())
            .unwrap()
            .status,
        404
    );
    let post = |message: serde_json::Value| {
        assert_eq!(
            ann.send("POST", &path, &[], &message.to_string())
                .unwrap()
                .status,
            202
        )
    };
    post(hello);
    assert_contains(events.next().unwrap(), r#""protocolVersion":"2024-11-05""#);
    post(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
    post(
        json!({"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": {"name": "database_query", "arguments": {"sql": "TABLE slow"}}}),
    );
    eventually("the query runs", 20, || database.sleepers() == 1);
    drop(events);
    eventually("it stops with its stream", 4, || database.sleepers() == 0);
}
