//! The condition under which a catalog that is up to a minute old shows no more than a new one.
//!
//! Postgres evaluates it in the query's own transaction and round trip. Most queries need little
//! or none of it.

use std::collections::{BTreeMap, BTreeSet};

use tieline_postgres::quote_literal;

use super::cover::qualified;
use crate::catalog::{Catalog, Oid, Relation};

pub(super) fn precondition<'a>(
    catalog: &Catalog,
    relations: impl Iterator<Item = &'a Relation>,
    unpinned: &BTreeSet<&str>,
) -> Option<String> {
    let mut conditions = BTreeSet::new();
    let (mut definitions, mut column_lists) = (BTreeMap::new(), BTreeMap::new());
    for relation in relations.filter(|it| catalog.protects || it.view.is_some()) {
        // The name may have gone to something else, such as a view of a hidden table.
        let name = quote_literal(&qualified(relation));
        conditions.insert(format!(
            "pg_catalog.to_regclass({name}) = {}::pg_catalog.oid",
            relation.oid
        ));
        for read in catalog.beneath(relation).filter(|it| !it.system) {
            definitions.extend(read.view.as_ref().map(|view| (read.oid, view.stamp)));
            if read.watched {
                column_lists.insert(read.oid, read.column_stamp);
            }
        }
    }
    conditions.extend(unchanged(
        "pg_rewrite WHERE rulename = '_RETURN' AND ev_class",
        &definitions,
    ));
    conditions.extend(unchanged(
        "pg_attribute WHERE attnum > 0 AND attrelid",
        &column_lists,
    ));
    if !unpinned.is_empty() {
        let names: Vec<String> = unpinned.iter().map(|name| quote_literal(name)).collect();
        conditions.insert(format!(
            "(SELECT pg_catalog.count(*) FROM pg_catalog.pg_proc \
             WHERE proname IN ({}) AND pronamespace::pg_catalog.regnamespace::pg_catalog.text !~ '^pg_temp_') = {}",
            names.join(", "),
            unpinned.iter().map(|name| catalog.overloads(name)).sum::<usize>()
        ));
    }
    let conditions = Vec::from_iter(conditions);
    (!conditions.is_empty()).then(|| conditions.join(" AND "))
}

/// A change to a catalog row gives it a new `xmin`.
fn unchanged(rows: &str, stamps: &BTreeMap<Oid, u64>) -> Option<String> {
    let oids: Vec<String> = stamps.keys().map(|oid| format!("'{oid}'")).collect();
    (!oids.is_empty()).then(|| {
        format!(
            "(SELECT pg_catalog.sum(xmin::pg_catalog.text::pg_catalog.int8) FROM pg_catalog.{rows} IN ({})) = {}",
            oids.join(", "),
            stamps.values().sum::<u64>()
        )
    })
}
