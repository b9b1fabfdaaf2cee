//! `tieline demo`: a private Postgres with the sample shop, a tour, and a server to try.

mod tour;

use std::fs::Permissions;
use std::io::{IsTerminal, stdin, stdout};
use std::net::Ipv4Addr;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use tieline_scratch::Postgres;
use tieline_server::HttpServer;

use crate::commands::grants_script;
use crate::{interrupted, load};

const SHOP: &str = concat!(
    include_str!("../../../../migrations/shop/0001_schema.sql"),
    include_str!("../../../../migrations/shop/sample_data.sql"),
);
const CONFIG: &str = include_str!("connectors.toml");

pub(crate) async fn run(serve: bool) -> Result<ExitCode> {
    let serve = serve || (stdin().is_terminal() && stdout().is_terminal());
    let private = Permissions::from_mode(0o700);
    let folder = tempfile::Builder::new()
        .prefix("tieline-demo-")
        .permissions(private)
        .tempdir()?;
    let demo = async {
        println!("Starting a private Postgres with the sample shop…");
        let postgres = Postgres::start()?;
        let config = open_shop(&postgres, folder.path()).await?;
        tour::play(&config).await?;
        match serve {
            true => keep_serving(&config).await,
            false => {
                println!("\nRun it with --serve to keep the shop open for a client of your own.");
                Ok(())
            }
        }
    };
    tokio::select! {
        biased;
        ended = interrupted() => ended?,
        ended = demo => ended?,
    }
    Ok(ExitCode::SUCCESS)
}

/// Loads the shop, and writes a configuration that reads it as the role from `tieline grants`.
async fn open_shop(postgres: &Postgres, folder: &Path) -> Result<PathBuf> {
    Postgres::psql(&postgres.url("postgres"), "CREATE DATABASE shop", &[])?;
    let owner = postgres.url("shop");
    Postgres::psql(&owner, SHOP, &[])?;

    let (config, url_file) = (folder.join("connectors.toml"), folder.join("shop-url"));
    std::fs::write(&config, CONFIG)?;
    std::fs::write(&url_file, &owner)?;
    Postgres::psql(
        &owner,
        &grants_script(&*load(&config)?, None, "tieline").await?,
        &[],
    )?;
    std::fs::write(&url_file, postgres.url_as("tieline", "shop")?)?;
    Ok(config)
}

async fn keep_serving(config: &Path) -> Result<()> {
    let gateway = load(config)?;
    gateway.start()?;
    let server = match HttpServer::bind(gateway.clone(), gateway.settings().listen).await {
        Ok(server) => server,
        Err(_) => HttpServer::bind(gateway, (Ipv4Addr::LOCALHOST, 0).into()).await?,
    };
    let outbox = config.with_file_name(".tieline/outbox");
    let (url, config, outbox) = (server.url(), config.display(), outbox.display());
    let binary = std::env::current_exe()?;
    let binary = binary.display();
    println!(
        r#"
The shop is open at {url}

  Claude Code    claude mcp add --transport http shop {url}
  Over stdio     {binary} serve --config {config}
  With no model  {binary} --config {config} call database_query '{{"sql": "TABLE monthly_sales"}}'
  Its mail       {outbox}

Ctrl-C stops it and removes everything."#
    );
    server.serve().await
}
