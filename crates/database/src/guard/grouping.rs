//! Keeps `GROUP BY primary_key` working on a covered table.
//!
//! Postgres lets a query select any column of a table that it groups by its primary key. A subquery
//! has no key, so the guard adds those columns to GROUP BY, which changes no group.

use pg_query::NodeEnum;
use pg_query::protobuf::{CoercionForm, ColumnRef, Node, ResTarget, SelectStmt, Token};
use tieline_postgres::quote_identifier;

use super::edits::Edits;
use super::scope::{ColumnUse, TableUse, split};
use super::{Guard, Tokens, integer};
use crate::catalog::{Catalog, Exposure};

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
            let Some(at) = key_location(table, &grouped).filter(|_| item.name == Some(table.name))
            else {
                continue;
            };
            let dependents = Dependents {
                catalog: self.catalog,
                tokens: self.tokens,
                table,
            };
            let mut added: Vec<String> = dependents.grouped_forms().collect();
            if !is_input(table.name)
                && level
                    .references
                    .iter()
                    .any(|it| split(it) == (None, Some(table.name)))
            {
                added.push(quote_identifier(table.name));
            }
            for column in added {
                self.edits.insert(at as usize, &format!("{column},"));
            }
            for reference in &level.references {
                let is_output = outputs(&select.target_list)
                    .filter_map(column_of)
                    .any(|it| it.location == reference.location);
                let covers_table = split(reference)
                    .0
                    .map_or(level.items.len() == 1, |name| name == table.name);
                dependents.match_grouped_form(
                    reference,
                    is_output && covers_table,
                    &mut self.edits,
                );
            }
        }
        *self.level() = level;
    }
}

/// The columns that depend on a table's key. Those of a type with no equality, such as `json`, are
/// grouped as text, and cast back where they are selected.
struct Dependents<'a> {
    catalog: &'a Catalog,
    tokens: &'a Tokens<'a>,
    table: &'a TableUse<'a>,
}

impl Dependents<'_> {
    fn grouped_forms(&self) -> impl Iterator<Item = String> {
        let used = self.table.columns.iter().filter(|column| column.is_used);
        used.map(|column| match self.cast_back(column) {
            Some(_) => format!("{}::pg_catalog.text", self.name(column)),
            None => self.name(column),
        })
    }

    /// `may_expand` says that, if the reference is a star, it stands for this table's columns.
    fn match_grouped_form(&self, reference: &ColumnRef, may_expand: bool, edits: &mut Edits) {
        let first = self.tokens.at(reference.location);
        let span = self
            .tokens
            .between(first, self.tokens.after_name(first, reference.fields.len()));
        let columns = &self.table.columns;
        if let Some(column) = columns
            .iter()
            .find(|it| refers_to(reference, self.table, it))
        {
            if let Some(cast) = self.cast_back(column) {
                edits.insert(span.start, "(");
                edits.insert(span.end, &format!("{cast})"));
            }
        } else if may_expand
            && split(reference).1.is_none()
            && reference.fields.len() <= 2
            && !self.tokens.is(first - 1, Token::Ascii40)
            && columns.iter().any(|it| self.cast_back(it).is_some())
        {
            let expanded = columns
                .iter()
                .map(|it| self.name(it) + &self.cast_back(it).unwrap_or_default());
            edits.replace(span, &Vec::from_iter(expanded).join(", "));
        }
    }

    fn name(&self, column: &ColumnUse) -> String {
        format!(
            "{}.{}",
            quote_identifier(self.table.name),
            quote_identifier(column.name)
        )
    }

    fn cast_back(&self, ColumnUse { column, .. }: &ColumnUse) -> Option<String> {
        let inner = self.catalog.innermost_type(column.type_oid)?;
        let has_no_equality =
            inner.category == 'G' || matches!(&*inner.name, "json" | "xml" | "jsonpath");
        has_no_equality.then(|| format!("::pg_catalog.text::{}", column.r#type))
    }
}

fn outputs(targets: &[Node]) -> impl Iterator<Item = &ResTarget> {
    targets.iter().filter_map(|target| match &target.node {
        Some(NodeEnum::ResTarget(target)) => Some(&**target),
        _ => None,
    })
}

fn column_of(target: &ResTarget) -> Option<&ColumnRef> {
    match target.val.as_ref()?.node.as_ref()? {
        NodeEnum::ColumnRef(reference) => Some(reference),
        _ => None,
    }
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
    for item in items {
        match &item.node {
            Some(NodeEnum::RowExpr(row))
                if row.row_format() == CoercionForm::CoerceImplicitCast =>
            {
                collect(&row.args, targets, is_input, found);
            }
            Some(NodeEnum::AConst(constant)) => {
                // A star before it shifts the positions, by a number of columns that may be unknown.
                let before = outputs(targets).take(integer(item).unwrap_or(0));
                let columns: Vec<_> = before.map(column_of).collect();
                let has_star = columns.iter().flatten().any(|it| split(it).1.is_none());
                let column = columns.last().copied().flatten().filter(|_| !has_star);
                found.extend(column.map(|column| (column, constant.location)));
            }
            Some(NodeEnum::ColumnRef(reference)) => {
                let column = match split(reference) {
                    (None, Some(name)) if !is_input(name) => outputs(targets)
                        .find(|it| it.name == name)
                        .and_then(column_of),
                    _ => Some(reference),
                };
                found.extend(column.map(|column| (column, reference.location)));
            }
            _ => {}
        }
    }
}
