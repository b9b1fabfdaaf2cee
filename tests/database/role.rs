use serde_json::json;
use tieline_testkit::{Postgres, assert_contains};

use super::{LAB, Lab, OPEN, POLICY, project};

#[test]
fn the_role_from_grants_holds_the_policy_without_the_guard() {
    let lab = Lab::new();
    let role = format!("{}_reader", lab.database.name);
    let script = lab.project.run(&["grants", "--role", &role]).success();
    let widen =
        format!("GRANT ALL ON people, payroll TO {role}; ALTER ROLE {role} PASSWORD 'hunter2';");
    lab.database
        .sql_as_superuser(&format!("{script}{widen}{script}"));

    let url = lab.database.url_as(&role);
    for sql in [
        "TABLE payroll",
        "SELECT ssn FROM people",
        "TABLE by_table",
        "SELECT pan FROM cards_1",
        "BEGIN READ WRITE; DELETE FROM sales",
    ] {
        assert_contains(
            Postgres::psql(&url, sql, &[]).unwrap_err().to_string(),
            "permission denied",
        );
    }
    let narrow = project(&url, POLICY);
    assert_eq!(
        narrow
            .serve()
            .rows("SELECT email, twice(id) FROM people p WHERE id = 1"),
        json!([["a***@example.com", 2]])
    );
    assert!(
        !narrow
            .run(&["check"])
            .success()
            .contains("`tieline grants`")
    );

    let report = lab.project.run(&["check"]).success();
    for power in [
        "has no connection limit",
        "has no temp_file_limit",
        "can read what the policy hides",
        "can write to",
    ] {
        assert_contains(&report, power);
    }
}

#[test]
fn what_the_role_cannot_read_does_not_exist() {
    let mut lab = Lab::with(LAB, OPEN);
    assert_contains(
        lab.client
            .call("database_schema", json!({}))
            .unwrap()
            .to_string(),
        "public.scratch",
    );
    lab.database.sql("REVOKE SELECT ON scratch, sales FROM current_user; GRANT SELECT (id) ON sales TO current_user");
    assert_eq!(
        lab.client.rows("SELECT * FROM sales WHERE id = 1"),
        json!([[1]])
    );
    let listing = lab
        .client
        .call("database_schema", json!({}))
        .unwrap()
        .to_string();
    assert!(
        !listing.contains("scratch") && !listing.contains("amount"),
        "{listing}"
    );
}
