use std::fmt;

use schemars::JsonSchema;
use serde::Deserialize;

/// A setting that cannot be printed by accident.
#[derive(Clone, Deserialize, JsonSchema)]
#[schemars(extend("writeOnly" = true))]
pub struct Secret(String);

impl Secret {
    /// The text, without the spaces that pasting leaves around it.
    pub fn expose(&self) -> &str {
        self.0.trim()
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("Secret(…)")
    }
}
