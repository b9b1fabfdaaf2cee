mod changes;
mod deployments;
mod log;
mod status;

/// Room for a result's notice.
const NOTICE_BYTES: usize = 600;
/// How many requests one call has under way. GitHub counts more against its secondary limits.
const AT_ONCE: usize = 4;
