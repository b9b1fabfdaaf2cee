//! For connectors that put their own filters around a SELECT of the operator's.
//!
//! A value is cast to the column's type and never the other way, so that indexes are used.

/// `sql` without the semicolon at its end, so that it can be a subquery.
pub fn without_semicolon(sql: &str) -> &str {
    let is_only_comments = |rest: &str| {
        rest.lines()
            .all(|it| it.trim().is_empty() || it.trim().starts_with("--"))
    };
    let ending = sql
        .rsplit_once(';')
        .filter(|(_, rest)| is_only_comments(rest));
    ending.map_or(sql, |(select, _)| select)
}

/// The type to which a value is cast, to be compared with a column of `type_name`.
pub fn comparable(type_name: &str) -> Option<&str> {
    match type_name {
        "int2" | "int4" | "int8" => Some("int8"),
        "text" | "varchar" => Some("text"),
        "numeric" | "uuid" | "bpchar" | "citext" => Some(type_name),
        _ => None,
    }
}

/// `value` as Postgres reads a `type_name`, if it can be one.
pub fn as_type(value: &str, type_name: &str) -> Option<String> {
    let is_decimal = || {
        value.parse::<f64>().is_ok()
            && value
                .chars()
                .all(|c| c.is_ascii_digit() || "-.".contains(c))
    };
    match type_name {
        "int8" => value.parse::<i64>().ok().map(|number| number.to_string()),
        "uuid" => uuid::Uuid::try_parse(value).ok().map(|id| id.to_string()),
        "numeric" => is_decimal().then(|| value.to_owned()),
        _ => (!value.contains('\0')).then(|| value.to_owned()),
    }
}
