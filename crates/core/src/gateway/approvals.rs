use std::sync::Arc;

use super::{Gateway, Mounted};
use crate::audit::Subject;
use crate::budget::clip;
use crate::{Approvals, Call, Decision, ErrorKind, Held, Origin, ToolError};

impl Gateway {
    fn approvals(&self) -> impl Iterator<Item = (&Mounted, Arc<dyn Approvals>)> {
        let connectors = self.connectors.iter();
        connectors.filter_map(|mounted| Some((&**mounted, mounted.connector.approvals()?)))
    }

    /// Every action that waits for a decision.
    pub async fn held(&self) -> Result<Vec<Held>, ToolError> {
        let mut held = Vec::new();
        for (_, approvals) in self.approvals() {
            held.extend(approvals.held().await?);
        }
        Ok(held)
    }

    /// The exact bytes that approving `id` would send.
    pub async fn held_payload(&self, id: &str) -> Result<Vec<u8>, ToolError> {
        for (_, approvals) in self.approvals() {
            if let Some(payload) = approvals.payload(id).await? {
                return Ok(payload);
            }
        }
        Err(not_held(id))
    }

    /// Decides on a held action, carries it out if it is approved, and says what came of it. The
    /// origin's caller is recorded as the approver.
    pub async fn decide(
        &self,
        origin: Origin,
        id: &str,
        decision: Decision,
    ) -> Result<String, ToolError> {
        let work = async |call: Call| {
            for (_, approvals) in self.approvals() {
                if let Some(outcome) = approvals.decide(&call, id, decision).await? {
                    return Ok(outcome);
                }
            }
            Err(not_held(id))
        };
        let method = match decision {
            Decision::Approve => "approvals/approve",
            Decision::Deny => "approvals/deny",
        };
        self.run(origin, Subject::of(method), None, work).await
    }
}

fn not_held(id: &str) -> ToolError {
    ErrorKind::NotFound.error(format!("Nothing is held with the id `{}`.", clip(id, 100)))
}
