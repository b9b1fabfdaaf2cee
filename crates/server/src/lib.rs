//! MCP over stdio and Streamable HTTP. It translates; every decision is the [`Gateway`]'s.
//!
//! [`Gateway`]: tieline_core::Gateway

mod elicitation;
mod handler;
mod http;
mod listing;
mod stdio;

pub use http::HttpServer;
pub use listing::list_tools;
pub use stdio::serve_stdio;

/// The largest request on either transport. A larger one is refused without being kept.
const MAX_REQUEST_BYTES: usize = 4 * 1024 * 1024;
