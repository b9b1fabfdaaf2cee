//! Where a page ended: the date and id of its last order. Unlike an offset, that stays right while
//! orders come in, and among many of one date.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde::Serialize;
use sha2::{Digest, Sha256};
use tieline_core::{ErrorKind, ToolError};

const SEAL_BYTES: usize = 6;

#[derive(Debug, PartialEq)]
pub(crate) struct Cursor {
    pub(crate) placed_at: Option<String>,
    pub(crate) id: String,
}

/// Catches a cursor that was miscopied, or is used with other filters. It is no secret: a cursor
/// can only skip orders that its caller may see.
fn seal(position: &[u8], filters: &impl Serialize) -> Vec<u8> {
    let filters = serde_json::to_vec(filters).unwrap_or_default();
    Sha256::new()
        .chain_update(position)
        .chain_update(filters)
        .finalize()[..SEAL_BYTES]
        .to_vec()
}

impl Cursor {
    pub(crate) fn encode(&self, filters: &impl Serialize) -> String {
        let position = serde_json::to_vec(&(&self.placed_at, &self.id)).unwrap_or_default();
        URL_SAFE_NO_PAD.encode([seal(&position, filters), position].concat())
    }

    pub(crate) fn decode(text: &str, filters: &impl Serialize) -> Result<Self, ToolError> {
        let bytes = URL_SAFE_NO_PAD.decode(text).unwrap_or_default();
        let sealed = bytes
            .split_at_checked(SEAL_BYTES)
            .filter(|(found, position)| *found == seal(position, filters));
        let position = sealed.and_then(|(_, position)| serde_json::from_slice(position).ok());
        position
            .map(|(placed_at, id)| Self { placed_at, id })
            .ok_or_else(not_ours)
    }
}

pub(crate) fn not_ours() -> ToolError {
    ErrorKind::Invalid
        .error("Pass `cursor` exactly as `next_cursor` gave it, with the same filters as before.")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_same_text_with_the_same_filters_is_read() {
        let cursor = Cursor {
            placed_at: None,
            id: "a\"é".into(),
        };
        let text = cursor.encode(&"ann");
        assert_eq!(Cursor::decode(&text, &"ann").unwrap(), cursor);
        assert!(Cursor::decode(&text, &"bo").is_err());
        for cut in 0..text.len() {
            assert!(Cursor::decode(&text[..cut], &"ann").is_err());
            assert!(
                Cursor::decode(&format!("{}{}", &text[..cut], &text[cut + 1..]), &"ann").is_err()
            );
        }
    }
}
