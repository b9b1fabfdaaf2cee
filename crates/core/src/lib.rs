//! The contract between tieline and its connectors, and the one path that every call takes.
//!
//! A [`Connector`] describes what it can do, as [`Tool`]s, [`Resources`] and [`Prompt`]s. It never
//! serves them: the [`Gateway`] owns the only way to run one, and puts limits, argument checks, a
//! deadline, the result cap and the audit line around it. So a connector cannot forget any of
//! these, and a transport cannot skip them.

mod approval;
mod audit;
pub mod budget;
mod call;
pub mod config;
mod connector;
mod error;
mod gateway;
mod prompt;
mod schema;
mod sources;
pub mod suggest;
mod tool;
mod validate;

pub use approval::{Answer, Approvals, Decision, Held, Question};
pub use call::{Call, Caller, Origin, Progress};
pub use connector::{Connector, Finding, Kind, Resource, Resources};
pub use error::{ErrorKind, ToolError};
pub use gateway::{Gateway, ListedResource, Reply, ResourcePage, ResourceTemplate};
pub use prompt::{Prompt, PromptArgument};
pub use sources::{AddressSource, Cell, TableSink, TableSource};
pub use tool::{Effect, Tool};

/// A JSON object: a tool's arguments, or a schema.
pub type Object = serde_json::Map<String, serde_json::Value>;
