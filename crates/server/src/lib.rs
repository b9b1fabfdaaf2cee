//! MCP over stdio and HTTP. It finds out who is calling and translates; what they may do is for the
//! [`Gateway`] to decide.
//!
//! [`Gateway`]: tieline_core::Gateway

mod console;
mod elicitation;
mod handler;
mod http;
mod listing;
mod server;
mod sign_in;
mod stdio;
mod telemetry;

pub use http::listen;
pub use listing::list_tools;
pub use server::{Server, check};

/// The largest request on any transport. A larger one is refused without being kept.
const MAX_REQUEST_BYTES: usize = 4 * 1024 * 1024;
