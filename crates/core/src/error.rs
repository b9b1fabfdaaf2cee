/// Why a call failed. It becomes the `outcome` of the audit line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The caller has no tool, prompt or resource of this name.
    Unknown,
    /// The arguments are wrong.
    Invalid,
    /// The policy forbids it.
    Refused,
    /// The caller is over a rate or concurrency limit.
    Limited,
    /// The thing asked for does not exist.
    NotFound,
    /// The backend answered with an error.
    Failed,
    /// The backend cannot be reached. Trying again may help.
    Unavailable,
    /// The deadline passed.
    Timeout,
    /// The client cancelled, or went away.
    Cancelled,
    /// A fault in tieline.
    Internal,
}

impl ErrorKind {
    /// An error of this kind.
    pub fn error(self, message: impl Into<String>) -> ToolError {
        ToolError {
            kind: self,
            message: message.into(),
        }
    }

    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Unknown => "unknown",
            Self::Invalid => "invalid",
            Self::Refused => "refused",
            Self::Limited => "limited",
            Self::NotFound => "not_found",
            Self::Failed => "failed",
            Self::Unavailable => "unavailable",
            Self::Timeout => "timeout",
            Self::Cancelled => "cancelled",
            Self::Internal => "internal",
        }
    }
}

/// What a caller is told when a call fails: what was wrong, and what to do next.
///
/// The model reads the message, so it holds no secret and no hidden name. What only the operator
/// may know goes to `tracing`.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct ToolError {
    kind: ErrorKind,
    message: String,
}

impl ToolError {
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    pub fn message(&self) -> &str {
        &self.message
    }

    /// Logs a fault of tieline's own, and tells the caller only that there was one.
    pub fn internal(cause: impl std::fmt::Display) -> Self {
        tracing::error!("internal error: {cause}");
        ErrorKind::Internal
            .error("The server failed on this call. Its log has the cause; tell the operator.")
    }
}
