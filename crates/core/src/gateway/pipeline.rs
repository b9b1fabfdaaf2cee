//! The one path of every call: limits, a deadline, cancellation, panics, the cap, the audit line.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use tokio::time::{Instant, sleep_until};

use super::{Gateway, Mounted, Reply};
use crate::audit::{AuditLog, Ending, Subject};
use crate::budget::clip;
use crate::{Call, ErrorKind, Origin, ToolError};

/// The deadline of work that belongs to no one connector.
const OWN_TIMEOUT: Duration = Duration::from_secs(30);
const HEARTBEAT: Duration = Duration::from_secs(1);

/// What a call gives back.
pub(super) trait Answer {
    /// The bytes that count against `max_result_bytes`.
    fn size(&self) -> usize;
}

impl Answer for Reply {
    fn size(&self) -> usize {
        self.text.len()
    }
}

impl Answer for String {
    fn size(&self) -> usize {
        self.len()
    }
}

impl Answer for Vec<String> {
    fn size(&self) -> usize {
        self.iter().map(String::len).sum()
    }
}

impl Gateway {
    pub(super) async fn run<T: Answer, F: Future<Output = Result<T, ToolError>>>(
        &self,
        origin: Origin,
        subject: Subject<'_>,
        mounted: Option<&Mounted>,
        work: impl FnOnce(Call) -> F,
    ) -> Result<T, ToolError> {
        let call = Call::new(origin, Arc::clone(&self.shared));
        let mut record = Record {
            log: &self.shared.audit,
            call: &call,
            subject,
            began: Some(Instant::now()),
        };
        let timeout = mounted.map_or(OWN_TIMEOUT, |mounted| mounted.timeout);
        let admitted = async {
            let _permit = self.limits.admit(call.caller()).await?;
            let work = AssertUnwindSafe(work(call.clone())).catch_unwind();
            tokio::select! {
                biased;
                ended = work => ended.unwrap_or_else(|_| Err(ToolError::internal("a tool panicked"))),
                late = deadline(&call, timeout) => Err(late),
            }
        };
        let result = tokio::select! {
            biased;
            () = call.origin().cancel.cancelled() => Err(ErrorKind::Cancelled.error("The call was cancelled.")),
            result = admitted => result,
        };
        let result = capped(result, call.max_result_bytes());
        match &result {
            Ok(answer) => record.write("ok", answer.size())?,
            Err(error) => record.write(error.kind().as_str(), error.message().len())?,
        }
        result
    }
}

/// Ends when time is up, and until then shows the client that the call is alive.
async fn deadline(call: &Call, timeout: Duration) -> ToolError {
    let began = Instant::now();
    let mut due = began + timeout;
    loop {
        let before = Instant::now();
        sleep_until((before + HEARTBEAT).min(due)).await;
        if call.is_off_the_clock() {
            due = (due + before.elapsed()).max(Instant::now() + HEARTBEAT);
        } else if Instant::now() >= due {
            return ErrorKind::Timeout.error(format!(
                "The call was stopped at its limit of {} s. Ask for less, or try again later.",
                timeout.as_secs()
            ));
        }
        call.heartbeat(began.elapsed().as_secs());
    }
}

fn capped<T: Answer>(result: Result<T, ToolError>, cap: usize) -> Result<T, ToolError> {
    match result {
        Ok(answer) if answer.size() > cap => Err(ErrorKind::Limited.error(format!(
            "The result takes {} bytes, and the limit is {cap}. Ask for less.",
            answer.size()
        ))),
        Err(error) if error.message().len() > cap => {
            Err(error.kind().error(clip(error.message(), cap)))
        }
        fits => fits,
    }
}

/// A call's audit line, which is written even if the call's future is dropped.
struct Record<'a> {
    log: &'a AuditLog,
    call: &'a Call,
    subject: Subject<'a>,
    /// `None` once the line is written.
    began: Option<Instant>,
}

impl Record<'_> {
    /// No line, no answer: a result that cannot be accounted for is withheld.
    fn write(&mut self, outcome: &str, bytes: usize) -> Result<(), ToolError> {
        let Some(began) = self.began.take() else {
            return Ok(());
        };
        let ending = Ending {
            outcome,
            duration_ms: began.elapsed().as_micros() as f64 / 1000.0,
            bytes,
        };
        self.log.write(self.call, self.subject, ending).map_err(|error| {
            tracing::error!("{error}");
            ErrorKind::Unavailable.error(
                "The server cannot write its audit log, so it withholds results. Tell the operator.",
            )
        })
    }
}

impl Drop for Record<'_> {
    fn drop(&mut self) {
        // A failure is logged, and there is nobody left to tell.
        let _ = self.write(ErrorKind::Cancelled.as_str(), 0);
    }
}
