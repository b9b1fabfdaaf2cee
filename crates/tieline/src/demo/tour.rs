//! The tour: a real MCP client, talking to this binary over stdio.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use rmcp::model::CallToolRequestParams;
use rmcp::service::RunningService;
use rmcp::transport::TokioChildProcess;
use rmcp::{RoleClient, ServiceExt};
use serde_json::{Value, json};

use crate::render;

struct Tour {
    client: RunningService<RoleClient, ()>,
    steps: usize,
}

pub(super) async fn play(config: &Path) -> Result<()> {
    let mut server = tokio::process::Command::new(std::env::current_exe()?);
    server.arg("serve").arg("--config").arg(config);
    let client = ().serve(TokioChildProcess::new(server)?).await?;
    let tools = client.list_all_tools().await?;
    let names: Vec<&str> = tools.iter().map(|tool| &*tool.name).collect();
    println!(
        "An MCP client connects, and finds these tools: {}.",
        names.join(", ")
    );

    let mut tour = Tour { client, steps: 0 };
    tour.database().await?;

    tour.heading("Every call leaves an audit line, without the values. Here is the last:");
    let audit = std::fs::read_to_string(config.with_file_name(".tieline/audit.jsonl"))?;
    indented(audit.lines().last().context("the audit log is empty")?);
    tour.client.cancel().await?;
    Ok(())
}

impl Tour {
    async fn database(&mut self) -> Result<()> {
        self.heading("\"How did each category sell in the last 30 days?\" Amounts are exact.");
        let sales = "SELECT p.category, count(DISTINCT o.id) AS orders, sum(i.quantity * i.unit_price) AS revenue\n\
                     FROM orders o JOIN order_items i ON i.order_id = o.id JOIN products p ON p.id = i.product_id\n\
                     WHERE o.status <> 'cancelled' AND o.placed_at > now() - interval '30 days'\n\
                     GROUP BY 1 ORDER BY revenue DESC";
        self.answered("database_query", json!({"sql": sales}))
            .await?;

        self.heading("\"Show me some customers.\" The policy masks email and hides card_token.");
        let customers = "SELECT * FROM customers ORDER BY id LIMIT 3";
        self.answered("database_query", json!({"sql": customers}))
            .await?;

        self.heading(
            "\"Delete the cancelled orders.\" No write gets through, however it is dressed.",
        );
        let write = "WITH gone AS (DELETE FROM orders WHERE status = 'cancelled' RETURNING id) SELECT count(*) FROM gone";
        self.refused("database_query", json!({"sql": write})).await
    }

    fn heading(&mut self, text: &str) {
        self.steps += 1;
        println!("\n{}. {text}\n", self.steps);
    }

    async fn answered(&self, tool: &'static str, arguments: Value) -> Result<Value> {
        let result = self
            .call(tool, arguments)
            .await?
            .map_err(anyhow::Error::msg)?;
        indented(&render::result(&result));
        Ok(result)
    }

    async fn refused(&self, tool: &'static str, arguments: Value) -> Result<()> {
        let refusal = self.call(tool, arguments).await?.err();
        ensure!(refusal.is_some(), "{tool} should have refused");
        indented(&format!("Refused: {}", refusal.unwrap_or_default()));
        Ok(())
    }

    /// Shows a call and makes it. The inner error is the tool's own.
    async fn call(&self, tool: &'static str, arguments: Value) -> Result<Result<Value, String>> {
        indented(&format!("> {tool}\n{}\n", render::result(&arguments)));
        let request =
            CallToolRequestParams::new(tool).with_arguments(serde_json::from_value(arguments)?);
        let result = self.client.call_tool(request).await?;
        let text = result.content.iter().filter_map(|block| block.as_text());
        Ok(result
            .structured_content
            .ok_or_else(|| text.map(|it| it.text.as_str()).collect()))
    }
}

fn indented(text: &str) {
    for line in text.split('\n') {
        println!("{}", format!("   {line}").trim_end());
    }
}
