//! One JSON-RPC message a line.
//!
//! rmcp's own transport passes over a line that is not JSON, and over a long one whose id comes
//! last, which leaves the client waiting. This one answers both.

use std::io::{self, BufRead, Read};
use std::sync::Arc;
use std::time::Duration;

use rmcp::model::{ClientJsonRpcMessage, RequestId, ServerJsonRpcMessage};
use rmcp::service::ServerInitializeError;
use rmcp::transport::Transport;
use rmcp::transport::io::{StdioWriter, stdio_pipes};
use rmcp::{ErrorData, RoleServer, ServiceExt};
use serde::Deserialize;
use serde::de::IgnoredAny;
use tokio::io::AsyncWriteExt;
use tokio::sync::{Mutex, mpsc};

use crate::handler::{self, Handler};
use crate::{MAX_REQUEST_BYTES, Server};

/// How long calls may go on after the client has closed its end.
const GRACE: Duration = Duration::from_secs(1);

/// Serves one client on standard input and output, until it closes its end.
pub(crate) async fn serve(server: Arc<Server>) -> anyhow::Result<()> {
    let output = Output(Arc::new(Mutex::new(stdio_pipes().1)));
    let (sender, messages) = mpsc::channel(16);
    let reader = {
        let (output, runtime) = (output.clone(), tokio::runtime::Handle::current());
        move || {
            let mut input = io::stdin().lock();
            while let Ok(Some(line)) = read_line(&mut input) {
                let delivered = match line {
                    Line::Message(message) => sender.blocking_send(*message).is_ok(),
                    Line::Refused(reply) => runtime.block_on(output.clone().send(*reply)).is_ok(),
                    Line::Ignored => true,
                };
                if !delivered {
                    break;
                }
            }
        }
    };
    let closed = async {
        drop(tokio::task::spawn_blocking(reader).await);
        tokio::time::sleep(GRACE).await;
        Ok(())
    };
    let served = async {
        match Handler::new(&server, handler::Transport::Stdio)
            .serve(Stdio { messages, output })
            .await
        {
            Ok(service) => drop(service.waiting().await?),
            Err(ServerInitializeError::ConnectionClosed(_)) => {}
            Err(error) => return Err(error.into()),
        }
        Ok(())
    };
    tokio::select! {
        ended = served => ended,
        ended = closed => ended,
    }
}

struct Stdio {
    messages: mpsc::Receiver<ClientJsonRpcMessage>,
    output: Output,
}

impl Transport<RoleServer> for Stdio {
    type Error = io::Error;

    fn send(
        &mut self,
        message: ServerJsonRpcMessage,
    ) -> impl Future<Output = io::Result<()>> + Send + 'static {
        self.output.clone().send(message)
    }

    async fn receive(&mut self) -> Option<ClientJsonRpcMessage> {
        self.messages.recv().await
    }

    async fn close(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[derive(Clone)]
struct Output(Arc<Mutex<StdioWriter>>);

impl Output {
    async fn send(self, message: ServerJsonRpcMessage) -> io::Result<()> {
        let mut line = serde_json::to_vec(&message)?;
        line.push(b'\n');
        let mut output = self.0.lock().await;
        output.write_all(&line).await?;
        output.flush().await
    }
}

enum Line {
    Message(Box<ClientJsonRpcMessage>),
    Refused(Box<ServerJsonRpcMessage>),
    Ignored,
}

/// As much of a message as an error reply needs.
#[derive(Default, Deserialize)]
struct Envelope {
    #[serde(default, deserialize_with = "present")]
    id: Option<serde_json::Value>,
    method: Option<IgnoredAny>,
}

fn present<'de, D: serde::Deserializer<'de>>(id: D) -> Result<Option<serde_json::Value>, D::Error> {
    Deserialize::deserialize(id).map(Some)
}

impl Envelope {
    fn refuse(self, error: ErrorData) -> Line {
        if self.method.is_some() && self.id.is_none() {
            return Line::Ignored; // A notification gets no reply, whatever is wrong with it.
        }
        let id = self.id.filter(|_| self.method.is_some());
        let id = id.and_then(|id| RequestId::deserialize(id).ok());
        Line::Refused(Box::new(ServerJsonRpcMessage::error(error, id)))
    }
}

fn read_line(input: &mut impl BufRead) -> io::Result<Option<Line>> {
    let mut line = Vec::new();
    let limit = MAX_REQUEST_BYTES as u64 + 1;
    if input.take(limit).read_until(b'\n', &mut line)? == 0 {
        return Ok(None);
    }
    if line.len() > MAX_REQUEST_BYTES && !line.ends_with(b"\n") {
        let mut whole = io::BufReader::new(line.chain(RestOfLine(Some(input))));
        let envelope: Envelope = serde_json::from_reader(&mut whole).unwrap_or_default();
        io::copy(&mut whole, &mut io::sink())?;
        let problem = format!("The request is larger than the limit of {MAX_REQUEST_BYTES} bytes.");
        return Ok(Some(
            envelope.refuse(ErrorData::invalid_request(problem, None)),
        ));
    }
    let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&line);
    if line.trim_ascii().is_empty() {
        return Ok(Some(Line::Ignored));
    }
    Ok(Some(match serde_json::from_slice(line) {
        Ok(message) => Line::Message(message),
        Err(error) => {
            let error = match error.is_data() {
                true => ErrorData::invalid_request("This is not one MCP message.", None),
                false => ErrorData::parse_error(format!("This line is not JSON: {error}."), None),
            };
            serde_json::from_slice::<Envelope>(line)
                .unwrap_or_default()
                .refuse(error)
        }
    }))
}

/// Reads up to the next line break, and no further.
struct RestOfLine<R>(Option<R>);

impl<R: BufRead> Read for RestOfLine<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let Some(input) = &mut self.0 else {
            return Ok(0);
        };
        let mut part = Vec::new();
        (input.take(buffer.len() as u64)).read_until(b'\n', &mut part)?;
        if part.ends_with(b"\n") {
            self.0 = None;
        }
        part.as_slice().read(buffer)
    }
}
