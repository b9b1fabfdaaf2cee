mod approval;
mod attachments;
mod message;
mod once;
mod smtp;

use serde_json::{Value, json};
use tieline_testkit::Project;

/// `keys` go into the connector's section, and may begin others.
pub(crate) fn config(port: u16, keys: &str) -> String {
    format!(
        r#"[connectors.mail]
        type = "email"
        from = "Reports <reports@example.com>"
        smtp = "smtp://127.0.0.1:{port}"
        allow = ["*@example.com", "*@partner.example"]
        send_without_approval = ["*@example.com"]
        {keys}
        "#
    )
}

fn project(port: u16, keys: &str) -> Project {
    Project::new(&config(port, keys))
}

/// A message that needs no approval, with `changes` made to it.
pub(crate) fn mail(changes: Value) -> Value {
    let mut mail = json!({"to": "ann@example.com", "subject": "Hello", "body": "Hi."});
    mail.as_object_mut()
        .unwrap()
        .extend(changes.as_object().unwrap().clone());
    mail
}

fn to_partner() -> Value {
    mail(json!({"to": "bo@partner.example"}))
}
