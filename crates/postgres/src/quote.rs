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

/// `items` as the text of an array, to be bound and then cast.
pub fn array_text(items: impl IntoIterator<Item = String>) -> String {
    let quoted = |item: String| format!("\"{}\"", item.replace('\\', r"\\").replace('"', "\\\""));
    format!(
        "{{{}}}",
        Vec::from_iter(items.into_iter().map(quoted)).join(",")
    )
}
