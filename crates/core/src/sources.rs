//! What one connector can offer to another, without either knowing the other.

use async_trait::async_trait;

use crate::{Call, ToolError};

/// A value, as the exact text that its source prints, and what kind of thing that text is.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Cell<'a> {
    Null,
    Bool(bool),
    /// An integer or a decimal of any length, or `NaN` and the like.
    Decimal(&'a str),
    Float(&'a str),
    /// ISO, as a rule.
    Date(&'a str),
    /// ISO with a space in it, and an offset if it has a zone.
    Timestamp(&'a str),
    Text(&'a str),
}

impl<'a> Cell<'a> {
    /// Empty for NULL.
    pub fn text(self) -> &'a str {
        match self {
            Self::Null => "",
            Self::Bool(true) => "true",
            Self::Bool(false) => "false",
            Self::Decimal(text)
            | Self::Float(text)
            | Self::Date(text)
            | Self::Timestamp(text)
            | Self::Text(text) => text,
        }
    }
}

/// Takes a table as it arrives. An error stops the query.
pub trait TableSink: Send {
    /// Called once, before any row.
    fn header(&mut self, names: &[&str]) -> Result<(), ToolError>;

    fn row(&mut self, cells: &[Cell]) -> Result<(), ToolError>;
}

/// Runs SQL for a caller, under that caller's policy but past the row cap.
#[async_trait]
pub trait TableSource: Send + Sync {
    /// Returns the masked columns that the query used.
    async fn export(
        &self,
        call: &Call,
        sql: &str,
        sink: &mut dyn TableSink,
    ) -> Result<Vec<String>, ToolError>;
}

/// Turns a reference such as `order:10248` into an address that the model must not see.
#[async_trait]
pub trait AddressSource: Send + Sync {
    /// The word before the colon.
    fn scheme(&self) -> &'static str;

    /// What follows the colon, in the one spelling of all that mean the same.
    fn tidy(&self, reference: &str) -> String;

    /// The address for what follows the colon. An error does not hold it.
    async fn address(&self, call: &Call, reference: &str) -> Result<String, ToolError>;
}
