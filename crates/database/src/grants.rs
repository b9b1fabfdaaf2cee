//! The third wall: a role that can read what the policy shows, and nothing else.

use std::collections::BTreeSet;

use tieline_postgres::{quote_identifier, quote_literal};

use crate::catalog::{Access, Catalog, Exposure, Relation};
use crate::connector::DatabaseConnector;

/// Connections for `tieline check`, `tieline call` and a restart, beside the server's own.
const SPARE_CONNECTIONS: usize = 5;

/// Can be run again: each run first takes back what the last one gave.
pub(crate) fn script(connector: &DatabaseConnector, catalog: &Catalog, role_name: &str) -> String {
    let role = quote_identifier(role_name);
    let connections = connector.database.max_connections() + SPARE_CONNECTIONS;
    let create =
        format!("BEGIN CREATE ROLE {role}; EXCEPTION WHEN duplicate_object THEN NULL; END");
    let mut lines = vec![
        "-- Run this as a superuser in the database, then give the role a password with \\password.".into(),
        "-- Run it again when the policy or the schema changes: a new table gets no grant by itself.".into(),
        "BEGIN;".into(),
        format!("DO {};", quote_literal(&create)),
        format!("ALTER ROLE {role} LOGIN CONNECTION LIMIT {connections};"),
        format!("ALTER ROLE {role} SET default_transaction_read_only = on;"),
        format!("ALTER ROLE {role} SET statement_timeout = '{}s';", connector.timeout_secs),
        format!("ALTER ROLE {role} SET temp_file_limit = '1GB';"),
        format!("GRANT CONNECT ON DATABASE {} TO {role};", quote_identifier(catalog.database())),
    ];
    for schema in BTreeSet::from_iter(catalog.relations().map(|table| &table.schema)) {
        lines.push(format!(
            "REVOKE ALL ON ALL TABLES IN SCHEMA {} FROM {role};",
            quote_identifier(schema)
        ));
    }

    let tables: Vec<&Relation> = catalog
        .relations()
        .filter(|it| it.access == Access::Open)
        .collect();
    let functions: Vec<_> = catalog
        .functions()
        .filter(|it| it.allowed && !it.signatures.is_empty())
        .collect();
    let schemas = (tables.iter().map(|it| &it.schema)).chain(functions.iter().map(|it| &it.schema));
    for schema in BTreeSet::from_iter(schemas) {
        lines.push(format!(
            "GRANT USAGE ON SCHEMA {} TO {role};",
            quote_identifier(schema)
        ));
    }
    for table in tables {
        let shown = table
            .columns
            .iter()
            .filter(|column| column.exposure != Exposure::Hidden);
        let shown: Vec<&str> = shown.map(|column| column.label.as_str()).collect();
        // By column also where `hide` could match a column that is added later.
        if !table.watched {
            lines.push(format!("GRANT SELECT ON {} TO {role};", table.label));
        } else if !shown.is_empty() {
            lines.push(format!(
                "GRANT SELECT ({}) ON {} TO {role};",
                shown.join(", "),
                table.label
            ));
        }
    }
    for signature in functions.iter().flat_map(|function| &function.signatures) {
        lines.push(format!("GRANT EXECUTE ON ROUTINE {signature} TO {role};"));
    }
    let mapped = connector.database.as_each_role();
    let mapped = mapped
        .iter()
        .filter_map(|it| it.role())
        .filter(|name| *name != role_name);
    let mapped = Vec::from_iter(mapped.map(quote_identifier)).join(", ");
    if !mapped.is_empty() {
        lines.push(format!(
            "ALTER ROLE {role} NOINHERIT;\nGRANT {mapped} TO {role};"
        ));
    }
    lines.push("COMMIT;".into());
    lines.join("\n")
}
