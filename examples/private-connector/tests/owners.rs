use serde_json::json;
use tieline_testkit::{Project, assert_contains};

#[test]
fn a_private_connector_gets_the_whole_pipeline() {
    let project =
        Project::new(include_str!("../connectors.toml")).of(env!("CARGO_BIN_EXE_acme-tieline"));
    assert_contains(project.run(&["--version"]).success(), "owners");
    assert_contains(project.run(&["schema"]).success(), "each service's team");
    let mut client = project.serve();
    let mut ask = |arguments| client.call("service_owner", arguments);
    assert_eq!(
        ask(json!({"service": "search"})),
        Ok(json!({"owner": "discovery@example.com"}))
    );
    assert_contains(
        ask(json!({"servce": "search"})).unwrap_err(),
        "Did you mean `service`?",
    );
    assert_eq!(project.audit()[0]["services"], json!(["search"]));
}
