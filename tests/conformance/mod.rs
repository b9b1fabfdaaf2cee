//! The official conformance suite, on the real server with a connector that has its fixtures.

use std::process::Command;

use tieline_testkit::{Outcome, Project};

use crate::repository;

fn passes(revision: &str) {
    let fixture = Project::binary().with_file_name("examples/conformance-fixture");
    let project = Project::new(include_str!("connectors.toml")).of(fixture);
    let server = project.serve_http();
    let mut suite = Command::new(repository("tests/clients/run"));
    suite.args([
        "conformance",
        "server",
        "--url",
        &server.url(),
        "--requirements",
        revision,
    ]);
    suite
        .arg("--expected-failures")
        .arg(repository(&format!("tests/conformance/{revision}.yml")));
    println!("{}", Outcome::of(&mut suite).success());
}

#[test]
fn revision_2026_07_28() {
    passes("2026-07-28");
}

#[test]
fn revision_2025_11_25() {
    passes("2025-11-25");
}
