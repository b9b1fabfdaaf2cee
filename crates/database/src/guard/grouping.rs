//! Keeps `GROUP BY primary_key` working on a covered table.
//!
//! Postgres lets a query select any column of a table that it groups by its primary key. A subquery
//! has no key, so the guard adds those columns to GROUP BY, which changes no group.

use pg_query::NodeEnum;
use pg_query::protobuf::{CoercionForm, ColumnRef, Node, ResTarget, SelectStmt};
use tieline_postgres::quote_identifier;

use super::scope::{ColumnUse, TableUse, split};
use super::{Guard, integer};
use crate::catalog::Exposure;

/// A column that is grouped by, and where GROUP BY mentions it.
type Grouped<'a> = (&'a ColumnRef, i32);

impl<'a> Guard<'a> {
    /// Expects the level's references to be those of the select list and of HAVING.
    pub(super) fn keep_grouping_by_key(&mut self, select: &'a SelectStmt) {
        if select.group_clause.is_empty() {
            return;
        }
        let level = std::mem::take(self.level());
        let is_input = |name: &str| level.items.iter().any(|item| item.columns.contains(&name));
        let mut grouped = Vec::new();
        collect(
            &select.group_clause,
            &select.target_list,
            &is_input,
            &mut grouped,
        );

        for item in &level.items {
            let [table] = item.tables[..] else { continue };
            let table = &self.tables[table];
            let is_itself = item.name == Some(table.name);
            let Some(at) = key_location(table, &grouped).filter(|_| is_itself) else {
                continue;
            };
            let alias = quote_identifier(table.name);
            let mut added = String::new();
            for column in table.columns.iter().filter(|column| column.is_used) {
                let name = format!("{alias}.{}", quote_identifier(column.name));
                let inner = self.catalog.innermost_type(column.column.type_oid);
                if !inner.is_some_and(|it| {
                    it.category == 'G' || matches!(&*it.name, "json" | "xml" | "jsonpath")
                }) {
                    added += &format!("{name}, ");
                    continue;
                }
                // These types have no equality, so they go through their text.
                added += &format!("{name}::pg_catalog.text, ");
                for reference in level
                    .references
                    .iter()
                    .filter(|it| it.fields.len() < 3 && refers_to(it, table, column))
                {
                    let first = self.tokens.at(reference.location);
                    let span = self
                        .tokens
                        .between(first, self.tokens.after_name(first, reference.fields.len()));
                    self.edits.replace(
                        span,
                        &format!("({name}::pg_catalog.text::{})", column.column.r#type),
                    );
                }
            }
            if table.is_used_whole
                && !is_input(table.name)
                && uses_row_value(&level.references, table)
            {
                added += &format!("{alias}, ");
            }
            self.edits.insert(at as usize, &added);
        }
        *self.level() = level;
    }
}

fn uses_row_value(references: &[&ColumnRef], table: &TableUse) -> bool {
    references
        .iter()
        .any(|it| split(it) == (None, Some(table.name)))
}

/// Where GROUP BY mentions the key of a covered table, if it has all of it.
fn key_location(table: &TableUse, grouped: &[Grouped]) -> Option<i32> {
    let key = table
        .relation
        .primary_key()
        .filter(|_| table.relation.needs_cover())?;
    let mention = |number: &i16| {
        let column = table
            .columns
            .iter()
            .find(|it| it.column.number == *number)?;
        let (_, at) = grouped
            .iter()
            .find(|(it, _)| refers_to(it, table, column))?;
        (column.column.exposure == Exposure::Plain).then_some(*at)
    };
    key.columns.iter().map(mention).min()?
}

fn refers_to(reference: &ColumnRef, table: &TableUse, column: &ColumnUse) -> bool {
    let (qualifier, name) = split(reference);
    name == Some(column.name) && qualifier.is_none_or(|qualifier| qualifier == table.name)
}

/// The plain columns in GROUP BY, whether by name, by position or by the name of an output.
fn collect<'a>(
    items: &'a [Node],
    targets: &'a [Node],
    is_input: &dyn Fn(&str) -> bool,
    found: &mut Vec<Grouped<'a>>,
) {
    let outputs = || {
        targets.iter().filter_map(|target| match &target.node {
            Some(NodeEnum::ResTarget(target)) => Some(&**target),
            _ => None,
        })
    };
    let column_of = |target: &'a ResTarget| match target.val.as_ref()?.node.as_ref()? {
        NodeEnum::ColumnRef(reference) => Some(reference),
        _ => None,
    };
    for item in items {
        match &item.node {
            Some(NodeEnum::RowExpr(row))
                if row.row_format() == CoercionForm::CoerceImplicitCast =>
            {
                collect(&row.args, targets, is_input, found);
            }
            Some(NodeEnum::AConst(constant)) => {
                // A star before it shifts the positions, by a number of columns that may be unknown.
                let before = outputs().take(integer(item).unwrap_or(0));
                let columns: Vec<_> = before.map(column_of).collect();
                let has_star = columns.iter().flatten().any(|it| split(it).1.is_none());
                let column = columns.last().copied().flatten().filter(|_| !has_star);
                found.extend(column.map(|column| (column, constant.location)));
            }
            Some(NodeEnum::ColumnRef(reference)) => {
                let column = match split(reference) {
                    (None, Some(name)) if !is_input(name) => {
                        outputs().find(|it| it.name == name).and_then(column_of)
                    }
                    _ => Some(reference),
                };
                found.extend(column.map(|column| (column, reference.location)));
            }
            _ => {}
        }
    }
}
