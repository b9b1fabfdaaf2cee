//! Read-only, bounded and exact access to Postgres, for every connector that reads it.
//!
//! A [`Database`] runs each [`Query`] in a read-only transaction that has a deadline and is always
//! rolled back. Values come as the text that Postgres prints. Dropping the future closes the
//! connection, and Postgres then stops the query.

mod database;
mod error;
mod identity;
mod mapping;
mod pool;
mod quote;
mod relay;
mod row;
mod settings;
mod transaction;

pub use database::{Database, Query};
pub use error::{Error, ServerError};
pub use mapping::{as_type, comparable, without_semicolon};
pub use quote::{array_text, quote_identifier, quote_literal};
pub use relay::MAX_ROW_BYTES;
pub use row::{Column, Row};
pub use settings::ConnectionSettings;
