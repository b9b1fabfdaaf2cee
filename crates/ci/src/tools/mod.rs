mod changes;
mod deployments;
mod log;
mod status;

use serde::Serialize;
use tieline_core::budget::fitting;

/// Room for a result's notice.
const NOTICE_BYTES: usize = 600;
/// How many requests one call has under way. GitHub counts more against its secondary limits.
const AT_ONCE: usize = 4;

/// Cuts `list` to `bytes`, and says how many entries that cost.
fn cut<T: Serialize>(list: &mut Vec<T>, bytes: usize) -> usize {
    list.split_off(fitting(list, bytes)).len()
}

fn joined(notices: impl IntoIterator<Item = Option<String>>) -> Option<String> {
    notices
        .into_iter()
        .flatten()
        .reduce(|all, more| format!("{all} {more}"))
}
