//! Holds a value to a flat schema, for tool arguments and configuration alike.
//!
//! Unambiguous near misses are mended in place. A fault never repeats the value, which may be a
//! secret.

use serde::de::DeserializeOwned;
use serde_json::{Number, Value};

use crate::budget::clip;
use crate::{ErrorKind, Object, ToolError, suggest};

/// Every decimal of this many significant digits survives the trip through a JSON number.
const EXACT_DIGITS: usize = 15;

/// What is wrong, and where. `problem` continues a sentence that begins with the path.
#[derive(Debug)]
pub(crate) struct Fault {
    pub(crate) path: String,
    pub(crate) problem: String,
}

impl Fault {
    fn here(problem: impl Into<String>) -> Self {
        Self {
            path: String::new(),
            problem: problem.into(),
        }
    }

    fn under(mut self, step: &str) -> Self {
        let joins = !self.path.is_empty() && !self.path.starts_with('[');
        self.path = format!("{step}{}{}", if joins { "." } else { "" }, self.path);
        self
    }
}

impl From<Fault> for ToolError {
    fn from(fault: Fault) -> Self {
        ErrorKind::Invalid.error(format!("Argument `{}` {}", fault.path, fault.problem))
    }
}

/// How field names are matched.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Names {
    Exact,
    /// `userId` is `user_id`.
    Near,
}

/// Turns a conforming value into its type, whose own parsing may still refuse it.
pub(crate) fn read<T: DeserializeOwned>(value: Value) -> Result<T, Fault> {
    serde_path_to_error::deserialize(value).map_err(|error| Fault {
        path: error.path().to_string(),
        problem: format!("is not valid: {}", error.inner()),
    })
}

pub(crate) fn conform(value: &mut Value, schema: &Object, names: Names) -> Result<(), Fault> {
    match schema.get("type").and_then(Value::as_str) {
        Some("object") => object(value, schema, names),
        Some("array") => array(value, schema, names),
        Some("string") => string(value, schema),
        Some("integer") => number(value, schema, true),
        Some("number") => number(value, schema, false),
        Some("boolean") => boolean(value),
        _ => Ok(()),
    }
}

fn object(value: &mut Value, schema: &Object, names: Names) -> Result<(), Fault> {
    let Value::Object(fields) = value else {
        return Err(wrong_type("a set of named fields", value));
    };
    let properties = schema.get("properties").and_then(Value::as_object);
    let others = schema
        .get("additionalProperties")
        .and_then(Value::as_object);
    for (given, mut field) in std::mem::take(fields) {
        let known = properties.and_then(|properties| property(properties, &given, names));
        let (name, schema) = match (known, others) {
            (Some((name, schema)), _) => (name.clone(), schema.as_object()),
            (None, Some(schema)) => (given, Some(schema)),
            (None, None) => return Err(unknown_field(&given, properties)),
        };
        if field.is_null() {
            continue;
        }
        if let Some(schema) = schema {
            conform(&mut field, schema, names).map_err(|fault| fault.under(&name))?;
        }
        if fields.get(&name).is_some_and(|first| *first != field) {
            return Err(Fault::here("is given twice, in two spellings.").under(&name));
        }
        fields.insert(name, field);
    }
    let required = schema.get("required").and_then(Value::as_array);
    let mut required = required.into_iter().flatten().filter_map(Value::as_str);
    match required.find(|name| !fields.contains_key(*name)) {
        Some(name) => {
            let about = properties.and_then(|all| all.get(name)?.get("description")?.as_str());
            let problem = format!("is required. {}", about.unwrap_or_default());
            Err(Fault::here(problem.trim_end()).under(name))
        }
        None => Ok(()),
    }
}

fn property<'a>(all: &'a Object, given: &str, names: Names) -> Option<(&'a String, &'a Value)> {
    fn letters(name: &str) -> impl Iterator<Item = char> {
        let kept = name.chars().filter(|c| !matches!(c, '_' | '-'));
        kept.map(|c| c.to_ascii_lowercase())
    }
    all.get_key_value(given).or_else(|| {
        let mut near = all.iter().filter(|(n, _)| letters(n).eq(letters(given)));
        (near.next()).filter(|_| names == Names::Near && near.next().is_none())
    })
}

fn unknown_field(given: &str, properties: Option<&Object>) -> Fault {
    let known = properties.into_iter().flat_map(Object::keys);
    let known: Vec<&str> = known.map(String::as_str).collect();
    let mend = match suggest::did_you_mean(given, known.iter().copied()) {
        Some(suggestion) => suggestion,
        None if known.is_empty() => "Leave it out.".into(),
        None => format!("The known ones are: {}.", known.join(", ")),
    };
    Fault::here(format!("is unknown. {mend}")).under(&clip(given, 100))
}

fn array(value: &mut Value, schema: &Object, names: Names) -> Result<(), Fault> {
    let mut items = match value.take() {
        Value::Array(items) => items,
        one => vec![one],
    };
    within(items.len() as f64, schema, "Items", |bound| {
        format!("must have {bound} items.")
    })?;
    if let Some(Value::Object(schema)) = schema.get("items") {
        for (index, item) in items.iter_mut().enumerate() {
            conform(item, schema, names).map_err(|fault| fault.under(&format!("[{index}]")))?;
        }
    }
    *value = Value::Array(items);
    Ok(())
}

fn string(value: &mut Value, schema: &Object) -> Result<(), Fault> {
    if let Value::Number(number) = value {
        let text = exact_text(number).ok_or_else(|| {
            Fault::here("has more digits than a JSON number keeps. Send it as a string.")
        })?;
        *value = Value::String(text);
    }
    let Value::String(text) = value else {
        return Err(wrong_type("a string", value));
    };
    within(text.chars().count() as f64, schema, "Length", |bound| {
        format!("must have {bound} characters.")
    })?;
    if let Some(Value::Array(choices)) = schema.get("enum") {
        let choices: Vec<&str> = choices.iter().filter_map(Value::as_str).collect();
        if !choices.contains(&text.as_str()) {
            let mut near = choices
                .iter()
                .filter(|c| c.eq_ignore_ascii_case(text.trim()));
            let (Some(choice), None) = (near.next(), near.next()) else {
                let problem = format!("must be one of: {}.", choices.join(", "));
                return Err(Fault::here(problem));
            };
            *text = (*choice).to_owned();
        }
    }
    if let Some(Value::String(pattern)) = schema.get("pattern")
        && !regex_lite::Regex::new(pattern).is_ok_and(|regex| regex.is_match(text))
    {
        return Err(Fault::here(format!("must match the pattern {pattern}")));
    }
    // An exact decimal travels as a string, and may have bounds all the same.
    within(text.parse().unwrap_or(f64::NAN), schema, "imum", |bound| {
        format!("must be {bound}.")
    })
}

/// The digits that the sender wrote, unless parsing may have rounded them.
fn exact_text(number: &Number) -> Option<String> {
    let Some(float) = number.as_f64().filter(|_| number.is_f64()) else {
        return Some(number.to_string());
    };
    let text = float.to_string();
    let digits = text.trim_start_matches(['-', '0', '.']).replace('.', "");
    (digits.len() <= EXACT_DIGITS).then_some(text)
}

fn number(value: &mut Value, schema: &Object, whole: bool) -> Result<(), Fault> {
    let number = match &*value {
        Value::Number(number) => Some(number.clone()),
        Value::String(text) => text.trim().parse().ok(),
        _ => None,
    };
    let number = number.and_then(|number| match whole && number.is_f64() {
        true => exact_text(&number)?.parse::<i64>().ok().map(Number::from),
        false => Some(number),
    });
    let expected = if whole { "a whole number" } else { "a number" };
    let number = number.ok_or_else(|| Fault::here(format!("must be {expected}.")))?;
    within(
        number.as_f64().unwrap_or(f64::NAN),
        schema,
        "imum",
        |bound| format!("must be {bound}."),
    )?;
    *value = Value::Number(number);
    Ok(())
}

fn boolean(value: &mut Value) -> Result<(), Fault> {
    if let Value::String(text) = value
        && let Ok(truth) = text.trim().to_ascii_lowercase().parse()
    {
        *value = Value::Bool(truth);
    }
    match value {
        Value::Bool(_) => Ok(()),
        _ => Err(wrong_type("true or false", value)),
    }
}

/// Checks the pair of keywords `min<suffix>` and `max<suffix>`.
fn within(
    size: f64,
    schema: &Object,
    suffix: &str,
    problem: impl Fn(String) -> String,
) -> Result<(), Fault> {
    for (keyword, bound) in schema {
        let words = match (keyword.strip_suffix(suffix), bound.as_f64()) {
            (Some("min"), Some(bound)) if size < bound => "at least",
            (Some("max"), Some(bound)) if size > bound => "at most",
            _ => continue,
        };
        return Err(Fault::here(problem(format!("{words} {bound}"))));
    }
    Ok(())
}

fn wrong_type(expected: &str, found: &Value) -> Fault {
    let found = match found {
        Value::Null => "null",
        Value::Bool(_) => "a boolean",
        Value::Number(_) => "a number",
        Value::String(_) => "a string",
        Value::Array(_) => "a list",
        Value::Object(_) => "a set of named fields",
    };
    Fault::here(format!("must be {expected}, not {found}."))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn conformed(mut value: Value) -> Result<Value, String> {
        let schema = json!({"type": "object", "required": ["user_id"], "properties": {
            "user_id": {"type": "string", "maxLength": 30, "description": "Whose orders."},
            "limit": {"type": "integer", "minimum": 1, "maximum": 100},
            "to": {"type": "array", "items": {"type": "string", "pattern": "@"}},
            "chart": {"type": "string", "enum": ["bar", "line"]},
            "all": {"type": "boolean"},
        }});
        match conform(&mut value, schema.as_object().unwrap(), Names::Near) {
            Ok(()) => Ok(value),
            Err(fault) => Err(format!("{} {}", fault.path, fault.problem)),
        }
    }

    #[test]
    fn near_misses_are_mended() {
        let given =
            json!({"userId": 10248, "limit": " 5", "to": "a@b", "chart": "Bar", "all": "True"});
        let mended =
            json!({"user_id": "10248", "limit": 5, "to": ["a@b"], "chart": "bar", "all": true});
        assert_eq!(conformed(given), Ok(mended));
        let given = json!({"user_id": 19.99, "limit": 5.0, "to": null});
        assert_eq!(
            conformed(given),
            Ok(json!({"user_id": "19.99", "limit": 5}))
        );
    }

    #[test]
    fn a_fault_names_the_field_and_the_mend() {
        for (given, fault) in [
            (
                json!({"user_id": null}),
                "user_id is required. Whose orders.",
            ),
            (
                json!({"user_id": {}}),
                "user_id must be a string, not a set",
            ),
            (
                json!({"user_id": 1.2345678901234567e19}),
                "user_id has more digits",
            ),
            (
                json!({"user_id": "a", "userId": "b"}),
                "user_id is given twice",
            ),
            (json!({"limt": 1}), "limt is unknown. Did you mean `limit`?"),
            (
                json!({"zebra": 1}),
                "zebra is unknown. The known ones are: user_id,",
            ),
            (json!({"limit": 0}), "limit must be at least 1."),
            (json!({"limit": 101}), "limit must be at most 100."),
            (json!({"limit": 1.5}), "limit must be a whole number."),
            (
                json!({"to": ["a@b", "c"]}),
                "to[1] must match the pattern @",
            ),
            (json!({"chart": "pie"}), "chart must be one of: bar, line."),
            (
                json!({"user_id": "x".repeat(31)}),
                "user_id must have at most 30",
            ),
        ] {
            let found = conformed(given).unwrap_err();
            assert!(found.starts_with(fault), "{found}");
        }
    }
}
