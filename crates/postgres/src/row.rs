use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Number, Value};
use sqlx::postgres::{PgColumn, PgRow};
use sqlx::{Column as _, Row as _};

const BOOL: u32 = 16;
const INT8: u32 = 20;
const INT2: u32 = 21;
const INT4: u32 = 23;
const FLOAT4: u32 = 700;
const FLOAT8: u32 = 701;

/// JavaScript clients round any integer beyond this.
const LARGEST_SAFE_INTEGER: u64 = 1 << 53;

/// A column of a result.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Column {
    pub name: String,
    /// Postgres's short name for the type, such as `int8`, `timestamptz` or `text[]`.
    pub r#type: String,
}

/// A row whose cells are the text that Postgres prints.
#[derive(Clone, Copy)]
pub struct Row<'a>(pub(crate) &'a PgRow);

impl<'a> Row<'a> {
    /// `None` for NULL, and past the last column.
    pub fn text(&self, index: usize) -> Option<&'a str> {
        self.0.try_get_raw(index).ok()?.as_str().ok()
    }

    pub fn cells(self) -> impl Iterator<Item = Option<&'a str>> {
        (0..self.0.len()).map(move |index| self.text(index))
    }

    /// The cells as JSON: its own kind of value where that is exact, else the text.
    pub fn to_json(self) -> Vec<Value> {
        let cells = self.0.columns().iter().zip(self.cells());
        let json = |(column, text): (_, Option<&str>)| match text {
            Some(text) => exact_json(type_oid(column), text).unwrap_or_else(|| text.into()),
            None => Value::Null,
        };
        cells.map(json).collect()
    }
}

fn exact_json(type_oid: u32, text: &str) -> Option<Value> {
    match type_oid {
        BOOL => Some((text == "t").into()),
        INT2 | INT4 | INT8 => {
            let integer: i64 = text.parse().ok()?;
            (integer.unsigned_abs() <= LARGEST_SAFE_INTEGER).then(|| integer.into())
        }
        FLOAT4 | FLOAT8 => Number::from_f64(text.parse().ok()?).map(Value::Number),
        _ => None,
    }
}

pub(crate) fn type_oid(column: &PgColumn) -> u32 {
    column.type_info().oid().map_or(0, |oid| oid.0)
}
