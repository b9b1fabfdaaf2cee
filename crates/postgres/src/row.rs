use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Number, Value};
use sqlx::postgres::{PgColumn, PgRow};
use sqlx::{Column as _, Row as _};
use tieline_core::Cell;

const BOOL: u32 = 16;
const INT8: u32 = 20;
const INT2: u32 = 21;
const INT4: u32 = 23;
const FLOAT4: u32 = 700;
const FLOAT8: u32 = 701;
const DATE: u32 = 1082;
const TIMESTAMP: u32 = 1114;
const TIMESTAMPTZ: u32 = 1184;
const NUMERIC: u32 = 1700;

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

    /// The first cells, owned.
    pub fn texts<const N: usize>(self) -> [Option<String>; N] {
        std::array::from_fn(|index| self.text(index).map(String::from))
    }

    pub fn names(self) -> impl Iterator<Item = &'a str> {
        self.0.columns().iter().map(PgColumn::name)
    }

    pub fn cells(self) -> impl Iterator<Item = Cell<'a>> {
        self.typed().map(|(type_oid, text)| match (type_oid, text) {
            (_, None) => Cell::Null,
            (BOOL, Some(text)) => Cell::Bool(text == "t"),
            (INT2 | INT4 | INT8 | NUMERIC, Some(text)) => Cell::Decimal(text),
            (FLOAT4 | FLOAT8, Some(text)) => Cell::Float(text),
            (DATE, Some(text)) => Cell::Date(text),
            (TIMESTAMP | TIMESTAMPTZ, Some(text)) => Cell::Timestamp(text),
            (_, Some(text)) => Cell::Text(text),
        })
    }

    /// The cells as JSON: its own kind of value where that is exact, else the text.
    pub fn to_json(self) -> Vec<Value> {
        let json = |(type_oid, text): (_, Option<&str>)| match text {
            Some(text) => exact_json(type_oid, text).unwrap_or_else(|| text.into()),
            None => Value::Null,
        };
        self.typed().map(json).collect()
    }

    fn typed(self) -> impl Iterator<Item = (u32, Option<&'a str>)> {
        let columns = self.0.columns().iter().enumerate();
        columns.map(move |(index, column)| (type_oid(column), self.text(index)))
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
