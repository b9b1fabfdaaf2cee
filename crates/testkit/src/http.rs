use std::io::Write;
use std::net::TcpStream;

use serde_json::{Value, json};

use crate::client::{handshake, stateless_meta};
use crate::project::Process;
use crate::{PATIENCE, Project, eventually, free_port};

type Headers = Vec<(&'static str, String)>;

/// `tieline serve --http`.
pub struct HttpServer {
    address: String,
    _server: Process,
}

pub struct HttpReply {
    pub status: u16,
    pub body: String,
    session: Option<String>,
}

impl HttpReply {
    /// The messages in the body, whether that is JSON or a stream of events.
    pub fn messages(&self) -> Vec<Value> {
        let lines = self
            .body
            .lines()
            .map(|line| line.trim_start_matches("data:"));
        lines
            .filter_map(|line| serde_json::from_str(line).ok())
            .collect()
    }

    #[track_caller]
    pub fn result(&self) -> Value {
        self.messages()
            .pop()
            .unwrap_or_else(|| panic!("{}", self.body))["result"]
            .take()
    }
}

impl HttpServer {
    pub(crate) fn start(project: &Project) -> Self {
        let address = format!("127.0.0.1:{}", free_port().unwrap());
        let server = Process(
            project
                .command(&["serve", "--http", &address])
                .spawn()
                .unwrap(),
        );
        eventually("the server listens", 30, || {
            TcpStream::connect(&address).is_ok()
        });
        Self {
            address,
            _server: server,
        }
    }

    pub fn url(&self) -> String {
        format!("http://{}/mcp", self.address)
    }

    /// The headers and body of a call. Before revision 2026-07-28, this opens a session for it.
    pub fn prepare_call(&self, revision: &str, tool: &str, arguments: Value) -> (Headers, Value) {
        let params = json!({"name": tool, "arguments": arguments});
        let mut body = json!({"jsonrpc": "2.0", "id": 7, "method": "tools/call", "params": params});
        let mut headers = vec![("mcp-protocol-version", revision.to_owned())];
        if revision == "2026-07-28" {
            body["params"]["_meta"] = stateless_meta(&json!({}));
            headers.extend([
                ("mcp-method", "tools/call".into()),
                ("mcp-name", tool.into()),
            ]);
        } else {
            let params = handshake(revision, &json!({}));
            let hello =
                json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": params});
            let opened = self.post(&[], &hello.to_string());
            assert_eq!(opened.result()["protocolVersion"], revision);
            headers.push(("mcp-session-id", opened.session.unwrap()));
            self.post(
                &headers,
                r#"{"jsonrpc": "2.0", "method": "notifications/initialized"}"#,
            );
        }
        (headers, body)
    }

    pub fn post(&self, headers: &[(&str, String)], body: &str) -> HttpReply {
        let mut request = agent().post(self.url()).content_type("application/json");
        request = request.header("accept", "application/json, text/event-stream");
        for (name, value) in headers {
            request = request.header(*name, value);
        }
        let mut reply = request.send(body).unwrap();
        let session = reply.headers().get("mcp-session-id");
        HttpReply {
            session: session.map(|id| id.to_str().unwrap().to_owned()),
            status: reply.status().as_u16(),
            body: reply.body_mut().read_to_string().unwrap(),
        }
    }

    /// Sends a request and does not wait. Dropping the stream hangs up.
    pub fn begin(&self, headers: &[(&str, String)], body: &str) -> TcpStream {
        let headers: Vec<String> = headers
            .iter()
            .map(|(name, value)| format!("{name}: {value}\r\n"))
            .collect();
        let request = format!(
            "POST /mcp HTTP/1.1\r\nhost: {}\r\ncontent-type: application/json\r\n\
             accept: application/json, text/event-stream\r\ncontent-length: {}\r\n{}\r\n{body}",
            self.address,
            body.len(),
            headers.concat(),
        );
        let mut stream = TcpStream::connect(&self.address).unwrap();
        // A server that refuses early may close its end before all is written.
        drop(stream.write_all(request.as_bytes()));
        stream
    }
}

/// A client that takes no proxy, and for which no status is an error.
pub(crate) fn agent() -> ureq::Agent {
    let config = ureq::Agent::config_builder()
        .http_status_as_error(false)
        .proxy(None);
    config.timeout_global(Some(PATIENCE)).build().new_agent()
}
