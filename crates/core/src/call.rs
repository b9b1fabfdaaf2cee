use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use serde_json::Value;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use crate::Object;

/// Who is calling. Limits and audit lines are per caller.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Caller {
    name: Arc<str>,
}

impl Caller {
    /// Whoever is on stdio, the command line or loopback HTTP. They may use every tool, because
    /// they can read the configuration and so hold its credentials already.
    pub fn local() -> Self {
        Self {
            name: "local".into(),
        }
    }

    pub fn name(&self) -> &str {
        &self.name
    }
}

/// How far a call has come.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Progress {
    /// Grows with every report, as MCP requires.
    pub done: u64,
    pub message: String,
}

/// What a transport knows about a request.
#[derive(Clone)]
pub struct Origin {
    pub(crate) caller: Caller,
    pub(crate) cancel: CancellationToken,
    progress: Option<watch::Sender<Progress>>,
}

impl Origin {
    pub fn new(caller: Caller, cancel: CancellationToken) -> Self {
        Self {
            caller,
            cancel,
            progress: None,
        }
    }

    /// A request from the command line.
    pub fn local() -> Self {
        Self::new(Caller::local(), CancellationToken::new())
    }

    /// Asks for progress reports. A slow reader sees only the latest.
    pub fn watch_progress(&mut self) -> watch::Receiver<Progress> {
        self.progress.get_or_insert_default().subscribe()
    }
}

/// The call that a tool is serving.
#[derive(Clone)]
pub struct Call(Arc<State>);

struct State {
    id: Uuid,
    origin: Origin,
    max_result_bytes: usize,
    touched: Mutex<Object>,
    reports_progress: AtomicBool,
}

impl Call {
    pub(crate) fn new(origin: Origin, max_result_bytes: usize) -> Self {
        Self(Arc::new(State {
            id: Uuid::new_v4(),
            origin,
            max_result_bytes,
            touched: Mutex::default(),
            reports_progress: AtomicBool::new(false),
        }))
    }

    pub fn caller(&self) -> &Caller {
        &self.0.origin.caller
    }

    /// The most that the result may take as compact JSON. A tool cuts its result to fit and says
    /// so; the pipeline turns a larger one into an error.
    pub fn max_result_bytes(&self) -> usize {
        self.0.max_result_bytes
    }

    /// Adds `value` to the list `key` in the audit line. Never a secret, and never a row's value.
    pub fn touch(&self, key: &'static str, value: impl Into<Value>) {
        let mut touched = (self.0.touched.lock()).unwrap_or_else(PoisonError::into_inner);
        let list = touched.entry(key).or_insert(Value::Array(Vec::new()));
        let value = value.into();
        if let Value::Array(list) = list
            && !list.contains(&value)
        {
            list.push(value);
        }
    }

    /// Tells the client how far the work has come, if it asked to know.
    pub fn progress(&self, done: u64, message: impl Into<String>) {
        self.0.reports_progress.store(true, Ordering::Relaxed);
        self.report(done, message.into());
    }

    /// Shows that the call is alive, unless its tool has something better to report.
    pub(crate) fn heartbeat(&self, seconds: u64) {
        if !self.0.reports_progress.load(Ordering::Relaxed) {
            self.report(seconds, format!("Running for {seconds} s"));
        }
    }

    fn report(&self, done: u64, message: String) {
        if let Some(progress) = &self.0.origin.progress {
            progress.send_modify(|last| {
                let done = done.max(last.done + 1);
                *last = Progress { done, message };
            });
        }
    }

    pub(crate) fn id(&self) -> Uuid {
        self.0.id
    }

    pub(crate) fn origin(&self) -> &Origin {
        &self.0.origin
    }

    pub(crate) fn touched(&self) -> Object {
        let touched = self.0.touched.lock();
        touched.unwrap_or_else(PoisonError::into_inner).clone()
    }
}
