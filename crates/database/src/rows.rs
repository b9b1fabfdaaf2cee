//! Rows, capped by number and by size, and flagged when they are.

use std::ops::ControlFlow;

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;
use tieline_core::budget::{clip_json, json_size};
use tieline_postgres::{Column, Row};

const MASK_WARNING: &str = "The query saw masks in place of the values in these columns. \
                            A filter, count, join or grouping on them is not to be trusted.";
const SHORTENED: &str = "The first row alone is too large, so its long values were cut at `…`, \
                         and any further rows left out. Read a long value in parts with substr().";
const OVER_BYTES: &str = "More rows match, but the result is at its size limit. Select fewer or \
                          shorter columns, aggregate, or page with ORDER BY and OFFSET.";

#[derive(Serialize, JsonSchema)]
pub(crate) struct QueryResult {
    columns: Vec<Column>,
    rows: Vec<Vec<Value>>,
    row_count: usize,
    truncated: bool,
    /// What was cut, and how to get the rest.
    #[serde(skip_serializing_if = "Option::is_none")]
    notice: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    masked: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    warning: Option<&'static str>,
}

pub(crate) struct Collector {
    max_rows: usize,
    max_bytes: usize,
    rows: Vec<Vec<Value>>,
    /// What the rows take as JSON, with a comma for each.
    bytes: usize,
    notice: Option<String>,
}

impl Collector {
    pub(crate) fn new(max_rows: usize, max_bytes: usize) -> Self {
        Self {
            max_rows,
            max_bytes,
            rows: Vec::new(),
            bytes: 0,
            notice: None,
        }
    }

    pub(crate) fn push(&mut self, row: Row) -> ControlFlow<()> {
        if self.rows.len() == self.max_rows {
            self.notice = Some(format!(
                "More rows match than these {}. Aggregate, filter, or page with ORDER BY and OFFSET.",
                self.max_rows
            ));
            return ControlFlow::Break(());
        }
        let row = row.to_json();
        self.bytes += json_size(&row) + 1;
        self.rows.push(row);
        match self.bytes > self.max_bytes {
            true => ControlFlow::Break(()),
            false => ControlFlow::Continue(()),
        }
    }

    pub(crate) fn finish(mut self, columns: Vec<Column>, masked: Vec<String>) -> QueryResult {
        let mut result = QueryResult {
            columns,
            rows: Vec::new(),
            row_count: self.rows.len(),
            truncated: self.notice.is_some(),
            notice: self.notice.take(),
            warning: (!masked.is_empty()).then_some(MASK_WARNING),
            masked,
        };
        let max_bytes = self.max_bytes;
        let room = |result: &QueryResult| max_bytes.saturating_sub(json_size(result));
        if self.bytes > room(&result) {
            result.truncated = true;
            result.notice = Some(OVER_BYTES.into());
            let room_for_rows = room(&result);
            while self.bytes > room_for_rows && self.rows.len() > 1 {
                self.bytes -= self.rows.pop().map_or(0, |row| json_size(&row) + 1);
            }
            if self.bytes > room_for_rows {
                result.notice = Some(SHORTENED.into());
                shorten(&mut self.rows[0], room(&result));
            }
        }
        result.row_count = self.rows.len();
        result.rows = self.rows;
        result
    }
}

/// Cuts the longest values of a row to one length, and leaves the others whole.
fn shorten(row: &mut [Value], bytes: usize) {
    let mut left = bytes.saturating_sub(row.len() + 1);
    let mut cells: Vec<&mut Value> = row.iter_mut().collect();
    cells.sort_by_cached_key(|cell| (cell.is_string(), json_size(cell)));
    let count = cells.len();
    for (done, cell) in cells.into_iter().enumerate() {
        if let Value::String(text) = cell {
            *text = clip_json(text, left / (count - done)).into_owned();
        }
        left = left.saturating_sub(json_size(cell));
    }
}
