/// `name` as an identifier, whatever it holds.
pub fn quote_identifier(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// `text` as a string constant that reads the same under any `standard_conforming_strings`.
pub fn quote_literal(text: &str) -> String {
    let escapes = if text.contains('\\') { "E" } else { "" };
    format!(
        "{escapes}'{}'",
        text.replace('\\', r"\\").replace('\'', "''")
    )
}
