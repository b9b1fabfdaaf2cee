//! The configured connectors, behind the pipeline. Transports and the CLI see nothing else.

mod approvals;
mod limits;
mod mount;
mod pipeline;
mod prompts;
mod resources;
#[cfg(test)]
mod tests;

use std::io;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use indexmap::IndexMap;
use serde_json::Value;

pub use resources::{ListedResource, ResourcePage, ResourceTemplate};

use self::limits::Limits;
use crate::audit::Subject;
use crate::budget::clip;
use crate::call::Shared;
use crate::config::ServerSettings;
use crate::{
    Call, Caller, Connector, ErrorKind, Finding, Object, Origin, Prompt, Resources, Tool,
    ToolError, suggest,
};

/// A successful result: the structured value, and the same as compact JSON.
#[derive(Debug)]
#[non_exhaustive]
pub struct Reply {
    pub value: Value,
    pub text: String,
}

/// Everything that one configuration offers.
pub struct Gateway {
    settings: ServerSettings,
    connectors: Vec<Arc<Mounted>>,
    tools: IndexMap<String, (Arc<Mounted>, Tool)>,
    prompts: IndexMap<String, Prompt>,
    limits: Limits,
    shared: Arc<Shared>,
}

struct Mounted {
    name: String,
    timeout: Duration,
    connector: Arc<dyn Connector>,
    resources: Option<Arc<dyn Resources>>,
}

impl Gateway {
    pub fn settings(&self) -> &ServerSettings {
        &self.settings
    }

    /// Gets ready to serve: opens the audit log and starts the connectors' background work.
    pub fn start(&self) -> io::Result<()> {
        self.shared.audit.open()?;
        for mounted in &self.connectors {
            tokio::spawn(Arc::clone(&mounted.connector).background());
        }
        Ok(())
    }

    /// Waits for the work that must not be cut short, such as a mail on its way out.
    pub async fn finish(&self) {
        self.shared.unstoppable.close();
        self.shared.unstoppable.wait().await;
    }

    /// The tools that `caller` may use.
    pub fn tools(&self, _caller: &Caller) -> impl Iterator<Item = &Tool> {
        self.tools.values().map(|(_, tool)| tool)
    }

    pub async fn call_tool(
        &self,
        origin: Origin,
        name: &str,
        arguments: Object,
    ) -> Result<Reply, ToolError> {
        let found = self.tools.get(name);
        let mounted = found.map(|(mounted, _)| &**mounted);
        let name = clip(name, 100);
        let subject = Subject {
            method: "tools/call",
            connector: mounted.map(|mounted| mounted.name.as_str()),
            tool: Some(&name),
        };
        let work = async |call: Call| {
            let Some((_, tool)) = found else {
                let known = self.tools(call.caller()).map(Tool::name);
                return Err(unknown("tool", &name, known));
            };
            let value = tool.run(call, tool.validate(arguments)?).await?;
            let text = serde_json::to_string(&value).map_err(ToolError::internal)?;
            Ok(Reply { value, text })
        };
        self.run(origin, subject, mounted, work).await
    }

    /// The names of the enabled connectors.
    pub fn connectors(&self) -> impl Iterator<Item = &str> {
        self.connectors.iter().map(|mounted| mounted.name.as_str())
    }

    /// Reaches every backend at once. The server's own findings come first, as `server`.
    pub async fn check(&self) -> Vec<(&str, Vec<Finding>)> {
        let audit = match self.shared.audit.open() {
            Ok(()) => Finding::Note("the audit log can be written".into()),
            Err(error) => Finding::Fault(error.to_string()),
        };
        let checks = self.connectors.iter().map(async |mounted| {
            let findings = mounted.in_time(mounted.connector.check()).await;
            (
                mounted.name.as_str(),
                findings.unwrap_or_else(|late| vec![late]),
            )
        });
        let mut all = vec![("server", vec![audit])];
        all.extend(join_all(checks).await);
        all
    }

    /// The statements for a least-privilege `role`, if the connector `name` has such a thing.
    pub async fn grants(&self, name: &str, role: &str) -> Result<Option<String>, Finding> {
        match self.connectors.iter().find(|mounted| mounted.name == name) {
            Some(mounted) => mounted.in_time(mounted.connector.grants(role)).await?,
            None => Ok(None),
        }
    }
}

impl Mounted {
    async fn in_time<T>(&self, work: impl Future<Output = T>) -> Result<T, Finding> {
        let seconds = self.timeout.as_secs();
        (tokio::time::timeout(self.timeout, work).await)
            .map_err(|_| Finding::Fault(format!("no answer in {seconds} s")))
    }
}

fn unknown<'a>(noun: &str, name: &str, known: impl Iterator<Item = &'a str>) -> ToolError {
    let mend = suggest::did_you_mean(name, known);
    let mend = mend.unwrap_or_else(|| format!("List the {noun}s to see which there are."));
    ErrorKind::Unknown.error(format!("There is no {noun} `{name}`. {mend}"))
}

/// The first hundred `names` that contain `typed`, which is as many as MCP allows.
fn completions(names: impl Iterator<Item = String>, typed: &str) -> Vec<String> {
    let typed = typed.to_lowercase();
    let matching = names.filter(|name| name.to_lowercase().contains(&typed));
    matching.take(100).collect()
}
