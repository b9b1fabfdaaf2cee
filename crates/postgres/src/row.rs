use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Number;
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

    /// Adds the cells to `json` as a list: JSON's own kind of value where that is exact, else the text.
    pub fn write_json(self, json: &mut Vec<u8>) {
        json.push(b'[');
        for (index, (type_oid, text)) in self.typed().enumerate() {
            if index > 0 {
                json.push(b',');
            }
            match text {
                Some(text) => write_cell(type_oid, text, json),
                None => json.extend_from_slice(b"null"),
            }
        }
        json.push(b']');
    }

    fn typed(self) -> impl Iterator<Item = (u32, Option<&'a str>)> {
        let columns = self.0.columns().iter().enumerate();
        columns.map(move |(index, column)| (type_oid(column), self.text(index)))
    }
}

fn write_cell(type_oid: u32, text: &str, json: &mut Vec<u8>) {
    let is_safe = |integer: i64| integer.unsigned_abs() <= LARGEST_SAFE_INTEGER;
    // Writing to memory cannot fail.
    let _ = match type_oid {
        BOOL => serde_json::to_writer(json, &(text == "t")),
        INT2 | INT4 => return json.extend_from_slice(text.as_bytes()),
        INT8 if text.parse().is_ok_and(is_safe) => return json.extend_from_slice(text.as_bytes()),
        FLOAT4 | FLOAT8 if let Some(number) = text.parse().ok().and_then(Number::from_f64) => {
            serde_json::to_writer(json, &number)
        }
        _ => serde_json::to_writer(json, text),
    };
}

pub(crate) fn type_oid(column: &PgColumn) -> u32 {
    column.type_info().oid().map_or(0, |oid| oid.0)
}
