use serde_json::json;
use tieline_testkit::{Gitea, Project, assert_contains};

use super::failing_log;

#[test]
fn a_real_failing_run_is_found_explained_and_traced_to_its_commits() {
    let gitea = Gitea::start();
    let Gitea {
        url,
        token,
        repository,
        ..
    } = &gitea;
    let project = Project::new(&format!(
        "[connectors.ci]\ntype = 'ci'\nprovider = 'gitea'\nbase_url = '{url}'\ntoken = '{token}'\nrepositories = '{repository}'"
    ));
    project.run(&["check"]).success();
    let mut client = project.serve();
    assert_eq!(
        client.call("ci_build_status", json!({})).unwrap()["state"],
        "none"
    );
    gitea.commit_workflow();
    gitea.finish_job(&gitea.take_job(), &["fine".into()], "SUCCESS");
    gitea.commit("src/first.rs", "fn first() {}\n");
    gitea.finish_job(&gitea.take_job(), &["broken".into()], "FAILURE");
    gitea.commit("src/cart.rs", "fn total() -> u32 {\n    1.5\n}\n");
    let task = gitea.take_job();
    assert_eq!(
        client
            .call("ci_build_status", json!({"branch": "main"}))
            .unwrap()["state"],
        "running"
    );
    gitea.finish_job(&task, &failing_log(), "FAILURE");

    let status = client.call("ci_build_status", json!({})).unwrap();
    let (run, job) = (&status["runs"][0], &status["runs"][0]["jobs"][0]);
    assert_eq!(
        (&status["state"], &job["name"], &status["checks"]),
        (&json!("failure"), &json!("test"), &json!([]))
    );
    let short = &status["commit"].as_str().unwrap()[..8];
    for selector in [
        json!({}),
        json!({"commit": short}),
        json!({"url": run["url"]}),
        json!({"url": job["url"]}),
        json!({"job_id": job["job_id"]}),
    ] {
        let logs = client.call("ci_build_log", selector).unwrap();
        assert_contains(
            logs["jobs"][0]["text"].to_string(),
            "404 error[E0308]: mismatched types",
        );
    }

    let changes = client
        .call("ci_changes", json!({"run_id": run["run_id"]}))
        .unwrap();
    assert_eq!(
        changes["files"],
        json!(["added src/cart.rs", "added src/first.rs"])
    );
    assert_eq!(
        (&changes["commits"][0]["message"], &changes["total_commits"]),
        (&json!("Add src/cart.rs"), &json!(2))
    );
    let file = client
        .call(
            "ci_changes",
            json!({"path": "src/cart.rs", "start_line": 2, "end_line": 2}),
        )
        .unwrap();
    assert_eq!(file["text"], "2     1.5\n");
    let stranger = project.env(
        "TIELINE__CONNECTORS__CI__TOKEN",
        "0123456789abcdef0123456789abcdef01234567",
    );
    assert_contains(
        stranger.run(&["check"]).failure(),
        "refused this server's credentials",
    );
}
